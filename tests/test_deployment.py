"""Workers, signals, reloading, and the example deployment on real Redis and nginx."""

import hashlib
import json
import os
import re
import shutil
import socket
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from http.client import HTTPConnection

import httpx
import pytest

from openapi_mcp import ConfigError, DocumentError
from tests.support import (
    CAPABILITIES,
    NATIVE,
    PETS,
    ROOT,
    bearer,
    call,
    document,
    eventually,
    free_port,
    listening,
    operation,
    program,
    read_and_write,
    rpc,
    saved,
    serving,
    text_of,
)

DEPLOY = ROOT / "examples/deploy"


def test_sigterm_finishes_the_calls_in_flight(api):
    api.after(1)
    with serving(PETS, "--base-url", api.url) as process, ThreadPoolExecutor() as pool:
        answer = pool.submit(httpx.post, process.url, json=call("deletePet", {"pet_id": 1}))
        eventually(lambda: api.seen)
        process.terminate()
        assert not answer.result().json()["result"]["isError"] and process.wait(20) == 0


@pytest.mark.parametrize("workers", [1, 2])
def test_sigterm_serves_a_caller_who_has_connected_but_not_yet_asked(api, workers):
    def refuses():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) != 0

    port = free_port()
    with (
        serving(PETS, "--base-url", api.url, "--workers", workers, port=port) as process,
        closing(HTTPConnection("127.0.0.1", port, timeout=20)) as early,
    ):
        httpx.post(process.url, json=call("listPets")).raise_for_status()
        early.connect()
        process.terminate()
        eventually(refuses)
        body = json.dumps(call("deletePet", {"pet_id": 1}))
        early.request("POST", "/mcp", body, {"Content-Type": "application/json"})
        assert not json.load(early.getresponse())["result"]["isError"]
        assert process.wait(20) == 0


def test_workers_share_metrics_and_one_that_dies_is_replaced(api):
    def workers():
        return set(
            subprocess.run(["pgrep", "-P", str(process.pid)], capture_output=True).stdout.split()
        )

    with (
        serving(PETS, "--base-url", api.url, "--workers", 3, "--metrics") as process,
        ThreadPoolExecutor(8) as pool,
    ):
        list(pool.map(lambda _: httpx.post(process.url, json=call("listPets")), range(40)))
        metrics = httpx.get(process.url.replace("/mcp", "/metrics")).text
        assert re.search(r'calls_total\{outcome="ok".*\} 40.0', metrics)
        if shutil.which("pgrep"):
            os.kill(int(victim := workers().pop()), 9)
            eventually(lambda: len(workers() - {victim}) == 3)


def test_one_config_file_describes_several_servers(api, tmp_path):
    text = f"""spec = '{PETS}'
    base_url = "{api.url}"
    [servers.public]
    read_only = true
    [servers.admin]
    token_digest = "{hashlib.sha256(b"key").hexdigest()}"
    """
    with serving("--config", saved(tmp_path, text, "c.toml")) as process:

        def listing(name, **details):
            return httpx.post(
                process.url.replace("/mcp", f"/{name}/mcp"), json=rpc("tools/list"), **details
            )

        assert (
            len(listing("public").json()["result"]["tools"]) == 2
            and listing("admin").status_code == 401
        )
        assert len(listing("admin", headers=bearer("key")).json()["result"]["tools"]) == 4


def test_reloading_swaps_the_tools_and_tells_listeners(api, tmp_path):
    spec = saved(tmp_path, read_and_write(servers=[{"url": api.url}]))
    with serving(spec, "--reload") as process:
        listen = rpc("subscriptions/listen", notifications={"toolsListChanged": True})
        with httpx.stream("POST", process.url, json=listen, timeout=20) as stream:
            lines = (line for line in stream.iter_lines() if line.startswith("data"))
            next(lines)
            saved(tmp_path, "{broken")
            time.sleep(1.5)
            assert not httpx.post(process.url, json=call("read")).json()["result"]["isError"]
            saved(
                tmp_path, document({"/new": {"get": operation("new")}}, servers=[{"url": api.url}])
            )
            assert "tools/list_changed" in next(lines)
        assert [
            one["name"]
            for one in httpx.post(process.url, json=rpc("tools/list")).json()["result"]["tools"]
        ] == ["new"]


