"""Running a user's function, and reading what it returns."""

import inspect
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import cache, partial
from typing import Any
lazy import asyncio

import msgspec

from openapi_mcp.jsontext import deeper_than, encode
from openapi_mcp.primitives.context import Context
from openapi_mcp.primitives.result import (
    DEEPEST_STRUCTURE,
    Result,
    is_block,
    resource_contents,
    text_block,
)

_MOST_THREADS = 128
_RESULT_KEYS = {"content", "structuredContent", "isError", "is_error", "_meta"}


async def invoke(function: Callable[..., Any], context: Context, /, *args: Any, **kw: Any) -> Any:
    """Await an async function; run any other off the event loop."""
    if inspect.iscoroutinefunction(function):
        return await function(*args, **kw)
    if notify := context.notify:
        soon = asyncio.get_running_loop().call_soon_threadsafe
        context.notify = lambda data: soon(notify, data)
    work = partial(copy_context().run, function, *args, **kw)
    value = await asyncio.get_running_loop().run_in_executor(_threads(os.getpid()), work)
    return await value if inspect.isawaitable(value) else value


@cache
def _threads(process: int) -> ThreadPoolExecutor:
    """A pool for each process, forked or not. The loop's own has six threads on two cores."""
    return ThreadPoolExecutor(_MOST_THREADS, "openapi-mcp")


def plain(value: Any) -> Any:
    """A value as JSON's own types: dataclasses, pydantic models, dates and sets included."""
    return msgspec.to_builtins(value, enc_hook=_dumped, str_keys=True)


def explicit_result(value: Any) -> Result | None:
    """The result for content blocks or `{"content": [...]}`; None for an ordinary value."""
    if isinstance(value, list) and value and all(map(is_block, value)):
        return Result(value)
    if is_block(value):
        return Result([value])
    if isinstance(value, dict) and value.keys() <= _RESULT_KEYS:
        content = value.get("content")
        if isinstance(content, list) and all(map(is_block, content)):
            failed = value.get("isError") or value.get("is_error")
            return Result(content, value.get("structuredContent"), "error" if failed else "ok")
    return None


def result_of(value: Any, *, has_schema: bool = False) -> Result:
    """Clients demand structured content of a tool that has an output schema, however deep."""
    if isinstance(value, bytes):
        held = resource_contents("result:bytes", value, "application/octet-stream")
        return Result([{"type": "resource", "resource": held}])
    value = plain(value)
    if value is None or isinstance(value, str):
        return Result([] if value is None else [text_block(value)])
    if explicit := explicit_result(value):
        return explicit
    data, structured = encode(value), value if isinstance(value, dict) else {"result": value}
    text_only = not has_schema and deeper_than(DEEPEST_STRUCTURE, data)
    return Result([text_block(data.decode())], None if text_only else structured)


def _dumped(value: Any) -> Any:
    if not hasattr(value, "model_dump"):
        raise TypeError(f"a handler returned {type(value).__name__}, which has no JSON form")
    is_mcp_type = type(value).__module__.startswith("mcp")
    return value.model_dump(mode="json", by_alias=True, exclude_none=is_mcp_type)
