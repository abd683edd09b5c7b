"""An API that misbehaves, limits, idempotency keys, and what is recorded of each call."""

import asyncio
import gzip
import json
import time
from compression import zstd

import pytest
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from openapi_mcp import Caller, Refusal
from tests.support import call, free_port, read_and_write, reply, text_of, web

HEAD = b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\n"
LIMITS = {"answer_size": 1_000_000}
PARENT = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"


def slowly(first, piece, pause, count):
    yield first
    for _ in range(count):
        time.sleep(pause)
        yield piece


FAULTS = {
    "resets": (lambda: [], "closed the connection"),
    "cuts its body": (lambda: [HEAD + b"Content-Length: 9\r\n\r\n{"], "closed the connection"),
    "stalls": (lambda: slowly(b"", b"", 3, 1), "did not answer in time"),
    "stalls mid-body": (lambda: slowly(HEAD + b"Content-Length: 9\r\n\r\n{", b"", 3, 1), "stalled"),
    "drips": (lambda: slowly(HEAD + b"\r\n", b" ", 0.05, 100), "did not end in time"),
    "never ends": (lambda: slowly(HEAD + b"\r\n", b" " * 65536, 0, 2000), "answer_size"),
    "bombs": (
        lambda: reply(gzip.compress(bytes(30_000_000), 1), Content_Encoding="gzip"),
        "answer_size",
    ),
    "garbles": (lambda: reply(b"not gzip", Content_Encoding="gzip"), "decompressed"),
}


@pytest.mark.parametrize("fault", FAULTS)
async def test_each_fault_is_named_and_the_next_call_works(either, api, fault):
    server = either(read_and_write(), timeout=1, limits=LIMITS)
    api.answer = lambda seen: FAULTS[fault][0]()
    read, write = await asyncio.gather(server.call_tool("read"), server.call_tool("write"))
    assert (
        read["isError"] and FAULTS[fault][1] in text_of(read) and FAULTS[fault][1] in text_of(write)
    )
    assert "may have happened" in text_of(write) and "may have happened" not in text_of(read)
    assert [one.method for one in api.seen].count("POST") == 1
    api.replies(reply())
    assert not (await server.call_tool("read"))["isError"]


@pytest.mark.parametrize(
    ("body", "said"),
    [
        (zstd.compress(b'{"id":1}'), '{"id":1}'),
        (zstd.compress(b'{"id"') + zstd.compress(b":1}"), '{"id":1}'),
        (zstd.compress(bytes(30_000_000)), "answer_size"),
        (b"not zstd", "decompressed"),
    ],
    ids=["one frame", "two frames", "a bomb", "garbled"],
)
async def test_zstd_is_asked_for_and_held_to_the_limit(make, api, body, said):
    api.replies(reply(body, Content_Encoding="zstd"))
    assert said in text_of(await make(read_and_write(), limits=LIMITS).call_tool("read"))
    assert "zstd" in api.seen[0].headers["accept-encoding"]


async def test_an_api_that_is_down(either):
    said = text_of(
        await either(read_and_write(), base_url=f"http://127.0.0.1:{free_port()}").call_tool(
            "write"
        )
    )
    assert "cannot connect" in said and "may have happened" not in said


@pytest.mark.parametrize("method", ["put", "delete"])
async def test_an_idempotent_method_is_still_sent_once(either, api, method):
    spec = read_and_write()
    spec["paths"]["/things"][method] = spec["paths"]["/things"].pop("post")
    server = either(spec)
    api.replies(reply(), [])
    await server.call_tool("write")
    assert (await server.call_tool("write"))["isError"] and len(api.seen) == 2


async def test_reads_are_retried_if_the_wait_fits_the_deadline(either, api):
    server = either(read_and_write(), timeout=5)
    api.replies(
        reply(status=503),
        reply(status=429, Retry_After="1"),
        reply(),
        reply(status=429, Retry_After="60"),
    )
    started = time.monotonic()
    assert not (await server.call_tool("read"))["isError"] and time.monotonic() - started >= 1
    assert (await server.call_tool("read"))["isError"] and len(api.seen) == 4


async def test_a_connection_closed_while_idle_fails_no_call(make, api):
    server = make(read_and_write(), limits={"retries": 0})
    api.answer = lambda seen: [HEAD + b"Content-Length: 2\r\n\r\n{}"]
    for name in ("read", "write") * 5:
        assert not (await server.call_tool(name))["isError"]
        await asyncio.sleep(0.05)
    api.replies(reply(), [], reply())
    assert [(await server.call_tool("read"))["isError"] for _ in range(2)] == [False, False]


async def test_calls_in_flight_are_limited(make, api):
    api.after(0.5)
    async with web(make(read_and_write(), limits={"in_flight": 3})) as client:
        answers = await asyncio.gather(*(client.post("/mcp", json=call("read")) for _ in range(30)))
        assert (await client.post("/mcp", json=call("read"))).status_code == 200
    assert [(one.status_code, one.headers.get("Retry-After")) for one in answers].count(
        (503, "1")
    ) == 27


