"""From a path, a URL or a dict to the version-free model."""

import os
from collections.abc import Mapping
from typing import Any

from openapi_mcp.diagnostics import Diagnostic
from openapi_mcp.document.model import Document
from openapi_mcp.document.openapi3 import OpenApi3
from openapi_mcp.document.parsing import as_json, too_deep
from openapi_mcp.document.reading import Reader
from openapi_mcp.document.references import References
from openapi_mcp.errors import DocumentError
from openapi_mcp.network import is_url, public_form
lazy from openapi_mcp.document.overlays import apply_overlay
lazy from openapi_mcp.document.swagger2 import Swagger2

_OTHER_FORMATS = {
    "asyncapi": "an AsyncAPI document, which describes messages",
    "arazzo": "an Arazzo workflow; give the OpenAPI document in its sourceDescriptions",
    "overlay": "an overlay; give it with --overlay, beside the document that it changes",
    "swaggerVersion": "Swagger 1.x; convert it to 2.0 or later",
    "discoveryVersion": "a Google Discovery document; convert it to OpenAPI",
    "item": "a Postman collection; convert it to OpenAPI",
    "$schema": "a JSON Schema",
}


def load_document(
    source: str | Mapping[str, Any], reader: Reader, overlays: tuple[str, ...] = ()
) -> Document:
    if isinstance(source, Mapping):
        location = "<document>"
        try:
            root = as_json(source, reader.limits.document_nesting)
        except RecursionError:
            raise too_deep(location, reader.limits) from None
    else:
        root = reader.load(source)
        remote = is_url(source)
        location = public_form(reader.redirected[source]) if remote else os.path.normpath(source)
    root = _sole_object(root, location)
    diagnostics = [one for overlay in overlays for one in _overlaid(root, overlay, reader)]
    version = _format_version(root, location)
    references = References(root, location, reader)
    references.diagnostics |= dict.fromkeys(diagnostics)
    return (Swagger2 if version == "2.0" else OpenApi3)(references, version).document()


def _overlaid(root: dict[str, Any], overlay: str, reader: Reader) -> list[Diagnostic]:
    name = public_form(overlay)
    return apply_overlay(root, _sole_object(reader.load(overlay), name), name)


def _sole_object(root: Any, name: str) -> dict[str, Any]:
    if isinstance(root, list):  # YAML gives one for each `---`, even with nothing after it
        filled = [part for part in root if part is not None]
        root = filled[0] if len(filled) == 1 else filled or None
    if root is None:
        raise DocumentError(f"{name}:1: the file is empty. Give an OpenAPI document")
    if not isinstance(root, dict):
        found = "a list or several documents" if isinstance(root, list) else "plain text"
        raise DocumentError(f"{name}:1: this is {found}. Give one OpenAPI document, JSON or YAML")
    return root


def _format_version(root: dict[str, Any], name: str) -> str:
    declared = str(root.get("openapi") or root.get("swagger") or "")
    if not declared:
        other = next((what for key, what in _OTHER_FORMATS.items() if key in root), None)
        found = f"this is {other}" if other else "it has no `openapi` or `swagger` field"
        raise DocumentError(f"{name}:1: not an OpenAPI document: {found}")
    major, _, rest = declared.partition(".")
    if major not in ("2", "3"):
        raise DocumentError(f"{name}:1: version {declared} is not read; 2.0 and 3.x are")
    return "2.0" if major == "2" else f"3.{rest.partition('.')[0] or 0}"
