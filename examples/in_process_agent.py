"""Tools for an agent in this process: nothing is spawned and no port is opened.

Run: python in_process_agent.py (needs the sdk extra). For the Claude Agent SDK, pass
`mcp_servers={server.name: server.sdk_config()}, allowed_tools=server.tool_names`.
"""

import asyncio

import mcp

from openapi_mcp import Server
from openapi_mcp.demo import create_app

server = Server.from_openapi(create_app(), mode="search")


async def main() -> None:
    """The two steps that a model would take for the task."""
    async with server, mcp.Client(server.connect()) as client:
        found = await client.call_tool("search_operations", {"query": "which pets are there?"})
        best = found.structured_content["operations"][0]["name"]
        chosen = {"name": best, "arguments": {"_select": "[].name"}}
        print((await client.call_tool("call_read_operation", chosen)).content[0].text)


if __name__ == "__main__":
    asyncio.run(main())
