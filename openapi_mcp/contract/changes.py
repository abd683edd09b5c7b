"""The differences between two catalogues. Their levels are judged apart, in `findings.py`."""

from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any

from openapi_mcp.catalogue import Catalogue, Operation, Outline, Security
from openapi_mcp.contract.findings import Finding
from openapi_mcp.contract.narrowing import Difference, Narrowings
from openapi_mcp.diagnostics import Place
from openapi_mcp.jsontext import dumps

type _Identity = tuple[str, str]
_KINDS: dict[type, Any] = {dict: "object", list: "array"}


def changes(
    olds: Sequence[Catalogue],
    news: Sequence[Catalogue],
    top: Place,
    hidden: Callable[[str], Collection[str]],
) -> Iterator[Finding]:
    """`hidden` gives the arguments of a tool that no agent sees."""
    before = {one.name: (one, catalogue) for catalogue in olds for one in catalogue.operations}
    after = {one.name: (one, catalogue) for catalogue in news for one in catalogue.operations}
    added = {_address(*pair): name for name, pair in after.items() if name not in before}
    comparers: dict[tuple[int, int], _Comparer] = {}
    for name, (old, old_catalogue) in before.items():
        successor = name if name in after else added.pop(_address(old, old_catalogue), "")
        if not successor:
            yield Finding(
                "tool-removed", f"{old.method} {old.path} is gone", (*top, "paths", old.path), name
            )
            continue
        new, catalogue = after[successor]
        place, pair = catalogue.places[successor], (id(old_catalogue), id(catalogue))
        if successor != name:
            yield Finding("tool-renamed", f"it is now called {successor}", place, name)
        if pair not in comparers:
            comparers[pair] = _Comparer(old_catalogue, catalogue)
        for rule, path, detail in comparers[pair].differences(old, new, hidden(successor)):
            yield Finding(rule, f"{path.lstrip('.')} {detail}", place, name)
    for name in added.values():
        yield Finding("tool-added", "it is new", after[name][1].places[name], name)


class _Comparer:
    def __init__(self, old: Catalogue, new: Catalogue) -> None:
        self._old, self._new = old, new
        self._narrowings = Narrowings(old.definitions, new.definitions)
        self._outlines = old.outlines(), new.outlines()
        self._unchanged: set[tuple[str, str]] = set()

    def differences(
        self, old: Operation, new: Operation, hidden: Collection[str]
    ) -> Iterator[Difference]:
        if old.effect == "read" and new.effect != "read":
            yield "read-became-write", "it", f"was a read, and is now {new.method} ({new.effect})"
        elif _address(old, self._old)[1:] != _address(new, self._new)[1:]:
            yield (
                "unjudged-change",
                "it",
                f"was {old.method} {old.path}, and is {new.method} {new.path}",
            )
        if needs := _further_needs(self._old.security_of(old), self._new.security_of(new)):
            yield "security-tightened", "it", f"now needs {needs}"
        yield from self._arguments(old, new, hidden)
        if old.answers_json and not new.answers_json and old.name in self._outlines[0]:
            yield "response-field-removed", "the answer", "is no longer JSON"
        elif old.name in self._outlines[0]:
            seen: set[tuple[str, str]] = set()
            outlines = self._outlines[0][old.name], self._outlines[1].get(new.name, "any")
            found = list(self._answer(*outlines, "answer", seen))
            self._unchanged |= set() if found else seen
            yield from found

    def _arguments(
        self, old: Operation, new: Operation, hidden: Collection[str]
    ) -> Iterator[Difference]:
        ours, theirs = old.schema["properties"], new.schema["properties"]
        was, now = _identities(old), {identity: name for name, identity in _identities(new).items()}
        kept = {}
        for name in (name for name in ours if name not in hidden):
            in_body = was[name][0] == "body" and new.body and new.body.fields is None
            kept[name] = now.get(was[name]) or (name if name in theirs and not in_body else "")
            if kept[name] == name:
                yield from self._narrowings.between(ours[name], theirs[name], name)
                if ours[name].get("default") != theirs[name].get("default"):
                    yield "unjudged-change", name, "has another default"
            elif kept[name] or in_body:
                yield "argument-renamed", name, f"is now {kept[name] or f'body.{was[name][1]}'}"
            else:
                yield "argument-removed", name, "is gone"
        required = {kept.get(name) for name in old.schema.get("required", ())}
        others = old.schema["additionalProperties"]
        for name in (name for name in theirs if name not in hidden):
            if name in new.schema.get("required", ()) and name not in required:
                yield "argument-required", name, "is now required"
            elif name not in kept.values():
                yield (
                    ("open-field-typed" if others is not False else "argument-added"),
                    name,
                    "is new",
                )
        yield from self._narrowings.between(
            others, new.schema["additionalProperties"], "other arguments"
        )
        if old.body and new.body and new.body.constraint:
            needed = [
                *old.schema.get("required", ()),
                *(old.body.constraint or {}).get("required", ()),
            ]
            fields = [(old.body.fields or {}).get(name, name) for name in needed]
            before = {**(old.body.constraint or {}), "type": "object", "required": fields}
            yield from self._narrowings.between(before, new.body.constraint, "the body")

    def _answer(
        self, old: Outline, new: Outline, path: str, seen: set[tuple[str, str]]
    ) -> Iterator[Difference]:
        pair = dumps(old), dumps(new)
        if (old == new and '"#' not in pair[0]) or pair in seen or pair in self._unchanged:
            return
        if '"#' in pair[0] + pair[1]:  # only shared outlines can lead in a circle
            seen.add(pair)
        ours, theirs = _by_kind(old, self._outlines[0]), _by_kind(new, self._outlines[1])
        if "any" in ours:
            return
        if "any" in theirs:
            yield "unjudged-change", path, "is no longer described"
        elif theirs.keys() - ours.keys() - ({"integer"} if "number" in ours else set()):
            yield (
                "response-field-retyped",
                path,
                f"was {' or '.join(ours)}, and is {' or '.join(theirs)}",
            )
        elif "object" in ours and "object" not in theirs:
            yield "response-field-retyped", path, "is no longer an object"
        for kind in ("object", "array"):
            members = _members(theirs.get(kind, []))
            for key, outline in _members(ours.get(kind, [])).items() if kind in theirs else ():
                if key in members:
                    yield from self._answer(outline, members[key], path + key, seen)
                else:
                    yield "response-field-removed", path + key, "is gone"


