"""Why a value fails its schema, in words that let a model mend it, at bounded cost.

The validator's own report on nested unions grows exponentially. So each union is wrapped in a
double `not`, which fails without a report, and is then opened here along one branch only.
"""

from functools import cached_property
from typing import Any

lazy import jsonschema_rs

from openapi_mcp.jsontext import dumps
from openapi_mcp.schemas.keywords import Schema, alternatives, mapped, own_types, type_of
from openapi_mcp.text import clip, did_you_mean

_MOST_FAULTS = 5
_MOST_UNIONS = 6
_MOST_LISTED = 100
type _Path = list[str | int]


class Explainer:
    def __init__(self, schema: Schema) -> None:
        self._schema = schema

    @cached_property
    def _quiet(self) -> Schema:
        return _quieted(self._schema)

    @cached_property
    def _each_field(self) -> Any:
        return _validator({k: v for k, v in self._quiet.items() if k != "required"})

    def faults(self, value: dict[str, Any]) -> list[str]:
        """One sentence for each of the first few fields that are wrong."""
        known = self._schema.get("properties", {})
        closed = self._schema.get("additionalProperties") is False
        closed = closed and "patternProperties" not in self._schema
        unknown = [name for name in value if name not in known] if closed else []
        faults = [_unknown("argument", name, known) for name in unknown[:_MOST_FAULTS]]
        if missing := [name for name in self._schema.get("required", ()) if name not in value]:
            faults.append(f"Required but missing: {', '.join(missing)}.")
        rest = {name: item for name, item in value.items() if not closed or name in known}
        while len(faults) < _MOST_FAULTS and (error := _first_error(self._each_field, rest)):
            if error.instance_path or not faults:
                faults.append(self._sentence(error, [], 0))
            if not error.instance_path or rest.pop(str(error.instance_path[0]), rest) is rest:
                break
        return faults

    def _sentence(self, error: Any, above: _Path, unions: int) -> str:
        path = [*above, *error.instance_path]
        keyword, details = error.kind.name, error.kind.as_dict()
        if keyword == "not" and (branches := _wrapped_union(details["schema"])):
            return self._union_sentence(error.instance, branches, path, unions)
        if keyword == "required":
            return f"{_name([*path, details['property']])} is required but missing."
        if keyword in ("additionalProperties", "unevaluatedProperties"):
            return f"{_name([*path, details['unexpected'][0]])} is not a known field."
        if keyword == "enum":
            allowed = f"must be one of {_listed(details['options'])}"
        elif keyword == "type":
            allowed = f"must be {' or '.join(details['types'])}"
        else:
            allowed = error.message.removeprefix("value ")
        return f"{_name(path)} {clip(allowed, 4000)}; got {_given(error.instance)}."

    def _union_sentence(self, value: Any, branches: list[Any], path: _Path, unions: int) -> str:
        definitions = self._schema.get("$defs", {})
        views = [alternatives(_unwrapped(branch), definitions) for branch in branches]
        kinds = {type_of(value), "number"} if type(value) is int else {type_of(value)}
        fitting = [
            (_likeness(value, one), -index)
            for index, view in enumerate(views)
            for one in view
            if kinds & own_types(one)
        ]
        if fitting and unions < _MOST_UNIONS and isinstance(value, dict | list):
            branch = branches[-max(fitting)[1]]
            schema = {"allOf": [branch], "$defs": self._quiet.get("$defs", {})}
            if error := _first_error(_validator(schema), value):
                lead = f"{_name(path)} fits none of its {len(branches)} forms. In the nearest, "
                return (lead if len(fitting) > 1 else "") + self._sentence(error, path, unions + 1)
        forms = dict.fromkeys(_form(one) for view in views for one in view)
        return f"{_name(path)} must be {clip(' or '.join(forms), 4000)}; got {_given(value)}."


def _quieted(schema: Schema) -> Schema:
    quiet = mapped(schema, _quieted)
    for keyword in ("anyOf", "oneOf"):
        # `unevaluated…` must see the union, and `not` would hide it.
        if keyword in quiet and "unevaluatedProperties" not in quiet:
            wrapped = {"not": {"not": {keyword: quiet.pop(keyword)}}}
            quiet["allOf"] = [*quiet.get("allOf", ()), wrapped]
    return quiet


def _wrapped_union(negated: Any) -> list[Any]:
    inner = negated.get("not") if isinstance(negated, dict) else None
    return inner.get("anyOf") or inner.get("oneOf") or [] if isinstance(inner, dict) else []


def _unwrapped(schema: Any) -> Any:
    last = schema.get("allOf", [None])[-1] if isinstance(schema, dict) else None
    branches = _wrapped_union(last.get("not")) if isinstance(last, dict) else []
    return {**schema, "anyOf": list(map(_unwrapped, branches))} if branches else schema


def _validator(schema: Schema) -> Any:
    return jsonschema_rs.validator_for(schema, validate_formats=False, offline=True, mask="value")


def _first_error(validator: Any, value: Any) -> Any:
    try:
        validator.validate(value)
    except jsonschema_rs.ValidationError as error:
        return error
    return None


def _likeness(value: Any, schema: Schema) -> int:
    """How many of a value's fields a branch names. A matching tag counts for most."""
    fields = schema.get("properties", {})
    score = 0
    for name in fields.keys() & value.keys() if isinstance(value, dict) else ():
        field = fields[name] if isinstance(fields[name], dict) else {}
        tags = field.get("enum", [field["const"]] if "const" in field else [])
        score += 100 if tags == [value[name]] else 1
    return score


def _form(schema: Schema) -> str:
    if "enum" in schema or "const" in schema:
        return f"one of {_listed(schema.get('enum', [schema.get('const')]))}"
    bounds = [f"{k} {v}" for k, v in schema.items() if k.startswith(("min", "max", "exclusive"))]
    bounds += [f"pattern {schema['pattern']}"] if "pattern" in schema else []
    return " or ".join(sorted(own_types(schema))) + (f" ({', '.join(bounds)})" if bounds else "")


def _unknown(noun: str, name: str, known: dict[str, Any]) -> str:
    hint = did_you_mean(name, known) or f" Known: {clip(', '.join(known), 1000) or 'none'}."
    return f"Unknown {noun} {clip(name)!r}.{hint}"


def _listed(values: list[Any]) -> str:
    more = f" and {len(values) - _MOST_LISTED} more" if len(values) > _MOST_LISTED else ""
    return ", ".join(map(dumps, values[:_MOST_LISTED])) + more


def _given(value: Any) -> str:
    return clip(dumps(value))


def _name(path: _Path) -> str:
    name = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in path)
    return clip(name.lstrip("."), 300) or "The whole"
