"""Every exception that the package raises on purpose.

OpenApiMcpError
├── ConfigError         an option, a flag or the config file is wrong
├── DocumentError       a document, an overlay or a generated module cannot be read
├── RegistrationError   a tool, resource or prompt cannot be published
├── ToolError           a call failed, and the model may read why
└── Refusal             a request is turned away with a JSON-RPC error
"""

from typing import Any

PARSE_ERROR = -32700
INVALID_REQUEST = -32600
METHOD_NOT_FOUND = -32601
INVALID_PARAMS = -32602
INTERNAL_ERROR = -32603
RESOURCE_NOT_FOUND = -32002  # until 2025-11-25
HEADER_MISMATCH = -32020
MISSING_CAPABILITY = -32021
UNSUPPORTED_REVISION = -32022


class OpenApiMcpError(Exception):
    """The root of this package's exceptions."""


class ConfigError(OpenApiMcpError, ValueError):
    """An option, a flag or the config file is wrong."""


class DocumentError(OpenApiMcpError, ValueError):
    """A document, an overlay or a generated module cannot be read."""


class RegistrationError(OpenApiMcpError, ValueError):
    """A tool, resource or prompt cannot be published."""


class ToolError(OpenApiMcpError):
    """Raise this in a handler to fail the call with a message that the model reads."""


class Refusal(OpenApiMcpError):
    """A request that is turned away: its JSON-RPC error, and its status over HTTP."""

    def __init__(
        self,
        code: int,
        message: str,
        *,
        status: int = 400,
        data: dict[str, Any] | None = None,
    ) -> None:
        super().__init__(message)
        self.code = code
        self.status = status
        self.data = data or {}

    @classmethod
    def http(cls, status: int, message: str, **data: Any) -> Refusal:
        """A refusal that MCP has no code for. Its status is its code, outside JSON-RPC's range."""
        return cls(status, message, status=status, data=data)
