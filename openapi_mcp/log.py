"""The package's logger."""

import logging

log = logging.getLogger("openapi_mcp")
