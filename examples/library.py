"""A fixed resource and a template with completion. Run: openapi-mcp serve library.py:server"""

from openapi_mcp import Server

BOOKS = {"9780141439518": "Pride and Prejudice", "9780142437247": "Moby-Dick"}

server = Server("library")


@server.resource("library://books", ttl_ms=60_000, cache_scope="public")
def catalogue() -> dict:
    """Every title, by ISBN."""
    return BOOKS


@server.resource("library://books/{isbn}", complete={"isbn": BOOKS})
def book(isbn: str) -> str | None:
    """The title of one book."""
    return BOOKS.get(isbn)
