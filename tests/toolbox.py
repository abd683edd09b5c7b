"""A server with one of everything, for the protocol tests on each transport."""

import asyncio
from typing import Literal

from openapi_mcp import Context, Server, Tool, ToolError


def create(**options):
    server = Server("toolbox", "2.0", "Try things.", **options)
    endings = []

    @server.tool(effect="read")
    def add(a: int, b: int = 1) -> int:
        """Add two numbers."""
        print("this must not reach the client")
        return a + b

    @server.tool
    def fail(on_purpose: bool) -> str:
        """Fail."""
        raise ToolError("As asked.") if on_purpose else RuntimeError("internal detail")

    @server.tool
    def greet(context: Context) -> str:
        """Ask for a name."""
        form = {"type": "object", "properties": {"name": {"type": "string"}}, "required": ["name"]}
        return f"Hello, {context.ask('Who?', form, key='who')['name']}."

    @server.tool
    def count(context: Context) -> str:
        """Report progress."""
        for step in (1, 2):
            context.progress(step, 2)
        return "Counted."

    async def wait(seconds: float) -> str:
        """Wait."""
        try:
            await asyncio.sleep(seconds)
        except asyncio.CancelledError:
            endings.append("cancelled")
            raise
        endings.append("finished")
        return "Waited."

    server.tool(name="wait_read", effect="read")(wait)
    server.tool(name="wait_write", effect="write")(wait)
    server.add_tool(
        Tool("endings", "How waits ended.", {"type": "object"}, lambda _: list(endings))
    )
    server.add_tool(
        Tool(
            "touch",
            "Change a resource.",
            {"type": "object"},
            lambda _: server.resource_updated("notes://first"),
        )
    )
    mirrored = {
        "zone": {"type": "string", "x-mcp-header": "Zone"},
        "n": {"type": "integer", "x-mcp-header": "N"},
    }
    server.add_tool(Tool("route", "Mirrors.", {"type": "object", "properties": mirrored}, dict))

    @server.resource("notes://first")
    def first() -> bytes:
        """The first note."""
        return b"\x00\x01"

    @server.resource(
        "notes://books/{isbn}", ttl_ms=5, cache_scope="public", complete={"isbn": ["12", "13", "2"]}
    )
    def book(isbn: str) -> str | None:
        """A book."""
        return None if isbn == "0" else f"Book {isbn}"

    @server.prompt
    def review(code: str, tone: Literal["kind", "blunt"] = "kind") -> str:
        """Ask for a review."""
        return f"Be {tone}: {code}"

    return server


server = create()
