"""The ways in which a new schema may refuse what an old one accepts.

Finding none is a promise. Whatever cannot be compared is found as `unjudged-change`.
"""

from collections.abc import Iterator
from fractions import Fraction
from typing import Any

from openapi_mcp.contract.forms import Forms, TooComplex, sameness
from openapi_mcp.jsontext import dumps
from openapi_mcp.schemas.checking import Checker
from openapi_mcp.schemas.keywords import Definitions, Schema, own_types, standalone
from openapi_mcp.text import clip

type Difference = tuple[str, str, str]
"""Its kind, the path to it, and what it is."""

_MOST_STEPS = 100_000
_ANYTHING: Schema = {}
_NOTHING: Schema = {"not": {}}
_COUNTS = {"string": "Length", "array": "Items", "object": "Properties"}
_OPAQUE = (
    *("not", "if", "then", "else", "allOf", "contains", "minContains", "maxContains"),
    *("propertyNames", "dependentRequired", "dependentSchemas"),
    *("unevaluatedProperties", "unevaluatedItems"),
)
_SHAPING = ("patternProperties", "prefixItems")
"""Taking one of these away can narrow too."""


class Narrowings:
    def __init__(self, old: Definitions, new: Definitions) -> None:
        self._old, self._new = Forms(old), Forms(new)
        self._same = sameness(old, new)
        self._seen: dict[tuple[int, int], tuple[Any, Any]] = {}
        self._steps = 0

    def between(self, old: Schema, new: Schema, path: str) -> list[Difference]:
        self._seen, self._steps = {}, 0
        try:
            return list(dict.fromkeys(self._compare(old, new, path)))
        except TooComplex, RecursionError:
            return [("unjudged-change", path, "changed, and is too complex to compare")]

    def _compare(self, old: Any, new: Any, path: str) -> list[Difference]:
        old, new = _as_schema(old), _as_schema(new)
        if not new or old == _NOTHING or (id(old), id(new)) in self._seen or self._same(old, new):
            return []
        self._seen[id(old), id(new)] = old, new
        if new == _NOTHING:
            return [("type-narrowed", path, "no longer takes any value")]
        targets = self._new.of(new)
        return [one for form in self._old.of(old) for one in self._cover(form, targets, path)]

    def _cover(self, form: Schema, targets: list[Schema], path: str) -> list[Difference]:
        """What keeps one plain old form from fitting the nearest new one."""
        if "enum" in form:
            return self._lost_values(form, targets, path)
        (kind,) = own_types(form)
        fitting = [one for one in targets if own_types(one) & _ADMITTING.get(kind, {kind})]
        if not fitting:
            return [("type-narrowed", path, f"no longer takes {kind}")]
        attempts = []
        for target in sorted(fitting, key=lambda one: -self._likeness(form, one)):
            if (steps := self._steps + 1) > _MOST_STEPS:
                raise TooComplex
            self._steps, mark = steps, len(self._seen)
            if not (found := list(self._plain(kind, form, target, path))):
                return []
            attempts.append(found)
            while len(fitting) > 1 and len(self._seen) > mark:  # those pairs were not settled
                self._seen.popitem()
        return min(attempts, key=lambda found: sum(one[0] != "open-field-typed" for one in found))

    def _likeness(self, form: Schema, target: Schema) -> int:
        ours, theirs = form.get("properties", {}), target.get("properties", {})
        return sum(1 + (ours[name] == theirs[name]) for name in ours.keys() & theirs.keys())

    def _lost_values(self, form: Schema, targets: list[Schema], path: str) -> list[Difference]:
        before = Checker(standalone(form, self._old.definitions)).accepts
        after = Checker(standalone({"anyOf": targets or [_NOTHING]}, self._new.definitions)).accepts
        lost = [value for value in form["enum"] if before(value) and not after(value)]
        listed = any("enum" in one and own_types(one) & own_types(form) for one in targets)
        rule = "enum-narrowed" if listed or "type" not in form else "type-narrowed"
        return [(rule, path, f"no longer takes {clip(dumps(lost)[1:-1])}")] if lost else []

    def _plain(self, kind: str, old: Schema, new: Schema, path: str) -> Iterator[Difference]:
        if "enum" in new:
            yield "enum-narrowed", path, f"now takes only {clip(dumps(new['enum'])[1:-1])}"
        for keyword in (*_OPAQUE, *_SHAPING, "format"):
            if keyword in new or (keyword in old and keyword in _SHAPING):
                ours, theirs = (
                    {keyword: one[keyword]} if keyword in one else {} for one in (old, new)
                )
                if not self._same(ours, theirs):
                    yield "unjudged-change", path, f"has a changed `{keyword}`"
        for keyword in _tighter_bounds(kind, old, new):
            yield "bound-narrowed", path, f"now has {keyword} {dumps(new[keyword])}"
        if (
            kind == "string"
            and "pattern" in old
            and new.get("pattern", old["pattern"]) != old["pattern"]
        ):
            yield "unjudged-change", path, f"has another pattern: {clip(new['pattern'])}"
        if kind == "array":
            yield from self._compare(old.get("items", True), new.get("items", True), f"{path}[]")
        if kind == "object":
            yield from self._fields(old, new, path)

    def _fields(self, old: Schema, new: Schema, path: str) -> Iterator[Difference]:
        ours, theirs = old.get("properties", {}), new.get("properties", {})
        others = _as_schema(old.get("additionalProperties", True))
        newly_required = [
            name for name in new.get("required", ()) if name not in old.get("required", ())
        ]
        for name in newly_required:
            yield "argument-required", f"{path}.{name}", "is now required"
        for name, field in ours.items():
            if name in theirs:
                yield from self._compare(field, theirs[name], f"{path}.{name}")
            else:
                yield "argument-removed", f"{path}.{name}", "is gone"
        for name in [name for name in theirs if name not in ours and name not in newly_required]:
            if "patternProperties" in old:
                yield "unjudged-change", f"{path}.{name}", "is new beside patternProperties"
            elif others:
                yield from self._compare(others, theirs[name], f"{path}.{name}")
            elif theirs[name]:
                yield "open-field-typed", f"{path}.{name}", "is new, where any value passed before"
        yield from self._compare(others, new.get("additionalProperties", True), f"{path}.*")


