"""The commands, and what they say about the usual mistakes."""

import json
import os
import re
import shlex
import socket
import subprocess
import tomllib

import pytest

from openapi_mcp import Server
from openapi_mcp.options import resolve
from tests.support import (
    PETS,
    ROOT,
    STRING,
    Stdio,
    cli,
    document,
    free_port,
    operation,
    parameter,
    reply,
    rpc,
    saved,
    secured,
    single,
)

CLIENTS = ("claude-code", "claude-desktop", "codex", "cursor", "vscode", "gemini-cli")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("serv", "'serve'"),
        ("serve", "give an OpenAPI document"),
        ("serve absent.yaml", "absent.yaml: No such file"),
        ("serve nowhere.json", "--base-url"),
        ("serve http://127.0.0.1:{port}/spec", "Check the URL"),
        ("serve {pets} --base_url x", "'--base-url'"),
        ("serve {pets} --base-url api.example", "http(s)://"),
        ("serve {pets} --port eighty", "port"),
        ("serve {pets} --host 0.0.0.0", "--allow-anonymous"),
        ("serve {pets} --header X-Key", "'Name: value'"),
        ("serve {pets} --header X-Key:${{UNSET_ONE}}", "UNSET_ONE"),
        ("serve {pets} --server-var zone=eu", "no server has 'zone'"),
        ("serve {pets} --confirm deletPet", "'deletePet'"),
        ("serve {pets} --config typo.toml", "'read_only'"),
        ("serve absent:app", "no module 'absent'"),
        ("tools {pets} listPet", "'listPets'"),
        ("call {pets} listPets --args nope", "--args"),
        ("call nowhere.json run", "--base-url"),
        ("generate {pets}", "-o"),
        ("connect cursor --token-var omcp_the-token", "NAME"),
        ("connect cursor {pets} --header X-Key:plain", "${VAR}"),
    ],
)
def test_a_mistake_gets_one_message_that_says_what_to_do(tmp_path, arguments, words):
    saved(tmp_path, single(), "nowhere.json")
    saved(tmp_path, "readonly = true", "typo.toml")
    done = cli(*arguments.format(pets=PETS, port=free_port()).split(), cwd=tmp_path, timeout=30)
    assert (
        (done.returncode, done.stdout) == (2, "")
        and words in done.stderr
        and "Traceback" not in done.stderr
    )


def test_a_port_in_use():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "--port" in cli("serve", PETS, "--port", taken.getsockname()[1], timeout=30).stderr


def test_serve_says_what_it_serves(tmp_path):
    paths = {f"/t{n}": {"get": operation(f"t{n}")} for n in range(129)} | {"/bad": {"get": 5}}
    spec = document(paths, **secured({"key": {"type": "http", "scheme": "bearer"}}, [{"key": []}]))
    said = cli(
        "serve",
        saved(tmp_path, spec),
        "--stdio",
        "--base-url",
        "https://a.example?key=planted",
        input="",
    ).stderr
    for words in (
        "129 tools",
        "https://a.example",
        "OPENAPI_MCP_AUTH_KEY",
        "GET /bad is skipped",
        "tokens",
        "--mode search",
    ):
        assert words in said
    assert "planted" not in said


def test_flags_beat_variables_which_beat_the_file(tmp_path, monkeypatch):
    config = saved(
        tmp_path,
        '\ufeffname = "file"\r\nversion = "file"\r\ninstructions = "file"\r\nspec = "a.yaml"',
        "c.toml",
    )
    monkeypatch.setenv("OPENAPI_MCP_NAME", "variable")
    monkeypatch.setenv("OPENAPI_MCP_VERSION", "variable")
    settings = resolve({"config": config, "name": "flag"})
    assert (settings.name, settings.version, settings.instructions, settings.spec) == (
        "flag",
        "variable",
        "file",
        str(tmp_path / "a.yaml"),
    )


