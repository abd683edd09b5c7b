"""`openapi-mcp init`."""

from importlib.resources import files

from openapi_mcp.cli import flags
from openapi_mcp.errors import ConfigError


def add_flags(parser: flags.Parser) -> None:
    parser.usage = "openapi-mcp init [FILE] [--python]"
    parser.add_argument("file", nargs="?", metavar="FILE", help="openapi-mcp.toml, or server.py")
    parser.add("what to write", {"--python": "a server module, in place of a config file"})


def run(options: flags.Options) -> int:
    template = "server.py" if options.get("python") else "openapi-mcp.toml"
    path = options.get("file", template)
    try:
        with open(path, "xb") as file:
            file.write(files(__package__).joinpath("templates", f"{template}.txt").read_bytes())
    except FileExistsError:
        raise ConfigError(f"{path} exists, and is kept. Name another file") from None
    except OSError as error:
        raise ConfigError(f"cannot write {path}: {error.strerror}") from error
    command = f"{path}:server" if options.get("python") else f"--config {path}"
    print(f"Wrote {path}. Edit it, then run: openapi-mcp serve {command}")
    return 0
