"""Arguments for a live call: the document's examples, and ids from earlier answers."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from openapi_mcp.diagnostics import Place
from openapi_mcp.document.model import Media, Route
from openapi_mcp.document.references import References
from openapi_mcp.search.language import terms
from openapi_mcp.text import words
from openapi_mcp.upstream.tool import ApiTool

type Arguments = dict[str, Any]

_MOST_DEPTH = 6
_IDENTIFYING = ("id", "uuid", "number", "slug", "login", "username", "name", "key")
_NAMING = ("slug", "login", "username", "name", "key", "id")
_PLACEHOLDER = re.compile(r"\{[^}]*\}")


def written_examples(node: Any, at: Place, refs: References) -> Iterator[Any]:
    """Those of a parameter, a media type or a schema."""
    node, at = refs.mapping(node, at)
    yield from (node[key] for key in ("example", "x-example") if key in node)
    listed = node.get("examples")
    if isinstance(listed, list):
        yield from listed
    for one in listed.values() if isinstance(listed, dict) else ():
        entry = refs.mapping(one, at)[0]
        yield from (entry[key] for key in ("dataValue", "value") if key in entry)


def schema_examples(schema: Any, at: Place, refs: References, depth: int = 0) -> Iterator[Any]:
    """Its own examples; then its default, an allowed value, or one made from its fields'."""
    node, at = refs.mapping(schema, at)
    yield from written_examples(node, at, refs)
    yield from (node[key] for key in ("default", "const") if node.get(key) is not None)
    yield from node["enum"][:1] if isinstance(node.get("enum"), list) else ()
    if depth >= _MOST_DEPTH:
        return

    def first(member: Any) -> list[Any]:
        return next(([one] for one in schema_examples(member, at, refs, depth + 1)), [])

    parts = [
        one
        for key in ("allOf", "oneOf", "anyOf")
        if isinstance(node.get(key), list)
        for one in node[key]
    ]
    found = [value for part in parts for value in first(part)]
    if isinstance(node.get("properties"), dict):
        fields = {name: refs.mapping(one, at)[0] for name, one in node["properties"].items()}
        found.append(
            {
                n: v
                for n, f in fields.items()
                if not f.get("readOnly")
                for v in first(node["properties"][n])
            }
        )
    if "allOf" in node and found and all(isinstance(one, dict) for one in found):
        yield {name: value for one in found for name, value in one.items()}
    yield from found
    yield from ([item] for item in first(node.get("items")) if "items" in node)


def body_arguments(tool: ApiTool, example: Any) -> Arguments:
    body = tool.operation.body
    if not body or body.fields is None or not isinstance(example, dict):
        return {"body": example}
    names = {field: name for name, field in body.fields.items()}
    return {names.get(field) or field: value for field, value in example.items()}


def sent_media(tool: ApiTool, route: Route) -> Media | None:
    body, content = tool.operation.body, route.payload.content if route.payload else {}
    return content.get(body.media_type, next(iter(content.values()))) if body else None


class Things:
    """The things that earlier answers held."""

    def __init__(self) -> None:
        self._by_path: dict[str, list[tuple[Arguments, Arguments]]] = defaultdict(list)
        self._by_kind: dict[str, list[Arguments]] = defaultdict(list)

    def learn(self, path: str, arguments: Arguments, answer: Any) -> None:
        """The newest come first, so that what a run has created is what it goes on with."""
        lists = (
            [one for one in answer.values() if isinstance(one, list)]
            if isinstance(answer, dict)
            else []
        )
        is_thing = isinstance(answer, dict) and not answer.keys().isdisjoint(_IDENTIFYING)
        wrapped = (
            [one for one in answer.values() if isinstance(one, dict)]
            if isinstance(answer, dict)
            else []
        )
        candidates = (
            [answer] if is_thing else [*(one for some in lists for one in some[:1]), *wrapped]
        )
        for record in reversed([one for one in candidates if isinstance(one, dict)]):
            self._by_path[_shape(path)].insert(0, (record, arguments))
            for kind in terms(" ".join(_shape(path).split("/")[-2:])):
                self._by_kind[kind].append(record)

    def from_parent(self, path: str, placeholder: str) -> Arguments:
        """For `/a/{x}/b/{y}`, y from the answer of `/a/{x}/b`, with the x that it was for."""
        parent = _shape(path.partition(f"{{{placeholder}}}")[0])
        for record, arguments in self._by_path.get(parent, ()):
            if (value := _identifier(record, placeholder)) is not None:
                return {**arguments, placeholder: value}
        return {}

    def anywhere(self, name: str) -> Iterator[Any]:
        """From any thing of the kind that the name speaks of, or any field of that name."""
        for kind in terms(name):
            yield from (_identifier(record, name) for record in self._by_kind.get(kind, ()))
        for record in (one for some in self._by_kind.values() for one in some):
            if name in record and name not in ("id", "name"):
                value = record[name]
                yield _identifier(value, name) if isinstance(value, dict) else value


def _shape(path: str) -> str:
    return _PLACEHOLDER.sub("{}", path).rstrip("/")


def _identifier(record: Arguments, name: str) -> Any:
    fields = {"".join(words(k)): v for k, v in record.items() if type(v) in (str, int) and v != ""}
    said = words(name) or [name]
    fallbacks = _IDENTIFYING if said[-1] in ("id", "uuid", "identifier") else _NAMING
    keys = ("".join(said), said[-1], *(("number",) * (said[-1] == "index")), *fallbacks)
    return next((fields[key] for key in keys if key in fields), None)
