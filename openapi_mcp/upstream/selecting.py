"""`_select`: a JMESPath expression over an answer, with its numbers still exact."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import jmespath
import msgspec
from jmespath.exceptions import JMESPathError
from jmespath.functions import Functions

from openapi_mcp.errors import ToolError
from openapi_mcp.jsontext import number
from openapi_mcp.text import clip, did_you_mean

LONGEST = 2000
_MOST_NODES = 300
_MOST_FIELDS = 80
_MOST_GROWTH = 1000
_FUNCTIONS: dict[str, Any] = Functions.FUNCTION_TABLE


class _Long(float):
    """A number that no float holds: it computes as one, and is written as it came."""

    text: str


_Long.__name__ = "float"  # jmespath tells types by their names


def _number(text: str) -> Any:
    if type(value := number(text)) is float:
        return value
    long = _Long(text)
    long.text = text
    return long


_decode = msgspec.json.Decoder(float_hook=_number).decode
_encode = msgspec.json.Encoder(enc_hook=lambda long: msgspec.Raw(long.text)).encode


@lru_cache(maxsize=256)
def compiled(expression: str) -> Any:
    """The parsed expression, or a ToolError: a mistake in it must cost no call."""
    try:
        if len(expression) > LONGEST:
            raise ValueError(f"it is longer than {LONGEST} characters")
        parsed: Any = jmespath.compile(expression)
        nodes = list(_nodes(parsed.parsed))
        if len(nodes) > _MOST_NODES or _growth(parsed.parsed) > _MOST_GROWTH:
            raise ValueError("it is too complex")
        for node in nodes:
            _check(node)
    except (JMESPathError, ValueError, RecursionError) as error:
        reason = clip(str(error).partition("\n")[0].rstrip(":"), 300)
        raise ToolError(f"Invalid arguments. _select is not usable JMESPath: {reason}.") from error
    return parsed


def selection(expression: str, data: bytes) -> tuple[bytes | None, str]:
    """The selected JSON, or None and the reason, with the fields that there were."""
    value = _decode(data)
    try:
        chosen = compiled(expression).search(value)
        if not _is_empty(chosen) or (chosen is not None and _is_empty(value)):
            return _encode(chosen), ""
        problem = "_select matched nothing"
    except (JMESPathError, TypeError, ValueError, ArithmeticError) as error:
        problem = f"_select failed: {clip(str(error), 200)}"
    return None, f"{problem}. The answer is {_shape(value, 2)}."


def _nodes(node: Any) -> Iterator[dict[str, Any]]:
    if isinstance(node, dict):
        yield node
        for child in node["children"]:
            yield from _nodes(child)


def _growth(node: Any) -> int:
    """How many times its input an expression can give: `[@,@]|[@,@]|…` doubles at each step."""
    if not isinstance(node, dict):
        return 1
    total = 0 if node["type"].startswith(("multi_select", "function")) else 1
    sums = not total
    for child in node["children"]:
        total = total + _growth(child) if sums else total * _growth(child)
    return max(total, 1)


def _check(node: dict[str, Any]) -> None:
    if node["type"] == "slice" and node["children"][2] == 0:
        raise ValueError("a slice's step cannot be 0")
    if node["type"] != "function_expression":
        return
    name, given = node["value"], len(node["children"])
    if name not in _FUNCTIONS:
        raise ValueError(
            f"there is no function {name}().{did_you_mean(name, _FUNCTIONS)}".rstrip(".")
        )
    signature = _FUNCTIONS[name]["signature"]
    if given < len(signature) or (given > len(signature) and not signature[-1].get("variadic")):
        raise ValueError(f"{name}() takes {len(signature)} argument(s), not {given}")


def _is_empty(value: Any) -> bool:
    if isinstance(value, dict | list):
        return all(map(_is_empty, value.values() if isinstance(value, dict) else value))
    return value is None


def _shape(value: Any, depth: int) -> str:
    if isinstance(value, list):
        fields = {k: v for item in value[:20] if isinstance(item, dict) for k, v in item.items()}
        return f"[{len(value)} x {_shape(fields, depth)}]" if fields else f"[{len(value)} items]"
    if not isinstance(value, dict):
        return "a single value"
    names = [
        f"{key}: {_shape(item, depth - 1)}" if depth > 1 and isinstance(item, dict | list) else key
        for key, item in list(value.items())[:_MOST_FIELDS]
    ]
    return clip("{" + ", ".join(names) + "}", 3000)
