"""Generated modules: they run, they are stable, and text in them stays text."""

import difflib
import os
import runpy
import subprocess
import sys

import httpx
import pytest
import respx

from openapi_mcp import DocumentError, Server
from tests.support import (
    PETS,
    ROOT,
    STRING,
    Stdio,
    call,
    cli,
    free_port,
    listening,
    obj,
    parameter,
    rpc,
    saved,
    single,
)

HOSTILE = (
    "a \"b\" 'c' \\ \n\"\"\" '''\r\x00\u202e\u2028 é 日本 {x} ${HOME} \nraise SystemExit(9)  # "
)


def generated(folder, spec=PETS, *flags, **details):
    done = cli("generate", spec, "-o", folder / "server.py", *flags, **details)
    assert done.returncode == 0, done.stderr
    return folder / "server.py"


async def test_a_module_lists_what_serve_lists_and_takes_a_client(tmp_path):
    module = runpy.run_path(generated(tmp_path))
    assert module["server"].to_dict() == Server.from_openapi(PETS).to_dict()
    async with respx.mock() as mock, httpx.AsyncClient() as client:
        mock.get("http://127.0.0.1:8000/pets/1").respond(json={"id": 1})
        result = await module["create_server"](client=client).call_tool("getPet", {"pet_id": 1})
    assert result["structuredContent"] == {"id": 1}


def test_it_runs_as_a_script_and_under_uvicorn_without_the_compiler(tmp_path, api):
    path, port = generated(tmp_path), free_port()
    with Stdio(
        sys.executable,
        "-X",
        "importtime",
        path,
        "--stdio",
        "--base-url",
        api.url,
        stderr=(log := (tmp_path / "log").open("w")),
    ) as server:
        assert not server.ask(call("listPets"))["result"]["isError"]
    log.close()
    imports = (tmp_path / "log").read_text()
    assert (
        "openapi_mcp.upstream" in imports
        and "openapi_mcp.compiler" not in imports
        and "openapi_mcp.document" not in imports
    )
    with listening(
        [sys.executable, "-m", "uvicorn", "server:app", "--port", port], port, cwd=tmp_path
    ):
        assert (
            len(
                httpx.post(f"http://127.0.0.1:{port}/mcp", json=rpc("tools/list")).json()["result"][
                    "tools"
                ]
            )
            == 4
        )


def test_hostile_text_stays_data_and_the_output_passes_the_linters(tmp_path):
    field = STRING | {"enum": [HOSTILE], "description": HOSTILE, "default": HOSTILE}
    numbers = {"type": "number", "minimum": -1e-7, "maximum": 1e20}
    spec = single(
        parameter(HOSTILE, schema=field),
        body=obj(**{HOSTILE + "x": numbers}),
        summary=HOSTILE,
        tags=["t" * 70],
    )
    spec["info"] = dict.fromkeys(("title", "version", "description"), HOSTILE)
    path = generated(tmp_path, saved(tmp_path, spec))
    assert runpy.run_path(path)["server"].to_dict() == Server.from_openapi(spec).to_dict()
    checks = [
        ["ruff", "format", "--isolated", "--check", "--line-length", width]
        for width in ("79", "88", "120")
    ]
    checks += [
        ["ruff", "check", "--isolated"],
        ["ruff", "check", "--config", ROOT / "pyproject.toml"],
    ]
    for check in [
        *checks,
        ["mypy", "--strict", "--follow-imports=silent", "--cache-dir", tmp_path],
    ]:
        done = subprocess.run(
            [sys.executable, "-m", *check, path], capture_output=True, text=True, cwd=ROOT
        )
        assert done.returncode == 0, done.stdout


def test_the_bytes_are_stable_and_a_small_change_is_small(tmp_path):
    first = generated(tmp_path).read_text()
    elsewhere = os.environ | {"PYTHONHASHSEED": "7", "OPENAPI_MCP_MODE": "search"}
    assert (
        generated(
            tmp_path, saved(tmp_path, PETS.read_text(), "copy.yaml"), env=elsewhere
        ).read_text()
        == first
    )
    changed = saved(
        tmp_path, PETS.read_text().replace("maximum: 100,", "maximum: 99,"), "copy.yaml"
    )
    stale = cli("generate", changed, "-o", tmp_path / "server.py", "--check")
    assert (stale.returncode, stale.stdout.splitlines()[1:]) == (1, ["  changed: listPets"])
    assert cli("generate", PETS, "-o", tmp_path / "server.py", "--check").returncode == 0
    difference = difflib.ndiff(
        first.splitlines(), generated(tmp_path, changed).read_text().splitlines()
    )
    assert sum(line[0] in "+-" for line in difference) == 2


async def test_filters_and_mode_carry_over_and_secrets_do_not(tmp_path, monkeypatch):
    monkeypatch.setenv("PAGE", "4242")
    flags = [
        "--read-only",
        "--mode",
        "search",
        "--header",
        "X-Key: planted",
        "--set",
        "page=${PAGE}",
    ]
    path = generated(tmp_path, PETS, *flags)
    assert not any(word in path.read_text() for word in ("planted", "deletePet", "4242"))
    described = await runpy.run_path(path)["server"].call_tool(
        "describe_operation", {"name": "listPets"}
    )
    assert "page" not in described["structuredContent"]["inputSchema"]["properties"]
    assert "species" in described["structuredContent"]["response"][0]
    refused = cli(
        "generate",
        saved(tmp_path, single(parameter("api_key"))),
        "-o",
        path,
        "--set",
        "api_key=planted",
    )
    assert refused.returncode == 2 and "planted" not in refused.stderr + path.read_text()


def test_another_file_is_not_overwritten(tmp_path):
    own = saved(tmp_path, "print('mine')", "server.py")
    assert cli("generate", PETS, "-o", own).returncode == 2 and own.read_text() == "print('mine')"


def test_a_later_format_says_to_regenerate(tmp_path):
    path = generated(tmp_path)
    path.write_text(path.read_text().replace("require_format(1)", "require_format(99)"))
    with pytest.raises(DocumentError, match="Regenerate"):
        runpy.run_path(path)


async def test_what_was_stored_in_format_1_still_opens(api, monkeypatch):
    stored = ROOT / "tests/stored"
    monkeypatch.setenv("API_URL", api.url)
    async with runpy.run_path(stored / "module_1.py")["create_server"](
        config=stored / "config_1.toml"
    ) as server:
        await server.call_tool("listPets", {"limit": 2})
    assert (api.seen[0].target, api.seen[0].headers["X-Tenant"]) == ("/pets?limit=2", "acme")
    assert [tool.name for tool in server.tools] == ["listPets", "createPet", "getPet"]
    assert cli("check", PETS, "--against", stored / "module_1.py").returncode == 0
