"""From the bytes of a JSON or YAML file to JSON's own types."""

import math
import re
from collections.abc import Mapping
from json import detect_encoding
from typing import Any

import msgspec
lazy import yaml_rs

from openapi_mcp.errors import DocumentError
from openapi_mcp.jsontext import dumps
from openapi_mcp.settings import Limits

_STARTS_AS_JSON = re.compile(rb"\s*[{\[]")
_STARTS_AS_MARKUP = re.compile(rb"\s*<[!?a-zA-Z]")
# The YAML parser overflows its stack on very deep blocks, and a deep block needs a long indent.
_DEEP_BLOCK = re.compile(r"\n(?=[-?: \t]{2000})(?:[-?:]?[ \t]){2000}")


def utf8(data: bytes, name: str) -> bytes:
    """The text in UTF-8 with no byte-order mark, from any encoding that JSON and YAML allow."""
    encoding = detect_encoding(data)
    return data if encoding == "utf-8" else _text(data, name, encoding).encode()


def is_json(data: bytes) -> bool:
    return bool(_STARTS_AS_JSON.match(data))


def parse(data: bytes, name: str, limits: Limits) -> Any:
    """`data` is what `utf8` gave."""
    if _STARTS_AS_MARKUP.match(data):
        raise DocumentError(
            f"{name}: this is an HTML or XML page, not an OpenAPI document. Give the JSON or YAML "
            "itself: a repository's raw file, or the link that the API's docs page loads"
        )
    if not is_json(data):
        return _parse_yaml(_text(data, name), name, limits)
    try:
        return msgspec.json.decode(data)
    except RecursionError:
        raise too_deep(name, limits) from None
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        text = _text(data, name)
        try:
            return _parse_yaml(text, name, limits)  # YAML's flow style starts like JSON
        except DocumentError:
            offset = re.search(r" \(byte (\d+)\)", str(error))
            line = data.count(b"\n", 0, int(offset[1]) if offset else len(data.rstrip())) + 1
            reason = str(error).partition(" (byte")[0]
            raise DocumentError(f"{name}:{line}: {reason}. Mend the JSON there") from error


def too_deep(name: object, limits: Limits) -> DocumentError:
    return DocumentError(
        f"{name}: nested more than {limits.document_nesting} levels deep (limits.document_nesting)"
    )


def _text(data: bytes, name: str, encoding: str = "utf-8") -> str:
    try:
        return data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise DocumentError(f"{name}:{line}: this is not UTF-8 text. Save it as UTF-8") from error


def _parse_yaml(text: str, name: str, limits: Limits) -> Any:
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    if (nul := text.find("\0")) >= 0:
        line = text.count("\n", 0, nul) + 1
        raise DocumentError(f"{name}:{line}: there is a NUL character here. Remove it")
    if _DEEP_BLOCK.search("\n" + text):
        raise too_deep(name, limits)
    try:
        value: Any = yaml_rs.loads(
            text,
            parse_datetime=False,
            alias_limits=yaml_rs.AliasLimits(max_total_replayed_events=limits.document_aliases),
            duplicate_key_policy=yaml_rs.DuplicateKeyPolicy.LastWins,
        )
    except (yaml_rs.YAMLDecodeError, TypeError) as error:
        line_found = re.search(r"at line (\d+)", str(error))
        reason = str(error).rpartition("\n")[2]
        advice = "Mend the YAML there" if line_found else "Mend the YAML"
        if "alias" in reason.lower() and "limit" in reason.lower():
            advice = "Use fewer aliases, or raise limits.document_aliases"
        place = f"{name}:{line_found[1]}" if line_found else name
        raise DocumentError(f"{place}: {reason}. {advice}") from error
    try:
        return as_json(value, limits.document_nesting)
    except RecursionError:
        raise too_deep(name, limits) from None


def as_json(node: Any, depth: int) -> Any:
    """A copy with YAML's extras resolved: `<<` merged, keys as strings, no sets or infinities."""
    if depth < 0:
        raise RecursionError
    if isinstance(node, dict):
        copy = {}
        for key, value in node.items():
            copy[key if type(key) is str else _key(key)] = (
                value if type(value) is str else as_json(value, depth - 1)
            )
        return _merged(copy) if "<<" in copy else copy
    if isinstance(node, list | tuple):
        return [item if type(item) is str else as_json(item, depth - 1) for item in node]
    if node is None or type(node) in (bool, int):
        return node
    if isinstance(node, float):
        return node if math.isfinite(node) else str(node)
    if isinstance(node, Mapping):
        return as_json(dict(node), depth)
    if isinstance(node, set | frozenset):
        return sorted(map(str, node))
    return msgspec.to_builtins(node, enc_hook=str)


def _key(key: Any) -> str:
    plain = as_json(key, 8)
    return plain if isinstance(plain, str) else dumps(plain)


def _merged(mapping: dict[str, Any]) -> dict[str, Any]:
    sources = mapping["<<"] if isinstance(mapping["<<"], list) else [mapping["<<"]]
    if not all(isinstance(source, dict) for source in sources):
        return mapping
    merged: dict[str, Any] = {}
    for key, value in mapping.items():
        if key != "<<":
            merged[key] = value
            continue
        for source in sources:
            merged |= {name: item for name, item in source.items() if name not in merged}
    return merged
