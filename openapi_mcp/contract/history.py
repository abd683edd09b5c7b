"""The old side of `--against`: a document, a generated module, or a git revision."""

import os
import subprocess

from msgspec.structs import replace

from openapi_mcp.catalogue import Catalogue, kept_names, operations_of
from openapi_mcp.codegen.reading import catalogues_in
from openapi_mcp.compiler import compile_document
from openapi_mcp.document import load_document
from openapi_mcp.document.reading import Reader
from openapi_mcp.errors import ConfigError, DocumentError
from openapi_mcp.network import is_url
from openapi_mcp.settings import ApiSettings, Settings


class _GitReader(Reader):
    """Reads each file as it was in a revision."""

    revision = ""

    def exists(self, path: str) -> bool:
        return True

    def open(self, path: str) -> bytes:
        real = os.path.realpath(path)
        folder = os.path.dirname(real)
        while not os.path.isdir(folder):
            folder = os.path.dirname(folder)
        target = f"{self.revision}:./{os.path.relpath(real, folder)}"
        try:
            shown = subprocess.run(
                ["git", "-C", folder, "cat-file", "blob", target], capture_output=True
            )
        except OSError as error:
            raise ConfigError(
                f"--against git:{self.revision} needs git: {error.strerror}"
            ) from error
        if shown.returncode:
            reason = shown.stderr.decode(errors="replace").strip().removeprefix("fatal: ")
            raise DocumentError(f"git:{self.revision}: {reason} In CI, fetch that revision first")
        return shown.stdout


def old_catalogues(old: str, apis: dict[str, ApiSettings], settings: Settings) -> list[Catalogue]:
    """With the same filters and overlays as the new side. `apis` is by prefix."""
    revision = ""
    if old.startswith("git:"):
        revision, _, old = old.removeprefix("git:").partition(":")
        if not revision or revision.startswith("-"):
            raise ConfigError("--against takes git:REV or git:REV:PATH, such as git:main")
    if old and len(apis) > 1 and not old.endswith(".py"):
        raise ConfigError("compare several documents with git:REV or with a generated module")
    catalogues = []
    for prefix, api in apis.items():
        source = old or api.spec
        if revision and (not source or is_url(source)):
            raise ConfigError("--against git:REV needs SPEC to be a file; or give git:REV:PATH")
        reader = (_GitReader if revision else Reader)(api, settings.limits, settings.timeout)
        if isinstance(reader, _GitReader):
            reader.revision = revision
        if source.endswith(".py"):
            catalogues = catalogues_in(reader.read(source).decode(errors="replace"), source)
            break
        catalogues.append(
            compile_document(load_document(source, reader, api.overlay), prefix=prefix)
        )
    kept = kept_names([one.labels for one in operations_of(catalogues)], settings)
    return [
        replace(one, operations=tuple(item for item in one.operations if item.name in kept))
        for one in catalogues
    ]
