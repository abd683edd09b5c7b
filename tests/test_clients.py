"""Real clients, with no model, and the official conformance suite."""

import hashlib
import os
import re
import subprocess
import sys

import mcp
import pytest

from tests.support import COMMAND, ROOT, free_port, installed, listening, program, serving

QUIET = {
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "LANGSMITH_TRACING": "false",
    "FASTMCP_CHECK_FOR_UPDATES": "off",
}
QUIET |= {"NO_UPDATE_NOTIFIER": "1", "npm_config_update_notifier": "false"}
RECIPES = ROOT / "examples/clients"


@pytest.fixture(scope="module")
def environment():
    digest = hashlib.sha256(b"key").hexdigest()
    with serving(command="demo", env=os.environ | {"OPENAPI_MCP_TOKEN_DIGEST": digest}) as process:
        yield os.environ | QUIET | {"MCP_URL": process.url, "MCP_TOKEN": "key"}


def lists_and_calls(command, **details):
    done = subprocess.run(command, capture_output=True, text=True, **details)
    assert done.returncode == 0, done.stderr
    return "deletePet" in done.stdout and "Biscuit" in done.stdout


@pytest.mark.parametrize(
    ("recipe", "home"),
    [
        ("official", None),
        ("with_openai_agents", "openai-agents"),
        ("with_pydantic_ai", "pydantic-ai"),
        ("with_langchain", "langchain"),
    ],
)
def test_python_clients(environment, recipe, home):
    python = installed(f"{home}/bin/python") if home else sys.executable
    assert lists_and_calls([python, RECIPES / f"{recipe}.py"], env=environment)


@pytest.mark.parametrize(
    ("recipe", "runner"),
    [("with_sdk.mjs", "node --input-type=module"), ("with_inspector.sh", "sh")],
)
def test_node_clients(environment, tmp_path, recipe, runner):
    program("node")
    details = {
        "cwd": installed("node/node_modules").parent,
        "env": environment | {"HOME": str(tmp_path)},
    }
    assert lists_and_calls(runner.split(), input=(RECIPES / recipe).read_text(), **details)


@pytest.mark.parametrize("transport", ["http", "stdio"])
async def test_the_official_client_uses_the_whole_demo(transport):
    with serving(command="demo") as process:
        stdio = mcp.StdioServerParameters(
            command=COMMAND[0], args=[*COMMAND[1:], "demo", "--stdio"]
        )
        async with mcp.Client(process.url if transport == "http" else stdio) as client:

            async def use(tool, **arguments):
                return await client.call_tool(tool, arguments)

            assert len((await client.list_tools()).tools) == 7
            pet = (await use("createPet", name="Fig", species="cat")).structured_content["id"]
            following = (await use("listPets", limit=3)).structured_content["_response"]["next"]
            assert (await use("listPets", **following)).structured_content["result"][0]["id"] == pet
            assert (await use("updatePet", pet_id=pet, status="sold")).structured_content[
                "status"
            ] == "sold"
            await use("uploadPhoto", pet_id=pet, photo={"base64": "AP8=", "filename": "a.png"})
            (photo,) = (await use("downloadPhoto", pet_id=pet)).content
            assert (photo.type, photo.data) == ("image", "AP8=")
            assert [(await use("deletePet", pet_id=pet)).is_error for _ in range(2)] == [
                False,
                True,
            ]


def conformance(revision, folder, *flags):
    """Whether the suite passes, and each scenario's verdict."""
    suite, port = installed("node/node_modules/.bin/conformance"), free_port()
    with listening(
        [sys.executable, ROOT / "tests/conformance/server.py", "--port", port, *flags], port
    ):
        command = [
            suite,
            "server",
            "--url",
            f"http://127.0.0.1:{port}/mcp",
            "--requirements",
            revision,
        ]
        done = subprocess.run(command, capture_output=True, text=True, cwd=folder)
    return done.returncode == 0, {
        name: mark == "✓" for mark, name in re.findall(r"([✓✗]) ([\w-]+):", done.stdout)
    }


def test_conformance_2026_07_28(tmp_path):
    passed, verdicts = conformance("2026-07-28", tmp_path)
    unscored = (
        "json-schema-2020-12",
        "http-header-validation",
        "http-custom-header-server-validation",
    )
    assert passed and all(verdicts[name] for name in unscored)


def test_conformance_2025_11_25_fails_only_where_the_docs_say(tmp_path):
    verdicts = conformance("2025-11-25", tmp_path, "--lenient")[1]
    section = (ROOT / "docs/protocol.md").read_text().partition("## What needs a session")[2]
    assert {
        name for name, passed in verdicts.items() if not passed
    } == verdicts.keys() & re.findall(r"`([\w-]+)`", section)
    assert sum(verdicts.values()) > 20
