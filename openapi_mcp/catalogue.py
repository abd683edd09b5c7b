"""A compiled document: plain, frozen, deterministic data that holds no secret.

Generated modules spell these classes out, so their fields are a stored format: add fields with
defaults, and rename or remove none without a migration.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from openapi_mcp.diagnostics import Diagnostic, Place
from openapi_mcp.errors import DocumentError
from openapi_mcp.media import Kind
from openapi_mcp.rules import Effect, Labels, Rules
from openapi_mcp.schemas.keywords import Schema
from openapi_mcp.settings import Settings

type Location = Literal["path", "query", "querystring", "header", "cookie"]

type Security = tuple[dict[str, tuple[str, ...]], ...]
"""Alternatives. Each names the schemes that it needs together, with their scopes."""

type Outline = Any
"""The shape of an answer: a type's name, `"#name"` for a shared outline, `{field: outline}`,
`[outline]` for an array, or a longer list for alternatives."""

FORMAT = 1
"""Of generated modules."""

FILE = "openapi-mcp.file"
"""The definition that every file argument refers to."""


class Parameter(Struct, frozen=True):
    """How a value is written: a parameter, or a field of a form."""

    name: str
    location: Location = "query"
    style: str = "form"
    explode: bool = True
    allow_reserved: bool = False
    media_type: str = ""
    """If set, the value is written in this type rather than by its style."""


class Body(Struct, frozen=True):
    media_type: str
    kind: Kind = "json"
    required: bool = False
    fields: dict[str, str] | None = None
    """Each argument's field. None when the whole body is the argument `body`."""
    open: bool = False
    """Whether arguments that the schema does not name are fields too."""
    constraint: Schema | None = None
    """What the fields must satisfy together, once the body is sent."""
    styles: dict[str, Parameter] = {}
    part_types: dict[str, str] = {}
    files: tuple[str, ...] = ()


class Endpoint(Struct, frozen=True):
    """One of a document's servers."""

    url: str
    defaults: dict[str, str] = {}
    choices: dict[str, tuple[str, ...]] = {}


class Scheme(Struct, frozen=True):
    """A security scheme: where its secret goes."""

    location: Literal["header", "query", "cookie", "tls"] = "header"
    name: str = "Authorization"
    prefix: str = ""
    token_url: str = ""
    discovery_url: str = ""


class Operation(Struct, frozen=True, kw_only=True):
    name: str
    method: str
    path: str
    effect: Effect
    operation_id: str = ""
    summary: str = ""
    description: str = ""
    tags: tuple[str, ...] = ()
    deprecated: bool = False
    schema: Schema
    """The whole input schema. Its `$ref`s point into the catalogue's definitions."""
    parameters: dict[str, Parameter] = {}
    body: Body | None = None
    accept: str = ""
    answers_json: bool = True
    answer_headers: tuple[str, ...] = ()
    next_page: dict[str, str] = {}
    """Arguments of the next page, as runtime expressions from the document's links."""
    output_schema: Schema | None = None
    servers: tuple[Endpoint, ...] = ()
    security: Security | None = None

    @property
    def labels(self) -> Labels:
        return Labels(
            self.name, "tool", self.effect, self.operation_id, self.tags, self.method, self.path
        )

    @property
    def text(self) -> str:
        """Summary and description as one text."""
        if self.description.startswith(self.summary.rstrip(".")):
            text = self.description or f"{self.method} {self.path}"
        else:
            text = f"{self.summary}\n\n{self.description}".rstrip()
        return f"Deprecated. {text}" if self.deprecated else text

    def original_names(self) -> dict[str, str]:
        """Each argument, with the name that the document gives it."""
        names = {name: name for name in self.schema["properties"]}
        names |= (self.body and self.body.fields) or {}
        return names | {name: wire.name for name, wire in self.parameters.items()}


class Catalogue(Struct, frozen=True, kw_only=True):
    title: str = ""
    version: str = ""
    description: str = ""
    prefix: str = ""
    url: str = ""
    """Where the document was fetched from, for relative servers."""
    servers: tuple[Endpoint, ...] = ()
    schemes: dict[str, Scheme] = {}
    security: Security | None = None
    operations: tuple[Operation, ...] = ()
    definitions: dict[str, Schema] = {}
    outlines: Callable[[], dict[str, Outline]] = dict
    """By tool name and `#name`. A function, since listing and calling never need them."""
    diagnostics: tuple[Diagnostic, ...] = ()
    places: dict[str, Place] = {}
    """Where each tool's operation stands in the document."""

    def security_of(self, operation: Operation) -> Security | None:
        return self.security if operation.security is None else operation.security


def require_format(number: object) -> None:
    if number != FORMAT:
        raise DocumentError(
            f"this module has format {number}, and this openapi-mcp reads format {FORMAT}. "
            "Regenerate it with `openapi-mcp generate`, or upgrade openapi-mcp"
        )


def file_schema(*, paths: bool) -> Schema:
    """A file argument. `paths` is whether the server has a folder to read from."""
    sources = {"base64": "The bytes, in base64.", "text": "Or the content as text."}
    sources |= {"path": "Or a path in the server's files folder."} if paths else {}
    about = sources | {"filename": "The file's name.", "type": "Its media type."}
    fields = {name: {"type": "string", "description": text} for name, text in about.items()}
    return {"type": "object", "properties": fields, "additionalProperties": False}


def operations_of(catalogues: Iterable[Catalogue]) -> list[Operation]:
    return [operation for catalogue in catalogues for operation in catalogue.operations]


def kept_names(everything: Iterable[Labels], settings: Settings) -> set[str]:
    """The tools that `include`, `exclude` and `read_only` let through."""
    include, exclude = Rules(settings.include), Rules(settings.exclude)
    return {
        labels.name
        for labels in everything
        if (not include or include.match(labels)) and not exclude.match(labels)
        if labels.effect == "read" or not settings.read_only
    }


def selected(
    catalogues: Sequence[Catalogue], settings: Settings, others: Sequence[Labels] = ()
) -> list[Catalogue]:
    """The catalogues without what is filtered out. A rule may be meant for one of `others`."""
    if not (settings.include or settings.exclude or settings.read_only):
        return list(catalogues)
    everything = [*others, *(operation.labels for operation in operations_of(catalogues))]
    Rules(settings.include).require_matches("--include", everything)
    Rules(settings.exclude).require_matches("--exclude", everything)
    kept = kept_names(everything, settings)
    return [
        replace(one, operations=tuple(item for item in one.operations if item.name in kept))
        for one in catalogues
    ]
