"""`--result-budget`: a long JSON answer cut between items, with the way to the rest."""

import re
from typing import Any

from openapi_mcp.jsontext import dumps

_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_MOST_NAMED = 8


def cut(value: Any, room: int, source: str) -> tuple[Any, dict[str, Any]]:
    """As much of `value` as fits, and a note on what is missing.

    `source` is the `_select` that gave the value, if one did.
    """
    stem = f"{source} | " if source else ""
    holder, keys = _longest_list(value)
    if holder is not None:
        items = holder[keys[-1]] if keys else value
        spare = room - _size(value) + _size(items)
        if count := _fitting(items, spare):
            rest = f"{stem}{'.'.join(map(_quoted, keys))}[{count}:]"
            note = {"shown": count, "of": len(items), "rest": {"_select": rest}}
            if keys:
                holder[keys[-1]] = items[:count]
            return value if keys else items[:count], note
    if isinstance(value, dict) and value:
        return _smallest_fields(value, room, stem)
    if isinstance(value, list) and value:
        inner, note = cut(value[0], room - 2, f"{stem}[0]")
        others = {"rest": {"_select": f"{stem}[1:]"}} if len(value) > 1 else {}
        return [inner], {"shown": 1, "of": len(value), **others, "first_item": note}
    text = value if isinstance(value, str) else ""
    while _size(shown := text[: max(room, 0)]) > room > 0:
        room -= (_size(shown) - room) // 6 + 1
    return shown, {"shown": len(shown), "of": len(text), "unit": "characters"}


def _smallest_fields(value: dict[str, Any], room: int, stem: str) -> tuple[Any, dict[str, Any]]:
    by_size = sorted(value, key=lambda key: _size(value[key]))
    kept = set(by_size[: _fitting([{key: value[key]} for key in by_size], room)])
    missing = [key for key in reversed(by_size) if key not in kept]
    note: dict[str, Any] = {"shown": len(kept), "of": len(value)}
    if missing:
        note["missing_fields"] = missing[:_MOST_NAMED]
        note["rest"] = {"_select": stem + _quoted(missing[0])}
    return {key: item for key, item in value.items() if key in kept}, note


def _longest_list(value: Any) -> tuple[Any, list[str]]:
    """The list that the largest fields lead to: what holds it, and the keys on the way."""
    holder, keys = value, []
    while isinstance(value, dict) and value:
        holder, key = value, max((_size(item), key) for key, item in value.items())[1]
        keys.append(key)
        value = value[key]
    return holder if isinstance(value, list) else None, keys


def _fitting(items: list[Any], room: int) -> int:
    room -= 2
    for count, item in enumerate(items):
        if (room := room - _size(item) - 1) < 0:
            return count
    return len(items)


def _size(value: Any) -> int:
    return len(dumps(value))


def _quoted(key: str) -> str:
    return key if _NAME.fullmatch(key) else dumps(key)
