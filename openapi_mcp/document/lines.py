"""The line of a place in a file. Worked out only when a report needs it."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import msgspec
import yaml

from openapi_mcp.diagnostics import Place
from openapi_mcp.document.parsing import is_json

type _Wanted = dict[str, Any]
"""A tree of the keys to look for."""
type _Keys = tuple[str, ...]


def lines_of(places: Iterable[Place], data: bytes) -> dict[Place, int]:
    """For places in this file, each one's line, or that of the nearest thing around it."""
    keys = {place: tuple(map(str, place[1:])) for place in places}
    wanted: _Wanted = {}
    for path in keys.values():
        branch = wanted
        for key in path:
            branch = branch.setdefault(key, {})
    found: dict[_Keys, int] = {(): 1}
    try:
        if not is_json(data):
            raise msgspec.DecodeError
        _json_lines(data, 1, wanted, (), found)
    except msgspec.DecodeError:
        with suppress(yaml.YAMLError):
            loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
            _yaml_lines(yaml.compose(data, loader), wanted, (), found)
    return {
        place: next(found[path[:n]] for n in range(len(path), -1, -1) if path[:n] in found)
        for place, path in keys.items()
    }


def _json_lines(
    data: bytes, line: int, wanted: _Wanted, at: _Keys, found: dict[_Keys, int]
) -> None:
    opener = data.lstrip()[:1]
    if not wanted or opener not in (b"{", b"["):
        return
    members: Iterable[tuple[Any, msgspec.Raw]]
    if opener == b"{":
        members = msgspec.json.decode(data, type=dict[str, msgspec.Raw]).items()
    else:
        members = enumerate(msgspec.json.decode(data, type=list[msgspec.Raw]))
    cursor = data.index(opener) + 1
    line += data.count(b"\n", 0, cursor)
    for key, raw in members:
        text = bytes(raw)
        start = max(data.find(text, cursor), cursor)
        line += data.count(b"\n", cursor, start)
        if str(key) in wanted:
            found[*at, str(key)] = line
            _json_lines(text, line, wanted[str(key)], (*at, str(key)), found)
        cursor = start + len(text)
        line += text.count(b"\n")


def _yaml_lines(node: Any, wanted: _Wanted, at: _Keys, found: dict[_Keys, int]) -> None:
    if isinstance(node, yaml.MappingNode):
        members = [(str(key.value), key, value) for key, value in node.value]
    elif isinstance(node, yaml.SequenceNode):
        members = [(str(index), item, item) for index, item in enumerate(node.value)]
    else:
        return
    for key, marked, value in members:
        if key in wanted:
            found[*at, key] = marked.start_mark.line + 1
            _yaml_lines(value, wanted[key], (*at, key), found)
