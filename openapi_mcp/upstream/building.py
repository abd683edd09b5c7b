"""Valid arguments as one HTTP request. A value stays a value: it never changes the address."""

import re
from collections.abc import Collection
from functools import cached_property
from typing import Any
from urllib.parse import quote, unquote

from openapi_mcp.catalogue import Body, Operation, Parameter
from openapi_mcp.errors import ToolError
from openapi_mcp.media import kind_of
from openapi_mcp.schemas.checking import Checker
from openapi_mcp.schemas.keywords import Definitions, standalone
from openapi_mcp.text import HEADER_BREAKERS
from openapi_mcp.upstream import styles
from openapi_mcp.upstream.bodies import encoded, form_text
from openapi_mcp.upstream.files import Folder
from openapi_mcp.upstream.messages import Request

PLACEHOLDER = re.compile(r"\{([^{}]+)\}")
_DOT_SEGMENT = re.compile(r"(?:^|[/\\])\.\.?(?:$|[/\\;])")
_COOKIE_BREAKERS = re.compile(r"[\x00-\x1f\x7f;]")
_FORM = Body("application/x-www-form-urlencoded", "form")


class RequestBuilder:
    def __init__(
        self,
        operation: Operation,
        definitions: Definitions,
        base_url: str,
        headers: dict[str, str],
        reserved: Collection[str] = (),
        folder: Folder | None = None,
    ) -> None:
        """`reserved` holds the names of query keys and cookies that only the operator may set."""
        self._operation = operation
        self._definitions = definitions
        self._folder = folder
        self._repeatable = operation.effect == "read"
        self._headers = {"accept": operation.accept or "application/json, */*;q=0.5", **headers}
        base_url, _, base_query = base_url.partition("?")
        self._base_url = _literal(base_url).rstrip("/")
        path, _, own_query = operation.path.partition("#")[0].partition("?")
        self._query = "&".join(filter(None, (base_query, own_query)))
        self._path_parts = _template(path, operation)
        self._query_parts = _template(self._query, operation)
        self._others = {n: w for n, w in operation.parameters.items() if w.location != "path"}
        fixed_keys = (pair.partition("=")[0] for pair in self._query.split("&"))
        self._reserved = {*reserved, *fixed_keys, *(wire.name for wire in self._others.values())}

    def build(self, arguments: dict[str, Any]) -> Request:
        operation = self._operation
        url = self._base_url + self._filled(self._path_parts, arguments)
        request = Request(operation.method, url, self._headers.copy(), None, self._repeatable)
        query = [self._filled(self._query_parts, arguments)] if self._query else []
        for name, value in arguments.items():
            wire = self._others.get(name)
            if wire is None:
                continue
            if wire.location == "query":
                query += self._query_fields(name, wire, value)
            elif wire.location == "querystring":
                query.append(_whole_query(wire, value))
            elif value is not None:
                self._add_header(request, name, wire, value)
        if query and (text := "&".join(filter(None, query))):
            request.url += "?" + text
        if "_accept" in arguments:
            request.headers["accept"] = arguments["_accept"]
        if operation.body:
            self._add_body(request, operation.body, arguments)
        return request

    def _filled(self, parts: list[str], arguments: dict[str, Any]) -> str:
        text = parts[0]
        for index in range(1, len(parts), 2):
            name = parts[index]
            value = arguments[name]
            piece = styles.path_text(self._operation.parameters[name], value)
            if not piece or value in ("", None, []):
                raise ToolError(
                    f"Invalid arguments. {name} is part of the path and cannot be empty."
                )
            if ("." in piece or "%2" in piece) and _DOT_SEGMENT.search(unquote(piece)):
                raise ToolError(f"Invalid arguments. {name} cannot have a '.' or '..' segment.")
            text += piece + parts[index + 1]
        return text

    def _query_fields(self, name: str, wire: Parameter, value: Any) -> list[str]:
        if value is None and self._repeatable and not wire.media_type:
            return []
        pairs = self._own_pairs(name, wire, styles.query_pairs(wire, value), value)
        if not pairs and not self._repeatable:  # a dropped filter can widen a delete
            raise ToolError(f"Invalid arguments. {name} is empty: give values, or leave it out.")
        return [f"{key}={text}" for key, text in pairs]

    def _own_pairs(
        self, name: str, wire: Parameter, pairs: list[tuple[str, str]], value: Any
    ) -> list[tuple[str, str]]:
        """An exploded object's keys are the caller's choice, and must not pose as parameters."""
        for key, _ in pairs if type(value) is dict else ():
            if unquote(key) != wire.name and unquote(key) in self._reserved:
                raise ToolError(f"Invalid arguments. {name} cannot set {unquote(key)!r}.")
        return pairs

    def _add_header(self, request: Request, name: str, wire: Parameter, value: Any) -> None:
        if wire.location == "header":
            text = styles.header_text(wire, value)
            if HEADER_BREAKERS.search(text):
                raise ToolError(f"Invalid arguments. {name} cannot hold a control character.")
            if wire.name.lower() == "cookie":
                request.add_cookie(text)
            else:
                request.headers[wire.name.lower()] = text.strip(" \t")
            return
        raw = wire.style == "cookie"
        pairs = styles.pairs_of(wire, value, styles.escaped, str if raw else styles.escaped)
        for key, text in self._own_pairs(name, wire, pairs, value):
            if _COOKIE_BREAKERS.search(text):
                raise ToolError(
                    f"Invalid arguments. {name} cannot hold ';' or a control character."
                )
            request.add_cookie(f"{key}={text}")

    def _add_body(self, request: Request, body: Body, arguments: dict[str, Any]) -> None:
        if body.fields is None:
            if "body" not in arguments:
                return
            value = arguments["body"]
        else:
            parameters = self._operation.parameters
            value = {
                body.fields.get(name, name): item
                for name, item in arguments.items()
                if name not in parameters and name not in ("_accept", "_select")
            }
            if not value and not body.required:
                return
            if body.constraint and (faults := self._constraint.faults(value)):
                raise ToolError("Invalid arguments. In the body: " + " ".join(faults))
        request.body, media_type = encoded(body, value, self._folder)
        if body.kind == "multipart" or "content-type" not in request.headers:
            request.headers["content-type"] = media_type

    @cached_property
    def _constraint(self) -> Checker:
        body = self._operation.body
        return Checker(standalone((body and body.constraint) or {}, self._definitions))


def _template(text: str, operation: Operation) -> list[str]:
    """Encoded literal text and argument names, by turns."""
    names = {w.name: name for name, w in operation.parameters.items() if w.location == "path"}
    parts = PLACEHOLDER.split(text)
    return [names[part] if index % 2 else _literal(part) for index, part in enumerate(parts)]


def _literal(text: str) -> str:
    return quote(text, safe="%/:@!$&'()*+,;=[]")


def _whole_query(wire: Parameter, value: Any) -> str:
    if kind_of(wire.media_type) == "form" and type(value) is dict:
        return form_text(_FORM, value)
    if kind_of(wire.media_type) == "form":
        return _literal(styles.scalar(value))
    return styles.escaped(styles.in_media_type(wire.media_type, value))
