"""`openapi-mcp call`."""

import shlex
import sys
from base64 import b64encode
from pathlib import Path
from typing import Any

from openapi_mcp.cli import flags
from openapi_mcp.cli.loading import SPEC_HELP, server_for
from openapi_mcp.cli.tools import named_tool
from openapi_mcp.errors import ConfigError, Refusal, ToolError
from openapi_mcp.jsontext import UNREADABLE, decode, dumps
from openapi_mcp.primitives.context import Context
from openapi_mcp.server import Server
from openapi_mcp.transports.loops import run_loop
from openapi_mcp.upstream.messages import Request
from openapi_mcp.upstream.tool import ApiTool

_OWN = {
    "--args JSON": "the arguments: an object, or @FILE, or - for standard input",
    "--dry-run": "print the request as a curl command, and send nothing",
    "--json": "print the whole MCP result",
}


def add_flags(parser: flags.Parser) -> None:
    parser.usage = "openapi-mcp call SPEC NAME [--args JSON] [--dry-run] [options]"
    parser.add_argument("spec", nargs="*", metavar="SPEC", help=SPEC_HELP)
    parser.add_argument("tool", metavar="NAME", help="the tool to call")
    parser.add("the call", _OWN, flags.FILES)
    parser.add_document_flags()


def run(options: flags.Options) -> int:
    name, arguments = options.pop("tool"), _arguments(options.pop("args", "{}"))
    dry_run, as_json = options.pop("dry_run", False), options.pop("json", False)
    server = server_for(options | {"stdio": True, "workers": 1})
    tool = named_tool(server, name)
    if isinstance(tool, ApiTool):
        tool.api.url_for(tool.operation.servers)
    if not server.get_tool(name):
        name, arguments = "call_operation", {"name": name, "arguments": arguments}
    try:
        if dry_run:
            print(curl_command(run_loop(_request(server, name, arguments))))
            return 0
        result = run_loop(_result(server, name, arguments))
    except (ToolError, Refusal) as error:
        print(error, file=sys.stderr)
        return 1
    print(dumps(result) if as_json else "\n".join(map(_shown, result["content"])))
    return 1 if result["isError"] else 0


def curl_command(request: Request) -> str:
    method = ["--head"] if request.method == "HEAD" else ["-X", request.method]
    lines = [shlex.join(["curl", "--globoff", *method, request.url])]
    for name, value in request.headers.items():
        lines.append(shlex.join(["-H", f"{name.title()}: {value}" if value else f"{name};"]))
    if request.body is not None:
        text = request.body.decode(errors="replace")
        if text.replace("\n", "").isprintable() and text.encode() == request.body:
            lines.append(shlex.join(["--data-raw", text]))
        else:
            lines[0] = f"echo {b64encode(request.body).decode()} | base64 -d | {lines[0]}"
            lines.append("--data-binary @-")
    return " \\\n  ".join(lines)


async def _result(server: Server, name: str, arguments: dict[str, Any]) -> dict[str, Any]:
    async with server:
        return await server.call_tool(name, arguments)


async def _request(server: Server, name: str, arguments: dict[str, Any]) -> Request:
    tool, arguments = named_tool(server, name).target(arguments, Context())
    if not isinstance(tool, ApiTool):
        raise ConfigError(f"--dry-run: {name} makes no HTTP request to show")
    return await tool.proxy.preview(tool.validate(arguments))


def _arguments(given: str) -> dict[str, Any]:
    try:
        if given == "-" or given.startswith("@"):
            data = sys.stdin.buffer.read() if given == "-" else Path(given[1:]).read_bytes()
            given = data.decode("utf-8-sig")
        arguments = decode(given)
    except (OSError, *UNREADABLE) as error:
        raise ConfigError(f"--args: {error}. Give an object such as '{{\"limit\": 5}}'") from error
    if not isinstance(arguments, dict):
        raise ConfigError("--args takes a JSON object, such as '{\"limit\": 5}'")
    return arguments


def _shown(block: dict[str, Any]) -> str:
    held = block.get("resource", block)
    if "text" in held:
        return str(held["text"])
    return (
        f"({held.get('mimeType', block['type'])} content: save it with --files DIR, or see --json)"
    )
