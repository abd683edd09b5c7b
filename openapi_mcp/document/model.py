"""One model for every version of the format. Schemas stay as written, with their places."""

from typing import Any

from msgspec import Struct

from openapi_mcp.catalogue import Endpoint, Parameter, Scheme, Security
from openapi_mcp.diagnostics import Place
from openapi_mcp.document.references import References


class Input(Struct):
    """A parameter."""

    wire: Parameter
    required: bool
    description: str
    schema: Any
    schema_at: Place
    node: dict[str, Any]
    at: Place


class Media(Struct):
    schema: Any
    schema_at: Place
    node: dict[str, Any] = {}
    at: Place = ()
    styles: dict[str, Parameter] = {}
    part_types: dict[str, str] = {}


class Payload(Struct):
    """A request body."""

    content: dict[str, Media]
    required: bool
    description: str


class Answer(Struct):
    """A successful response."""

    status: str
    content: dict[str, Media]
    headers: tuple[str, ...]
    links: list[dict[str, Any]]


class Route(Struct):
    """An operation."""

    method: str
    path: str
    operation_id: str
    summary: str
    description: str
    tags: tuple[str, ...]
    inputs: list[Input]
    payload: Payload | None
    answers: list[Answer]
    servers: tuple[Endpoint, ...]
    security: Security | None
    node: dict[str, Any]
    at: Place


class Document(Struct):
    format_version: str
    title: str
    version: str
    description: str
    servers: tuple[Endpoint, ...]
    schemes: dict[str, Scheme]
    security: Security | None
    routes: list[Route]
    references: References
