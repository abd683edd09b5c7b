"""`openapi-mcp demo`."""

import shlex

from openapi_mcp import running
from openapi_mcp.cli import flags
from openapi_mcp.demo import create_app
from openapi_mcp.jsontext import dumps
from openapi_mcp.protocol.messages import NATIVE, REVISION
from openapi_mcp.server import Server


def add_flags(parser: flags.Parser) -> None:
    parser.usage = "openapi-mcp demo [--port 8000] [--stdio]"
    parser.add("serving", {name: flags.SERVING[name] for name in ("--port PORT", "--stdio")})


def run(options: flags.Options) -> int:
    app = create_app()
    server = Server.from_openapi(app, host="127.0.0.1", **options)
    app.mount("", server.app)
    running.run([server.assembly], app, _greeting)
    return 0


def _greeting(url: str) -> str:
    params = {"name": "listPets", "arguments": {"limit": 2}, "_meta": {REVISION: NATIVE}}
    body = dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params})
    return f"""
The API itself is at {url.removesuffix("/mcp")}/pets. Call it as a tool, from another terminal:

curl {url} -H 'Content-Type: application/json' \\
  -H 'MCP-Protocol-Version: {NATIVE}' -H 'Mcp-Method: tools/call' -H 'Mcp-Name: listPets' \\
  -d {shlex.quote(body)}
"""
