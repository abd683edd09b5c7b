"""Memory and open files over many calls, and what happens far past the in-flight limit."""

import asyncio
import time
from statistics import median

import aiohttp

from benchmarks.drivers import ARGUMENTS, handshake, message, status_of, wrk
from benchmarks.stage import SERVER_CORE, free_port, listening

CALLS = 200_000
LIMIT = 50


def soak(stage, options):
    yield ["Calls so far", "resident MB", "open files", "failed"]
    port = free_port()
    with listening([*SERVER_CORE, *stage.command("openapi-mcp", port)], port) as process:
        url = f"http://127.0.0.1:{port}/mcp"
        headers, done, failed = handshake(url, {}), 0, 0
        for goal in (CALLS // 10, CALLS // 2, CALLS + CALLS // 10):
            while done < goal:
                # Long runs, since uvicorn holds a reset connection until its idle time is up.
                counts = wrk(stage.folder, url, 10, tool="small", headers=headers)
                done, failed = done + counts["good"], failed + counts["failed"] + counts["refused"]
                assert counts["good"], "no call succeeds"
            time.sleep(0.2)
            memory, _, files = status_of(process)
            yield [f"{done:,}", f"{memory:.1f}", files, failed]


def overload(stage, options):
    yield [f"{LIMIT * 10} slow calls at once, limit {LIMIT}", "calls", "median seconds"]
    port, config = free_port(), stage.folder / "limited.toml"
    config.write_text(f"limits.in_flight = {LIMIT}")
    body = message("tools/call", {"name": "slow", "arguments": ARGUMENTS})

    async def call(session):
        started = time.perf_counter()
        async with session.post(f"http://127.0.0.1:{port}/mcp", data=body) as answer:
            served = b"benchmark" in await answer.read()
            return "served" if served else f"status {answer.status}", time.perf_counter() - started

    async def burst():
        async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:
            return await asyncio.gather(*(call(session) for _ in range(LIMIT * 10)))

    with listening([*stage.command("openapi-mcp", port), "--config", str(config)], port):
        endings = asyncio.run(burst())
    for ending in sorted({ending for ending, _ in endings}):
        seconds = [taken for one, taken in endings if one == ending]
        yield [ending, len(seconds), f"{median(seconds):.2f}"]
