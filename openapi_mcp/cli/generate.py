"""`openapi-mcp generate`."""

import os
import sys
from typing import Any

from openapi_mcp.catalogue import Catalogue, selected
from openapi_mcp.cli import flags
from openapi_mcp.codegen.reading import catalogues_in, is_generated
from openapi_mcp.codegen.writing import module_text, outlines_for
from openapi_mcp.errors import ConfigError, DocumentError
from openapi_mcp.network import public_form
from openapi_mcp.options import merge, own_options, read_config, resolve
from openapi_mcp.schemas.keywords import standalone
from openapi_mcp.sources import options_for, sources_of
from openapi_mcp.text import names_secret, one_line, plural
from openapi_mcp.upstream.tool import require_set_arguments

_CARRIED = ("name", "version", "instructions", "mode", "output_schemas", "result_budget", "confirm")
_CARRIED_FOR_AN_API = ("base_url", "server_var", "set", "forward_header")


def add_flags(parser: flags.Parser) -> None:
    parser.usage = "openapi-mcp generate SPEC... -o FILE [--check] [options]"
    parser.add_argument("spec", nargs="*", metavar="SPEC", help="a path or URL, or PREFIX=SPEC")
    parser.add_argument("-o", "--output", required=True, metavar="FILE", help="the module to write")
    parser.add("output", {"--check": "write nothing; exit 1 if the file is stale"}, flags.CONFIRM)
    parser.add_document_flags()


def run(options: flags.Options) -> int:
    path, only_check = options.pop("output"), options.pop("check", False)
    existing = _existing(path)
    settings = resolve(options, use_variables=False)
    sources = sources_of(settings)
    apis = options_for(sources, settings)
    whole = [source.catalogue(api, settings) for source, api in zip(sources, apis, strict=True)]
    require_set_arguments(apis, whole)
    catalogues = selected(whole, settings)
    text = module_text(catalogues, _carried(options))
    if only_check:
        print(
            f"{path} is up to date" if text == existing else _staleness(path, existing, catalogues)
        )
        return int(text != existing)
    if existing and not is_generated(existing):
        raise ConfigError(f"{path} was not written by `generate`, so it is kept. Choose another -o")
    _replace(path, text)
    for diagnostic in (one for catalogue in whole for one in catalogue.diagnostics):
        print(one_line(str(diagnostic)), file=sys.stderr)
    if any(api.header for api in apis):
        print(
            "Headers are not written into the module: give them when you run it.", file=sys.stderr
        )
    print(f"Wrote {path}: {plural(sum(len(one.operations) for one in catalogues), 'operation')}")
    return 0


def _carried(options: flags.Options) -> dict[str, Any]:
    """The options that shape the tools, as they were written: `${VAR}` stays a variable."""
    config = read_config(options["config"]) if "config" in options else {}
    written = merge(config, own_options(options, config.get("apis", ())))
    carried = {name: written[name] for name in _CARRIED if name in written} | _for_an_api(written)
    apis = {prefix: _for_an_api(table) for prefix, table in written.get("apis", {}).items()}
    return carried | ({"apis": apis} if any(apis.values()) else {})


def _for_an_api(table: dict[str, Any]) -> dict[str, Any]:
    carried = {name: table[name] for name in _CARRIED_FOR_AN_API if name in table}
    url, named = carried.get("base_url", ""), carried.get("set", {}) | carried.get("server_var", {})
    suspects = {name: value for name, value in named.items() if names_secret(name)}
    for name, value in (
        suspects | ({"--base-url": url} if url != public_form(url) else {})
    ).items():
        if "${" not in str(value):
            raise ConfigError(f"{name} looks like a secret: write '${{VAR}}' in place of the value")
    return carried


def _existing(path: str) -> str | None:
    try:
        with open(path, encoding="utf-8-sig", errors="replace") as file:
            return file.read()
    except FileNotFoundError:
        return None
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}") from error


def _replace(path: str, text: str) -> None:
    target = os.path.realpath(path)
    try:
        os.makedirs(os.path.dirname(target), exist_ok=True)
        with open(f"{target}.{os.getpid()}.tmp", "x", encoding="utf-8", newline="\n") as file:
            file.write(text)
        os.replace(file.name, target)
    except OSError as error:
        raise ConfigError(f"cannot write {path}: {error.strerror}") from error


def _staleness(path: str, existing: str | None, catalogues: list[Catalogue]) -> str:
    advice = "Run the same command without --check."
    if existing is None:
        return f"{path} does not exist. {advice}"
    try:
        old, new = _by_tool(catalogues_in(existing, path)), _by_tool(catalogues)
    except DocumentError as error:
        return f"{error}. {advice}"
    lines = [
        f"  {'added' if name not in old else 'removed' if name not in new else 'changed'}: {name}"
        for name in sorted(old.keys() | new.keys())
        if old.get(name) != new.get(name)
    ]
    return "\n".join([f"{path} is stale. {advice}", *(lines or ["  no tool differs"])])


def _by_tool(catalogues: list[Catalogue]) -> dict[str, Any]:
    return {
        one.name: (
            one,
            standalone(one.schema, catalogue.definitions),
            outlines_for([one.name], catalogue.outlines()),
            catalogue.security_of(one),
        )
        for catalogue in catalogues
        for one in catalogue.operations
    }
