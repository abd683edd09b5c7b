import asyncio
import os

from pydantic_ai.mcp import MCPToolset


async def main():
    headers = {"Authorization": f"Bearer {os.environ['MCP_TOKEN']}"}
    async with MCPToolset(os.environ["MCP_URL"], headers=headers) as toolset:
        # For a model: Agent("…", toolsets=[toolset])
        print([tool.name for tool in await toolset.list_tools()])
        print(await toolset.direct_call_tool("listPets", {"limit": 1}))


asyncio.run(main())
