"""`python -m openapi_mcp`."""

import sys

from openapi_mcp.cli import main

if __name__ == "__main__":
    sys.exit(main())
