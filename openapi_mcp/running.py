"""Running servers until told to stop, and saying first what they serve."""

import gc
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from openapi_mcp.assembly import Assembly
from openapi_mcp.errors import ConfigError
from openapi_mcp.network import is_loopback, public_form
from openapi_mcp.primitives.tool import MOST_TOOLS
from openapi_mcp.text import one_line, plural, tokens_in
from openapi_mcp.upstream.api import Api
lazy from openapi_mcp.transports import listening
lazy from openapi_mcp.transports.asgi import App
lazy from openapi_mcp.transports.stdio import StdioServer

_MOST_SHOWN = 5


def run(
    assemblies: Sequence[Assembly],
    app: Any = None,
    greeting: Callable[[str], str] | None = None,
) -> None:
    """`app` stands in for the servers' own; `greeting` adds words about the endpoint's URL."""
    first = assemblies[0]
    for assembly in assemblies:
        assembly.require_confirmable()
        require_addresses(assembly)
    if first.settings.stdio:
        if len(assemblies) > 1:
            raise ConfigError("--stdio serves one server, and the config file describes several")
        server = StdioServer(first.dispatcher)
        _announce(first, "stdio")
        _settle_memory()
        return server.run(first.warm_up, first.aclose)
    for assembly in assemblies:
        _require_guarded(assembly, first)
    with listening.bound(first.settings.host, first.settings.port) as listener:
        for assembly in assemblies:
            assembly.warm_up()
            url = listening.address_of(listener) + assembly.endpoint.settings.path
            _announce(assembly, url)
        if greeting:
            print(greeting(url), flush=True)
        _settle_memory()

        def stopping() -> None:
            for assembly in assemblies:
                assembly.dispatcher.methods.subscriptions.end()

        return listening.serve(app or App(assemblies), listener, first.settings, stopping)


def require_addresses(assembly: Assembly) -> None:
    for api in assembly.apis:
        urls, problems = api.urls()
        if problems and not urls:
            raise ConfigError(
                f"{public_form(api.options.spec) or api.catalogue.title}: {problems[0]}"
            )


def _require_guarded(assembly: Assembly, first: Assembly) -> None:
    settings = assembly.settings
    for name in ("host", "port", "workers"):
        if getattr(settings, name) != getattr(first.settings, name):
            raise ConfigError(f"{name} is shared by all servers: set it at the top of the file")
    if not (is_loopback(settings.host) or assembly.identities.required or settings.allow_anonymous):
        raise ConfigError(
            f"--host {settings.host} opens the server to the network. Add --token-digest "
            "(`openapi-mcp token` makes one), or --allow-anonymous if anyone may use it"
        )


def _settle_memory() -> None:
    """What exists now lasts, so the collector need never look at it."""
    gc.freeze()
    gc.set_threshold(5_000, 10, 10)
    gc.enable()
    # glibc keeps twice the largest block that was freed. Without one, it would give memory back
    # after each large answer and fault it in again for the next.
    bytes(4 << 20)


def _announce(assembly: Assembly, where: str) -> None:
    lines = list(_summary(assembly, where))
    print("\n  ".join(map(one_line, lines)), file=sys.stderr, flush=True)


def _summary(assembly: Assembly, where: str) -> Iterator[str]:
    registry, about = assembly.registry, assembly.about
    counts = [plural(len(registry.tools), "tool")]
    if assembly.settings.mode == "search":
        counts[0] += f" for {plural(len(assembly.operations), 'operation')}"
    counts += [plural(len(registry.resources), "resource")] * bool(registry.resources)
    counts += [plural(len(registry.prompts), "prompt")] * bool(registry.prompts)
    yield f"Serving {about.name} {about.version} on {where}: {', '.join(counts)}"
    for api in assembly.apis:
        label = f"{api.catalogue.prefix}: " if api.catalogue.prefix else ""
        yield from (label + line for line in _api_summary(api))
    if len(registry.tools) > MOST_TOOLS:
        tokens = tokens_in(sum(len(tool.listing) for tool in registry.tools.values()))
        yield (
            f"Some clients take only {MOST_TOOLS} tools, and these cost about {tokens:,} tokens. "
            "Use --mode search, or choose some with --include and --exclude."
        )


def _api_summary(api: Api) -> Iterator[str]:
    catalogue, (urls, problems) = api.catalogue, api.urls()
    if urls:
        shown = ", ".join(map(public_form, urls[:_MOST_SHOWN]))
        yield f"Calls go to {'the app in this process' if api.link.in_process else shown}"
    yield from (f"Some tools cannot be called: {problem}" for problem in problems[:1])
    needs = {repr(one): one for one in map(catalogue.security_of, catalogue.operations) if one}
    wanted = [api.credentials.wanted(one, api.forwarded) for one in needs.values()]
    for ways in list(dict.fromkeys(" or ".join(one) for one in wanted if one))[:_MOST_SHOWN]:
        yield f"Missing credentials: set {ways}"
    if not needs and catalogue.schemes and not (api.credentials.sources or api.headers):
        variables = map(api.credentials.variable, list(catalogue.schemes)[:_MOST_SHOWN])
        yield f"If the API wants credentials, set {' or '.join(variables)}"
    worst_first = sorted(catalogue.diagnostics, key=lambda one: one.level != "error")
    yield from map(str, worst_first[:_MOST_SHOWN])
    if len(worst_first) > _MOST_SHOWN:
        yield f"…and {len(worst_first) - _MOST_SHOWN} more; `openapi-mcp check` lists them all"