def _address(operation: Operation, catalogue: Catalogue) -> tuple[str, str, tuple[str, ...]]:
    """Where an operation is, whatever its placeholders are called."""
    literals = (part.rpartition("}")[2] for part in operation.path.split("{"))
    return catalogue.prefix, operation.method, tuple(literals)


def _identities(operation: Operation) -> dict[str, _Identity]:
    """What each argument stands for in the request."""
    fields = (operation.body.fields if operation.body else None) or {}
    found = {
        name: ("body", fields[name]) if name in fields else ("", name)
        for name in operation.schema["properties"]
    }
    for name, wire in operation.parameters.items():
        position = str(operation.path.partition(f"{{{wire.name}}}")[0].count("{"))
        found[name] = wire.location, position if wire.location == "path" else wire.name
    return found


def _further_needs(old: Security | None, new: Security | None) -> str:
    """Empty if every old way of getting in still does."""

    def is_enough(held: dict[str, tuple[str, ...]], asked: dict[str, tuple[str, ...]]) -> bool:
        return all(
            name in held and set(scopes) <= set(held[name]) for name, scopes in asked.items()
        )

    if all(any(is_enough(held, asked) for asked in new or ({},)) for held in old or ({},)):
        return ""
    return " or ".join(
        " and ".join(
            name + f" ({', '.join(scopes)})" * bool(scopes) for name, scopes in one.items()
        )
        for one in new or ()
    )


def _by_kind(outline: Outline, shared: dict[str, Outline]) -> dict[str, list[Outline]]:
    found: dict[str, list[Outline]] = {}
    waiting, seen = [outline], set()
    while waiting:
        one = waiting.pop()
        if isinstance(one, list) and len(one) > 1:
            waiting += reversed(one)
        elif isinstance(one, str) and one.startswith("#"):
            waiting += [] if one in seen else [shared.get(one, "any")]
            seen.add(one)
        else:
            found.setdefault(_KINDS.get(type(one)) or one, []).append(one)
    return found


def _members(forms: list[Outline]) -> dict[str, Outline]:
    """What may stand under each key in any of these objects, or in any of these arrays."""
    found: dict[str, list[Outline]] = {}
    for form in forms:
        if not isinstance(form, str):
            pairs = (
                [(f".{k}", v) for k, v in form.items()]
                if isinstance(form, dict)
                else [("[]", form[0])]
            )
            for key, member in pairs:
                found[key] = found.get(key, []) + [member] * (member not in found.get(key, []))
    return {key: some[0] if len(some) == 1 else some for key, some in found.items()}
