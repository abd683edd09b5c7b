"""Resources and prompts: functions of a few strings, with completion for those strings."""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Literal
from urllib.parse import unquote

from msgspec.structs import replace

from openapi_mcp.errors import INVALID_PARAMS, Refusal, RegistrationError, ToolError
from openapi_mcp.jsontext import dumps
from openapi_mcp.primitives.context import Context
from openapi_mcp.primitives.handlers import invoke, plain
from openapi_mcp.primitives.result import is_block, resource_contents, text_block
from openapi_mcp.primitives.signature import Signature
from openapi_mcp.rules import Labels
from openapi_mcp.schemas.keywords import alternatives, resolved

type Completions = Mapping[str, Iterable[str] | Callable[..., Any]]
"""For each argument, its values, or a function of what was typed and the other arguments."""

_VARIABLE = re.compile(r"\{(\+?)([A-Za-z_]\w*)\}")
_MOST_COMPLETIONS = 100
_LONGEST_URI = 8192


class _Readable:
    labels: Labels
    guarded = True

    def __init__(
        self, function: Callable[..., Any], description: str | None, complete: Completions | None
    ) -> None:
        self._signature = signature = Signature(function)
        self.description = signature.description if description is None else description
        definitions, fields = signature.schema.get("$defs", {}), signature.schema["properties"]
        self._fields = {name: resolved(field, definitions) for name, field in fields.items()}
        self._required = signature.schema.get("required", [])
        self.completions: dict[str, Any] = {}
        for name, field in self._fields.items():
            plain_forms = alternatives(field, definitions)
            if values := [str(value) for one in plain_forms for value in one.get("enum", ())]:
                self.completions[name] = values
        for name, source in (complete or {}).items():
            if name not in self._fields:
                raise self.unfit(f"there is no argument {name!r} to complete")
            self.completions[name] = source if callable(source) else list(source)

    def unfit(self, problem: str) -> RegistrationError:
        return RegistrationError(f"function {self._signature.name}: {problem}")

    async def complete(
        self, argument: str, typed: str, others: dict[str, Any], context: Context
    ) -> dict[str, Any]:
        source = self.completions.get(argument, ())
        if callable(source):
            values = [str(value) for value in await invoke(source, context, typed, others)]
        else:
            values = [value for value in source if value.lower().startswith(typed.lower())]
        shown = values[:_MOST_COMPLETIONS]
        return {"values": shown, "total": len(values), "hasMore": len(values) > len(shown)}

    async def _value(self, arguments: dict[str, Any], context: Context) -> Any:
        try:
            return await self._signature.call(self._signature.bind(arguments), context)
        except ToolError as error:
            raise Refusal(INVALID_PARAMS, str(error), status=200) from error


class Resource(_Readable):
    def __init__(
        self,
        uri: str,
        function: Callable[..., Any],
        name: str | None = None,
        description: str | None = None,
        mime_type: str | None = None,
        ttl_ms: int = 0,
        cache_scope: Literal["private", "public"] = "private",
        tags: Iterable[str] = (),
        complete: Completions | None = None,
    ) -> None:
        super().__init__(function, description, complete)
        self.uri, self.mime_type = uri, mime_type
        self.caching = {"ttlMs": ttl_ms, "cacheScope": cache_scope}
        self.labels = Labels(name or self._signature.name, "resource", tags=tuple(tags), path=uri)
        self.variables = [name for _, name in _VARIABLE.findall(uri)]
        if not re.fullmatch(r"[A-Za-z][\w+.-]*:[^{}\s]*", _VARIABLE.sub("", uri)):
            raise self.unfit(f"{uri!r} is not a URI with only {{name}} or {{+name}} variables")
        if not set(self._required) <= set(self.variables) <= self._fields.keys():
            raise self.unfit(f"its parameters must be the variables of {uri!r}")
        if ttl_ms < 0 or cache_scope not in ("private", "public"):
            raise self.unfit("ttl_ms is 0 or more, and cache_scope is 'private' or 'public'")
        self._pattern = re.compile(_pattern(uri))

    def to_dict(self) -> dict[str, Any]:
        shown = {"uriTemplate" if self.variables else "uri": self.uri, "name": self.labels.name}
        shown["description"] = self.description
        return shown | ({"mimeType": self.mime_type} if self.mime_type else {})

    def labels_at(self, uri: str) -> Labels:
        """Rules see the URI as the function will, with its escapes undone."""
        return replace(self.labels, path=unquote(uri))

    def match(self, uri: str) -> dict[str, str] | None:
        """The variables' values. None of them can climb out of a folder."""
        if len(uri) > _LONGEST_URI or not (found := self._pattern.fullmatch(uri)):
            return None
        values = dict(zip(self.variables, map(unquote, found.groups()), strict=True))
        for value in values.values():
            if ".." in re.split(r"[/\\]", value) or value.startswith(("/", "\\")):
                return None
        return values

    async def read(self, uri: str, context: Context) -> dict[str, Any] | None:
        """The read's result, or None if the function returned None: there is no such resource."""
        value = await self._value(self.match(uri) or {}, context)
        if value is None:
            return None
        if isinstance(value, str | bytes):
            media_type = "text/plain" if isinstance(value, str) else "application/octet-stream"
        else:
            value, media_type = dumps(plain(value)), "application/json"
        return {"contents": [resource_contents(uri, value, self.mime_type or media_type)]}


class Prompt(_Readable):
    def __init__(
        self,
        function: Callable[..., Any],
        name: str | None = None,
        description: str | None = None,
        tags: Iterable[str] = (),
        complete: Completions | None = None,
    ) -> None:
        super().__init__(function, description, complete)
        self.labels = Labels(name or self._signature.name, "prompt", tags=tuple(tags))
        if not re.fullmatch(r"[\w.-]{1,128}", self.labels.name):
            raise self.unfit(f"{self.labels.name!r} is not a legal name for a prompt")

    def to_dict(self) -> dict[str, Any]:
        arguments = [
            {"name": name, "required": name in self._required}
            | ({"description": field["description"]} if "description" in field else {})
            for name, field in self._fields.items()
        ]
        return {"name": self.labels.name, "description": self.description, "arguments": arguments}

    async def get(self, arguments: dict[str, Any], context: Context) -> dict[str, Any]:
        value = plain(await self._value(arguments, context))
        messages = [_message(one) for one in (value if isinstance(value, list) else [value])]
        return {"description": self.description, "messages": messages}


def _pattern(template: str) -> str:
    literals = _VARIABLE.split(template)[::3]
    pattern = re.escape(literals[0])
    for (reserved, _), after in zip(_VARIABLE.findall(template), literals[1:], strict=True):
        pattern += ("(.+?)" if reserved else "([^/?#]+?)") + re.escape(after)
    return pattern


def _message(value: Any) -> dict[str, Any]:
    role, content = "user", value
    if isinstance(value, dict) and value.get("role") in ("user", "assistant"):
        role, content = value["role"], value["content"]
    if not isinstance(content, str) and not is_block(content):
        raise TypeError("a prompt returns text, content blocks or {'role', 'content'} messages")
    return {"role": role, "content": text_block(content) if isinstance(content, str) else content}
