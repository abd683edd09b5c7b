"""What all versions of the format share. Each version's module fills in the rest."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any

from openapi_mcp.catalogue import Endpoint, Scheme, Security
from openapi_mcp.diagnostics import Place
from openapi_mcp.document.model import Answer, Document, Input, Media, Payload, Route
from openapi_mcp.document.references import Broken, Found, References
from openapi_mcp.text import HTTP_TOKEN

type Node = dict[str, Any]
type Declared = tuple[Node, Place]

METHODS = frozenset({"get", "put", "post", "delete", "options", "head", "patch", "trace", "query"})
BEARER = Scheme(prefix="Bearer")


class Adapter(ABC):
    def __init__(self, references: References, format_version: str) -> None:
        self.refs = references
        self.root = references.root
        self.top: Place = (references.location,)
        self._format_version = format_version
        self._inputs: dict[int, Input] = {}

    @abstractmethod
    def servers(self, node: Node, at: Place) -> tuple[Endpoint, ...]:
        """The servers that the root, a path item or an operation declares itself."""

    @abstractmethod
    def declared_schemes(self) -> Declared: ...

    @abstractmethod
    def scheme(self, node: Node) -> Scheme | None:
        """Any scheme but an API key."""

    @abstractmethod
    def input(self, node: Node, at: Place) -> Input: ...

    @abstractmethod
    def payload(self, operation: Node, at: Place, parameters: list[Declared]) -> Payload | None: ...

    @abstractmethod
    def answer_content(self, response: Node, at: Place, operation: Node) -> dict[str, Media]: ...

    def document(self) -> Document:
        info, at = self.refs.mapping(self.root.get("info"), (*self.top, "info"))
        return Document(
            self._format_version,
            title=self.refs.text(info.get("title"), at),
            version=self.refs.text(info.get("version"), at),
            description=self.refs.text(info.get("description"), at),
            servers=self.servers(self.root, self.top),
            schemes=self._schemes(),
            security=self._security(self.root, self.top),
            routes=list(self._routes()),
            references=self.refs,
        )

    def members(self, node: Any, at: Place) -> list[Found]:
        """The entries of a list that may stand behind a reference."""
        if type(node) is dict:
            node, at = self.refs.follow(node, at)
        if node and type(node) is not list:
            raise Broken(f"{at[-1]} is not a list", at)
        return [(item, (*at, index)) for index, item in enumerate(node or ())]

    def _routes(self) -> Iterator[Route]:
        paths, at = self.refs.mapping(self.root.get("paths"), (*self.top, "paths"))
        for path, node in paths.items():
            if path.startswith("x-") or node is None:
                continue
            try:
                item = self._path_item(node, (*at, path))
            except Broken as broken:
                self._skip(path, broken)
                continue
            for method, (operation, operation_at) in self._operations(item):
                try:
                    yield self._route(method, path, item, operation, operation_at)
                except Broken as broken:
                    self._skip(f"{method} {path}", broken)

    def _skip(self, what: str, broken: Broken) -> None:
        self.refs.report("skipped-operation", f"{what} is skipped: {broken}", broken.place, "error")

    def _path_item(self, node: Any, at: Place) -> dict[str, Found]:
        """Each field with its place: those beside a `$ref` add to those behind it."""
        self.refs.follow(node, at)
        item: dict[str, Found] = {}
        while True:
            if type(node) is not dict:
                raise Broken("the path item is not an object", at)
            item |= {key: (value, (*at, key)) for key, value in node.items() if key not in item}
            if type(node.get("$ref")) is not str:
                return item
            node, at = self.refs.target(node["$ref"], at)

    def _operations(self, item: dict[str, Found]) -> Iterator[tuple[str, Found]]:
        for key, found in item.items():
            if key.lower() in METHODS:
                yield key.upper(), found
            elif key == "additionalOperations":
                more, at = self.refs.mapping(*found)
                yield from ((method, (node, (*at, method))) for method, node in more.items())

    def _route(self, method: str, path: str, item: dict[str, Found], node: Any, at: Place) -> Route:
        node, at = self.refs.follow(node, at)
        if type(node) is not dict or not HTTP_TOKEN.fullmatch(method):
            raise Broken("the operation is not an object under an HTTP method", at)
        declared = self.members(*item["parameters"]) if "parameters" in item else []
        declared += self.members(node.get("parameters"), (*at, "parameters"))
        parameters = self._parameters(declared)
        servers = self.servers(node, at) if "servers" in node else ()
        if not servers and "servers" in item:
            listed, listed_at = item["servers"]
            servers = self.servers({"servers": listed}, listed_at[:-1])
        text, tags = self.refs.text, node.get("tags")
        summary, description = text(node.get("summary"), at), text(node.get("description"), at)
        if not (summary or description):
            summary, description = (
                text(*item.get(k, ("", at))) for k in ("summary", "description")
            )
        return Route(
            method,
            path if path.startswith("/") else f"/{path}",
            text(node.get("operationId"), at),
            summary,
            description,
            tuple(map(str, tags if type(tags) is list else [tags] if tags else ())),
            [self._input(*one) for one in parameters if one[0]["in"] not in ("body", "formData")],
            self.payload(node, at, parameters),
            self._answers(node, at),
            servers,
            self._security(node, at),
            node,
            at,
        )

    def _parameters(self, declared: list[Found]) -> list[Declared]:
        """The operation's parameters replace the path item's of the same name and location."""
        found: dict[tuple[str, str], Declared] = {}
        for written, written_at in declared:
            node, at = self.refs.optional(written, written_at)
            if node is None:
                continue
            if type(node) is not dict or "name" not in node or node.get("in") not in _LOCATIONS:
                message = "this parameter is left out: it needs a `name` and a known `in`"
                self.refs.report("invalid-parameter", message, at)
                continue
            if written is not node and "description" in written:
                node = {**node, "description": written["description"]}
            name = str(node["name"])
            found[node["in"], name.lower() if node["in"] == "header" else name] = node, at
        return list(found.values())

    def _input(self, node: Node, at: Place) -> Input:
        if id(node) not in self._inputs:  # the Input keeps the node, and so its id, alive
            self._inputs[id(node)] = self.input(node, at)
        return self._inputs[id(node)]

    def _answers(self, operation: Node, at: Place) -> list[Answer]:
        responses, at = self.refs.mapping(operation.get("responses"), (*at, "responses"))
        statuses = sorted([status for status in responses if status.startswith("2")])
        answers = []
        for status in statuses or responses.keys() & {"default"}:
            node, node_at = self.refs.mapping(responses[status], (*at, status))
            content = self.answer_content(node, node_at, operation)
            answers.append(Answer(status, content, (), []))
            if "headers" in node:
                answers[-1].headers = tuple(self.refs.mapping(node["headers"], node_at)[0])
            if "links" in node:
                links, links_at = self.refs.mapping(node["links"], (*node_at, "links"))
                answers[-1].links = [
                    {"name": name, **self.refs.mapping(link, links_at)[0]}
                    for name, link in links.items()
                ]
        return answers

    def _schemes(self) -> dict[str, Scheme]:
        declared, at = self.declared_schemes()
        schemes = {}
        for name, written in declared.items():
            node, node_at = self.refs.mapping(written, (*at, name))
            if str(node.get("type")).lower() != "apikey":
                scheme = self.scheme(node)
            elif node.get("in") in ("header", "query", "cookie") and node.get("name"):
                scheme = Scheme(node["in"], str(node["name"]))
            else:
                scheme = None
            if scheme and (scheme.location == "query" or HTTP_TOKEN.fullmatch(scheme.name)):
                schemes[name] = scheme
            else:
                message = f"security scheme {name!r} is left out: it is of no known kind"
                self.refs.report("invalid-security-scheme", message, node_at)
        return schemes

    def _security(self, node: Node, at: Place) -> Security | None:
        if node.get("security") is None:
            return None
        declared = self.refs.optional(node["security"], (*at, "security"))[0]
        return tuple(
            {
                name.rpartition("#/components/securitySchemes/")[2]: (
                    tuple(map(str, scopes)) if type(scopes) is list else ()
                )
                for name, scopes in alternative.items()
            }
            for alternative in (declared if type(declared) is list else [declared])
            if type(alternative) is dict
        )


_LOCATIONS = ("path", "query", "querystring", "header", "cookie", "body", "formData")


def is_true(value: Any) -> bool:
    """Documents write `"true"` often enough."""
    return value is True or value in ("true", "True", "yes")
