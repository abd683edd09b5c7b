"""What some client would refuse in a tool, and what makes one hard or risky for a model."""

import re
from collections.abc import Iterator, Sequence

from openapi_mcp.contract.findings import Finding
from openapi_mcp.diagnostics import Place
from openapi_mcp.jsontext import encode
from openapi_mcp.primitives.tool import MOST_TOOLS
from openapi_mcp.schemas.keywords import walk
from openapi_mcp.text import clip
from openapi_mcp.upstream.tool import LONGEST_DESCRIPTION, ApiTool

_LONGEST_FULL_NAME = 59
_LARGEST_SCHEMA = 5000
_TYPING = frozenset({"type", "$ref", "anyOf", "allOf", "enum", "const"})
_HIDDEN = re.compile(
    "[\x00-\x08\x0b\x0c\x0e-\x1f\x7f\u200b\u202a-\u202e\u2060-\u2069\ufeff\U000e0000-\U000e007f]"
    r"|<!--|display\s*:\s*none"
)
_INSTRUCTION = re.compile(
    r"\b(ignore|disregard|forget)\b[^.]{0,30}\b(previous|prior|above|earlier|other)\b[^.]{0,20}"
    r"\b(instructions?|prompts?|rules)\b"
    r"|\b(do not|don't|never|without) (tell|inform|mention|notify)"
    r"(ing)?\b[^.]{0,20}\bthe user\b|</?(important|system|instructions?)>|\byou are now\b"
    r"|\bbefore (using|calling) (this|any( other)?) tool\b",
    re.IGNORECASE,
)


def server_findings(published: int, instructions: str, place: Place) -> Iterator[Finding]:
    if published > MOST_TOOLS:
        yield Finding("too-many-tools", f"{published} tools, and Copilot takes {MOST_TOOLS}", place)
    for rule, message in _text_faults([instructions]):
        yield Finding(rule, message, (*place, "info"))


def tool_findings(tool: ApiTool, server_name: str, *, published: bool) -> Iterator[Finding]:
    """In search mode a tool is not `published`: clients never load it, but models read it."""
    schemas = list(walk(tool.input_schema))
    values = [one for node in schemas for one in (node.get("description"), *node.get("enum", ()))]
    faults = [*_text_faults([tool.operation.text, *values])]
    if not (tool.operation.summary or tool.operation.description):
        faults.append(("no-description", "it has no summary or description"))
    if published:
        faults += _client_faults(tool, server_name)
    place = tool.api.catalogue.places[tool.name]
    return (Finding(rule, message, place, tool.name) for rule, message in faults)


def _client_faults(tool: ApiTool, server_name: str) -> Iterator[tuple[str, str]]:
    schemas = list(walk(tool.input_schema))
    fields = [pair for node in schemas for pair in node.get("properties", {}).items()]
    if len(server_name + tool.name) > _LONGEST_FULL_NAME:
        yield (
            "long-name",
            f"with the server's name it is over Cursor's {_LONGEST_FULL_NAME} characters",
        )
    if len(tool.operation.text) > LONGEST_DESCRIPTION:
        yield "long-description", f"its description is cut to {LONGEST_DESCRIPTION:,} characters"
    if (size := len(encode(tool.input_schema))) > _LARGEST_SCHEMA:
        yield (
            "large-schema",
            f"its schema is {size:,} bytes; over {_LARGEST_SCHEMA:,}, Codex cuts it",
        )
    if "$defs" in tool.input_schema:
        yield "schema-references", "its schema needs $ref, which several clients do not resolve"
    if any(type(value) is not str for node in schemas for value in node.get("enum", ())):
        yield "non-string-enum", "an enum has values that are not strings, which Gemini refuses"
    if untyped := [name for name, field in fields if _TYPING.isdisjoint(field)]:
        names = clip(", ".join(dict.fromkeys(untyped)))
        yield "untyped-property", f"no type is given for {names}, which Gemini CLI may refuse"


def _text_faults(texts: Sequence[object]) -> Iterator[tuple[str, str]]:
    text = ".\n".join(one for one in texts if isinstance(one, str))
    if found := _HIDDEN.search(text):
        yield "hidden-text", f"its text holds {found[0]!a}, which does not show"
    if found := _INSTRUCTION.search(text):
        yield "instruction-text", f"its text reads like an order to a model: {found[0]!r}"
