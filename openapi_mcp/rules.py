"""RULEs: globs over the plain labels of a tool, resource or prompt."""

import re
from collections.abc import Iterable, Sequence
from typing import Literal
lazy from fnmatch import translate

from msgspec import Struct

from openapi_mcp.errors import ConfigError
from openapi_mcp.text import did_you_mean

type Effect = Literal["read", "write", "destructive"]


class Labels(Struct, frozen=True):
    """What rules and authorisers know about the thing that is listed or called."""

    name: str
    kind: Literal["tool", "resource", "prompt"] = "tool"
    effect: Effect = "read"
    operation_id: str = ""
    tags: tuple[str, ...] = ()
    method: str = ""
    path: str = ""
    """An operation's path, or a resource's URI."""


class Rule:
    def __init__(self, text: str) -> None:
        self.text = text
        field, colon, glob = text.partition(":")
        if not colon or field not in ("tag", "method", "path"):
            field, glob = "name", text
        self.field = field
        self.glob = glob.upper() if field == "method" else glob
        self._pattern = re.compile(translate(self.glob))

    def values(self, labels: Labels) -> Iterable[str]:
        if self.field == "tag":
            return labels.tags
        if self.field == "name":
            return labels.name, labels.operation_id
        return (getattr(labels, self.field),)

    def matches(self, labels: Labels) -> bool:
        return any(value and self._pattern.match(value) for value in self.values(labels))


class Rules:
    """Matches what any of its rules matches."""

    def __init__(self, texts: Iterable[str]) -> None:
        self.rules = [Rule(text) for text in texts]

    def __bool__(self) -> bool:
        return bool(self.rules)

    def match(self, labels: Labels) -> bool:
        return any(rule.matches(labels) for rule in self.rules)

    def require_matches(self, option: str, everything: Sequence[Labels]) -> None:
        """A rule that matches nothing is a mistake, and would leave a tool open or absent."""
        for rule in self.rules:
            if not any(map(rule.matches, everything)):
                known = sorted({value for item in everything for value in rule.values(item)} - {""})
                hint = did_you_mean(rule.glob, known) or f" There are: {', '.join(known[:8])}."
                raise ConfigError(f"{option} {rule.text!r} matches no {rule.field}.{hint}")
