import asyncio
import os

from agents.mcp import MCPServerStreamableHttp


async def main():
    headers = {"Authorization": f"Bearer {os.environ['MCP_TOKEN']}"}
    async with MCPServerStreamableHttp(
        {"url": os.environ["MCP_URL"], "headers": headers}
    ) as server:
        # For a model: Agent(name="…", mcp_servers=[server])
        print([tool.name for tool in await server.list_tools()])
        print((await server.call_tool("listPets", {"limit": 1})).content)


asyncio.run(main())
