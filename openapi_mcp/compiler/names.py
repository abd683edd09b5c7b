"""The names of tools and arguments, and what a name says of an operation's effect."""

import re
from collections import Counter
from functools import lru_cache
from zlib import crc32

from openapi_mcp.document.model import Route
from openapi_mcp.rules import Effect
from openapi_mcp.text import words

LONGEST_TOOL_NAME = 48
_LONGEST_ARGUMENT_NAME = 64
_ILLEGAL_IN_TOOL = re.compile(r"[^A-Za-z0-9_-]")
_LEGAL_ARGUMENT = re.compile(r"[A-Za-z0-9_.-]{1,64}")
_COMPARISONS = {"<=": "_lte_", ">=": "_gte_", "<": "_lt_", ">": "_gt_", "!": "_not_"}
_READ_METHODS = frozenset({"GET", "HEAD", "OPTIONS", "TRACE", "QUERY", "PROPFIND", "REPORT"})
_READ_VERBS = frozenset(
    words(
        "get list search find read fetch retrieve show describe check view query lookup is has "
        "can count preview watch"
    )
)
_ACTING_VERBS = frozenset(
    words(
        "revoke logout logoff signout uninstall delete remove destroy purge cancel reset disable "
        "enable unsubscribe deactivate activate terminate kill restart reboot shutdown "
        "invalidate disconnect"
    )
)
_LEADING_VERBS = frozenset({"create", "update", "send", "trigger"})
"""Verbs at the start of a name, and nouns as often as not elsewhere."""


def tool_names(routes: list[Route], overrides: list[str], prefix: str) -> list[str]:
    """A name for each route. None depends on the routes' order."""
    wanted = [_wanted(route, name, prefix) for route, name in zip(routes, overrides, strict=True)]
    uses = Counter(wanted)
    return [
        name
        if uses[name] == 1 and len(name) <= LONGEST_TOOL_NAME
        else _hashed(name, f"{prefix} {route.method} {route.path}".lstrip(), LONGEST_TOOL_NAME)
        for name, route in zip(wanted, routes, strict=True)
    ]


def _wanted(route: Route, override: str, prefix: str) -> str:
    name = _ILLEGAL_IN_TOOL.sub("_", override or route.operation_id)
    if not name.strip("_-"):
        name = "_".join([route.method.lower(), *re.findall(r"[A-Za-z0-9_-]+", route.path)])
    if prefix:
        name = f"{_ILLEGAL_IN_TOOL.sub('_', prefix)}_{name}"
    return name if name[0].isalpha() else f"op_{name.lstrip('_-')}"


def _hashed(name: str, identity: str, limit: int) -> str:
    return f"{name[: limit - 9].rstrip('_-')}_{crc32(identity.encode()):08x}"


@lru_cache(maxsize=4096)
def argument_name(name: str) -> str:
    if _LEGAL_ARGUMENT.fullmatch(name):
        return name
    spelt = re.sub("<=|>=|[<>!]", lambda sign: _COMPARISONS[sign[0]], name)
    legal = re.sub(r"_*[^A-Za-z0-9_.-]+_*|__+", "_", spelt).strip("_")
    if not legal or len(legal) > _LONGEST_ARGUMENT_NAME:
        return _hashed(legal or "arg", name, _LONGEST_ARGUMENT_NAME)
    return legal


def placed_name(name: str, place: str, taken: set[str]) -> str:
    """A free name for an argument whose own is taken."""
    stem = f"{name[: _LONGEST_ARGUMENT_NAME - 16]}_{place}"
    candidates = (f"{stem}_{count}" if count > 1 else stem for count in range(1, len(taken) + 3))
    return next(candidate for candidate in candidates if candidate not in taken)


def effect_of(route: Route) -> Effect:
    if route.method not in _READ_METHODS:
        return "destructive" if route.method == "DELETE" else "write"
    last = route.path.rstrip("/").rpartition("/")[2]
    if re.split("[.:]", last)[-1].lower().replace("-", "").replace("_", "") in _ACTING_VERBS:
        return "write"
    name = words(route.operation_id or last.partition("{")[0])
    if not name or not _READ_VERBS.isdisjoint(name):
        return "read"
    pairs = map(str.__add__, name, name[1:], strict=False)  # signOut, log_out
    acts = not (_ACTING_VERBS.isdisjoint(name) and _ACTING_VERBS.isdisjoint(pairs))
    return "write" if acts or (route.operation_id and name[0] in _LEADING_VERBS) else "read"
