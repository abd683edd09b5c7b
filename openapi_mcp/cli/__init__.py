"""The `openapi-mcp` command. Each subcommand is imported only when it runs."""

import gc
import os
import sys
from collections.abc import Callable, Sequence
from importlib import import_module

from openapi_mcp import __version__
from openapi_mcp.errors import OpenApiMcpError
lazy from openapi_mcp.cli.flags import Parser
lazy from openapi_mcp.text import did_you_mean, one_line

_COMMANDS = {
    "serve": "Serve OpenAPI documents as MCP tools",
    "demo": "Run a small API with its MCP endpoint",
    "tools": "Show the tools that a document gives",
    "call": "Call one tool, or print its request",
    "generate": "Write a static server module",
    "check": "Check a document, a change to it, or the live API",
    "init": "Write a config file or a server module to start from",
    "token": "Make a token for a caller",
    "connect": "Print the set-up for an MCP client",
}
_USAGE = "\n".join(
    [
        "usage: openapi-mcp COMMAND [options]\n\nGive an LLM agent any REST API.\n\ncommands:",
        *(f"  {name:<10}{about}" for name, about in _COMMANDS.items()),
        "\n`openapi-mcp COMMAND --help` shows a command's options.",
    ]
)


def main(arguments: Sequence[str] | None = None) -> int:
    name, *rest = (sys.argv[1:] if arguments is None else arguments) or [""]
    if name in ("-h", "--help", "help", "--version"):
        print(f"openapi-mcp {__version__}" if name == "--version" else _USAGE)
        return 0
    if name not in _COMMANDS:
        unknown = f"openapi-mcp: no command {name!r}.{did_you_mean(name, _COMMANDS)}\n\n"
        print(unknown * bool(name) + _USAGE, file=sys.stderr)
        return 2

    def run() -> int:
        command = import_module(f"{__name__}.{name}")
        parser = Parser(f"openapi-mcp {name}", _COMMANDS[name])
        command.add_flags(parser)
        code: int = command.run(parser.options(rest))
        return code

    return exit_code(run)


def exit_code(run: Callable[[], int]) -> int:
    """0 for fine, 1 for a finding or a failed call, 2 for bad usage or unreadable input."""
    gc.disable()  # loading makes no garbage; whatever runs for long turns it on again
    try:
        code = run()
        sys.stdout.flush()
    except OpenApiMcpError as error:
        print(f"openapi-mcp: {one_line(str(error))}", file=sys.stderr)
        return 2
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except KeyboardInterrupt:
        return 130
    finally:
        gc.freeze()
        gc.enable()
    return code