async def test_the_rate_is_for_each_caller_and_divided_among_workers(make):
    server = make(read_and_write(), allow_anonymous=True, workers=2, limits={"rate": 4})
    async with web(server, "192.0.2.1") as one, web(server, "192.0.2.2") as other:
        answers = [
            await client.post("/mcp", json=call("read")) for client in (one, one, other, one)
        ]
    assert [one.status_code for one in answers] == [200, 200, 200, 429] and int(
        answers[3].headers["Retry-After"]
    ) <= 60


async def test_an_idempotency_key_runs_a_write_once(make, api):
    api.after(0.2)
    server = make(read_and_write())
    async with web(server, headers={"Idempotency-Key": "k"}) as client:
        answers = await asyncio.gather(
            *(client.post("/mcp", json=call("write", {"q": "a"})) for _ in range(5))
        )
        assert len({one.text for one in answers}) == len(api.seen) == 1
        for other in (call("write", {"q": "b"}), call("read", {"q": "a"})):
            assert (await client.post("/mcp", json=other)).status_code == 422
    await server.call_tool("write", {"q": "a"}, caller=Caller("other"), idempotency_key="k")
    assert len(api.seen) == 2


@pytest.mark.parametrize(
    ("first", "requests"), [(reply(status=503), 2), (reply(status=422), 1), ([], 1)]
)
async def test_only_final_and_unknown_outcomes_are_kept(make, api, first, requests):
    api.replies(first, reply())
    server = make(read_and_write())
    for _ in range(2):
        await server.call_tool("write", idempotency_key="k")
    assert len(api.seen) == requests


async def test_a_replay_is_authorised_afresh_and_kept_from_other_api_keys(make, api):
    allowed = [True]
    server = make(read_and_write(), authorizer=lambda *_: allowed[0], forward_header="X-Key")
    async with web(server, headers={"Idempotency-Key": "k"}) as client:
        for own in "aab":
            await client.post("/mcp", json=call("write"), headers={"X-Key": own})
        allowed[0] = False
        assert (
            await client.post("/mcp", json=call("write"), headers={"X-Key": "a"})
        ).status_code == 403
    assert len(api.seen) == 2


async def test_keys_are_refused_where_they_cannot_be_kept(make, api):
    away = {
        "store": f"redis://127.0.0.1:{free_port()}",
        "signing_key": "k" * 32,
        "limits": {"rate": 9},
    }
    for options, words in (({"workers": 2}, "shared store"), (away, "cannot be kept")):
        with pytest.raises(Refusal, match=words):
            await make(read_and_write(), **options).call_tool("write", idempotency_key="k")
    assert not api.seen and not (await make(read_and_write(), **away).call_tool("write"))["isError"]


async def test_every_call_and_denial_is_audited_and_counted_without_its_values(make, api, tmp_path):
    rules = [{"call": ["read"]}]
    server = make(
        read_and_write(), name="counted", audit=tmp_path / "audit", metrics=True, access=rules
    )
    async with web(server) as client, web(server, "192.0.2.1") as far:
        for message in (
            call("read", {"q": "private"}),
            call("read", {"private": 1}),
            call("write"),
            call("private"),
        ):
            await client.post("/mcp", json=message)
        assert (await far.get("/metrics")).status_code == 403
        metrics = (await client.get("/metrics")).text
    await server.aclose()
    text = (tmp_path / "audit").read_text()
    assert [
        (one["caller"], one["tool"], one["outcome"], one["status"])
        for one in map(json.loads, text.splitlines())
    ] == [
        ("local", "read", "ok", 200),
        ("local", "read", "invalid", None),
        ("local", "write", "denied", 403),
        ("local", None, "refused", None),
        (None, None, "denied", 403),
    ]
    assert 'openapi_mcp_calls_total{outcome="ok",server="counted",tool="read"}' in metrics
    assert "private" not in text + metrics


async def test_a_write_whose_caller_left_finishes_and_is_audited(make, api, tmp_path):
    api.after(0.5)
    server = make(read_and_write(), audit=tmp_path / "audit")
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(server.call_tool("write"), 0.2)
    await server.aclose()
    assert json.loads((tmp_path / "audit").read_text())["outcome"] == "ok"


async def test_a_trace_goes_on_to_the_api(make, api):
    provider, spans = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(spans))
    trace.set_tracer_provider(provider)
    async with web(make(read_and_write())) as client:
        await client.post("/mcp", json=call("read"), headers={"traceparent": PARENT})
        await client.post("/mcp", json=call("read", meta={"traceparent": "a\r\nb"}))
    await make(read_and_write(), tracing=True).handle(call("read", meta={"traceparent": PARENT}))
    (span,) = (one for one in spans.get_finished_spans() if one.name == "tools/call read")
    own = f"{PARENT[:35]}-{span.context.span_id:016x}-01"
    assert [one.headers["traceparent"] for one in api.seen] == [PARENT, None, own]
