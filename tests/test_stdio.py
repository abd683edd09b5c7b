"""Calls side by side, cancellation, limits and the end of input."""

import signal
import time

import pytest

from tests.support import COMMAND, PETS, ROOT, Stdio, call, rpc, saved, text_of


def toolbox(*flags):
    return Stdio(*COMMAND, "serve", "tests.toolbox:server", "--stdio", *flags, cwd=ROOT)


def test_calls_run_side_by_side():
    with toolbox() as server:
        server.send(call("wait_read", {"seconds": 20}, number="slow"))
        assert server.ask(call("add", {"a": 1}, number="quick"))["id"] == "quick"


@pytest.mark.parametrize(
    ("tool", "ending"), [("wait_read", "cancelled"), ("wait_write", "finished")]
)
def test_cancelling_stops_only_a_read_and_is_never_answered(tool, ending):
    with toolbox() as server:
        server.ask(call("add", {"a": 1}))
        server.send(call(tool, {"seconds": 1}, number=7))
        server.send(
            {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 7}}
        )
        time.sleep(1.5)
        assert server.ask(call("endings"))["result"]["structuredContent"] == {"result": [ending]}


@pytest.mark.parametrize("stop", ["end of input", "SIGTERM"])
def test_calls_in_flight_are_finished(stop):
    with toolbox() as server:
        listening = rpc("subscriptions/listen", "listen", notifications={"toolsListChanged": True})
        server.send(call("wait_write", {"seconds": 0.5}))
        assert server.ask(listening)["method"] == "notifications/subscriptions/acknowledged"
        server.process.send_signal(
            signal.SIGTERM
        ) if stop == "SIGTERM" else server.process.stdin.close()
        assert {server.read()["id"], server.read()["id"]} == {1, "listen"}
        assert server.process.wait(20) == 0


def test_limits_hold_back_rather_than_refuse(tmp_path):
    config = saved(tmp_path, "[limits]\nin_flight = 2\nrequest_size = 1000", "c.toml")
    with toolbox("--config", config) as server:
        assert "request_size" in server.ask(b"x" * 300_000)["error"]["message"]
        for number in range(20):
            server.send(call("wait_write", {"seconds": 0.01}, number=number))
        assert [text_of(server.read()["result"]) for _ in range(20)] == ["Waited."] * 20


def test_listing_loads_nothing_that_only_calls_need():
    heavy = "{'asyncio', 'aiohttp', 'httpx', 'pydantic', 'fastapi', 'jsonschema_rs'}"
    script = "import sys; from openapi_mcp.cli import main; main(sys.argv[1:]);"
    script += f"sys.exit(len({heavy} & set(sys.modules)))"
    with Stdio(COMMAND[0], "-c", script, "serve", PETS, "--stdio") as server:
        assert (
            server.ask(rpc("initialize", revision=None, protocolVersion="2024-11-05"))["result"][
                "protocolVersion"
            ]
            == "2024-11-05"
        )
        server.process.stdin.close()
        assert server.process.wait(20) == 0


def test_an_older_client_hears_of_a_reload(tmp_path):
    spec = saved(tmp_path, PETS.read_text(), "pets.yaml")
    with Stdio(*COMMAND, "serve", spec, "--stdio", "--reload") as server:
        hello = server.ask(rpc("initialize", revision=None, protocolVersion="2025-11-25"))
        assert hello["result"]["capabilities"] == {"tools": {"listChanged": True}}
        server.ask(rpc("tools/list", revision=None))
        server.ask(call("getPet", revision=None))
        spec.write_text(PETS.read_text().replace("getPet", "fetchPet"))
        assert server.read()["method"] == "notifications/tools/list_changed"
