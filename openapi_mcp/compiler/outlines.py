"""The shapes of answers: field names and types only, for search and for comparing contracts."""

from typing import Any

from openapi_mcp.catalogue import FILE, Outline
from openapi_mcp.compiler.answers import json_media
from openapi_mcp.compiler.normalizing import Normalizer
from openapi_mcp.document.model import Document, Route
from openapi_mcp.schemas.keywords import ALL_TYPES, Schema, definition_name, own_types


def outlines_of(document: Document, routes: dict[str, Route]) -> dict[str, Outline]:
    normalizer = Normalizer(document, for_answers=True)
    found = {}
    for name, route in routes.items():
        schemas = [normalizer.schema(m.schema, m.schema_at) for m in json_media(route) if m]
        if schemas:
            found[name] = _either([_outline(schema) for schema in schemas])
    definitions = sorted(normalizer.definitions().items())
    return found | {_shared(name): _outline(schema) for name, schema in definitions if name != FILE}


def _shared(definition: str) -> str:
    return "#" + definition.replace(".answer", "")


def _outline(schema: Schema) -> Outline:
    if name := definition_name(schema):
        return _shared(name)
    forms: list[Any] = [_outline(one) for one in schema.get("anyOf") or schema.get("allOf", ())]
    types = own_types(schema)
    if fields := schema.get("properties"):
        visible = {key: one for key, one in fields.items() if not one.get("writeOnly")}
        forms.insert(0, {key: _outline(one) for key, one in visible.items()})
    elif "items" in schema:
        forms.insert(0, [_outline(schema["items"])])
    elif not forms and types != ALL_TYPES:
        forms = sorted(types - {"null"})
    if "null" in types and types != ALL_TYPES:
        forms.append("null")
    return _either([form for form in forms if form != "any"])


def _either(forms: list[Outline]) -> Outline:
    flat = [one for form in forms for one in (form if _is_union(form) else [form])]
    distinct = [form for index, form in enumerate(flat) if form not in flat[:index]]
    return distinct if len(distinct) > 1 else distinct[0] if distinct else "any"


def _is_union(outline: Outline) -> bool:
    return isinstance(outline, list) and len(outline) > 1
