"""Give an LLM agent any REST API.

The public names load on first use, so that a command imports only what it runs.
"""

lazy from openapi_mcp.errors import (
    ConfigError,
    DocumentError,
    OpenApiMcpError,
    Refusal,
    RegistrationError,
    ToolError,
)
lazy from openapi_mcp.primitives.context import Caller, Context
lazy from openapi_mcp.primitives.tool import Tool
lazy from openapi_mcp.rules import Labels
lazy from openapi_mcp.server import Server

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
