"""One set of protocol tests on every transport. Each answer must fit the published schema."""

import asyncio
import json
from functools import cache

import jsonschema_rs
import pytest

from tests import toolbox
from tests.support import (
    CAPABILITIES,
    COMMAND,
    IN_CI,
    NATIVE,
    REVISION,
    ROOT,
    SHARED,
    Stdio,
    call,
    rpc,
    text_of,
    web,
)

REVISIONS = [NATIVE, "2025-11-25", "2025-06-18"]
CAN_ASK = {CAPABILITIES: {"elicitation": {}}}
RESULTS = {
    "server/discover": "DiscoverResult",
    "initialize": "InitializeResult",
    "ping": "EmptyResult",
    "tools/list": "ListToolsResult",
    "tools/call": "CallToolResult",
    "resources/list": "ListResourcesResult",
    "resources/templates/list": "ListResourceTemplatesResult",
    "resources/read": "ReadResourceResult",
    "prompts/list": "ListPromptsResult",
    "prompts/get": "GetPromptResult",
    "completion/complete": "CompleteResult",
}


@cache
def published(revision, name):
    schema = json.loads((SHARED / f"protocol/{revision}.json").read_text())
    key = "$defs" if "$defs" in schema else "definitions"
    name = name if name in schema[key] else name.removesuffix("Response")
    return jsonschema_rs.validator_for(schema | {"$ref": f"#/{key}/{name}"})


@pytest.fixture(scope="module")
def process():
    with Stdio(*COMMAND, "serve", "tests.toolbox:server", "--stdio", cwd=ROOT) as running:
        yield running


@pytest.fixture(params=["http", "stdio", "in process"])
async def exchange(request, process):
    server = toolbox.create()
    async with web(server) as client:

        async def send(data):
            if request.param == "stdio":
                return await asyncio.to_thread(process.ask, data)
            if request.param == "http":
                return (await client.post("/mcp", content=data)).json()
            return await server.handle(data)

        yield send


@pytest.fixture
def ask(exchange):
    async def run(message, revision=NATIVE):
        answer = await exchange(json.dumps(message).encode())
        assert answer["id"] == message["id"]
        if IN_CI or (SHARED / "protocol").exists():
            published(
                revision, "JSONRPCErrorResponse" if "error" in answer else "JSONRPCResponse"
            ).validate(answer)
            if "result" in answer:
                asks = answer["result"].get("resultType") == "input_required"
                published(
                    revision, "InputRequiredResult" if asks else RESULTS[message["method"]]
                ).validate(answer["result"])
        return answer.get("result", answer.get("error"))

    return run


async def test_discover(ask):
    found = await ask(rpc("server/discover"))
    assert found["supportedVersions"][0] == NATIVE and found["instructions"] == "Try things."
    assert found["_meta"]["io.modelcontextprotocol/serverInfo"] == {
        "name": "toolbox",
        "version": "2.0",
    }
    assert set(found["capabilities"]) == {"tools", "resources", "prompts", "completions"}


@pytest.mark.parametrize(
    ("asked", "given"), [("2025-06-18", "2025-06-18"), ("1999-01-01", "2025-11-25")]
)
async def test_initialize_and_ping(ask, asked, given):
    hello = await ask(
        rpc("initialize", revision=None, protocolVersion=asked, capabilities={}), given
    )
    assert hello["protocolVersion"] == given
    assert await ask(rpc("ping", revision=None), given) == {}


@pytest.mark.parametrize("revision", REVISIONS)
async def test_tools(ask, revision):
    listed = await ask(rpc("tools/list", revision=revision), revision)
    assert listed["tools"][0]["name"] == "add"
    assert (listed.get("ttlMs"), listed.get("cacheScope")) == (
        (300000, "public") if revision == NATIVE else (None, None)
    )
    assert (await ask(call("add", {"a": "2"}, revision=revision), revision))[
        "structuredContent"
    ] == {"result": 3}
    assert "a must be integer" in text_of(
        await ask(call("add", {"a": "x"}, revision=revision), revision)
    )
    assert (
        text_of(await ask(call("fail", {"on_purpose": True}, revision=revision), revision))
        == "As asked."
    )
    crashed = await ask(call("fail", {"on_purpose": False}, revision=revision), revision)
    assert crashed["isError"] and "internal detail" not in text_of(crashed)
    unknown = await ask(call("ad", revision=revision), revision)
    assert unknown["code"] == -32602 and "'add'" in unknown["message"]


