"""The endpoint: statuses, the header check, the perimeter, streams and disconnects."""

import base64
import json
import socket
import time
from urllib.parse import urlsplit

import httpx
import pytest

from tests import toolbox
from tests.support import NATIVE, REVISION, ROOT, call, eventually, rpc, serving, text_of, web

ROUTED = {"MCP-Protocol-Version": NATIVE, "Mcp-Method": "tools/call", "Mcp-Name": "route"}
MIRRORED = ROUTED | {"Mcp-Param-Zone": "eu", "Mcp-Param-N": "5"}
MESSAGE = call("route", {"zone": "eu", "n": 5})
HEAD = "POST /mcp HTTP/1.1\r\nHost: localhost\r\n"
STREAM = {"Accept": "application/json, text/event-stream"}


async def post(message=MESSAGE, headers=None, options=None, **where):
    data = message if isinstance(message, str) else json.dumps(message)
    async with web(toolbox.create(**options or {}), **where) as client:
        return await client.post("/mcp", content=data, headers=headers)


def without(name):
    return {key: value for key, value in MIRRORED.items() if key != name}


@pytest.fixture(scope="module")
def url():
    with serving("tests.toolbox:server", cwd=ROOT) as process:
        yield process.url


@pytest.mark.parametrize(
    "headers",
    [
        {},
        MIRRORED,
        {"Mcp-Name": "route"},
        MIRRORED | {"Mcp-Param-N": "5.0", "Mcp-Param-Other": "ignored"},
        MIRRORED | {"Mcp-Name": f"=?base64?{base64.b64encode(b'route').decode()}?="},
    ],
)
async def test_headers_that_agree(headers):
    assert (await post(headers=headers)).json()["result"]["structuredContent"] == {
        "zone": "eu",
        "n": 5,
    }


@pytest.mark.parametrize(
    "headers",
    [
        {"Mcp-Name": "add"},
        {"Mcp-Method": "tools/list"},
        {"Mcp-Param-Zone": "us"},
        {"MCP-Protocol-Version": "2025-11-25"},
        MIRRORED | {"Mcp-Param-N": "6"},
        MIRRORED | {"Mcp-Param-Zone": "=?base64?!!?="},
        *map(without, ("Mcp-Method", "Mcp-Name", "Mcp-Param-Zone")),
        [*MIRRORED.items(), ("Mcp-Name", "route")],
    ],
)
async def test_headers_that_disagree(headers):
    answer = await post(headers=headers)
    assert (answer.status_code, answer.json()["error"]["code"]) == (400, -32020)


@pytest.mark.parametrize(
    ("key", "other"),
    [
        ("method", '"method"'),
        ("params", '"params"'),
        ("name", '"n\\u0061me"'),
        ("arguments", '"arguments"'),
        ("zone", '"zone"'),
        (REVISION, f'"{REVISION}"'),
    ],
)
async def test_a_repeated_key_is_refused(key, other):
    data = json.dumps(MESSAGE).replace(f'"{key}":', f'{other}: "first", "{key}":', 1)
    assert (await post(data, MIRRORED)).json()["error"]["code"] == -32020


async def test_a_batch_cannot_hide_behind_one_header():
    batch = [call(name, revision=None) for name in ("route", "touch")]
    assert (await post(batch, {"Mcp-Name": "route"})).json()["error"]["code"] == -32020


async def test_capabilities_may_be_left_out_unless_strict():
    message = call("route") | {"params": {"name": "route", "_meta": {REVISION: NATIVE}}}
    assert (await post(message, ROUTED)).status_code == 200
    strict = {"strict": True}
    assert (await post(MESSAGE, MIRRORED, strict)).status_code == 200
    cases = [
        (message, ROUTED),
        (MESSAGE, {}),
        (rpc("initialize", revision=None, protocolVersion="2025-11-25"), {}),
    ]
    assert [(await post(*case, strict)).json()["error"]["code"] for case in cases] == [
        -32602,
        -32020,
        -32022,
    ]


