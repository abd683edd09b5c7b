"""Calls a second, added latency, start-up and memory, beside the peers."""

import hashlib
import os
from contextlib import ExitStack
from itertools import pairwise
from statistics import quantiles

from benchmarks.drivers import Stdio, handshake, in_turns, starts, wrk
from benchmarks.stage import CORES, SERVER_CORE, free_port, listening

SERVERS = ("openapi-mcp", "Node peer", "FastMCP", "mcpify")
SIZES = {"small": "1 KB", "large": "50 KB"}
_WARM_UP_SECONDS = 12  # Node triples its speed while its compiler warms up
_GUARDS = 'audit = "audit.jsonl"\nmetrics = true\nlimits.rate = 1000000000'
_TOKEN = "a-token-for-the-benchmark"


def _row(label, figures, form, lower_is_better=False):
    ours, *others = figures
    ratios = [(one / ours if lower_is_better else ours / one) for one in others]
    cells = [f"{one:{form}} ({ratio:.1f}x)" for one, ratio in zip(others, ratios, strict=True)]
    return [label, f"{ours:{form}}", *cells]


def stdio(stage, options):
    yield ["stdio, 32 in flight (our ratio)", *SERVERS]
    with ExitStack() as stack:
        servers = [
            stack.enter_context(Stdio([*SERVER_CORE, *stage.command(name)])) for name in SERVERS
        ]
        os.sched_setaffinity(0, CORES[:-1] or CORES)
        stack.callback(os.sched_setaffinity, 0, CORES)
        for tool, size in SIZES.items():
            names = [next(t["name"] for t in one.tools if tool in t["name"]) for one in servers]
            pairs = list(zip(servers, names, strict=True))
            for one, name in pairs:
                assert b"benchmark" in one.ask("tools/call", {"name": name, "arguments": {"id": 1}})
                one.rate(name, _WARM_UP_SECONDS if "node" in one.process.args[3] else 1)
            measures = [lambda s=one, n=name: s.rate(n, options.seconds)[0] for one, name in pairs]
            yield _row(f"calls a second, {size}", in_turns(measures, options.rounds), ",.0f")
            gaps = [[b - a for a, b in pairwise(one.rate(name, 1, 1)[1])] for one, name in pairs]
            cuts = [quantiles(some, n=100) for some in gaps]
            yield [
                f"p50 / p99 ms alone, {size}",
                *(f"{c[49] * 1e3:.2f} / {c[98] * 1e3:.2f}" for c in cuts),
            ]


def http(stage, options):
    names = [name for name in SERVERS if name != "Node peer"]  # over HTTP it needs sessions
    yield ["HTTP, 32 connections (our ratio)", *names, "nginx as a proxy"]
    with ExitStack() as stack:
        ports = [free_port() for _ in range(len(names) + 1)]
        commands = list(map(stage.command, names, ports[:-1], strict=True))
        commands.append(stage.plain_proxy(ports[-1]))
        for command, port in zip(commands, ports, strict=True):
            stack.enter_context(listening([*SERVER_CORE, *command], port))
        urls = [f"http://127.0.0.1:{port}" for port in ports]
        for tool, size in SIZES.items():
            loads = [_load(stage, url, tool) for url in urls[:-1]]
            loads.append(
                lambda *shape, path=f"/{tool}/7": wrk(stage.folder, urls[-1] + path, *shape)
            )
            measures = [lambda load=load: load(options.seconds)["rate"] for load in loads]
            in_turns(measures, 1)
            yield _row(f"calls a second, {size}", in_turns(measures, options.rounds), ",.0f")
            direct = wrk(stage.folder, f"{stage.url}/{tool}/7", 1, 1)
            alone = [load(options.seconds, 1) for load in loads]
            added = [
                " / ".join(f"{one[key] - direct[key]:.2f}" for key in ("p50", "p99"))
                for one in alone
            ]
            yield [f"added p50 / p99 ms, {size}", *added]


def guards(stage, options):
    yield ["HTTP, 1 KB", "default", "token, rate limit, audit, metrics", "cost"]
    config = stage.folder / "guarded.toml"
    digest = hashlib.sha256(_TOKEN.encode()).hexdigest()
    config.write_text(f'token_digest = "{digest}"\n{_GUARDS}')
    with ExitStack() as stack:
        measures = []
        for extra in ([], ["--config", str(config)]):
            port = free_port()
            stack.enter_context(
                listening([*SERVER_CORE, *stage.command(SERVERS[0], port), *extra], port)
            )
            load = _load(
                stage, f"http://127.0.0.1:{port}", "small", {"Authorization": f"Bearer {_TOKEN}"}
            )
            measures.append(lambda load=load: load(options.seconds)["rate"])
        plain, guarded = in_turns(measures, options.rounds + 2)
    yield ["calls a second", f"{plain:,.0f}", f"{guarded:,.0f}", f"{1 - guarded / plain:.0%}"]


def start(stage, options):
    yield ["Start to first tools/list (our ratio)", *SERVERS]
    for label, spec in (("small document", stage.spec), ("large document", options.large)):
        if spec:
            commands = [stage.command(name, spec=spec) for name in SERVERS]
            taken, peaks = zip(*starts(commands, options.rounds * 2), strict=True)
            yield _row(f"seconds, {label}", taken, ".3f", lower_is_better=True)
            yield _row(f"peak MB, {label}", peaks, ".0f", lower_is_better=True)


def _load(stage, url, tool, headers=None):
    headers = handshake(f"{url}/mcp", headers or {})
    return lambda *shape: wrk(stage.folder, f"{url}/mcp", *shape, tool=tool, headers=headers)
