"""Whether a document is valid, by the validators that openapi-core runs and the one for 2.0."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from urllib.request import url2pathname

import openapi_spec_validator as validators
from jsonschema.exceptions import ValidationError
from openapi_spec_validator.validation.exceptions import OpenAPIValidationError
from referencing.exceptions import Unresolvable

from openapi_mcp.contract.findings import Finding
from openapi_mcp.diagnostics import Place
from openapi_mcp.document.model import Document
from openapi_mcp.document.references import Broken, References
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
    parts = {key: _telling_where(one) for key, one in base.keyword_validators.items()}
    validator = type(
        "Validator", (base,), {"resolver_handlers": handlers, "keyword_validators": parts}
    )
    uri = location if is_url(location) else Path(location).absolute().as_uri()
    strays: list[Finding] = []
    explained: set[Place] = set()
    try:
        for error in validator(references.root, base_uri=uri).iter_errors():
            cause = most_telling(error)
            keys = (*getattr(error, "above", ()), *cause.absolute_path)
            finding = Finding("invalid-document", _brief(cause), _place(references, keys))
            if list(cause.schema_path)[-1:] == ["unevaluatedProperties"]:
                strays.append(finding)
            else:
                explained.add(finding.place[:-1])
                yield finding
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
    # A key with a wrong value is also reported as unexpected, which would only mislead.
    yield from (one for one in strays if one.place not in explained)


def most_telling(error: Any) -> Any:
    """Of the ways in which a value fails a union, the one that got furthest."""
    while error.context:
        error = max(error.context, key=lambda one: (len(one.path), "$ref" not in one.message))
    return error


def _telling_where(base: Any) -> Any:
    """The same check, marking each error with the keys that lead to the part that it is about."""

    def errors(self: Any, *given: Any, **named: Any) -> Iterator[Any]:
        for found in base.__call__(self, *given, **named):
            error: Any = (
                OpenAPIValidationError.create_from(found)
                if type(found) is ValidationError
                else found
            )
            if not hasattr(error, "above"):
                error.above = next((one.parts for one in given if hasattr(one, "parts")), ())
            yield error

    return type(base.__name__, (base,), {"__call__": errors})


def _place(references: References, keys: tuple[str | int, ...]) -> Place:
    """Where keys lead from the root, through references, as far as they do."""
    node: Any = references.root
    at: Place = (references.location,)
    with suppress(LookupError, TypeError, Broken):
        for key in keys:
            if isinstance(node, dict) and key not in node:
                node, at = references.follow(node, at)
            node, at = node[key], (*at, key)
    return at


def _holder(document: Document, reference: str) -> Place:
    found = (
        at
        for node, at in document.references.objects()
        if str(node.get("$ref")).endswith(reference)
    )
    return next(found, (document.references.location,))


def _brief(error: Any) -> str:
    """A message begins with the whole offending value, which may be most of the file."""
    text: str = error.message.partition("\n\nFailed validating")[0]
    return text if len(text) <= 250 else f"{text[:100]} … {text[-140:]}"
