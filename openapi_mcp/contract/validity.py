"""Whether a document is valid, by the validators that openapi-core runs and the one for 2.0."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from urllib.request import url2pathname

import openapi_spec_validator as validators
from jsonschema.exceptions import best_match
from referencing.exceptions import Unresolvable

from openapi_mcp.contract.findings import Finding
from openapi_mcp.document.model import Document
from openapi_mcp.network import is_url
from openapi_mcp.text import clip

_VALIDATORS: dict[str, Any] = {
    "2.0": validators.OpenAPIV2SpecValidator,
    "3.0": validators.OpenAPIV30SpecValidator,
    "3.1": validators.OpenAPIV31SpecValidator,
}


def invalidities(document: Document) -> Iterator[Finding]:
    references = document.references
    location, top = references.location, (references.location,)

    def read(uri: str) -> Any:
        """The validator reaches only what the document itself may."""
        return references.file(uri if is_url(uri) else url2pathname(urlsplit(uri).path))

    base = _VALIDATORS.get(document.format_version, validators.OpenAPIV32SpecValidator)
    handlers = dict.fromkeys(("<all_urls>", "http", "https", "file"), read)
    validator = type("Validator", (base,), {"resolver_handlers": handlers})
    uri = location if is_url(location) else Path(location).absolute().as_uri()
    try:
        for error in validator(references.root, base_uri=uri).iter_errors():
            cause = best_match([error])
            keys = cause.absolute_path if _leads_to(references.root, cause) else ()
            yield Finding(
                "invalid-document", _brief(cause), (*top, *keys) if keys else _near(document, cause)
            )
    except Unresolvable as error:
        if not any(one.code == "broken-reference" for one in references.diagnostics):
            yield Finding(
                "broken-reference",
                f"cannot follow $ref {error.ref!r}",
                _holder(document, error.ref),
            )
    except Exception as error:  # the validator assumes shapes that a broken document lacks
        reason = clip(f"{type(error).__name__}: {error}", 200)
        yield Finding("invalid-document", f"the validator could not finish: {reason}", top)


def _leads_to(root: Any, error: Any) -> bool:
    """An error's path starts at the root only if it came from the format's own schema."""
    return bool(error.absolute_path) and error.absolute_path[0] in root


def _near(document: Document, error: Any) -> tuple[str | int, ...]:
    """The operation that a message names, for the errors that carry no path."""
    for route in reversed(document.routes):
        if all(f"'{word}'" in error.message for word in (route.path, route.method.lower())):
            return route.at
    return (document.references.location,)


def _holder(document: Document, reference: str) -> tuple[str | int, ...]:
    found = (
        at
        for node, at in document.references.objects()
        if str(node.get("$ref")).endswith(reference)
    )
    return next(found, (document.references.location,))


def _brief(error: Any) -> str:
    """jsonschema quotes the whole offending value, which may be most of the file."""
    value = repr(error.instance)
    return clip(error.message.replace(value, clip(value, 60)), 400)
