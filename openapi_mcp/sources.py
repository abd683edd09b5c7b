"""Where a server's operations come from: documents, a FastAPI app, or a generated module."""

import gc
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from openapi_mcp.catalogue import Catalogue
from openapi_mcp.errors import ConfigError
from openapi_mcp.options import api_settings
from openapi_mcp.settings import ApiSettings, Settings
from openapi_mcp.text import did_you_mean
lazy from openapi_mcp.compiler import compile_document
lazy from openapi_mcp.document import load_document
lazy from openapi_mcp.document.model import Document
lazy from openapi_mcp.document.reading import Reader


class Source:
    """One document. Without `content`, it is the one that the settings name for its prefix."""

    def __init__(
        self,
        prefix: str = "",
        content: Catalogue | Mapping[str, Any] | None = None,
        client: Any = None,
        app: Any = None,
    ) -> None:
        self.prefix = prefix
        self.client = client
        self.app = app
        self.reader: Reader | None = None
        self.document: Document | None = None
        self._content = content
        self._loaded: tuple[object, Catalogue] | None = None

    def catalogue(self, api: ApiSettings, settings: Settings, *, afresh: bool = False) -> Catalogue:
        if isinstance(self._content, Catalogue):
            if api.overlay:
                raise ConfigError("a generated module takes no overlay: give it to `generate`")
            return self._content
        inputs = api.spec, api.overlay, api.allow_refs, settings.output_schemas
        if afresh or not self._loaded or self._loaded[0] != inputs:
            with no_collection():
                self._loaded = inputs, self._compiled(api, settings)
        return self._loaded[1]

    def _compiled(self, api: ApiSettings, settings: Settings) -> Catalogue:
        self.reader = Reader(api, settings.limits, settings.timeout)
        written = self._content if isinstance(self._content, Mapping) else api.spec
        self.document = load_document(written, self.reader, api.overlay)
        return compile_document(
            self.document, prefix=self.prefix, output_schemas=settings.output_schemas
        )


def sources_of(settings: Settings, client: Any = None) -> list[Source]:
    prefixes = [prefix for prefix, api in settings.apis.items() if api.spec]
    if settings.spec and prefixes:
        raise ConfigError("with several documents, each needs a prefix: give them as PREFIX=SPEC")
    if not settings.spec and not prefixes:
        raise ConfigError("give an OpenAPI document: a path or a URL, or `spec` in the config file")
    return [Source(prefix, client=client) for prefix in prefixes or [""]]


def options_for(sources: list[Source], settings: Settings) -> list[ApiSettings]:
    prefixes = [source.prefix for source in sources]
    for name in settings.apis.keys() - prefixes:
        raise ConfigError(
            f"apis.{name}: no document has this prefix.{did_you_mean(name, prefixes)}"
        )
    return [api_settings(settings, prefix, len(sources) == 1) for prefix in prefixes]


def app_source(app: Any, client: Any) -> Source:
    """Asking for the document must not fix it, since the app may still gain routes."""
    cached = app.openapi_schema
    document, app.openapi_schema = app.openapi(), cached
    return Source("", document, client, app)


@contextmanager
def no_collection() -> Iterator[None]:
    """Large JSON is a million objects and no garbage, so the collector would only slow it."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()
