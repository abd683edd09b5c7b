"""What each operation is about, weighted by where a word stands (BM25F)."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import pairwise
from math import log

from openapi_mcp.catalogue import Operation
from openapi_mcp.schemas.keywords import Definitions, alternatives, resolved
from openapi_mcp.search.language import INTENTS, PLAIN_VERBS, SYNONYMS, Intent, terms
from openapi_mcp.search.shapes import Shapes
from openapi_mcp.search.suppliers import things_yielded
from openapi_mcp.text import words

type Entry = tuple[Operation, Definitions, Shapes]

FIELD_WEIGHTS = {
    "summary": 3.0,
    "name": 1.2,
    "path": 1.2,
    "leaf": 1.5,
    "tags": 0.8,
    "description": 0.8,
    "arguments": 0.5,
    "notes": 0.2,
    "answer": 0.5,
    "yields": 1.0,
}
SATURATION = 1.8
LENGTH_EFFECT = 0.6
_LONGEST_DESCRIPTION = 500
_LONGEST_TITLE = 120
_SENTENCE_END = re.compile(r"[.,;]\s|\n")
_LONGEST_NOTE = 160
_MOST_VALUES = 20
_NOT_PROSE = re.compile(r"\]\([^)]*\)|https?://\S+|<[^>]{0,200}>")
_PLACEHOLDER = re.compile(r"\{[^}]*\}")
_METHOD_INTENTS: dict[str, Intent] = {"PUT": "update", "PATCH": "update", "DELETE": "delete"}


class Index:
    def __init__(self, entries: Sequence[Entry]) -> None:
        self.operations = [entry[0] for entry in entries]
        fields = [_fields(*entry) for entry in entries]
        records = [shapes.records(operation.name) for operation, _, shapes in entries]
        for one, things in zip(fields, things_yielded(self.operations, records), strict=True):
            one["yields"] = [term for thing in things for term in terms(thing)]
        self.yields = [frozenset(one["yields"]) - set(one["path"]) for one in fields]
        """The other kinds of thing that each operation leads to."""
        self.postings = _postings(fields)
        """For each term, what it adds to the score of each operation that has it."""
        self.rarity = _rarity([{*one["summary"], *one["path"]} for one in fields])
        self.subjects = [self._subject(one) for one in fields]
        """For each operation, the terms of its title, with shares that add up to one."""
        self.collections = [
            (terms(one.path.rpartition("/")[2]) or ("",))[-1] * ("}" not in one.path[-2:])
            for one in self.operations
        ]
        """What each path is a collection of, if it does not end in a placeholder."""
        self.intents = list(map(_intents, self.operations))
        self.acronyms = _acronyms(self.operations, self.postings)
        self.verbs = {one["summary"][0] for one in fields if one["summary"]}

    def _subject(self, fields: dict[str, list[str]]) -> dict[str, float]:
        named = {*(fields["summary"] or fields["name"]), *fields["leaf"]} - PLAIN_VERBS
        weights = {term: self.rarity.get(term, 1.0) for term in sorted(named)}
        total = sum(weights.values())
        return {term: weight / total for term, weight in weights.items()}


def _fields(operation: Operation, definitions: Definitions, shapes: Shapes) -> dict[str, list[str]]:
    literals = [part for part in _PLACEHOLDER.sub("", operation.path).split("/") if part]
    arguments, notes = [], []
    for name, field in operation.schema["properties"].items():
        field = resolved(field, definitions)
        inner = (
            {
                k: v
                for one in alternatives(field, definitions)
                for k, v in one.get("properties", {}).items()
            }
            if name == "body"
            else {}
        )
        for key, one in {name: field, **inner}.items():
            values = resolved(one, definitions).get("enum", ())[:_MOST_VALUES]
            arguments += [key, *(value for value in values if type(value) is str)]
        notes.append(field.get("description", "")[:_LONGEST_NOTE])
    whole = f"{operation.summary}\n{operation.description[: 2 * _LONGEST_DESCRIPTION]}"
    title, _, prose = _SENTENCE_END.sub("\n", _NOT_PROSE.sub(" ", whole).strip(), 1).partition("\n")
    texts = {
        "summary": [title[:_LONGEST_TITLE] or operation.operation_id],
        "name": [operation.operation_id],
        "path": literals,
        "leaf": literals[-1:],
        "tags": operation.tags,
        "description": [prose[:_LONGEST_DESCRIPTION]],
        "arguments": arguments,
        "notes": notes,
        "answer": shapes.field_names(operation.name),
    }
    return {name: [term for text in some for term in terms(text)] for name, some in texts.items()}


def _postings(fields: list[dict[str, list[str]]]) -> dict[str, dict[int, float]]:
    counts: defaultdict[str, dict[int, float]] = defaultdict(dict)
    for name, weight in FIELD_WEIGHTS.items():
        lengths = [len(one[name]) for one in fields if one[name]]
        average = sum(lengths) / len(lengths) if lengths else 1
        for number, one in enumerate(fields):
            unit = weight / (1 - LENGTH_EFFECT + LENGTH_EFFECT * len(one[name]) / average)
            for term, count in Counter(one[name]).items():
                held = counts[term]
                held[number] = held.get(number, 0) + unit * count**0.5
    postings = {}
    for term, held in counts.items():
        # A word that stands in many answers and few titles is still a telling one.
        rarity = _inverse(sum(min(count, 1) for count in held.values()), len(fields))
        postings[term] = {n: rarity * count / (count + SATURATION) for n, count in held.items()}
    return postings


def _rarity(documents: list[set[str]]) -> dict[str, float]:
    uses = Counter(term for document in documents for term in document)
    return {term: _inverse(count, len(documents)) for term, count in uses.items()}


def _inverse(uses: float, total: int) -> float:
    return log(1 + (total - uses + 0.5) / (max(uses, 1) + 0.5))


def _intents(operation: Operation) -> frozenset[Intent]:
    if operation.effect == "read":
        return frozenset(["read"])
    first = next(iter(words(operation.summary or operation.operation_id)), "")
    said = INTENTS.get(first) or INTENTS.get(first.removesuffix("s"), frozenset())
    if operation.method == "POST":
        return said or frozenset(["create", "update"])
    return said - {"read"} | {_METHOD_INTENTS.get(operation.method, "update")}


def _acronyms(
    operations: Iterable[Operation], postings: dict[str, dict[int, float]]
) -> dict[str, tuple[str, ...]]:
    """`pr` for "pull request": the initials of the word pairs that titles use most."""
    pairs: Counter[tuple[str, str]] = Counter()
    for operation in operations:
        title = [term for term in terms(operation.summary) if term not in PLAIN_VERBS]
        pairs.update(pairwise(title))
    return {
        a[0] + b[0]: (a, b)
        for (a, b), count in reversed(pairs.most_common())
        if count >= max(5, len(postings.get(a[0] + b[0], ()))) and a[0] + b[0] not in SYNONYMS
    }
