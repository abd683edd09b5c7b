"""A FastAPI app that serves itself as tools, with one more. Run: uvicorn mounted:app"""

from openapi_mcp import Server
from openapi_mcp.demo import create_app

app = create_app()
server = Server.from_openapi(app)


@server.tool(effect="read")
async def count_pets() -> int:
    """How many pets the shop has."""
    page = await server.call_tool("listPets", {"limit": 1})
    return page["structuredContent"]["_response"]["total_count"]


app.mount("/agent", server.app)  # the endpoint is /agent/mcp