@pytest.mark.parametrize(
    "changed",
    [read_and_write(servers=[{"url": "https://other.example"}]), document({}), "openapi: ["],
    ids=["adds an origin", "has no operations", "is broken"],
)
def test_a_bad_version_changes_nothing(make, tmp_path, changed):
    server = make(
        saved(tmp_path, read_and_write(servers=[{"url": "https://api.example"}])), base_url=None
    )
    tools = server.tools
    saved(tmp_path, changed)
    with pytest.raises((ConfigError, DocumentError)):
        server.reload()
    assert server.tools == tools


def test_two_instances_behind_nginx_keep_every_promise(api, tmp_path):
    nginx, redis = program("nginx"), program("redis-server")
    front, store, *ports = (free_port() for _ in range(4))
    digests = {
        f"{name.upper()}_DIGEST": hashlib.sha256(name.encode()).hexdigest()
        for name in ("assistant", "reports")
    }
    environment = (
        os.environ
        | digests
        | {"API_URL": api.url, "REDIS_URL": f"redis://127.0.0.1:{store}", "SIGNING_KEY": "k" * 32}
    )
    text = (DEPLOY / "nginx.conf").read_text()
    for old, new in zip((8080, 8001, 8002), (front, *ports), strict=True):
        text = text.replace(f":{old}", f":{new}")

    def instance(port):
        return serving(
            "--config",
            DEPLOY / "openapi-mcp.toml",
            "--audit",
            tmp_path / str(port),
            port=port,
            env=environment,
        )

    def post(message, who="assistant", **headers):
        routed = {
            "MCP-Protocol-Version": NATIVE,
            "Mcp-Method": "tools/call",
            "Mcp-Name": message["params"]["name"],
        }
        return client.post(
            f"http://127.0.0.1:{front}/mcp", json=message, headers=routed | bearer(who) | headers
        )

    with ExitStack() as stack, ExitStack() as first, httpx.Client(timeout=30) as client:
        stack.enter_context(
            listening(
                [redis, "--port", store, "--bind", "127.0.0.1", "--save", ""], store, cwd=tmp_path
            )
        )
        first.enter_context(instance(ports[0]))
        stack.enter_context(instance(ports[1]))
        stack.enter_context(
            listening(
                [nginx, "-e", "stderr", "-p", tmp_path, "-c", saved(tmp_path, text, "nginx.conf")],
                front,
            )
        )

        create = call("createPet", {"name": "a", "species": "b"})
        assert (
            len({post(create, **{"Idempotency-Key": "k"}).text for _ in range(4)})
            == len(api.seen)
            == 1
        )
        assert (
            post(create, "reports").status_code == 403 and post(create, "nobody").status_code == 401
        )
        assert post(create, **{"Mcp-Name": "listPets"}).status_code == 400

        asking = {"meta": {CAPABILITIES: {"elicitation": {}}}}
        state = post(call("deletePet", {"pet_id": 1}, **asking)).json()["result"]["requestState"]
        approved = call(
            "deletePet",
            {"pet_id": 1},
            requestState=state,
            inputResponses={"confirm": {"action": "accept"}},
            **asking,
        )
        assert ["result" in post(approved).json() for _ in range(3)] == [
            True,
            False,
            False,
        ] and len(api.seen) == 2

        stop, answers = threading.Event(), []

        def load():
            while not stop.wait(0.1) and len(answers) < 400:
                answers.extend([post(call("listPets")), post(create)])

        with ThreadPoolExecutor(3) as pool:
            loads = [pool.submit(load) for _ in range(3)]
            eventually(lambda: len(answers) > 12)
            first.close()
            first.enter_context(instance(ports[0]))
            time.sleep(1)
            stop.set()
            assert [one.result() for one in loads] == [None] * 3
        assert {(one.status_code, text_of(one.json()["result"])[:10]) for one in answers} == {
            (200, "{}")
        }
        assert len(api.seen) == 2 + len(answers)

        statuses = [post(call("listPets"), "reports").status_code for _ in range(610)]
        assert (statuses.count(200), statuses[-1]) == (600, 429)
    assert all('"createPet"' in (tmp_path / str(port)).read_text() for port in ports)
