"""Reading the outlines of answers: their field names, and a sketch to select from."""

from collections.abc import Iterator
from typing import Any

from openapi_mcp.catalogue import Outline
from openapi_mcp.jsontext import encode

_LARGEST_SKETCH = 6000
_MOST_HOPS = 8


class Shapes:
    def __init__(self, outlines: dict[str, Outline]) -> None:
        self._outlines = outlines

    def field_names(self, tool: str) -> list[str]:
        """The fields of the answer, or of its items; also those inside a small wrapper."""
        top = {k: v for one in self._objects(self._outlines.get(tool)) for k, v in one.items()}
        inner = [self._objects(value) for value in top.values()] if len(top) <= 5 else []
        return list(dict.fromkeys([*top, *(key for some in inner for one in some for key in one)]))

    def records(self, tool: str) -> list[frozenset[str]]:
        """The field names of the answer and of each object directly in it."""
        top = list(self._objects(self._outlines.get(tool)))
        inner = [one for outer in top for value in outer.values() for one in self._objects(value)]
        return list(dict.fromkeys(frozenset(one) for one in top + inner))

    def sketch(self, tool: str) -> Any:
        """The answer's fields and types, as deep as stays small. None if it is not described."""
        shown = None
        for depth in range(1, 5) if tool in self._outlines else ():
            deeper = self._sketched(self._outlines[tool], depth, _MOST_HOPS)
            if shown is not None and len(encode(deeper)) > _LARGEST_SKETCH:
                break
            shown = deeper
        return shown

    def _objects(self, outline: Outline, hops: int = 4) -> Iterator[dict[str, Outline]]:
        if isinstance(outline, dict):
            yield outline
        elif isinstance(outline, list) and hops:
            for member in outline:
                yield from self._objects(member, hops - 1)
        elif isinstance(outline, str) and outline.startswith("#") and hops:
            yield from self._objects(self._outlines.get(outline), hops - 1)

    def _sketched(self, outline: Outline, depth: int, hops: int) -> Any:
        if isinstance(outline, dict):
            if not depth:
                return "object"
            return {key: self._sketched(one, depth - 1, _MOST_HOPS) for key, one in outline.items()}
        if isinstance(outline, str) and not outline.startswith("#"):
            return outline
        if not hops:
            return "any"
        if isinstance(outline, str):
            return self._sketched(self._outlines.get(outline, "any"), depth, hops - 1)
        forms = [self._sketched(one, depth, hops - 1) for one in outline]
        if len(forms) == 1:
            return forms
        if objects := [form for form in forms if isinstance(form, dict)]:
            return {key: value for one in objects for key, value in one.items()}
        lists = [form for form in forms if isinstance(form, list)]
        return lists[0] if lists else "|".join(dict.fromkeys("|".join(forms).split("|")))
