"""Ordering operations for a question."""

import re
from collections.abc import Callable, Iterable, Sequence
from heapq import nlargest

from openapi_mcp.search.index import Entry, Index
from openapi_mcp.search.language import (
    CHANGES,
    PLAIN_VERBS,
    SYNONYMS,
    Intent,
    clauses,
    intents_of,
    names_in,
    plurals_in,
    stem,
    terms,
)
from openapi_mcp.search.suppliers import Suppliers

type Scores = dict[int, float]

SYNONYM_WEIGHT = 0.6
VERB_WEIGHT = 0.3
NAME_WEIGHT = 0.5
COVERAGE_BONUS = 1.0
WRONG_INTENT = 0.7
WRONG_EFFECT = 0.5
EXACT_BONUS = 1.0
COLLECTION_BONUS = 1.15
LEAD_SHARE = 0.25
DEPTH_COST = 0.04
DEPRECATED = 0.8
WHOLE_WEIGHT = 0.3
FINDER_SHARE = 0.95
LISTER_SHARE = 0.4
ANY_FINDER_SHARE = 0.35
_CANDIDATES = 150
_MOST_CLAUSES = 12
_SUPPLIED = 5
_INITIALS = re.compile(r"\b([A-Z]{2}|[b-df-hj-np-tv-xz]{2})s?\b")


class Ranker:
    def __init__(self, entries: Sequence[Entry], prefixes: Sequence[str]) -> None:
        self._index = index = Index(entries)
        self._suppliers = Suppliers(index.operations, prefixes)
        self._priors = [
            (DEPRECATED if one.deprecated else 1) / (1 + DEPTH_COST * one.path.count("/"))
            for one in index.operations
        ]
        self._exact = {
            key.lower(): number
            for number, one in enumerate(index.operations)
            for key in (one.operation_id, one.name, f"{one.method} {one.path}")
        }

    def ranked(self, question: str, limit: int, visible: Callable[[int], bool]) -> list[int]:
        """The numbers of the best operations. Each request in the question gets its own best."""
        parts = clauses(question)[:_MOST_CLAUSES]
        names = {term for name in names_in(question) for term in terms(name)}
        if len(parts) > 1:
            whole = self._scores(question, frozenset(), names, visible)
            scores = {number: score * WHOLE_WEIGHT for number, score in whole.items()}
            for part in parts:
                weight = min(len(terms(part)), 3) / 3
                for number, score in self._scores(part, intents_of(part), names, visible).items():
                    total = score * weight + whole.get(number, 0) * WHOLE_WEIGHT
                    scores[number] = max(scores.get(number, 0), total)
        else:
            scores = self._scores(question, intents_of(question), names, visible)
        unknown = any(term not in self._index.postings for term in terms(question))
        self._add_suppliers(scores, has_name=bool(names) or unknown)
        if names:
            top = max(scores.values(), default=1)
            for finder in self._suppliers.finders:
                scores[finder] = max(scores.get(finder, 0), top * ANY_FINDER_SHARE)
        if (exact := self._exact.get(question.strip().lower())) is not None:
            scores[exact] = float("inf")
        return nlargest(limit, filter(visible, sorted(scores)), key=scores.__getitem__)

    def _scores(
        self, text: str, intents: frozenset[Intent], names: set[str], visible: Callable[[int], bool]
    ) -> Scores:
        """Scaled so that the best is 1."""
        index = self._index
        matched: Scores = {}
        said: dict[str, float] = {}
        verb = next(iter(terms(text)), "")
        for term in dict.fromkeys([*terms(text), *self._spelt_out(text)]):
            weight = VERB_WEIGHT if term in PLAIN_VERBS else NAME_WEIGHT if term in names else 1
            best: Scores = {}
            for form, share in self._forms(term, intents if term == verb else ()).items():
                said[form] = max(said.get(form, 0), share)
                for number, score in index.postings.get(form, {}).items():
                    if share * score > best.get(number, 0):
                        best[number] = share * score
            for number, score in best.items():
                matched[number] = matched.get(number, 0) + score * weight
        if not intents and verb in index.verbs and verb not in PLAIN_VERBS:
            intents = CHANGES
        scores, plurals = {}, plurals_in(text)
        for number in nlargest(_CANDIDATES, filter(visible, matched), key=matched.__getitem__):
            covered = sum(
                share * said.get(term, 0) for term, share in index.subjects[number].items()
            )
            leads = max((said.get(term, 0) for term in index.yields[number]), default=0)
            covered = min(covered + LEAD_SHARE * leads, 1)
            fit = _fit(intents, index.intents[number]) * self._priors[number]
            if index.collections[number] in plurals and "read" in intents:
                fit *= COLLECTION_BONUS
            scores[number] = (
                matched[number] * (1 + COVERAGE_BONUS * covered + EXACT_BONUS * covered**3) * fit
            )
        top = max(scores.values(), default=1)
        return {number: score / top for number, score in scores.items()}

    def _spelt_out(self, text: str) -> list[str]:
        short = [word.lower() for word in _INITIALS.findall(text)]
        return [term for word in short for term in self._index.acronyms.get(word, ())]

    def _forms(self, term: str, meanings: Iterable[Intent]) -> dict[str, float]:
        """To open an issue is to create one: a leading verb also stands for what it means."""
        alike = [*SYNONYMS.get(term, ()), *(stem(one) for one in sorted(meanings) if one != "read")]
        return dict.fromkeys(alike, SYNONYM_WEIGHT) | {term: 1.0}

    def _add_suppliers(self, scores: Scores, *, has_name: bool) -> None:
        """Someone who names a thing needs its id before anything else."""
        for number in nlargest(_SUPPLIED, scores, key=scores.__getitem__):
            finders, listers = self._suppliers.of(number)
            for suppliers, share in (
                (finders, FINDER_SHARE if has_name else LISTER_SHARE),
                (listers, LISTER_SHARE),
            ):
                for supplier in suppliers:
                    scores[supplier] = max(scores.get(supplier, 0), scores[number] * share)


def _fit(wanted: frozenset[Intent], does: frozenset[Intent]) -> float:
    if not wanted or wanted & does:
        return 1
    return WRONG_EFFECT if ("read" in wanted) != ("read" in does) else WRONG_INTENT
