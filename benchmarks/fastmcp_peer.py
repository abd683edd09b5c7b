"""FastMCP in stateless JSON mode. Arguments: the document, the API's URL, and a port or nothing."""

import json
import sys
from pathlib import Path

from fastmcp import FastMCP

spec, url, port = sys.argv[1:]
document = json.loads(Path(spec).read_text(encoding="utf-8")) | {"servers": [{"url": url}]}
server = FastMCP.from_openapi(document)
quiet = {"show_banner": False, "log_level": "error"}
if port:
    server.run("http", port=int(port), stateless_http=True, json_response=True, **quiet)
else:
    server.run("stdio", **quiet)