_ADMITTING = {"integer": {"integer", "number"}}


def _as_schema(schema: Any) -> Schema:
    return schema if isinstance(schema, dict) else _ANYTHING if schema else _NOTHING


def _tighter_bounds(kind: str, old: Schema, new: Schema) -> Iterator[str]:
    if counted := _COUNTS.get(kind):
        least, most = f"min{counted}", f"max{counted}"
        if new.get(least, 0) > old.get(least, 0):
            yield least
        if most in new and new[most] < old.get(most, float("inf")):
            yield most
    if kind == "array" and new.get("uniqueItems") and not old.get("uniqueItems"):
        yield "uniqueItems"
    if kind == "string" and "pattern" in new and "pattern" not in old:
        yield "pattern"
    if kind not in ("integer", "number"):
        return
    for sign, keywords in (
        (1, ("minimum", "exclusiveMinimum")),
        (-1, ("maximum", "exclusiveMaximum")),
    ):
        ours = [_edge(kind, sign * old[key], key) for key in keywords if key in old]
        for key in keywords:
            if key in new and not any(edge >= _edge(kind, sign * new[key], key) for edge in ours):
                yield key
    step = old.get("multipleOf", 1 if kind == "integer" else None)
    if "multipleOf" in new and (
        step is None or Fraction(str(step)) % Fraction(str(new["multipleOf"]))
    ):
        yield "multipleOf"


def _edge(kind: str, bound: float, keyword: str) -> tuple[float, bool]:
    """A lower bound in a form that sorts by tightness. Over integers, > 0 is >= 1."""
    exclusive = keyword.startswith("exclusive")
    if kind == "integer":
        return (bound // 1 + 1 if exclusive else -(-bound // 1)), False
    return bound, exclusive
