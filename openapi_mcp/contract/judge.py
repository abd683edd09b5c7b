"""openapi-core's verdict on one request and its response.

It is given a document of that one operation, with the schemas as they were written. That spares
it a long load, and lets it judge Swagger 2.0 and documents in many files.
"""

import json
from collections.abc import Iterator
from http.cookies import SimpleCookie
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from openapi_core import Config, OpenAPI
from openapi_core.templating.media_types.exceptions import MediaTypeNotFound
from openapi_core.templating.responses.exceptions import ResponseNotFound
from openapi_core.testing import MockRequest, MockResponse
from openapi_core.validation.response.exceptions import MissingData

from openapi_mcp.contract.validity import most_telling
from openapi_mcp.diagnostics import Place
from openapi_mcp.document.model import Document, Input, Route
from openapi_mcp.media import essence, kind_of
from openapi_mcp.schemas.keywords import type_of
from openapi_mcp.text import clip
from openapi_mcp.upstream.messages import Request, Response

type Verdict = tuple[str, str]
"""A rule and a message."""

_HOST = "http://api"
_PATH = "/operation"
_MOST_FAULTS = 10
_DATA_KEYS = frozenset({"example", "examples", "default", "enum", "const"})


class Judge:
    def __init__(self, document: Document, route: Route) -> None:
        self._refs = document.references
        self._route = route
        self._swagger = document.format_version == "2.0"
        self._names: dict[int, str] = {}
        sent_types = route.payload.content if route.payload else ()
        self._json_types = {essence(name) for name in sent_types if kind_of(name) == "json"}
        self._waiting: list[tuple[str, Any, Place]] = []
        # Path values are left to our own validation: a slash in one defeats its matching.
        self._inputs = [
            one for one in route.inputs if one.wire.location in ("query", "header", "cookie")
        ]
        operation = {
            "parameters": list(map(self._parameter, self._inputs)),
            "responses": self._responses(),
        }
        if payload := route.payload:
            content = {
                name: {"schema": self._copy(media.schema or {}, media.schema_at)}
                | (
                    {"encoding": self._copy(media.node["encoding"], media.at)}
                    if "encoding" in media.node
                    else {}
                )
                for name, media in payload.content.items()
            }
            operation["requestBody"] = {"content": content, "required": payload.required}
        schemas = {}
        while self._waiting:
            name, node, at = self._waiting.pop()
            schemas[name] = self._copy(node, at)
        version = "3.0.3" if document.format_version <= "3.0" else "3.1.0"
        spec = {
            "openapi": version,
            "info": {"title": "", "version": ""},
            "paths": {_PATH: {"post": operation}},
            "components": {"schemas": schemas},
        }
        unvalidated: Any = None
        parsers: Any = dict.fromkeys(self._json_types, lambda data, **_: json.loads(data))
        config = Config(spec_validator_cls=unvalidated, extra_media_type_deserializers=parsers)
        self._api = OpenAPI.from_dict(spec, config=config)

    def verdicts(self, request: Request, response: Response) -> Iterator[Verdict]:
        asked = self._mock_request(request)
        for error in self._api.iter_request_errors(asked):
            yield from (("live-request", f"the request: {said}") for _, said in _faults(error))
        media_type = response.headers.get("content-type", "")
        headers = dict(response.headers.items())
        answered = MockResponse(response.body, response.status, headers, media_type)
        for error in self._api.iter_response_errors(asked, answered):
            cause = error.__cause__ or error
            if isinstance(cause, ResponseNotFound):
                yield "live-status", f"the API answered {response.status}, which is not declared"
            elif isinstance(cause, MediaTypeNotFound):
                declared = ", ".join(cause.availableMimetypes)
                yield (
                    "live-media-type",
                    f"the answer is {essence(media_type) or 'untyped'}, not {declared}",
                )
            elif isinstance(cause, MissingData) and request.method == "HEAD":
                continue
            elif kind_of(media_type) == "json" or not hasattr(cause, "schema_errors"):
                yield from _faults(error)

    def _mock_request(self, request: Request) -> MockRequest:
        query: Any = parse_qsl(urlsplit(request.url).query, keep_blank_values=True)
        cookies = {k: v.value for k, v in SimpleCookie(request.headers.get("cookie", "")).items()}
        media_type = request.headers.get("content-type", "")
        return MockRequest(
            _HOST,
            "post",
            _PATH,
            None,
            query,
            None,
            request.headers,
            cookies,
            request.body,
            media_type,
        )

    def _parameter(self, one: Input) -> dict[str, Any]:
        wire, schema = one.wire, self._copy(one.schema or {}, one.schema_at)
        written: dict[str, Any] = {"name": wire.name, "in": wire.location, "required": one.required}
        if wire.location == "header" and wire.name.lower() in (
            "accept",
            "content-type",
            "authorization",
        ):
            return written | {"required": False, "schema": {}}
        if wire.media_type:
            return written | {"content": {wire.media_type: {"schema": schema}}}
        if self._swagger and wire.location == "query" and schema.get("type") != "array":
            return written | {"schema": schema}
        return written | {"style": wire.style, "explode": wire.explode, "schema": schema}

    def _responses(self) -> dict[str, Any]:
        route, found = self._route, {}
        responses, at = self._refs.mapping(route.node.get("responses"), (*route.at, "responses"))
        for status, written in responses.items():
            node, node_at = self._refs.mapping(written, (*at, status))
            if not self._swagger:
                content = self._refs.mapping(node.get("content"), node_at)[0]
                found[status] = self._answer(
                    {
                        name: self._copy(self._refs.mapping(one, node_at)[0], node_at)
                        for name, one in content.items()
                    }
                )
            elif node.get("schema"):
                types = route.node.get("produces") or self._refs.root.get("produces") or ["*/*"]
                media = {"schema": self._copy(node["schema"], node_at)}
                found[status] = self._answer(dict.fromkeys(types, media))
            else:
                found[status] = {}
        return found

    def _answer(self, content: dict[str, Any]) -> dict[str, Any]:
        """openapi-core parses a body by the declared type that it matched, so JSON is named."""
        content = {essence(name): media for name, media in content.items()}
        for wildcard in content.keys() & {"*/*", "application/*"}:
            content.setdefault("application/json", content[wildcard])
        self._json_types |= {name for name in content if kind_of(name) == "json"}
        return {"content": content} if content else {}

    def _copy(self, node: Any, at: Place, *, names_fields: bool = False) -> Any:
        """With each `$ref` pointing into the small document."""
        if isinstance(node, list):
            return [self._copy(item, at) for item in node]
        if not isinstance(node, dict):
            return node
        if names_fields:
            return {key: self._copy(value, at) for key, value in node.items()}
        copy = {
            key: value
            if key in _DATA_KEYS
            else self._copy(value, at, names_fields=key == "properties")
            for key, value in node.items()
            if key not in ("discriminator", "$id", "$schema", "examples")
            and not key.startswith("x-")
        }
        if isinstance(node.get("$ref"), str):
            target, target_at = self._refs.optional(node, at)
            if id(target) not in self._names:
                self._names[id(target)] = name = f"s{len(self._names)}"
                self._waiting.append((name, target or {}, target_at))
            copy["$ref"] = f"#/components/schemas/{self._names[id(target)]}"
        if self._swagger:
            copy |= {"nullable": True} if node.get("x-nullable") else {}
            copy |= {"type": "string", "format": "binary"} if node.get("type") == "file" else {}
        return copy


def _faults(error: Exception) -> Iterator[Verdict]:
    """By place in the value, and with no value quoted: an answer may hold anything."""
    faults = [most_telling(one) for one in getattr(error.__cause__, "schema_errors", ())]
    if not faults:
        yield "live-response", clip(str(error).partition("\n")[0], 200)
    found = {}
    for fault in faults:
        path = "".join("[]" if isinstance(key, int) else f".{key}" for key in fault.absolute_path)
        where = getattr(error, "name", "body") + path
        if fault.validator == "required":
            found[f"{where}: {fault.message}"] = "live-missing-field"
        elif fault.validator == "type":
            kind = type_of(fault.instance)
            found[f"{where} is {kind}, not {fault.validator_value}"] = "live-wrong-type"
        else:
            found[f"{where} breaks {fault.validator}: {clip(str(fault.validator_value))}"] = (
                "live-response"
            )
    yield from [(rule, message) for message, rule in found.items()][:_MOST_FAULTS]
