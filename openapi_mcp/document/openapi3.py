"""OpenAPI 3.0, 3.1 and 3.2. What a later one adds is read in the earlier ones too."""

from typing import Any

from openapi_mcp.catalogue import Endpoint, Location, Parameter, Scheme
from openapi_mcp.diagnostics import Place
from openapi_mcp.document.adapter import BEARER, Adapter, Declared, Node, is_true
from openapi_mcp.document.model import Input, Media, Payload
from openapi_mcp.document.references import Broken
from openapi_mcp.text import HTTP_TOKEN

_STYLES: dict[Location, tuple[str, ...]] = {
    "path": ("simple", "label", "matrix"),
    "query": ("form", "spaceDelimited", "pipeDelimited", "deepObject"),
    "querystring": ("form",),
    "header": ("simple",),
    "cookie": ("form", "cookie"),
}
"""The default comes first."""
_STYLE_KEYS = frozenset({"style", "explode", "allowReserved"})
_PREFIXES = {"basic": "Basic", "bearer": "Bearer"}


class OpenApi3(Adapter):
    def servers(self, node: Node, at: Place) -> tuple[Endpoint, ...]:
        listed, at = self.refs.optional(node.get("servers"), (*at, "servers"))
        found = []
        for written in listed if isinstance(listed, list) else [listed]:
            server = {"url": written} if type(written) is str else self.refs.mapping(written, at)[0]
            if not isinstance(server.get("url"), str):
                continue
            defaults, choices = {}, {}
            for name, variable in self.refs.mapping(server.get("variables"), at)[0].items():
                variable = self.refs.mapping(variable, at)[0]
                if variable.get("default") is not None:
                    defaults[name] = str(variable["default"])
                if variable.get("enum") and isinstance(variable["enum"], list):
                    choices[name] = tuple(map(str, variable["enum"]))
            found.append(Endpoint(server["url"].strip(), defaults, choices))
        return tuple(found)

    def declared_schemes(self) -> Declared:
        components, at = self.refs.mapping(self.root.get("components"), (*self.top, "components"))
        return self.refs.mapping(components.get("securitySchemes"), (*at, "securitySchemes"))

    def scheme(self, node: Node) -> Scheme | None:
        kind = str(node.get("type")).lower()
        if kind == "http" and HTTP_TOKEN.fullmatch(name := str(node.get("scheme", "bearer"))):
            return Scheme(prefix=_PREFIXES.get(name.lower(), name))
        if kind == "oauth2":
            flows = self.refs.mapping(node.get("flows"), self.top)[0]
            ordered = [flows.get("clientCredentials"), *flows.values()]
            urls = [flow.get("tokenUrl") for flow in ordered if isinstance(flow, dict)]
            return Scheme(prefix="Bearer", token_url=str(next(filter(None, urls), "")))
        if kind == "openidconnect":
            url = node.get("openIdConnectUrl")
            return Scheme(prefix="Bearer", discovery_url=url) if isinstance(url, str) else BEARER
        return Scheme("tls") if kind == "mutualtls" else None

    def input(self, node: Node, at: Place) -> Input:
        schema, schema_at, media_type = node.get("schema"), (*at, "schema"), ""
        if "content" in node and (content := self._content(node, at)):
            media_type, media = next(iter(content.items()))
            schema, schema_at = media.schema, media.schema_at
        elif schema is None:  # perhaps written the 2.0 way
            schema = {key: node[key] for key in ("type", "items", "enum", "format") if key in node}
            schema_at = at
        wire = self._wire(str(node["name"]), node["in"], node, at, media_type)
        description = self.refs.text(node.get("description"), at)
        return Input(wire, is_true(node.get("required")), description, schema, schema_at, node, at)

    def payload(self, operation: Node, at: Place, parameters: list[Declared]) -> Payload | None:
        if operation.get("requestBody") is None:
            return None
        node, at = self.refs.optional(operation["requestBody"], (*at, "requestBody"))
        if node is None:
            return Payload({"application/json": Media({}, at)}, False, "")
        if type(node) is not dict:
            raise Broken("the request body is not an object", at)
        description = self.refs.text(node.get("description"), at)
        content = self._content(node, at)
        return Payload(content, is_true(node.get("required")), description) if content else None

    def answer_content(self, response: Node, at: Place, operation: Node) -> dict[str, Media]:
        return self._content(response, at)

    def _content(self, node: Node, at: Place) -> dict[str, Media]:
        content, at = self.refs.mapping(node.get("content"), (*at, "content"))
        return {name: self._media(media, (*at, name)) for name, media in content.items()}

    def _media(self, written: Any, at: Place) -> Media:
        node, at = self.refs.mapping(written, at)
        media = Media(node.get("schema"), (*at, "schema"), node, at)
        if media.schema is None and "itemSchema" in node:
            media.schema = {"type": "array", "items": node["itemSchema"]}
        if "encoding" in node:
            encodings, at = self.refs.mapping(node["encoding"], (*at, "encoding"))
            for field, entry in encodings.items():
                entry, entry_at = self.refs.mapping(entry, (*at, field))
                if entry.keys() & _STYLE_KEYS:
                    media.styles[field] = self._wire(field, "query", entry, entry_at, "")
                elif isinstance(entry.get("contentType"), str):
                    media.part_types[field] = entry["contentType"]
        return media

    def _wire(
        self, name: str, location: Location, node: Node, at: Place, media_type: str
    ) -> Parameter:
        allowed = _STYLES[location]
        style = node.get("style") or allowed[0]
        explode = is_true(node.get("explode", style in ("form", "cookie")))
        if style not in allowed:
            message = f"style {style!r} does not exist in a {location}; {allowed[0]!r} is used"
            self.refs.report("invalid-style", message, at)
            style = allowed[0]
        reserved = is_true(node.get("allowReserved"))
        return Parameter(name, location, style, explode, reserved, media_type)
