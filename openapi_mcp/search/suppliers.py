"""Which operation yields the id that another one needs."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cache

from openapi_mcp.catalogue import Operation
from openapi_mcp.search.language import terms

_FINDING = frozenset(terms("search find lookup"))
_OPAQUE = frozenset(terms("id uuid guid sid gid identifier number key"))
_ONE_THING = re.compile(r"^[^{]*/([^/{]+)/\{[^}]*\}/?$")
_PLACEHOLDER = re.compile(r"\{([^}]*)\}")


def things_yielded(
    operations: Sequence[Operation], records: Sequence[list[frozenset[str]]]
) -> list[list[str]]:
    """For each operation, the kinds of thing in its answer, known by their fields.

    `GET /authors/{id}` shows what an author looks like, so a book's `contributors` that have an
    author's own fields are authors.
    """
    kinds = {
        found[1]: some[0]
        for operation, some in zip(operations, records, strict=True)
        if some and operation.effect == "read" and (found := _ONE_THING.search(operation.path))
    }
    owners: defaultdict[str, list[str]] = defaultdict(list)
    for kind, fields in kinds.items():
        for field in fields:
            owners[field].append(kind)

    @cache
    def kind_of(record: frozenset[str]) -> list[str]:
        telling = Counter(owners[field][0] for field in record if len(owners[field]) == 1)
        return [
            kind
            for kind, count in telling.items()
            if count >= 2 or len(record & kinds[kind]) * 2 >= len(record)
        ]

    return [sorted({kind for record in some for kind in kind_of(record)}) for some in records]


class Suppliers:
    """For each operation, by number, those that search for or list the things in its path."""

    def __init__(self, operations: Sequence[Operation], prefixes: Sequence[str]) -> None:
        self._operations = operations
        self._prefixes = prefixes
        self._by_path: dict[tuple[str, str], int] = {}
        self._finders: defaultdict[tuple[str, str], list[int]] = defaultdict(list)
        for number, (operation, prefix) in enumerate(zip(operations, prefixes, strict=True)):
            path = _PLACEHOLDER.sub("{}", operation.path).rstrip("/")
            said = terms(path)
            if operation.effect == "read":
                self._by_path[prefix, path] = number
            if "{" not in path and _FINDING.intersection(said):
                for term in set(said) - _FINDING:
                    self._finders[prefix, term].append(number)

        self.finders = sorted({one for some in self._finders.values() for one in some})

    def of(self, number: int) -> tuple[list[int], list[int]]:
        """Those that search by text, and those that list such things or show one."""
        path, prefix = self._operations[number].path, self._prefixes[number]
        finders, listers = [], []
        for found in _PLACEHOLDER.finditer(path):
            named = terms(found[1])
            parent = _PLACEHOLDER.sub("{}", path[: found.start()]).rstrip("/")
            things = {*named, *terms(parent.rpartition("/")[2])} - _OPAQUE
            if _OPAQUE.isdisjoint(named) and things != set(named):
                continue  # a name, which the user is likely to know
            finders += [
                one for thing in sorted(things) for one in self._finders.get((prefix, thing), ())
            ]
            for shorter in (parent, f"{parent}/{{}}"):
                if (prefix, shorter) in self._by_path:
                    listers.append(self._by_path[prefix, shorter])
        return finders, listers
