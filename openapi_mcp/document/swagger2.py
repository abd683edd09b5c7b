"""Swagger 2.0."""

from typing import Any
from urllib.parse import urlsplit

from openapi_mcp.catalogue import Endpoint, Parameter, Scheme
from openapi_mcp.diagnostics import Place
from openapi_mcp.document.adapter import Adapter, Declared, Node, is_true
from openapi_mcp.document.model import Input, Media, Payload
from openapi_mcp.media import kind_of
from openapi_mcp.network import is_url

_STYLES = {"ssv": "spaceDelimited", "tsv": "tabDelimited", "pipes": "pipeDelimited"}
_NOT_SCHEMA = frozenset({"name", "in", "required", "schema", "allowEmptyValue"})
_FORM, _MULTIPART = "application/x-www-form-urlencoded", "multipart/form-data"


class Swagger2(Adapter):
    def servers(self, node: Node, at: Place) -> tuple[Endpoint, ...]:
        if node is not self.root:
            return ()
        host = self.refs.text(node.get("host"), at).rstrip("/")
        path = "/" + self.refs.text(node.get("basePath"), at).lstrip("/")
        if not host or is_url(host):
            return (Endpoint(host + path),)
        listed = [name for name in self._listed("schemes", node) if name in ("http", "https")]
        fetched = urlsplit(self.refs.location) if is_url(self.refs.location) else None
        if fetched and fetched.netloc == host and (not listed or fetched.scheme in listed):
            scheme = fetched.scheme  # it is known to work there, whatever is listed first
        else:
            scheme = "https" if "https" in listed or not listed else "http"
        return (Endpoint(f"{scheme}://{host}{path}"),)

    def declared_schemes(self) -> Declared:
        key = "securityDefinitions"
        return self.refs.mapping(self.root.get(key), (*self.top, key))

    def scheme(self, node: Node) -> Scheme | None:
        if node.get("type") == "oauth2":
            return Scheme(prefix="Bearer", token_url=str(node.get("tokenUrl") or ""))
        return Scheme(prefix="Basic") if node.get("type") == "basic" else None

    def input(self, node: Node, at: Place) -> Input:
        description = self.refs.text(node.get("description"), at)
        required = is_true(node.get("required"))
        return Input(_wire(node), required, description, _schema(node), at, node, at)

    def payload(self, operation: Node, at: Place, parameters: list[Declared]) -> Payload | None:
        consumes = self._listed("consumes", operation)
        if bodies := [one for one in parameters if one[0]["in"] == "body"]:
            node, at = bodies[-1]
            media = Media(node.get("schema"), (*at, "schema"), node, at)
            description = self.refs.text(node.get("description"), at)
            content = dict.fromkeys(consumes or ["application/json"], media)
            return Payload(content, is_true(node.get("required")), description)
        fields = [one for one in parameters if one[0]["in"] == "formData"]
        return self._form(fields, consumes) if fields else None

    def answer_content(self, response: Node, at: Place, operation: Node) -> dict[str, Media]:
        if response.get("schema") is None and (at[-1] == "204" or "produces" not in operation):
            return {}
        media = Media(response.get("schema"), (*at, "schema"), response, at)
        return dict.fromkeys(self._listed("produces", operation) or ["*/*"], media)

    def _form(self, fields: list[Declared], consumes: list[str]) -> Payload:
        nodes = {str(node["name"]): node for node, _ in fields}
        required = [name for name, node in nodes.items() if is_true(node.get("required"))]
        properties = {name: _schema(node) for name, node in nodes.items()}
        schema = {"type": "object", "properties": properties, "required": required}
        styles = {name: _wire(node) for name, node in nodes.items() if node.get("type") == "array"}
        types = [name for name in consumes if kind_of(name) in ("form", "multipart")] or [_FORM]
        if any(node.get("type") == "file" for node in nodes.values()):
            types = [_MULTIPART]
        media = Media(schema, fields[0][1], styles=styles)
        return Payload(dict.fromkeys(types, media), bool(required), "")

    def _listed(self, key: str, node: Node) -> list[str]:
        """An operation's list, or else the root's."""
        value = node.get(key, self.root.get(key))
        return [str(item) for item in (value if isinstance(value, list) else [value]) if item]


def _schema(parameter: Node) -> Node:
    if "type" not in parameter and isinstance(parameter.get("schema"), dict):
        return dict(parameter["schema"])  # written the 3.0 way
    return {key: value for key, value in parameter.items() if key not in _NOT_SCHEMA}


def _wire(node: Node) -> Parameter:
    location: Any = "query" if node["in"] == "formData" else node["in"]
    collection = str(node.get("collectionFormat"))
    style = _STYLES.get(collection, "simple" if location in ("path", "header") else "form")
    explode = collection == "multi" or (node.get("type") != "array" and style == "form")
    return Parameter(str(node["name"]), location, style, explode)
