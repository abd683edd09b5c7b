"""Each example does what it says."""

import hashlib
import os
import re
import runpy
import subprocess
import sys

import pytest

from tests.support import PETS, ROOT, Stdio, call, rpc, saved, serving, text_of, web

EXAMPLES = ROOT / "examples"


def loaded(name):
    return runpy.run_path(EXAMPLES / f"{name}.py")


def test_calculator():
    with Stdio(sys.executable, EXAMPLES / "calculator.py") as server:
        assert (
            text_of(server.ask(call("calculate", {"a": 6, "operator": "*", "b": 7}))["result"])
            == "42.0"
        )
        assert text_of(server.ask(call("mean", {"numbers": [1, 2]}))["result"]) == "1.5"


async def test_library():
    answer = await loaded("library")["server"].handle(
        rpc("resources/read", uri="library://books/9780142437247")
    )
    assert answer["result"]["contents"][0]["text"] == "Moby-Dick"


async def test_assistant():
    answer = await loaded("assistant")["server"].handle(
        rpc("prompts/get", name="draft_reply", arguments={"message": "Hi"})
    )
    assert "friendly" in answer["result"]["messages"][0]["content"]["text"]


async def test_mounted():
    async with web(None, app=loaded("mounted")["app"]) as client:
        assert (
            text_of((await client.post("/agent/mcp", json=call("count_pets"))).json()["result"])
            == "3"
        )


def test_in_process_agent():
    assert b'["Biscuit","Clover","Pebble"]' in subprocess.check_output(
        [sys.executable, EXAMPLES / "in_process_agent.py"]
    )


async def test_backend(monkeypatch):
    with serving(
        command="demo",
        env=os.environ | {"OPENAPI_MCP_TOKEN_DIGEST": hashlib.sha256(b"key").hexdigest()},
    ) as demo:
        monkeypatch.setenv("MCP_URL", demo.url)
        monkeypatch.setenv("MCP_TOKEN", "key")
        async with web(None, app=loaded("backend")["app"]) as client:
            assert (await client.get("/pet-names")).json() == ["Biscuit", "Clover", "Pebble"]


@pytest.mark.parametrize(
    "name", ["github-actions.yml", "pre-commit-config.yaml", "test_contract.py"]
)
def test_the_checks_fail_on_a_breaking_change_only(tmp_path, name):
    commands = re.findall(
        r"(?:run|entry): (openapi-mcp .*)", (path := EXAMPLES / "checks" / name).read_text()
    )
    script = (
        " && ".join(commands)
        or f"pytest -q -p no:cacheprovider {saved(tmp_path, path.read_text(), name)}"
    )
    environment = os.environ | {
        "GITHUB_BASE_REF": "main",
        "PATH": f"{os.path.dirname(sys.executable)}:{os.environ['PATH']}",
    }

    def passes(text):
        return subprocess.run(text, shell=True, cwd=tmp_path, env=environment).returncode == 0

    saved(tmp_path, PETS.read_text(), "openapi.yaml")
    assert passes(
        "git init && git add . && git -c user.name=t -c user.email=t@example.com commit -m first"
    )
    assert passes("git update-ref refs/remotes/origin/main HEAD") and passes(script)
    saved(tmp_path, PETS.read_text().replace("getPet", "fetchPet"), "openapi.yaml")
    assert not passes(script)
