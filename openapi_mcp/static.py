"""All that a generated module imports. It must go on serving every released format."""

import sys
from typing import NoReturn

from openapi_mcp.catalogue import (
    Body,
    Catalogue,
    Endpoint,
    Operation,
    Parameter,
    Scheme,
    require_format,
)
from openapi_mcp.server import Server
lazy from openapi_mcp.cli import exit_code, flags, serve

__all__ = [
    "Body",
    "Catalogue",
    "Endpoint",
    "Operation",
    "Parameter",
    "Scheme",
    "main",
    "require_format",
]

_NEED_THE_DOCUMENT = ("--reload", "--output-schemas")


def main(server: Server) -> NoReturn:
    """Serve with the command line's run-time flags."""

    def run() -> int:
        parser = flags.Parser(
            sys.argv[0], f"Serve {server.name} as an MCP server.", _NEED_THE_DOCUMENT
        )
        parser.usage = f"python {sys.argv[0]} [options]"
        serve.add_run_time_flags(parser)
        server.run(**parser.options(sys.argv[1:]))
        return 0

    sys.exit(exit_code(run))
