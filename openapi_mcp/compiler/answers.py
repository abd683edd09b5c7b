"""What an operation's responses say: what to accept, which headers matter, the output schema."""

import re
from functools import lru_cache

from openapi_mcp.catalogue import Parameter
from openapi_mcp.compiler.normalizing import Normalizer
from openapi_mcp.document.model import Media, Route
from openapi_mcp.media import essence, kind_of
from openapi_mcp.schemas.keywords import Schema, own_types, types_of
from openapi_mcp.text import HEADER_BREAKERS

_IDLE_HEADER = re.compile(
    r"rate-?limit|^access-control|^content-(type|length|encoding)$|cookie|^(link|date|server|vary)$"
    r"|^cache-control$|request-?id|authorization",
    re.IGNORECASE,
)


def media_types(route: Route) -> list[str]:
    """The types of the successful answers, the preferred one first."""
    names = dict.fromkeys([name for answer in route.answers for name in answer.content])
    return sorted([name for name in names if _rank(name) >= 0], key=_rank)


@lru_cache(maxsize=512)
def _rank(name: str) -> int:
    if "/" not in name or essence(name) == "*/*" or HEADER_BREAKERS.search(name):
        return -1
    if kind_of(name) == "json":
        return 0 if essence(name) == "application/json" else 1
    return 2


def answers_json(route: Route, types: list[str]) -> bool:
    """Where the document is silent, it may."""
    if types:
        return any(kind_of(name) in ("json", "lines", "events") for name in types)
    silent = [answer.status for answer in route.answers]
    return route.method != "HEAD" and not (silent and set(silent) <= {"204", "205"})


def header_names(route: Route) -> tuple[str, ...]:
    names = [name.lower() for answer in route.answers for name in answer.headers]
    return tuple(dict.fromkeys(filter(_matters, names)))


@lru_cache(maxsize=512)
def _matters(header: str) -> bool:
    return not _IDLE_HEADER.search(header)


def next_page(route: Route, parameters: dict[str, Parameter]) -> dict[str, str]:
    """The arguments that a link back to the same operation takes from the response."""
    for link in (link for answer in route.answers for link in answer.links):
        to_itself = route.operation_id and link.get("operationId") == route.operation_id
        given = link.get("parameters")
        if to_itself and "prev" not in str(link["name"]).lower() and isinstance(given, dict):
            return {
                argument: expression
                for argument, wire in parameters.items()
                for key in (wire.name, f"{wire.location}.{wire.name}")
                if str(expression := given.get(key, "")).startswith("$response.")
            }
    return {}


def json_media(route: Route) -> list[Media | None]:
    """For each successful answer its JSON form, if it has one with a schema."""
    return [
        next(
            (
                answer.content[name]
                for name in sorted(answer.content, key=_rank)
                if (kind_of(name) == "json" or name == "*/*") and answer.content[name].schema
            ),
            None,
        )
        for answer in route.answers
    ]


def output_schema(route: Route, normalizer: Normalizer) -> Schema | None:
    """The schema of `structuredContent`, with our wrapping. None where none can be promised."""
    medias = json_media(route)
    if not medias or len(media_types(route)) > 1:
        return None
    forms = [normalizer.schema(one.schema, one.schema_at) for one in medias if one]
    distinct = [form for index, form in enumerate(forms) if form not in forms[:index]]
    if not distinct or any(
        one is None and a.content for one, a in zip(medias, route.answers, strict=True)
    ):
        return None
    schema: Schema = normalizer.opened(distinct[0]) if len(distinct) == 1 else {"anyOf": distinct}
    fields = schema.get("properties", {})
    is_object = own_types(schema) - {"null"} == {"object"} or (fields and "type" not in schema)
    if is_object and "anyOf" not in schema and "_response" not in fields:
        wrapped = {k: v for k, v in schema.items() if k in ("required", "additionalProperties")}
        fields = dict(fields)
    elif "_response" in fields or "object" not in types_of(schema, normalizer.definitions()):
        wrapped, fields = {"required": ["result"]}, {"result": schema}
    else:
        return None
    if len(forms) < len(medias):  # an answer may be empty
        wrapped.pop("required", None)
    return {"type": "object", "properties": fields | {"_response": {"type": "object"}}, **wrapped}
