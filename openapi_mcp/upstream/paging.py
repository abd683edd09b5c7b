"""The next page: its link, and the arguments of the call that gets it."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any
from urllib.parse import parse_qs, unquote, urljoin, urlsplit

import msgspec

from openapi_mcp.catalogue import Operation
from openapi_mcp.jsontext import UNREADABLE, decode, pointer_tokens
from openapi_mcp.network import origin_of
from openapi_mcp.text import words
from openapi_mcp.upstream.building import PLACEHOLDER
from openapi_mcp.upstream.messages import HeaderList
from openapi_mcp.upstream.styles import delimiter_of, scalar

type Arguments = dict[str, Any]

_LINK = re.compile(r'<([^<>]*)>((?:"[^"]*"|[^,<"])*)')
_RELATION = re.compile(r';\s*rel\s*=\s*(?:"([^"]*)"|([^\s;]+))', re.IGNORECASE)
_CURSOR = re.compile(
    r"(next|start|page|pagination|continuation|skip)*(cursor|marker)|continue|next(page)?token"
    r"|(page|pagination|continuation|skip)token|(start|starting|page)?after(id)?"
)
_POSITION = re.compile(
    rf"{_CURSOR.pattern}|page(num|number|no|index|offset)?|offset|skip|start(at|index)?|from"
    r"|(ending|page)?before(id)?|since(id)?|maxid"
)
_NEXT_CURSOR = re.compile(r"next(page)?(cursor|token|marker)|endcursor|continuationtoken|continue")
_NEXT_LINK = re.compile(r"(odata)?next(page)?(url|uri|link|href)?")
_WRAPPERS = re.compile(r"(response)?meta(data)?|pag(ination|ing|es|einfo)|links|cursors?")
_shallow = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
_items = msgspec.json.Decoder(list[msgspec.Raw]).decode
_LARGEST_PAGING_FIELD = 16_384


class Pager:
    def __init__(self, operation: Operation, validate: Callable[[Arguments], Arguments | None]):
        """`validate` gives arguments as the tool reads them, or None if it would refuse them."""
        self._operation = operation
        self._validate = validate
        names = operation.schema["properties"]
        self._positions = [name for name in names if _POSITION.fullmatch(_folded(name))]
        self._cursors = [name for name in self._positions if _CURSOR.fullmatch(_folded(name))]
        self.reads_body = bool(self._positions or operation.next_page)

    def facts(self, arguments: Arguments, url: str, headers: HeaderList, data: bytes) -> Arguments:
        """`next_url` and `next`, where they are known. `data` is the answer, if it is JSON."""
        fields = _paging_fields(data) if self.reads_body else {}
        link = _next_link(headers) or _link_in(fields)
        facts: Arguments = {}
        with suppress(*UNREADABLE):
            if link:
                facts["next_url"] = link = urljoin(url, link)
            changes = (
                self._by_document(headers, data)
                or (self._by_link(link, url, arguments) if link else None)
                or self._by_fields(fields, data)
            )
            following = changes and {
                k: v for k, v in (arguments | changes).items() if v is not None
            }
            if following and (valid := self._validate(following)) and valid != arguments:
                facts["next"] = valid
        return facts

    def _by_document(self, headers: HeaderList, data: bytes) -> Arguments | None:
        changes: Arguments = {}
        for name, expression in self._operation.next_page.items():
            if expression.startswith("$response.header."):
                changes[name] = headers.get(expression.removeprefix("$response.header."), "")
            else:
                changes[name] = _at(decode(data or b"null"), expression.partition("#")[2])
        return changes if all(value not in (None, "") for value in changes.values()) else None

    def _by_link(self, link: str, url: str, arguments: Arguments) -> Arguments | None:
        new, old = (parse_qs(urlsplit(one).query, keep_blank_values=True) for one in (link, url))
        moved = {key: values for key, values in new.items() if old.get(key) != values}
        changes = self._in_path(link, arguments) if origin_of(link) == origin_of(url) else {}
        for name, wire in self._operation.parameters.items():
            if wire.location != "query":
                continue
            schema = self._operation.schema["properties"].get(name, {})
            if values := moved.pop(wire.name, None):
                is_list = "items" in schema
                split = values if wire.explode else values[0].split(delimiter_of(wire))
                changes[name] = split if is_list else values[0]
            for key in [key for key in moved if key.startswith(f"{wire.name}[")]:
                whole = changes.get(name) or arguments.get(name) or {}
                changes[name] = {**whole, key[len(wire.name) + 1 : -1]: moved.pop(key)[0]}
        # What the link adds and no argument can say may be the very thing that turns the page.
        if not changes or (moved and changes.keys().isdisjoint(self._positions)):
            return None
        wires = self._operation.parameters
        stale = [n for n in self._cursors if n in wires and wires[n].name not in new]
        return dict.fromkeys(stale) | changes

    def _in_path(self, link: str, arguments: Arguments) -> Arguments:
        parts = PLACEHOLDER.split(self._operation.path)
        found = re.search("([^/]+)".join(map(re.escape, parts[::2])) + "$", urlsplit(link).path)
        values = zip(parts[1::2], map(unquote, found.groups()), strict=True) if found else ()
        return {
            name: value
            for name, value in values
            if name in self._positions and value != scalar(arguments.get(name))
        }

    def _by_fields(self, fields: dict[str, Any], data: bytes) -> Arguments | None:
        more = fields.get("hasmore", fields.get("hasnextpage"))
        if more is False:
            return None
        by_name = {_folded(name): name for name in self._positions}
        cursor = next((v for k, v in fields.items() if _NEXT_CURSOR.fullmatch(k) and v), None)
        if cursor and self._cursors:
            return {self._cursors[0]: cursor}
        for key in by_name.keys() & {"page", "offset"}:
            if type(fields.get(f"next{key}")) is int:
                return {by_name[key]: fields[f"next{key}"]}
        page, last = fields.get("page", fields.get("currentpage")), fields.get("totalpages")
        if "page" in by_name and type(page) is type(last) is int and page < last:
            return {by_name["page"]: page + 1}
        after = next((name for key, name in by_name.items() if "after" in key), None)
        if more and after and (last_id := fields.get("lastid") or _last_id(data)):
            return {after: last_id}
        return None


def _next_link(headers: HeaderList) -> str:
    for target, details in _LINK.findall(", ".join(headers.getall("link", []))):
        relation = _RELATION.search(details)
        if relation and "next" in (relation[1] or relation[2] or "").lower().split():
            return str(target)
    return ""


def _link_in(fields: dict[str, Any]) -> str:
    for key, value in fields.items():
        link = value.get("href") if isinstance(value, dict) else value
        if (
            isinstance(link, str)
            and link.startswith(("http", "/", "?"))
            and _NEXT_LINK.fullmatch(key)
        ):
            return link
    return ""


def _paging_fields(data: bytes) -> dict[str, Any]:
    """The answer's small fields, and those of the objects that paging is kept in."""
    if not data.startswith(b"{"):
        return {}
    try:
        top = {
            key: decode(raw)
            for key, raw in _shallow(data).items()
            if len(raw) < _LARGEST_PAGING_FIELD and not _is_list(raw)
        }
    except UNREADABLE:
        return {}
    return dict(_flattened(top))


def _flattened(fields: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    for key, value in fields.items():
        yield (name := _folded(key)), value
        if isinstance(value, dict) and _WRAPPERS.fullmatch(name):
            yield from _flattened(value)


def _last_id(data: bytes) -> Any:
    lists = [raw for raw in _shallow(data).values() if _is_list(raw)]
    items = _items(max(lists, key=len)) if lists else []
    return _at(decode(items[-1]), "/id") if items else None


def _is_list(raw: msgspec.Raw) -> bool:
    return memoryview(raw)[0] == ord("[")


def _at(value: Any, pointer: str) -> Any:
    try:
        for token in pointer_tokens(pointer):
            value = value[int(token) if isinstance(value, list) else token]
    except LookupError, TypeError, ValueError:
        return None
    return value


def _folded(name: str) -> str:
    return name if name.isalpha() and name.islower() else "".join(words(name))
