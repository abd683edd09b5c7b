"""A web application that calls a tool over HTTP. Its token never reaches the browser.

Run: MCP_URL=http://127.0.0.1:8000/mcp MCP_TOKEN=… uvicorn backend:app --port 9000
"""

import os

import httpx
from fastapi import FastAPI, HTTPException

app = FastAPI()


async def call_tool(name: str, arguments: dict) -> dict:
    meta = {"io.modelcontextprotocol/protocolVersion": "2026-07-28"}
    params = {"name": name, "arguments": arguments, "_meta": meta}
    headers = {
        "Authorization": f"Bearer {os.environ['MCP_TOKEN']}",
        "MCP-Protocol-Version": "2026-07-28",
        "Mcp-Method": "tools/call",
        "Mcp-Name": name,
    }
    message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
    async with httpx.AsyncClient(timeout=35) as client:
        answer = (await client.post(os.environ["MCP_URL"], json=message, headers=headers)).json()
    if "error" in answer or answer["result"]["isError"]:
        raise HTTPException(502, "The pet shop is not available.")
    return answer["result"]["structuredContent"]


@app.get("/pet-names")
async def pet_names() -> list[str]:
    return (await call_tool("listPets", {"_select": "[].name"}))["result"]
