"""`x-mcp-header`: the arguments that clients mirror into `Mcp-Param-*` headers."""

from collections.abc import Iterator

from openapi_mcp.schemas.keywords import Schema
from openapi_mcp.text import HTTP_TOKEN

KEYWORD = "x-mcp-header"

type Mirrors = dict[str, tuple[str, ...]]
"""Each lower-case header name, with the keys that lead to its argument."""


def mirrors_of(schema: Schema) -> Mirrors:
    """The valid annotations: a token, used once, on a primitive reached through `properties`."""
    found: Mirrors = {}
    for path, field in _fields(schema, ()):
        name = field.get(KEYWORD)
        primitive = field.get("type") in ("string", "integer", "boolean")
        if primitive and isinstance(name, str) and HTTP_TOKEN.fullmatch(name):
            found.setdefault(f"mcp-param-{name.lower()}", path)
    return found


def _fields(schema: Schema, above: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Schema]]:
    for name, field in schema.get("properties", {}).items():
        if isinstance(field, dict):
            yield (*above, name), field
            yield from _fields(field, (*above, name))
