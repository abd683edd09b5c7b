"""`$ref`, within a file and across files. Files are read when something first refers to them."""

import os
import re
from collections.abc import Iterator
from functools import cached_property
from typing import Any
from urllib.parse import unquote, urljoin

from openapi_mcp.diagnostics import Diagnostic, Level, Place
from openapi_mcp.document.reading import Reader
from openapi_mcp.errors import DocumentError
from openapi_mcp.jsontext import pointer_tokens
from openapi_mcp.network import is_url, public_form

type Found = tuple[Any, Place]

_PROSE_FILES = (".md", ".markdown", ".txt")
_HAS_SCHEME = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+:")


class Broken(Exception):
    """A part of a document that cannot be used. Whoever can go on without it reports it."""

    def __init__(self, message: str, place: Place, code: str = "invalid-operation") -> None:
        super().__init__(message)
        self.place = place
        self.code = code


class References:
    def __init__(self, root: dict[str, Any], location: str, reader: Reader) -> None:
        self.root = root
        self.location = location
        self.limits = reader.limits
        self.diagnostics: dict[Diagnostic, None] = {}
        self._reader = reader
        self._files: dict[str, Any] = {location: root}
        self._targets: dict[tuple[str | int, str], Found] = {}
        self._own_uri = root["$self"] if isinstance(root.get("$self"), str) else ""

    def report(self, code: str, message: str, place: Place, level: Level = "warning") -> None:
        self.diagnostics[Diagnostic(code, message, place, level)] = None

    def target(self, reference: str, at: Place) -> Found:
        """What one reference points at. It may be a reference in turn."""
        key = at[0], reference
        if key not in self._targets:
            try:
                self._targets[key] = self._find(reference, str(at[0]))
            except (LookupError, DocumentError) as error:
                if found := self._find_in_enclosing(reference, at):
                    return found
                reason = error if isinstance(error, DocumentError) else "nothing is there"
                message = f"cannot follow $ref {reference!r}: {reason}"
                raise Broken(message, at, "broken-reference") from error
        return self._targets[key]

    def follow(self, node: Any, at: Place) -> Found:
        """The node itself, or the end of its chain of references."""
        hops = 0
        while type(node) is dict and type(node.get("$ref")) is str:
            if (hops := hops + 1) > self.limits.document_nesting:
                raise Broken("these references lead in a circle", at, "broken-reference")
            node, at = self.target(node["$ref"], at)
        return node, at

    def optional(self, node: Any, at: Place) -> Found:
        """Like `follow`, for what can be done without: a broken reference is reported."""
        try:
            return self.follow(node, at)
        except Broken as broken:
            self.report(broken.code, str(broken), broken.place)
            return None, at

    def mapping(self, node: Any, at: Place) -> tuple[dict[str, Any], Place]:
        if type(node) is dict and "$ref" in node:
            node, at = self.optional(node, at)
        return node if type(node) is dict else {}, at

    def text(self, node: Any, at: Place) -> str:
        if type(node) is dict:
            node = self.optional(node, at)[0]
        if type(node) is str:
            return node.strip()
        return str(node) if type(node) in (int, float) else ""

    def _find(self, reference: str, base: str) -> Found:
        address, _, fragment = reference.partition("#")
        try:
            location = self._locate(address, base) if address else base
            found: Found = self.file(location), (location,)
        except DocumentError:
            if address not in self._identified:
                raise
            found = self._identified[address]
        if fragment and not fragment.startswith("/"):
            return self._identified[f"#{fragment}"]
        return _descend(*found, fragment)

    def _find_in_enclosing(self, reference: str, at: Place) -> Found | None:
        """`#/$defs/X` in a schema that was pasted in whole means that schema's own `$defs`."""
        node = self._files.get(str(at[0])) if reference.startswith("#/") else None
        found = None
        for depth, key in enumerate(at[1:], 2):
            try:
                node = node[key]  # type: ignore[index]
            except LookupError, TypeError:
                break
            try:
                found = _descend(node, at[:depth], reference[1:])
            except LookupError:
                continue
        return found

    def _locate(self, address: str, base: str) -> str:
        if self._own_uri:
            # 3.2: the document's files know each other by `$self`, wherever they were read from.
            folder = self._own_uri.rpartition("/")[0] + "/"
            meant = urljoin(self._own_uri, address) if base == self.location else address
            if meant == self._own_uri:
                return self.location
            if meant.startswith(folder):
                address, base = meant.removeprefix(folder), self.location
        if is_url(address) or is_url(base):
            if is_url(joined := urljoin(base if is_url(base) else "", address)):
                return joined
            raise DocumentError("a remote document can refer only to HTTP addresses")
        if _HAS_SCHEME.match(address) or "\0" in unquote(address):
            raise DocumentError("only paths and HTTP addresses can be read")
        return os.path.normpath(os.path.join(os.path.dirname(base), unquote(address)))

    def objects(self) -> Iterator[tuple[dict[str, Any], Place]]:
        """Every object in the main file."""
        return _objects(self.root, (self.location,))

    def file(self, location: str) -> Any:
        if location not in self._files:
            try:
                self._files[location] = self._read(location)
            except DocumentError as error:
                self._files[location] = error
        if isinstance(content := self._files[location], DocumentError):
            raise content
        return content

    def _read(self, location: str) -> Any:
        self._reader.require_allowed(location, self.location)
        if location.lower().endswith(_PROSE_FILES):
            return self._reader.read(location).decode(errors="replace").replace("\r\n", "\n")
        content = self._reader.load(location)
        if not isinstance(content, dict | list):  # any text is YAML, a key file's included
            raise DocumentError(f"{public_form(location)} holds no JSON or YAML structure")
        return content

    @cached_property
    def _identified(self) -> dict[str, Found]:
        """Schemas by `$id`, the last part of it, and `#anchor`."""
        found: dict[str, Found] = {}
        for node, at in self.objects():
            if isinstance(name := node.get("$id"), str):
                found[name] = found[name.rpartition("/")[2]] = node, at
            if isinstance(name := node.get("$anchor", node.get("$dynamicAnchor")), str):
                found[f"#{name}"] = node, at
        return found


def _descend(node: Any, at: Place, pointer: str) -> Found:
    for token in pointer_tokens(unquote(pointer)) if pointer != "/" else ():
        key: str | int = int(token) if type(node) is list and token.isdecimal() else token
        if type(node) is not dict and type(key) is not int:
            raise LookupError(token)
        node, at = node[key], (*at, key)
    return node, at


def _objects(root: Any, at: Place) -> Iterator[tuple[dict[str, Any], Place]]:
    waiting = [(root, at)]
    while waiting:
        node, at = waiting.pop()
        if type(node) is dict:
            yield node, at
        members = node.items() if type(node) is dict else enumerate(node)
        waiting += [(item, (*at, key)) for key, item in members if isinstance(item, dict | list)]
