"""Each feature through the interfaces that users call, on small and large inputs."""

import asyncio
import base64
import json
import subprocess
import sys
import time
import urllib.request
from statistics import median

from benchmarks.drivers import ARGUMENTS, Stdio, handshake, message, starts
from benchmarks.stage import HERE, OURS, SIZES, free_port, listening, records
from openapi_mcp import Caller, Server

QUESTIONS = HERE.parent / "tests/questions/github.tsv"


def _milliseconds(work, rounds=3):
    def once():
        started = time.perf_counter()
        work()
        return (time.perf_counter() - started) * 1000

    taken = median(once() for _ in range(rounds))
    return f"{taken:,.0f}" if taken >= 20 else f"{taken:.2f}"


def _command(*words, rounds=3):
    def run():
        done = subprocess.run([OURS, *map(str, words)], capture_output=True, text=True)
        assert done.returncode in (0, 1) and "Traceback" not in done.stderr, done.stderr

    return _milliseconds(run, rounds)


def _started(*commands, rounds=9):
    taken = starts(commands, rounds)
    return [f"{seconds * 1000:,.0f} ({peak:.0f} MB)" for seconds, peak in taken]


def _multiplied(path, times, target):
    """The same operations under several roots, with their own copies of every component."""
    document = json.loads(path.read_bytes())
    paths, components = json.dumps(document.pop("paths")), json.dumps(document.pop("components"))
    document["paths"] = {}
    for copy in range(times):
        own = f"#/x-components{copy}/"
        document[own[2:-1]] = json.loads(components.replace("#/components/", own))
        renamed = paths.replace("#/components/", own).replace(
            '"operationId": "', f'"operationId": "c{copy}'
        )
        document["paths"] |= {f"/c{copy}{key}": item for key, item in json.loads(renamed).items()}
    target.write_text(json.dumps(document, indent=2))
    return target


def commands(stage, options):
    specs = [stage.spec]
    if options.large:
        specs += [options.large, _multiplied(options.large, 10, stage.folder / "tenfold.json")]
    yield ["Milliseconds", *(f"{spec.stat().st_size / 1e3:,.0f} KB" for spec in specs)]
    modules = [stage.folder / f"generated{number}.py" for number in range(len(specs))]
    pairs = list(zip(specs, modules, strict=True))
    serving = [stage.command("openapi-mcp", spec=spec) for spec in specs]
    plain, searching = zip(
        *(_started(one, [*one, "--mode", "search"]) for one in serving), strict=True
    )
    yield ["serve: first tools/list", *plain]
    yield ["serve --mode search: the same", *searching]
    yield ["tools", *(_command("tools", spec) for spec in specs)]
    yield [
        "generate",
        *(_command("generate", spec, "-o", module, rounds=1) for spec, module in pairs),
    ]
    flags = ["--stdio", "--base-url", stage.url]
    yield [
        "generated module: first tools/list",
        *_started(*([sys.executable, str(one), *flags] for one in modules), rounds=1),
    ]
    yield [
        "check --against a document",
        *(_command("check", one, "--against", one, rounds=1) for one in specs),
    ]
    yield [
        "check --against a module",
        *(_command("check", s, "--against", m, rounds=1) for s, m in pairs),
    ]
    yield ["check", *(_command("check", one, rounds=1) for one in specs[:2])]
    call = ("call", stage.spec, "small", "--args", json.dumps(ARGUMENTS))
    for words in (call, (*call, "--dry-run"), ("--help",), ("token",), ("connect", "cursor")):
        yield [
            " ".join(word for word in map(str, words) if word in (words[0], "--dry-run")),
            _command(*words),
        ]
    for spec in options.also:
        yield [
            f"serve {spec.name}: first tools/list",
            *_started(stage.command("openapi-mcp", spec=spec)),
        ]


def calls(stage, options):
    yield ["Milliseconds for one call", "stdio", "HTTP", "in process"]
    upload = {"file": {"base64": base64.b64encode(bytes(SIZES["huge"])).decode()}}
    cases = {
        "1 KB answer": ("small", ARGUMENTS),
        "10 MB JSON answer": ("huge", ARGUMENTS),
        "_select on 50 KB": ("large", ARGUMENTS | {"_select": "items[?price > `9`].name"}),
        "_select on 10 MB": ("huge", ARGUMENTS | {"_select": "items[?price > `9`].name"}),
        "10 MB download": ("download", ARGUMENTS),
        "10 MB upload": ("upload", upload),
        "1 MB JSON body": ("bulk", {"items": json.loads(records(1_000_000))["items"]}),
        "10 MB JSON body": ("bulk", {"items": json.loads(records(SIZES["huge"]))["items"]}),
    }
    port, server = free_port(), Server.from_openapi(stage.spec)
    url = f"http://127.0.0.1:{port}/mcp"
    with (
        Stdio(stage.command("openapi-mcp")) as stdio,
        listening(stage.command("openapi-mcp", port), port),
        asyncio.Runner() as runner,
    ):
        headers = handshake(url, {})

        def over_stdio(line):
            stdio.send(line + "\n")
            assert b'"isError":false' in stdio.process.stdout.readline()

        def over_http(line):
            with urllib.request.urlopen(
                urllib.request.Request(url, line.encode(), headers)
            ) as answer:
                assert b'"isError":false' in answer.read()

        for label, (name, arguments) in cases.items():
            line = message("tools/call", {"name": name, "arguments": arguments})
            ways = (
                over_stdio,
                over_http,
                lambda _, n=name, a=arguments: runner.run(server.call_tool(n, a)),
            )
            yield [label, *(_milliseconds(lambda way=way, line=line: way(line), 5) for way in ways)]


def large(stage, options):
    yield ["On the large document", "milliseconds"]
    if not options.large:
        return
    questions = iter([line.partition("\t")[0] for line in QUESTIONS.read_text().splitlines()])
    with Stdio([*stage.command("openapi-mcp", spec=options.large), "--mode", "search"]) as server:

        def search():
            params = {"name": "search_operations", "arguments": {"query": next(questions)}}
            assert b'"isError":false' in server.ask("tools/call", params)

        yield ["the first search, which builds the index", _milliseconds(search, 1)]
        yield ["a search over stdio, median of 50 questions", _milliseconds(search, 50)]
    rules = [{"callers": ["few"], "call": ["tag:issues"]}, {"callers": ["all"], "call": ["*"]}]
    restricted = Server.from_openapi(options.large, access=rules)
    with asyncio.Runner() as runner:
        for name in ("few", "all"):

            def listing(name=name):
                runner.run(restricted.handle(message("tools/list", {}), caller=Caller(name)))

            yield [
                f"tools/list in process, for a caller with {name} rights",
                _milliseconds(listing, 9),
            ]
