"""A schema of any OpenAPI version as sound JSON Schema 2020-12 that refuses no valid request."""

import os
import re
from typing import Any

from openapi_mcp.catalogue import FILE, file_schema
from openapi_mcp.compiler import mending
from openapi_mcp.compiler.merging import merged, nullable
from openapi_mcp.diagnostics import Place
from openapi_mcp.document.adapter import is_true
from openapi_mcp.document.model import Document
from openapi_mcp.document.parsing import too_deep
from openapi_mcp.document.references import Broken
from openapi_mcp.schemas.keywords import (
    ALL_TYPES,
    ANNOTATIONS,
    DEFS,
    LIST,
    MAP,
    SUBSCHEMAS,
    Schema,
    definition_name,
    own_types,
)
from openapi_mcp.schemas.mirroring import KEYWORD as MIRROR

_MAY_BE_BOOLEAN = frozenset({"additionalProperties", "unevaluatedProperties", "unevaluatedItems"})
_NEEDS_SETTLING = frozenset(
    {"$ref", "allOf", "oneOf", "enum", "required", "nullable", "x-nullable", "title"}
    | {"exclusiveMinimum", "exclusiveMaximum", "dependencies"}
)


class Normalizer:
    """Normalises the schemas of one direction, and collects the definitions that they share."""

    def __init__(self, document: Document, *, for_answers: bool = False) -> None:
        self._refs = document.references
        self._siblings_apply = document.format_version >= "3.1"
        self._for_answers = for_answers
        self._not_required = "writeOnly" if for_answers else "readOnly"
        self._most_depth = self._refs.limits.document_nesting
        self._names: dict[int, str] = {}
        self._written: dict[str, tuple[Any, Place]] = {}
        self._done: dict[str, Schema] = {FILE: file_schema(paths=False)}
        self._waiting: list[str] = []
        self._depth = 0
        self.saw_mirror = False

    def definitions(self) -> dict[str, Schema]:
        """Every definition that the schemas so far refer to, at any remove."""
        while self._waiting:
            self._definition(self._waiting.pop())
        return self._done

    def opened(self, schema: Schema) -> Schema:
        """A normal schema with the references at its top replaced by what they stand for."""
        seen = set()
        while (name := definition_name(schema)) and name not in seen:
            seen.add(name)
            schema = merged(self._definition(name), _without(schema, "$ref"))
        return _without(schema, "$ref") if seen else schema

    def schema(self, node: Any, at: Place) -> Schema:
        if type(node) is not dict:
            if node is not None and type(node) is not bool:
                self._refs.report("invalid-schema", "this is not a schema; anything passes", at)
            return {"not": {}} if node is False else {}
        schema: Schema = {}
        for key, value in node.items():
            if key == "description":
                if text := value.strip() if type(value) is str else self._refs.text(value, at):
                    schema[key] = text
            elif key == "type" and type(value) is str and value in ALL_TYPES:
                schema[key] = value
            elif key in mending.MENDERS:
                if (mended := mending.MENDERS[key](value)) is not mending.BROKEN:
                    schema[key] = mended
                elif value is not None:
                    self._report_keyword(key, at)
            elif key in SUBSCHEMAS and key != "$defs":
                self._add_subschemas(schema, key, value, (*at, key))
        if node.get("type") == "file":
            schema["format"] = "binary"
        if "type" in schema and "items" not in schema and "array" in schema["type"]:
            schema["items"] = {}
        if MIRROR in node and not self._for_answers:
            schema[MIRROR], self.saw_mirror = node[MIRROR], True
        if self._for_answers:  # clients enforce formats on results
            schema.pop("format", None)
        return schema if _NEEDS_SETTLING.isdisjoint(node) else self._settled(schema, node, at)

    def _report_keyword(self, key: str, at: Place) -> None:
        code = "invalid-pattern" if key == "pattern" else "invalid-schema"
        self._refs.report(code, f"`{key}` is not valid, and is dropped", (*at, key))

    def _add_subschemas(self, schema: Schema, key: str, value: Any, at: Place) -> None:
        self._depth += 1
        if self._depth > self._most_depth:
            raise too_deep(at[0], self._refs.limits)
        shape = SUBSCHEMAS[key]
        if key == "items" and type(value) is list:  # draft 4's tuple
            key, shape = "prefixItems", LIST
        if shape is MAP and type(value) is dict:
            value, at = self._refs.mapping(value, at)
            schema[key] = {name: self.schema(one, (*at, name)) for name, one in value.items()}
            if key == "patternProperties":
                self._settle_patterns(schema, at)
        elif shape is LIST and type(value) is list and value:
            schema[key] = [self.schema(one, (*at, index)) for index, one in enumerate(value)]
        elif shape in (MAP, LIST) or not isinstance(value, dict | bool):
            if value:
                self._report_keyword(key, at[:-1])
        elif type(value) is bool and key in _MAY_BE_BOOLEAN:
            schema[key] = value
        else:
            schema[key] = self.schema(value, at)
        self._depth -= 1

    def _settle_patterns(self, schema: Schema, at: Place) -> None:
        usable = {mending.pattern(key): one for key, one in schema["patternProperties"].items()}
        if usable.pop(mending.BROKEN, None) is not None:
            self._report_keyword("pattern", at)
            usable[""] = {}  # or the fields that it named would count as additional
        schema["patternProperties"] = usable

    def _settled(self, schema: Schema, node: dict[str, Any], at: Place) -> Schema:
        """Resolve the keywords that depend on one another."""
        if "description" not in schema and type(title := node.get("title")) is str and " " in title:
            schema["description"] = title
        if "exclusiveMinimum" in schema or "exclusiveMaximum" in schema:
            mending.settle_bounds(schema)
        if "enum" in schema:
            mending.settle_enum(schema)
        if type(node.get("dependencies")) is dict:
            lists = {
                k: list(map(str, v)) for k, v in node["dependencies"].items() if type(v) is list
            }
            schema |= {"dependentRequired": lists} if lists else {}
        if "oneOf" in schema:  # branches overlap far more often than authors notice
            branches = {"anyOf": schema.pop("oneOf")}
            schema = merged(schema, branches)
        if type(node.get("$ref")) is str:
            schema = self._referring(schema, node["$ref"], at)
        if "allOf" in schema and "allOf" in node:
            schema = self._summed(schema)
        if "required" in schema:
            self._settle_required(schema)
        return nullable(schema) if _says_nullable(node) else schema

    def _referring(self, siblings: Schema, reference: str, at: Place) -> Schema:
        notes = {key: value for key, value in siblings.items() if key in ANNOTATIONS}
        try:
            target, target_at = self._refs.follow({"$ref": reference}, at)
            if self._siblings_apply or type(target) is dict:  # each hop may add something
                target, target_at = self._refs.target(reference, at)
        except Broken as broken:
            self._refs.report(broken.code, f"{broken}; anything passes here", broken.place)
            return notes
        if type(target) is not dict:
            return self.schema(target, target_at) | notes
        pointer = {"$ref": DEFS + self._name(target, target_at)}
        if self._siblings_apply and len(notes) < len(siblings):
            return merged(self.opened(pointer), siblings)
        return pointer | notes

    def _summed(self, schema: Schema) -> Schema:
        parts = [*schema["allOf"], _without(schema, "allOf")]
        if sum(not part.keys() <= ANNOTATIONS for part in parts) > 1:
            parts = [self._part(part) for part in parts]
        total: Schema = {}
        for part in parts:
            total = merged(total, part)
        return total

    def _part(self, part: Schema) -> Schema:
        """A branch of `allOf`, opened, unless that is impossible because it contains this one."""
        name = definition_name(part)
        if name and self._definition(name) is _UNFINISHED:
            return {}
        return self.opened(part)

    def _settle_required(self, schema: Schema) -> None:
        fields = schema.get("properties", {})
        required = [name for name in schema["required"] if not self._is_exempt(fields.get(name))]
        if required:
            schema["required"] = required
        else:
            del schema["required"]

    def _is_exempt(self, field: Schema | None) -> bool:
        if field is None:
            return False
        if self._not_required in field:
            return bool(field[self._not_required])
        if "$ref" not in field:
            return "anyOf" in field and self._is_exempt(field["anyOf"][0])
        written = self._refs.follow(*self._written[definition_name(field)])[0]
        return type(written) is dict and is_true(written.get(self._not_required))

    def _name(self, target: Any, at: Place) -> str:
        if id(target) not in self._names:
            keys = [str(key) for key in at[1:]] or [os.path.basename(str(at[0])).partition(".")[0]]
            plain = re.sub(r"[^A-Za-z0-9_.-]+", "_", keys[-1])[:80] or "schema"
            name = plain = f"{plain}.answer" if self._for_answers else plain
            count = 1
            while name in self._written or name == FILE:
                name = f"{plain}_{(count := count + 1)}"
            self._names[id(target)] = name
            self._written[name] = target, at
            self._waiting.append(name)
        return self._names[id(target)]

    def _definition(self, name: str) -> Schema:
        if name not in self._done:
            self._done[name] = _UNFINISHED
            self._done[name] = self._grounded(name, self.schema(*self._written[name]))
        return self._done[name]

    def _grounded(self, name: str, schema: Schema) -> Schema:
        """A union that has itself as a branch, with that branch taken out."""
        others = [one for one in schema.get("anyOf", ()) if definition_name(one) != name]
        if len(others) == len(schema.get("anyOf", ())):
            return schema
        return {**schema, "anyOf": others} if others else _without(schema, "anyOf")


_UNFINISHED: Schema = {}


def _without(schema: Schema, keyword: str) -> Schema:
    return {key: value for key, value in schema.items() if key != keyword}


def _says_nullable(node: dict[str, Any]) -> bool:
    if is_true(node.get("nullable") or node.get("x-nullable")):
        return True
    parts = node.get("allOf")
    return type(parts) is list and any(
        type(part) is dict and is_true(part.get("nullable")) and part.keys() <= _NULL_MARKER
        for part in parts
    )


_NULL_MARKER = ANNOTATIONS | {"nullable", "example", "title"}


def without_null(schema: Schema) -> Schema:
    """`X or null` as X. Any other schema as it is."""
    branches = [one for one in schema.get("anyOf", ()) if own_types(one) != {"null"}]
    if len(branches) == 1 and schema.keys() - ANNOTATIONS == {"anyOf"}:
        return branches[0] | _without(schema, "anyOf")  # type: ignore[no-any-return]
    return schema
