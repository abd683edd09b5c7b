"""A request body as arguments: its fields, or the one argument `body`."""

from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from openapi_mcp.catalogue import FILE, Body
from openapi_mcp.compiler.names import argument_name
from openapi_mcp.compiler.normalizing import Normalizer, without_null
from openapi_mcp.document.model import Media, Payload
from openapi_mcp.document.references import References
from openapi_mcp.media import Kind, essence, kind_of
from openapi_mcp.schemas.keywords import ANNOTATIONS, DEFS, Schema, own_types
from openapi_mcp.text import HEADER_BREAKERS

RESERVED_ARGUMENTS = frozenset({"_select", "_accept"})
_PREFERENCE: tuple[Kind, ...] = ("json", "form", "multipart", "lines", "text", "events", "bytes")
_FLATTENED = ANNOTATIONS | {"type", "properties", "required", "additionalProperties"}
_NOT_PLAIN = frozenset({"anyOf", "enum", "const", "patternProperties"})


class BodyArguments(Struct):
    body: Body
    properties: dict[str, Schema]
    required: list[str]
    additional: Any = False


class BodyCompiler:
    def __init__(self, references: References, normalizer: Normalizer) -> None:
        self._refs = references
        self._normalizer = normalizer

    def arguments(self, payload: Payload, taken: set[str]) -> BodyArguments:
        """`taken` holds the names of the operation's parameters."""
        media_type, media = self._chosen(payload)
        schema = self._normalizer.schema(media.schema, media.schema_at)
        body = self._body(media_type, media, schema, payload.required)
        if body.kind in ("form", "multipart"):
            files: list[str] = []
            schema = self._with_files(schema, files)
            if files:
                body = replace(body, files=tuple(dict.fromkeys(files)), kind="multipart")
                if kind_of(media_type) == "form":
                    body = replace(body, media_type="multipart/form-data")
        flattens = body.kind in ("json", "form", "multipart") and not self._is_discriminated(media)
        if flattens and (fields := self._fields(body, self._opened(schema), taken)):
            return fields
        whole = self._whole(body, schema)
        if payload.description:
            whole = {**whole, "description": payload.description}
        return BodyArguments(body, {"body": whole}, ["body"] * payload.required)

    def _opened(self, schema: Schema) -> Schema:
        return self._normalizer.opened(without_null(self._normalizer.opened(schema)))

    def _chosen(self, payload: Payload) -> tuple[str, Media]:
        def rank(name: str) -> tuple[int, bool, bool]:
            kind = "json" if essence(name) == "*/*" else kind_of(name)
            # A JSON Patch is a list, whatever schema the document repeats for it.
            return (
                _PREFERENCE.index(kind),
                essence(name) != "application/json",
                "json-patch" in name,
            )

        name = min(payload.content, key=rank)
        return HEADER_BREAKERS.sub("", name).strip(), payload.content[name]

    def _body(self, media_type: str, media: Media, schema: Schema, required: bool) -> Body:
        kind, opened = kind_of(media_type), self._opened(schema)
        vague = "*" in essence(media_type)
        if _is_file(opened) and kind != "multipart":
            kind = "bytes"
        elif essence(media_type) == "*/*" or (vague and kind == "json"):
            kind, media_type = "json", "application/json"
        elif kind in ("form", "lines", "events") and own_types(opened) == {"string"}:
            kind = "text"
        elif kind == "multipart" and "object" not in own_types(opened):
            kind = "multipart" if own_types(opened) == {"array"} or _is_file(opened) else "text"
        elif kind == "events" or (vague and kind == "text"):
            kind, media_type = "text", "text/plain" if vague else media_type
        return Body(media_type, kind, required, styles=media.styles, part_types=media.part_types)

    def _whole(self, body: Body, schema: Schema) -> Schema:
        opened = self._opened(schema)
        if body.kind == "bytes" or _is_file(opened):
            return _file(opened)
        if body.kind == "text" and own_types(opened) != {"string"}:
            fields = ", ".join(opened.get("properties", ()))
            about = f"The body as {body.media_type} text." + f" Its fields: {fields}." * bool(
                fields
            )
            return {"type": "string", "description": about}
        if body.kind == "lines" and own_types(opened) != {"array"}:
            return {"type": "array", "items": schema, "description": "One item for each line."}
        if body.kind in ("form", "multipart") and not opened.keys() & {"type", "anyOf"}:
            return {**opened, "type": "object"}
        return schema

    def _fields(self, body: Body, schema: Schema, taken: set[str]) -> BodyArguments | None:
        """The fields of a plain object as arguments; None for any other body."""
        additional = schema.get("additionalProperties", False)
        fields = schema.get("properties", {})
        is_empty = schema.get("additionalProperties") is False
        is_object = "type" not in schema or own_types(schema) - {"null"} == {"object"}
        if not is_object or not (fields or is_empty) or not _NOT_PLAIN.isdisjoint(schema):
            return None
        needed = schema.get("required", [])
        fields = fields | {name: {} for name in needed if name not in fields}
        names = {
            f"{name}_body" if name in RESERVED_ARGUMENTS else argument_name(name): name
            for name in fields
        }
        if len(names) < len(fields) or not taken.isdisjoint(names):
            return None
        constraint = {key: value for key, value in schema.items() if key not in _FLATTENED}
        constraint.pop("unevaluatedProperties", None)
        properties = {argument: fields[field] for argument, field in names.items()}
        required = [argument for argument, field in names.items() if field in needed]
        if required and not body.required:
            constraint["required"] = needed
            for argument in required:
                properties[argument] = _noted(self._normalizer, properties[argument])
            required = []
        is_open = additional is not False
        body = replace(body, fields=names, open=is_open, constraint=constraint or None)
        return BodyArguments(body, properties, required, additional)

    def _is_discriminated(self, media: Media) -> bool:
        node = self._refs.optional(media.schema, media.schema_at)[0]
        return type(node) is dict and "discriminator" in node

    def _with_files(self, schema: Schema, files: list[str], depth: int = 4) -> Schema:
        """A form's schema with its file fields as file arguments, whose names go into `files`."""
        count, opened = len(files), dict(self._opened(schema))
        if "anyOf" in opened and depth:
            opened["anyOf"] = [self._with_files(one, files, depth - 1) for one in opened["anyOf"]]
        if "properties" in opened:
            opened["properties"] = dict(opened["properties"])
            for name, field in opened["properties"].items():
                if changed := self._file_field(field):
                    opened["properties"][name] = changed
                    files.append(name)
        return opened if len(files) > count else schema

    def _file_field(self, field: Schema, depth: int = 4) -> Schema | None:
        opened = self._normalizer.opened(field)
        if _is_file(opened):
            return _file(opened)
        if depth and "items" in opened and (items := self._file_field(opened["items"], depth - 1)):
            return {**opened, "items": items}
        branches = opened.get("anyOf", ()) if depth else ()
        changed = [self._file_field(branch, depth - 1) for branch in branches]
        if not any(changed):
            return None
        return {**opened, "anyOf": [new or old for new, old in zip(changed, branches, strict=True)]}


def _is_file(schema: Schema) -> bool:
    if "string" not in own_types(schema) or "anyOf" in schema or "properties" in schema:
        return False
    raw = "contentMediaType" in schema and "contentEncoding" not in schema
    return raw or schema.get("format") == "binary"


def _file(schema: Schema) -> Schema:
    return {"$ref": DEFS + FILE} | {key: schema[key] for key in schema.keys() & {"description"}}


def _noted(normalizer: Normalizer, field: Schema) -> Schema:
    about = normalizer.opened(field).get("description", "")
    return {**field, "description": f"{about} (Required if any body field is given.)".lstrip()}