def test_tools():
    assert re.search(
        r"deletePet +destructive +\d+ +DELETE /pets/\{pet_id\}", cli("tools", PETS).stdout
    )
    listed = json.loads(cli("tools", PETS, "--json").stdout)
    assert listed == Server.from_openapi(PETS).to_dict()["tools"]
    assert json.loads(cli("tools", PETS, "listPets").stdout) == listed[0]
    assert "fail" not in cli("tools", "tests.toolbox:server", "--read-only", cwd=ROOT).stdout


def test_call(api):
    api.replies(reply({"id": 1}), reply(status=404))
    first, second = (
        cli("call", PETS, "getPet", "--args", "-", "--base-url", api.url, input='{"pet_id": 1}')
        for _ in range(2)
    )
    assert (first.returncode, first.stdout, second.returncode) == (0, '{"id":1}\n', 1)


@pytest.mark.parametrize(
    ("media", "schema", "value"),
    [
        ("application/json", STRING, "'$(touch ran)' @x"),
        ("image/png", STRING | {"format": "binary"}, {"base64": "AP8K"}),
    ],
)
def test_a_dry_run_prints_the_very_request(api, tmp_path, media, schema, value):
    spec = saved(
        tmp_path, single(parameter("q"), parameter("X-A", "header"), body=schema, media=media)
    )
    command = [
        "call",
        spec,
        "run",
        "--base-url",
        api.url,
        "--args",
        json.dumps({"q": "[a]", "X-A": "`b`'", "body": value}),
    ]
    printed = cli(*command, "--dry-run").stdout
    assert not api.seen
    if subprocess.run(printed, shell=True, cwd=tmp_path).returncode == 127:
        pytest.skip("needs curl")
    cli(*command)
    by_curl, by_us = (
        (one.method, one.target, one.headers["X-A"], one.headers["Content-Type"], one.body)
        for one in api.seen
    )
    assert by_curl == by_us


def test_init_writes_what_runs_and_overwrites_nothing(tmp_path):
    saved(tmp_path, PETS.read_text(), "openapi.yaml")
    for flags, spec in (
        ([], ["--config", "openapi-mcp.toml"]),
        (["--python"], ["server.py:server"]),
    ):
        assert [cli("init", *flags, cwd=tmp_path).returncode for _ in range(2)] == [0, 2]
        assert json.loads(cli("tools", *spec, "--json", cwd=tmp_path).stdout)
    head, _, rest = (config := tmp_path / "openapi-mcp.toml").read_text().partition("format = 1")
    config.write_text(head + re.sub(r"(?m)^# ", "", rest))
    assert len(json.loads(cli("tools", "--config", config, "--json").stdout)) == 4


def entry_of(client, printed):
    if client == "claude-code":
        return json.loads(shlex.split(printed)[-1])
    (servers,) = (tomllib.loads if client == "codex" else json.loads)(printed).values()
    return servers["api"]


@pytest.mark.parametrize("client", CLIENTS)
def test_connect_names_secrets_and_never_writes_them(client, tmp_path):
    environment = os.environ | {"MY_TOKEN": "planted", "OPENAPI_MCP_AUTH_KEY": "planted"}
    over_http = cli(
        "connect",
        client,
        "--url",
        "https://mcp.example/mcp",
        "--token-var",
        "MY_TOKEN",
        env=environment,
    ).stdout
    over_stdio = cli(
        "connect", client, PETS.name, "--read-only", env=environment, cwd=PETS.parent
    ).stdout
    assert "MY_TOKEN" in str(entry_of(client, over_http)) and "OPENAPI_MCP_AUTH_KEY" in over_stdio
    assert "planted" not in over_http + over_stdio
    entry = entry_of(client, over_stdio)
    with Stdio(entry["command"], *entry["args"], cwd=tmp_path) as server:
        assert len(server.ask(rpc("tools/list"))["result"]["tools"]) == 2
