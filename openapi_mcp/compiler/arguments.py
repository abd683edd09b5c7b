"""An operation's parameters and body as one input schema."""

import re
from typing import Any

from msgspec import Struct

from openapi_mcp.catalogue import Body, Parameter
from openapi_mcp.compiler.bodies import RESERVED_ARGUMENTS, BodyCompiler
from openapi_mcp.compiler.names import argument_name, placed_name
from openapi_mcp.compiler.normalizing import Normalizer
from openapi_mcp.document.model import Document, Input, Route
from openapi_mcp.schemas.keywords import Schema
from openapi_mcp.text import HTTP_TOKEN

_PLACEHOLDER = re.compile(r"\{([^{}]+)\}")
_ORDER = {"path": 0, "query": 1, "querystring": 2, "header": 3, "cookie": 4}
_NEVER_ARGUMENTS = frozenset(
    {"accept", "content-type", "authorization", "content-length", "transfer-encoding", "host"}
    | {"connection", "accept-encoding"}
)
"""The first three by the OpenAPI specification; the others belong to the connection."""

type _Declared = tuple[Parameter, Schema, bool]


class Arguments(Struct):
    schema: Schema
    parameters: dict[str, Parameter]
    body: Body | None
    credentials: list[str]
    """The security schemes that stand in for parameters of the operation."""


class ArgumentCompiler:
    def __init__(self, document: Document, normalizer: Normalizer) -> None:
        self._document = document
        self._normalizer = normalizer
        self._bodies = BodyCompiler(document.references, normalizer)
        self._schemas: dict[int, Schema] = {}
        self._keys: dict[tuple[str, str], str] = {
            (scheme.location, _folded(scheme.location, scheme.name)): name
            for name, scheme in document.schemes.items()
        }

    def arguments(self, route: Route) -> Arguments:
        credentials: list[str] = []
        declared = self._path_inputs(route)
        for one in sorted(route.inputs, key=lambda one: _ORDER[one.wire.location]):
            if one.wire.location != "path" and self._is_argument(one, route, credentials):
                declared.append((one.wire, self._schema(one), one.required))
        names = _names(declared, set())
        body = self._bodies.arguments(route.payload, set(names)) if route.payload else None
        if body and body.body.fields is None and "body" in names:
            names = _names(declared, {"body"})
        properties = {name: one[1] for name, one in zip(names, declared, strict=True)}
        required = [name for name, one in zip(names, declared, strict=True) if one[2]]
        schema: dict[str, Any] = {"type": "object", "properties": properties}
        if body:
            properties |= body.properties
            required += body.required
        if required:
            schema["required"] = required
        schema["additionalProperties"] = body.additional if body else False
        parameters = {name: one[0] for name, one in zip(names, declared, strict=True)}
        return Arguments(schema, parameters, body.body if body else None, credentials)

    def _path_inputs(self, route: Route) -> list[_Declared]:
        """One for each placeholder, declared or not. A declared one that has none is dropped."""
        if "{" not in route.path:
            return []
        inputs = {one.wire.name: one for one in route.inputs if one.wire.location == "path"}
        found: list[_Declared] = []
        for name in dict.fromkeys(_PLACEHOLDER.findall(route.path.partition("#")[0])):
            one = inputs.get(name) or inputs.get(_bare(name))
            wire = one.wire if one else Parameter(name, "path", "simple", False)
            if wire.name != name or _bare(name) != name:  # {+name} and {name=a/*} span segments
                wire = Parameter(name, "path", wire.style, wire.explode, allow_reserved=True)
            found.append((wire, self._schema(one) if one else {"type": "string"}, True))
        return found

    def _is_argument(self, one: Input, route: Route, credentials: list[str]) -> bool:
        location, name = one.wire.location, _folded(one.wire.location, one.wire.name)
        if location == "header" and name in _NEVER_ARGUMENTS:
            return False
        if location in ("header", "cookie") and not HTTP_TOKEN.fullmatch(name):
            message = f"{one.wire.name!r} cannot name a {location}, and is left out"
            self._document.references.report("invalid-parameter", message, one.at)
            return False
        if (scheme := self._keys.get((location, name))) is None:
            return True
        security = self._document.security if route.security is None else route.security
        if any(scheme in alternative for alternative in security or ()):
            return False
        # A query's `token` may be anything where the operation logs in by other means.
        if security is None or (security and location == "header"):
            credentials.append(scheme)
            return False
        return True

    def _schema(self, one: Input) -> Schema:
        if id(one) not in self._schemas:
            schema = dict(self._normalizer.schema(one.schema, one.schema_at))
            if one.description:
                schema["description"] = one.description
            if one.node.get("deprecated") is True:
                schema["deprecated"] = True
            if "x-mcp-header" in one.node:
                schema["x-mcp-header"] = one.node["x-mcp-header"]
                self._normalizer.saw_mirror = True
            self._schemas[id(one)] = schema
        return self._schemas[id(one)]


def _names(declared: list[_Declared], reserved: set[str]) -> list[str]:
    """Earlier places keep their names; within a place, so does a name that was legal."""
    wanted = [
        argument_name(_bare(wire.name) if wire.location == "path" else wire.name)
        for wire, _, _ in declared
    ]
    taken = reserved | RESERVED_ARGUMENTS
    if len(set(wanted) - taken) == len(wanted):
        return wanted
    names, spoken_for = list(wanted), taken | set(wanted)
    wires = [wire for wire, _, _ in declared]
    for index, wire in sorted(
        enumerate(wires),
        key=lambda e: (_ORDER[e[1].location], e[1].name != wanted[e[0]], e[1].name),
    ):
        if wanted[index] in taken:
            names[index] = placed_name(wanted[index], wire.location, spoken_for)
        taken.add(names[index])
        spoken_for.add(names[index])
    return names


def _bare(placeholder: str) -> str:
    return placeholder.partition("=")[0].strip("+*") or placeholder


def _folded(location: str, name: str) -> str:
    return name.lower() if location == "header" else name
