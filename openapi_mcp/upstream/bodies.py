"""A request body's value as bytes, with its Content-Type."""

from collections.abc import Iterator
from typing import Any

lazy import httpx

from openapi_mcp.catalogue import Body, Parameter
from openapi_mcp.errors import ToolError
from openapi_mcp.jsontext import encode
from openapi_mcp.media import charset_of, essence, kind_of
from openapi_mcp.upstream.files import Folder, file_of, is_file
from openapi_mcp.upstream.styles import in_media_type, pairs_of, query_pairs, scalar

type _Part = tuple[str, tuple[str | None, bytes, str | None]]


def encoded(body: Body, value: Any, folder: Folder | None) -> tuple[bytes, str]:
    if body.kind == "json":
        return encode(value), body.media_type
    if body.kind == "form":
        return form_text(body, _object(value)).encode(), body.media_type
    if body.kind == "multipart":
        return _multipart(body, value, folder)
    if body.kind == "lines":
        start = b"\x1e" if essence(body.media_type).endswith("json-seq") else b""
        return b"".join(start + encode(item) + b"\n" for item in value), body.media_type
    if body.kind == "bytes":
        file = file_of("body", value, folder)
        return file.data, file.type_or(body.media_type)
    try:
        return scalar(value).encode(charset_of(body.media_type)), body.media_type
    except (LookupError, UnicodeError) as error:
        raise ToolError(
            f"Invalid arguments. body cannot be written as {body.media_type}."
        ) from error


def form_text(body: Body, fields: dict[str, Any]) -> str:
    pairs = []
    for name, value in fields.items():
        wire = body.styles.get(name)
        if wire is None:  # without a style, an object is JSON
            own_type = "application/json" if type(value) is dict else ""
            wire = Parameter(name, media_type=_json_type(body, name) or own_type)
        pairs += query_pairs(wire, value)
    return "&".join(map("=".join, pairs))


def _object(value: Any) -> dict[str, Any]:
    if type(value) is not dict:
        raise ToolError("Invalid arguments. body must be an object, since it is sent as a form.")
    return value


def _json_type(body: Body, name: str) -> str:
    declared = body.part_types.get(name, "").partition(",")[0]
    return declared if kind_of(declared) == "json" else ""


def _multipart(body: Body, value: Any, folder: Folder | None) -> tuple[bytes, str]:
    if type(value) is list or (body.fields is None and not body.files and is_file(value)):
        items = value if type(value) is list else [value]
        parts = [_part("file", item, "", is_file(item), folder) for item in items]
    else:
        parts = [part for one in _object(value).items() for part in _parts(body, *one, folder)]
    if not parts:
        return b"--empty--\r\n", f"{essence(body.media_type)}; boundary=empty"
    request = httpx.Request("POST", "/", files=parts)
    boundary = request.headers["content-type"].partition(";")[2]
    return request.read(), f"{essence(body.media_type)};{boundary}"


def _parts(body: Body, name: str, value: Any, folder: Folder | None) -> Iterator[_Part]:
    holds_files, declared = name in body.files, body.part_types.get(name, "")
    if name in body.styles and not holds_files:
        for key, text in pairs_of(body.styles[name], value):
            yield key, (None, text.encode(), None)
    elif value is not None:
        one_part = type(value) is not list or (_json_type(body, name) and not holds_files)
        for item in [value] if one_part else value:
            yield _part(name, item, declared, holds_files and type(item) is dict, folder)


def _part(name: str, value: Any, declared: str, as_file: bool, folder: Folder | None) -> _Part:
    if as_file:
        file = file_of(name, value, folder)
        return name, (file.name, file.data, file.type_or(declared))
    media_type = "" if "*" in declared else declared.partition(",")[0]
    if isinstance(value, dict | list) and kind_of(media_type) != "json":
        media_type = "application/json"
    return name, (None, in_media_type(media_type, value).encode(), media_type or None)