@pytest.mark.parametrize("revision", REVISIONS)
async def test_resources_prompts_and_completion(ask, revision):
    def send(method, **params):
        return ask(rpc(method, revision=revision, **params), revision)

    assert [one["uri"] for one in (await send("resources/list"))["resources"]] == ["notes://first"]
    assert len((await send("resources/templates/list"))["resourceTemplates"]) == 1
    assert (await send("resources/read", uri="notes://first"))["contents"][0]["blob"] == "AAE="
    assert (await send("resources/read", uri="notes://books/a%20b"))["contents"][0][
        "text"
    ] == "Book a b"
    for uri in ("notes://books/0", "notes://books/..%2Fsecret", "other://x"):
        missing = await send("resources/read", uri=uri)
        assert (missing["code"], missing["data"]) == (
            -32602 if revision == NATIVE else -32002,
            {"uri": uri},
        )
    assert (await send("prompts/list"))["prompts"][0]["arguments"][0] == {
        "name": "code",
        "required": True,
    }
    prompt = await send("prompts/get", name="review", arguments={"code": "x"})
    assert prompt["messages"] == [
        {"role": "user", "content": {"type": "text", "text": "Be kind: x"}}
    ]
    assert (await send("prompts/get", name="review"))["code"] == -32602
    for reference, name, typed, values in (
        ({"type": "ref/prompt", "name": "review"}, "tone", "b", ["blunt"]),
        ({"type": "ref/resource", "uri": "notes://books/{isbn}"}, "isbn", "1", ["12", "13"]),
    ):
        found = await send(
            "completion/complete", ref=reference, argument={"name": name, "value": typed}
        )
        assert found["completion"]["values"] == values


async def test_a_read_is_private_unless_its_author_says_otherwise(ask):
    reads = [
        await ask(rpc("resources/read", uri=uri)) for uri in ("notes://first", "notes://books/1")
    ]
    assert [(one["cacheScope"], one["ttlMs"]) for one in reads] == [("private", 0), ("public", 5)]


async def test_input_over_several_rounds(ask):
    assert (await ask(call("greet")))["data"] == {"requiredCapabilities": {"elicitation": {}}}
    state = (await ask(call("greet", meta=CAN_ASK)))["requestState"]

    def again(content, state=state):
        answers = {"who": {"action": "accept", "content": content}}
        return ask(call("greet", meta=CAN_ASK, requestState=state, inputResponses=answers))

    assert text_of(await again({"name": "you"})) == "Hello, you."
    assert (await again({"name": 5}))["resultType"] == "input_required"
    assert (await again({"name": "you"}, "A" + state))["code"] == -32602


async def test_unknown_revisions_and_methods(ask):
    unknown = await ask(rpc("tools/list", meta={REVISION: "2030-01-01"}))
    assert (unknown["code"], unknown["data"]["requested"]) == (-32022, "2030-01-01")
    for method in ("tools/nothing", "ping", "initialize"):
        assert (await ask(rpc(method)))["code"] == -32601


@pytest.mark.parametrize(
    ("data", "code"),
    [
        (b"{", -32700),
        (b'"\xff"', -32700),
        (b"5", -32600),
        (b"[]", -32600),
        (b"[" * 5000 + b"]" * 5000, -32600),
        (b'{"id":1,"method":"ping"}', -32600),
        (b'{"jsonrpc":"2.0","id":null,"method":"ping"}', -32600),
        (b'{"jsonrpc":"2.0","id":true,"method":"ping"}', -32600),
        (b'{"jsonrpc":"2.0","id":1,"method":5}', -32600),
        (b'{"jsonrpc":"2.0","id":1,"method":"tools/call","params":[]}', -32602),
        (b'{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":[]}}', -32602),
        (
            b'{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"add","arguments":1}}',
            -32602,
        ),
        (b'{"jsonrpc":"2.0","id":1,"method":"tools/list","params":{"_meta":1}}', -32602),
    ],
    ids=range(13),
)
async def test_malformed_messages_get_their_error_and_the_server_lives_on(
    exchange, ask, data, code
):
    assert (await exchange(data))["error"]["code"] == code
    assert (await ask(rpc("tools/list")))["tools"]


async def test_batches(exchange):
    batch = [
        call("add", {"a": 1}, revision=None),
        {"jsonrpc": "2.0", "method": "notifications/x"},
        7,
    ]
    first, second = await exchange(json.dumps(batch).encode())
    assert text_of(first["result"]) == "2" and second["error"]["code"] == -32600
    assert (await exchange(json.dumps([rpc("tools/list")]).encode()))["error"]["code"] == -32600
