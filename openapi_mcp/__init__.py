"""Give an LLM agent any REST API.

The public names load on first use, so that a command imports only what it runs.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from openapi_mcp.errors import (
        ConfigError,
        DocumentError,
        OpenApiMcpError,
        Refusal,
        RegistrationError,
        ToolError,
    )
    from openapi_mcp.primitives.context import Caller, Context
    from openapi_mcp.primitives.tool import Tool
    from openapi_mcp.rules import Labels
    from openapi_mcp.server import Server

__version__ = "0.1.0"
__all__ = [
    "Caller",
    "ConfigError",
    "Context",
    "DocumentError",
    "Labels",
    "OpenApiMcpError",
    "Refusal",
    "RegistrationError",
    "Server",
    "Tool",
    "ToolError",
]

_HOMES = {
    "Caller": "primitives.context",
    "Context": "primitives.context",
    "Labels": "rules",
    "Server": "server",
    "Tool": "primitives.tool",
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES.get(name, 'errors')}"), name)
