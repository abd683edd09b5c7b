import asyncio
import os

from langchain_mcp_adapters.client import MultiServerMCPClient


async def main():
    headers = {"Authorization": f"Bearer {os.environ['MCP_TOKEN']}"}
    server = {"transport": "streamable_http", "url": os.environ["MCP_URL"], "headers": headers}
    tools = {tool.name: tool for tool in await MultiServerMCPClient({"pets": server}).get_tools()}
    print(list(tools))
    print(await tools["listPets"].ainvoke({"limit": 1}))


asyncio.run(main())
