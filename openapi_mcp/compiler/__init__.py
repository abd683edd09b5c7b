"""From a document's model to a catalogue. One defect costs one field or one operation."""

from functools import cache, partial
from typing import Any, get_args

from msgspec.structs import replace

from openapi_mcp.catalogue import Catalogue, Operation, Security
from openapi_mcp.compiler import answers
from openapi_mcp.compiler.arguments import ArgumentCompiler
from openapi_mcp.compiler.names import effect_of, tool_names
from openapi_mcp.compiler.normalizing import Normalizer
from openapi_mcp.compiler.outlines import outlines_of
from openapi_mcp.document.model import Document, Route
from openapi_mcp.document.parsing import too_deep
from openapi_mcp.network import is_url
from openapi_mcp.rules import Effect
from openapi_mcp.schemas.keywords import Schema, mapped, resolved
from openapi_mcp.schemas.mirroring import KEYWORD as MIRROR
from openapi_mcp.schemas.mirroring import mirrors_of

_EFFECTS = get_args(Effect.__value__)
_OVERRIDES = {"name": str, "description": str, "effect": str, "hidden": bool}


def compile_document(
    document: Document, *, prefix: str = "", output_schemas: bool = False
) -> Catalogue:
    try:
        return _Compiler(document, output_schemas).catalogue(prefix)
    except RecursionError:
        raise too_deep(document.references.location, document.references.limits) from None


class _Compiler:
    def __init__(self, document: Document, output_schemas: bool) -> None:
        self._document = document
        self._refs = document.references
        self._inputs = Normalizer(document)
        self._outputs = Normalizer(document, for_answers=True) if output_schemas else None
        self._arguments = ArgumentCompiler(document, self._inputs)

    def catalogue(self, prefix: str) -> Catalogue:
        document = self._document
        overrides = [self._overrides(route) for route in document.routes]
        names = tool_names(document.routes, [one.get("name", "") for one in overrides], prefix)
        routes: dict[str, Route] = {}
        operations = []
        for name, route, override in zip(names, document.routes, overrides, strict=True):
            if not override.get("hidden") and self._is_free(name, route, routes):
                routes[name] = route
                operations.append(self._operation(name, route, override))
        definitions = self._inputs.definitions()
        if self._inputs.saw_mirror:
            operations = [self._mirrored(one, routes[one.name], definitions) for one in operations]
            definitions = {name: _unmirrored(schema) for name, schema in definitions.items()}
        return Catalogue(
            title=document.title,
            version=document.version,
            description=document.description,
            prefix=prefix,
            url=self._refs.location if is_url(self._refs.location) else "",
            servers=document.servers,
            schemes=document.schemes,
            security=document.security,
            operations=tuple(operations),
            definitions=definitions | (self._outputs.definitions() if self._outputs else {}),
            outlines=cache(partial(outlines_of, document, routes)),
            diagnostics=tuple(self._refs.diagnostics),
            places={name: route.at for name, route in routes.items()},
        )

    def _is_free(self, name: str, route: Route, routes: dict[str, Route]) -> bool:
        if name in routes:
            message = f"{route.method} {route.path} is skipped: it is declared twice"
            self._refs.report("skipped-operation", message, route.at, "error")
        return name not in routes

    def _overrides(self, route: Route) -> dict[str, Any]:
        written = route.node.get("x-mcp")
        if written is None:
            return {}
        entries = written.items() if isinstance(written, dict) else ()
        sound = {
            key: value
            for key, value in entries
            if type(value) is _OVERRIDES.get(key) and (key != "effect" or value in _EFFECTS)
        }
        if sound != written:
            message = "x-mcp takes name, description, effect (read, write, destructive) and hidden"
            self._refs.report("invalid-x-mcp", message, (*route.at, "x-mcp"))
        return sound

    def _operation(self, name: str, route: Route, override: dict[str, Any]) -> Operation:
        arguments = self._arguments.arguments(route)
        types = answers.media_types(route)
        if len(types) > 1:
            about = "The media type to ask for."
            choice = {"type": "string", "enum": types, "default": types[0], "description": about}
            arguments.schema["properties"]["_accept"] = choice
        return Operation(
            name=name,
            method=route.method,
            path=route.path,
            effect=override.get("effect") or effect_of(route),
            operation_id=route.operation_id,
            summary="" if "description" in override else route.summary,
            description=override.get("description", route.description),
            tags=route.tags,
            deprecated=route.node.get("deprecated") is True,
            schema=arguments.schema,
            parameters=arguments.parameters,
            body=arguments.body,
            accept=types[0] if types else "",
            answers_json=answers.answers_json(route, types),
            answer_headers=answers.header_names(route),
            next_page=answers.next_page(route, arguments.parameters),
            output_schema=answers.output_schema(route, self._outputs) if self._outputs else None,
            servers=route.servers,
            security=self._security(route, arguments.credentials),
        )

    def _security(self, route: Route, credentials: list[str]) -> Security | None:
        """A credential that is declared as a parameter is sent too, if the operator has it."""
        if not credentials:
            return route.security
        declared = route.security or self._document.security or ({},)
        return (*(one | dict.fromkeys(credentials, ()) for one in declared), *declared)

    def _mirrored(self, operation: Operation, route: Route, definitions: Any) -> Operation:
        """Keep the valid `x-mcp-header` annotations. Clients discard a tool with any other."""
        fields = operation.schema["properties"]
        opened = {name: resolved(field, definitions) for name, field in fields.items()}
        marked = {name: field for name, field in opened.items() if MIRROR in field}
        schema = {**operation.schema, "properties": fields | marked}
        cleaned = _unmirrored(schema)
        for path in mirrors_of(schema).values():
            source, target = schema, cleaned
            for key in path:
                source, target = source["properties"][key], target["properties"][key]
            target[MIRROR] = source[MIRROR]
        if cleaned != schema:
            message = f"an {MIRROR} is dropped: it needs a unique name and a plain primitive type"
            self._refs.report("invalid-mcp-header", message, route.at)
        return replace(operation, schema=cleaned)


def _unmirrored(schema: Schema) -> Schema:
    copy = mapped(schema, _unmirrored)
    copy.pop(MIRROR, None)
    return copy
