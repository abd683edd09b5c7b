"""The server that a command's SPEC stands for: documents, or `module:attribute`."""

import os
import re
import sys
from importlib import import_module
from typing import Any

from openapi_mcp.cli.flags import Options
from openapi_mcp.errors import ConfigError, OpenApiMcpError
from openapi_mcp.options import resolve_servers
from openapi_mcp.server import Server

SPEC_HELP = "a path or URL, PREFIX=SPEC for one of several, or module:attribute"
_ATTRIBUTE = re.compile(r"(?!https?:)((?:[^:]*[/\\])?)([\w.-]+?)(?:\.py)?:([A-Za-z_]\w*)")


def servers_for(options: Options) -> list[Server]:
    specs = options.get("spec", [])
    named = _ATTRIBUTE.fullmatch(specs[0]) if len(specs) == 1 else None
    if not named or os.path.exists(specs[0]):
        return [Server.from_settings(settings) for settings in resolve_servers(options)]
    found, rest = _imported(*named.groups()), {k: v for k, v in options.items() if k != "spec"}
    if isinstance(found, Server):
        found.configure(**rest)
        return [found]
    if hasattr(found, "openapi"):
        return [Server.from_openapi(found, **rest)]
    raise ConfigError(f"{specs[0]} is a {type(found).__name__}, not a Server or a FastAPI app")


def server_for(options: Options) -> Server:
    first, *others = servers_for(options)
    if others:
        raise ConfigError("this config file describes several servers; only `serve` takes that")
    return first


def _imported(folder: str, module: str, attribute: str) -> Any:
    sys.path.insert(0, os.path.abspath(folder))
    try:
        loaded = import_module(module)
    except OpenApiMcpError:
        raise
    except ModuleNotFoundError as error:
        if not f"{module}.".startswith(f"{error.name}."):
            raise
        raise ConfigError(f"there is no module {module!r} in {sys.path[0]} or installed") from error
    if not hasattr(loaded, attribute):
        raise ConfigError(f"the module {module} has no attribute {attribute!r}")
    return getattr(loaded, attribute)
