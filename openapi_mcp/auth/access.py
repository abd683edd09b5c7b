"""What a caller may list and call. Once there are rules, what they do not allow is denied."""

from collections.abc import Callable
from functools import lru_cache
from typing import Literal
lazy from fnmatch import fnmatchcase

from openapi_mcp.errors import Refusal
from openapi_mcp.primitives.context import Caller
from openapi_mcp.rules import Labels, Rules
from openapi_mcp.settings import Access

type Action = Literal["list", "call"]
type Authorizer = Callable[[Caller, Action, Labels], bool]


class _Grant:
    def __init__(self, access: Access) -> None:
        self.callers = access.callers
        self.scopes = frozenset(access.scopes)
        listing = access.call if access.listing is None else access.listing
        self.rules = {"call": Rules(access.call), "list": Rules(listing)}
        self.allows = lru_cache(maxsize=50_000)(self._allows)

    def names(self, caller: str) -> bool:
        return any(fnmatchcase(caller, pattern) for pattern in self.callers)

    def _allows(self, action: Action, labels: Labels) -> bool:
        return self.rules[action].match(labels)


class Policy:
    """A custom authoriser narrows what the rules allow; it cannot widen it."""

    def __init__(self, access: tuple[Access, ...] | None, custom: Authorizer | None = None) -> None:
        self._grants = None if access is None else list(map(_Grant, access))
        self._custom = custom
        self.restricts = access is not None or custom is not None
        self._grants_of = lru_cache(maxsize=4096)(self._held_grants)

    def allows(self, caller: Caller, action: Action, labels: Labels) -> bool:
        if self._grants is not None:
            for grant in self._grants_of(caller.name, caller.scopes):
                if grant.allows(action, labels):
                    break
            else:
                return False
        return self._custom is None or self._custom(caller, action, labels) is True

    def require(self, caller: Caller, labels: Labels) -> None:
        if self.allows(caller, "call", labels):
            return
        message = f"You may not use {labels.name}."
        within_reach = [
            grant.scopes
            for grant in self._grants or ()
            if grant.names(caller.name) and grant.allows("call", labels)
        ]
        if within_reach and (needed := min(within_reach, key=len)) - caller.scopes:
            scope = " ".join(sorted(needed))
            message += f" It needs scope: {scope}."
            raise Refusal.http(403, message, error="insufficient_scope", scope=scope)
        raise Refusal.http(403, message)

    def _held_grants(self, name: str, scopes: frozenset[str]) -> list[_Grant]:
        return [one for one in self._grants or () if one.scopes <= scopes and one.names(name)]
