"""Two normal schemas as one that asks what both ask: `allOf`, and the siblings of a `$ref`."""

from typing import Any

from openapi_mcp.schemas.keywords import ANNOTATIONS, Schema, own_types

_STRUCTURE = frozenset({"properties", "required", "type", "additionalProperties", "allOf"})


def merged(first: Schema, second: Schema) -> Schema:
    """`additionalProperties: false` closes the sum of the fields, which is what authors mean."""
    both = dict(first)
    rest = {k: v for k, v in second.items() if k not in _STRUCTURE and k not in ANNOTATIONS}
    apart = second.get("allOf", [])
    if "items" in rest and "items" in first:
        both["items"] = _member(first["items"], rest.pop("items"))
    if any(first.get(key, value) != value for key, value in rest.items()):
        narrower = "enum" in rest and all(v in first.get("enum", ()) for v in rest["enum"])
        if narrower and len(rest) == 1:
            both |= rest
        else:
            apart = [*apart, rest]
    else:
        both |= rest
    both |= {key: value for key, value in second.items() if key in ANNOTATIONS}
    if apart:
        both["allOf"] = [*first.get("allOf", ()), *apart]
    if "type" in second:
        both["type"] = _common_type(first, second)
    if "required" in second:
        both["required"] = list(dict.fromkeys([*first.get("required", ()), *second["required"]]))
    if "properties" in second:
        fields = both["properties"] = dict(first.get("properties", {}))
        for name, field in second["properties"].items():
            fields[name] = _member(fields[name], field) if name in fields else field
    if second.get("additionalProperties", True) is not True or "additionalProperties" not in first:
        both |= {key: second[key] for key in second.keys() & {"additionalProperties"}}
    if "type" in both and "array" not in own_types(both):
        both.pop("items", None)
    return both


def nullable(schema: Schema) -> Schema:
    """The schema, admitting null too."""
    if (
        schema.keys() & {"$ref", "allOf", "not", "if", "const"}
        or {"anyOf", "type"} <= schema.keys()
    ):
        notes = {key: value for key, value in schema.items() if key in ANNOTATIONS}
        rest = {key: value for key, value in schema.items() if key not in ANNOTATIONS}
        return {"anyOf": [rest, {"type": "null"}], **notes}
    schema = dict(schema)
    if "type" in schema and "null" not in own_types(schema):
        named = schema["type"]
        schema["type"] = [*([named] if isinstance(named, str) else named), "null"]
    if "enum" in schema and None not in schema["enum"]:
        schema["enum"] = [*schema["enum"], None]
    if "anyOf" in schema and {"type": "null"} not in schema["anyOf"]:
        schema["anyOf"] = [*schema["anyOf"], {"type": "null"}]
    return schema


def _member(first: Schema, second: Schema) -> Schema:
    if first == second:
        return first
    bare = first.keys() <= ANNOTATIONS or second.keys() <= ANNOTATIONS
    if bare or ("$ref" not in first and "$ref" not in second):
        return merged(first, second)
    if first.get("$ref") == second.get("$ref"):
        return merged(first, second)
    notes = {k: v for k, v in (first | second).items() if k in ANNOTATIONS}
    return {"allOf": [first, second], **notes}


def _common_type(first: Schema, second: Schema) -> Any:
    if "type" not in first:
        return second["type"]
    ours, theirs = own_types(first), own_types(second)
    common = set(ours & theirs)
    if ("number" in ours and "integer" in theirs) or ("integer" in ours and "number" in theirs):
        common.add("integer")
    if not common - {"null"}:
        return second["type"]  # nothing could pass both, so the later one is an override
    return common.pop() if len(common) == 1 else sorted(common, key=lambda t: (t == "null", t))