async def test_statuses():
    assert (await post(rpc("nothing"))).status_code == 404
    assert (
        await post(rpc("nothing", revision=None), {"MCP-Protocol-Version": "2025-11-25"})
    ).status_code == 200
    assert (
        await post(rpc("ping", revision=None), {"MCP-Protocol-Version": "2024-11-05"})
    ).status_code == 400
    accepted = await post({"jsonrpc": "2.0", "method": "notifications/initialized"})
    assert (accepted.status_code, accepted.content) == (202, b"")
    assert (await post(options={"limits": {"request_size": 10}})).status_code == 413
    async with web(toolbox.create()) as client:
        assert [
            (await client.request(method, "/mcp")).status_code for method in ("GET", "DELETE")
        ] == [405, 405]
        assert (await client.get("/healthz")).status_code == 200
        assert "/mcp" in (await client.post("/")).text


@pytest.mark.parametrize(
    ("where", "headers", "status"),
    [
        ({"address": "::1", "url": "http://[::1]:9"}, {}, 200),
        ({}, {"Origin": "http://localhost"}, 200),
        ({"address": "192.0.2.1"}, {}, 403),
        ({"url": "http://evil.example"}, {}, 403),
        ({"url": "http://127.0.0.1.evil.example"}, {}, 403),
        ({}, {"X-Forwarded-For": "127.0.0.1"}, 403),
        ({}, {"Forwarded": "for=x"}, 403),
        ({}, {"Origin": "http://localhost:3000"}, 403),
        ({}, {"Origin": "null"}, 403),
    ],
)
async def test_only_direct_loopback_is_served_by_default(where, headers, status):
    assert (await post(headers=headers, **where)).status_code == status


async def test_anonymous_access_still_refuses_foreign_origins_and_hosts():
    far = {"address": "192.0.2.1", "url": "http://mcp.example"}
    assert (await post(options={"allow_anonymous": True}, **far)).status_code == 200
    rebound = await post(
        MESSAGE, {"Origin": "http://mcp.example"}, {"allow_anonymous": True}, **far
    )
    elsewhere = await post(options={"allow_anonymous": True, "allowed_hosts": "*.other"}, **far)
    assert rebound.status_code == elsewhere.status_code == 403


async def test_cors():
    origin = {"Origin": "https://app.example"}
    async with web(toolbox.create(allowed_origins=origin["Origin"]), headers=origin) as client:
        preflight = await client.options(
            "/mcp", headers={"Access-Control-Request-Headers": "mcp-name"}
        )
        answer = await client.post("/mcp", json=MESSAGE)
    assert (preflight.status_code, preflight.headers["Access-Control-Allow-Headers"]) == (
        204,
        "mcp-name",
    )
    assert answer.headers["Access-Control-Allow-Origin"] == origin["Origin"]


def events(response):
    return (json.loads(line[5:]) for line in response.iter_lines() if line.startswith("data:"))


def test_progress_is_streamed_only_when_asked_for(url):
    assert (
        httpx.post(url, json=call("count"), headers=STREAM).headers["Content-Type"]
        == "application/json"
    )
    *steps, last = events(
        httpx.post(url, json=call("count", meta={"progressToken": 0}), headers=STREAM)
    )
    assert [one["params"]["progress"] for one in steps] == [1, 2] and text_of(
        last["result"]
    ) == "Counted."


def test_a_subscription_is_bounded_in_events(url):
    wanted = {"resourceSubscriptions": ["notes://first", "other://x"]}
    with (
        httpx.Client() as client,
        client.stream(
            "POST", url, json=rpc("subscriptions/listen", 9, notifications=wanted)
        ) as stream,
    ):
        heard = events(stream)
        assert next(heard)["params"]["notifications"] == {
            "resourceSubscriptions": ["notes://first"]
        }
        for _ in range(105):
            client.post(url, json=call("touch"))
        *updates, end = heard
    assert (
        len(updates) == 100
        and end["result"]["_meta"]["io.modelcontextprotocol/subscriptionId"] == 9
    )


@pytest.mark.parametrize(
    ("tool", "revision", "ending"),
    [
        ("wait_read", NATIVE, "cancelled"),
        ("wait_read", None, "finished"),
        ("wait_write", NATIVE, "finished"),
    ],
)
def test_a_disconnect_stops_only_a_native_read(url, tool, revision, ending):
    def endings():
        return httpx.post(url, json=call("endings")).json()["result"]["structuredContent"]["result"]

    before, body = len(endings()), json.dumps(call(tool, {"seconds": 2}, revision=revision))
    with socket.create_connection(("127.0.0.1", urlsplit(url).port)) as connection:
        connection.sendall(f"{HEAD}Content-Length: {len(body)}\r\n\r\n{body}".encode())
        time.sleep(0.5)
    assert eventually(lambda: endings()[before:]) == [ending]
