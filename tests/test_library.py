"""The Python API."""

import asyncio
import json
import socket
import subprocess
import sys
import threading
from contextlib import asynccontextmanager
from datetime import date
from typing import Annotated, Any

import mcp
import pytest
from fastapi import FastAPI, Request
from pydantic import BaseModel, Field

from openapi_mcp import Caller, Context, Refusal, RegistrationError, Server, Tool
from tests import toolbox
from tests.support import (
    CAPABILITIES,
    IN_CI,
    PETS,
    STRING,
    call,
    obj,
    parameter,
    rpc,
    single,
    text_of,
    web,
)


class Customer(BaseModel):
    name: str
    since: date


async def test_a_typed_function():
    server = Server("crm")

    @server.tool
    def find(
        query: Annotated[str, Field(description="Name or email")], after: date, limit: int = 10
    ) -> list[Customer]:
        """Search the customers.

        Args:
            limit: How many.
        """
        assert threading.current_thread() is not threading.main_thread()
        return [Customer(name=query, since=after)] * limit

    (listed,) = server.to_dict()["tools"]
    fields = listed["inputSchema"]["properties"]
    assert (
        listed["description"],
        fields["query"]["description"],
        fields["limit"]["description"],
    ) == ("Search the customers.", "Name or email", "How many.")
    result = await server.call_tool("find", {"query": "q", "after": date(2020, 1, 2), "limit": 1})
    assert result["structuredContent"] == {"result": [{"name": "q", "since": "2020-01-02"}]}
    assert "after" in text_of(await server.call_tool("find", {"query": "q", "after": "soon"}))
    assert (server.tool_names, server.version, server.get_tool("other")) == (
        ["mcp__crm__find"],
        "1.0.0",
        None,
    )


async def test_output_is_validated_and_a_crash_reaches_only_the_log(caplog):
    server = Server("s")

    @server.tool
    async def wrong() -> int:
        return "private words"

    result = await server.call_tool("wrong")
    assert result["isError"] and "private" not in text_of(result) and "private" in caplog.text


@pytest.mark.parametrize(
    ("value", "text"),
    [
        ("words", "words"),
        ({"a": 1}, '{"a":1}'),
        ({"content": [{"type": "text", "text": "t"}]}, "t"),
        ([{"type": "text", "text": "t"}], "t"),
        (None, ""),
    ],
)
async def test_what_a_handler_may_return(value, text):
    server = Server("s", tools=[Tool("t", "", obj(), lambda arguments: value)])
    assert text_of(await server.call_tool("t")) == text


async def test_the_context_names_the_caller():
    server = Server("s")

    @server.tool
    def who(context: Context) -> str:
        return context.caller.name

    assert text_of(await server.call_tool("who", caller=Caller("job"))) == "job"
    with pytest.raises(Refusal, match="Unknown tool"):
        await server.call_tool("absent")


def test_mistakes_fail_at_registration_by_name():
    def culprit(connection: socket.socket) -> None: ...

    server = Server.from_openapi(PETS)
    attempts = [
        lambda: server.tool(culprit),
        lambda: server.add_tool(Tool("listPets", "", obj(), culprit)),
        lambda: server.add_tool(Tool("a.b", "", obj(), culprit)),
        lambda: server.add_tool(Tool("t", "", obj(a={"type": "thing"}), culprit)),
        lambda: server.resource("x://{other}")(culprit),
    ]
    for attempt in attempts:
        with pytest.raises(RegistrationError, match="culprit"):
            attempt()


async def test_only_what_exists_is_advertised():
    server = Server.from_openapi(PETS)
    assert (await server.handle(rpc("server/discover")))["result"]["capabilities"] == {"tools": {}}
    assert (await server.handle(rpc("prompts/list")))["error"]["code"] == -32601


async def test_state_expires_and_belongs_to_a_key_and_a_caller():
    first, second, foreign = (toolbox.create(signing_key=letter * 32) for letter in "aab")
    brief = toolbox.create(signing_key="a" * 32, limits={"input_seconds": 0.001})
    meta, answers = (
        {CAPABILITIES: {"elicitation": {}}},
        {"who": {"action": "accept", "content": {"name": "you"}}},
    )

    async def resumed(asker, taker, **who):
        state = (await asker.handle(call("greet", meta=meta)))["result"]["requestState"]
        await asyncio.sleep(0.01)
        return "result" in await taker.handle(
            call("greet", requestState=state, inputResponses=answers), **who
        )

    assert await resumed(first, second)
    assert not await resumed(first, foreign) and not await resumed(brief, first)
    assert not await resumed(first, first, caller=Caller("other"))


def app_with_lifespan(events):
    @asynccontextmanager
    async def lifespan(app):
        events.append("start")
        yield {"word": "ready"}
        events.append("stop")

    app = FastAPI(lifespan=lifespan)

    @app.get("/word", operation_id="word")
    def word(request: Request) -> str:
        return request.state.word

    return app


def test_an_app_is_called_inside_its_lifespan_on_any_loop():
    server = Server.from_openapi(app_with_lifespan(events := []))
    for _ in range(2):
        assert asyncio.run(server.call_tool("word"))["structuredContent"] == {"result": "ready"}
    assert events == ["start", "stop"] * 2


def test_a_server_mounted_in_its_own_app_starts_it_once():
    from fastapi.testclient import TestClient

    app = app_with_lifespan(events := [])
    app.mount("/own", Server.from_openapi(app).app)
    with TestClient(app, "http://localhost", client=("127.0.0.1", 1)) as client:
        assert "ready" in text_of(client.post("/own/mcp", json=call("word")).json()["result"])
    assert events == ["start", "stop"]


async def test_several_servers_in_one_app():
    app = FastAPI()
    app.mount("/a", Server("a").app)
    app.add_route("/b", Server("b").app)
    async with web(None, app=app) as client:
        for path, name in (("/a/mcp", "a"), ("/a/", "a"), ("/b", "b")):
            answer = await client.post(path, json=rpc("initialize", revision=None))
            assert answer.json()["result"]["serverInfo"]["name"] == name


async def test_the_official_client_connects_in_process():
    async def answer(context, params):
        return mcp.types.ElicitResult(action="accept", content={"name": "you"})

    async with mcp.Client(toolbox.create().connect(), elicitation_callback=answer) as client:
        assert (await client.call_tool("add", {"a": 2})).structured_content == {"result": 3}
        assert (await client.call_tool("greet")).content[0].text == "Hello, you."
        assert (await client.read_resource("notes://books/1")).contents[0].text == "Book 1"


async def test_the_claude_agent_sdk_calls_a_tool_in_process():
    sdk = __import__("claude_agent_sdk") if IN_CI else pytest.importorskip("claude_agent_sdk")

    class Transport(sdk.Transport):
        """Plays the agent's side of the SDK's control protocol."""

        def __init__(self):
            self.inbox, self.answers = asyncio.Queue(), asyncio.Queue()

        async def write(self, data):
            message = json.loads(data)
            if message["type"] == "control_request":
                done = {"subtype": "success", "request_id": message["request_id"], "response": {}}
                self.inbox.put_nowait({"type": "control_response", "response": done})
            else:
                self.answers.put_nowait(message["response"]["response"]["mcp_response"])

        async def read_messages(self):
            while True:
                yield await self.inbox.get()

        async def ask(self, message):
            request = {"subtype": "mcp_message", "server_name": "toolbox", "message": message}
            self.inbox.put_nowait(
                {"type": "control_request", "request_id": message["method"], "request": request}
            )
            return (await asyncio.wait_for(self.answers.get(), 10))["result"]

        def is_ready(self):
            return True

        async def connect(self): ...
        async def close(self): ...
        async def end_input(self): ...

    options = sdk.ClaudeAgentOptions(mcp_servers={"toolbox": toolbox.create().sdk_config()})
    async with sdk.ClaudeSDKClient(options, transport := Transport()):
        hello = {
            "protocolVersion": "2025-11-25",
            "capabilities": {},
            "clientInfo": {"name": "t", "version": "1"},
        }
        assert (await transport.ask(rpc("initialize", revision=None, **hello)))["serverInfo"][
            "name"
        ] == "toolbox"
        assert text_of(await transport.ask(call("add", {"a": 4}, number=2, revision=None))) == "5"


async def test_sync_handlers_run_side_by_side():
    everyone = threading.Barrier(50, timeout=20)
    server = Server("s", tools=[Tool("meet", "", obj(), lambda _: everyone.wait())])
    results = await asyncio.gather(*(server.call_tool("meet") for _ in range(50)))
    assert sorted(int(text_of(one)) for one in results) == list(range(50))


@pytest.mark.parametrize(("depth", "refused"), [(97, False), (98, True)])
async def test_nesting_is_counted_outside_strings_only(depth, refused):
    value = ['\\"[[' * 200, "\\", "]]}"]
    for _ in range(depth - 1):
        value = [value]
    answer = await Server("s", tools=[Tool("t", "", obj(), len)]).handle(call("t", {"v": value}))
    assert ("error" in answer) is refused


type Call = Context
type Nickname = Annotated[str, Field(description="What friends say")]
type Blocks = list[dict[str, Any]]


async def test_an_alias_works_as_the_hint_that_it_names():
    server = Server()

    @server.tool
    def greet(name: Nickname, first: Call, second: Call | None = None) -> Blocks:
        return [{"type": "text", "text": f"{name}, {first.caller.name}, {second is first}"}]

    @server.prompt
    def toast(name: Nickname):
        return name

    described = {"description": "What friends say"}
    assert server.get_tool("greet").input_schema["properties"] == {"name": STRING | described}
    assert text_of(await server.call_tool("greet", {"name": "Al"})) == "Al, local, True"
    (prompt,) = (await server.handle(rpc("prompts/list")))["result"]["prompts"]
    assert prompt["arguments"] == [{"name": "name", "required": True, **described}]


async def test_a_frozendict_serves_wherever_a_dict_does(make, api):
    def frozen(value):
        return json.loads(json.dumps(value), object_hook=frozendict)

    server = make(frozen(single(parameter("q"))), **frozen({"header": {"X-Team": "blue"}}))
    await server.call_tool("run", frozen({"q": "a"}))
    assert api.seen[0].target == "/things?q=a" and api.seen[0].headers["x-team"] == "blue"
    server.add_tool(Tool("echo", "Echo", frozen(obj(word=STRING)), frozen))
    assert (await server.call_tool("echo", {"word": "a"}))["structuredContent"] == {"word": "a"}
    assert (await server.call_tool("echo", {"word": []}))["isError"]


@pytest.mark.parametrize("depth", [120, 121, 300])
async def test_a_handlers_deep_value_reaches_a_client(depth):
    text = "[" * depth + "]" * depth
    server = Server(tools=[Tool("deep", "Deep", obj(), lambda _: json.loads(text))])
    async with mcp.Client(server.connect()) as client:
        result = await client.call_tool("deep", {})
    assert result.content[0].text == text
    assert (result.structured_content is not None) == (depth <= 120)


@pytest.mark.parametrize(
    ("module", "use", "extra"),
    [
        ("redis", "Server(store='redis://127.0.0.1', signing_key='k' * 32)", "redis"),
        ("opentelemetry", "Server(tracing=True)", "otel"),
        ("mcp", "Server().connect()", "sdk"),
    ],
)
def test_a_missing_extra_is_named(module, use, extra):
    script = f"import sys; sys.modules[{module!r}] = None; from openapi_mcp import Server; {use}"
    ended = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    last = ended.stderr.splitlines()[-1]
    assert "ConfigError" in last and f"pip install '.[{extra}]'" in last


async def test_a_deep_value_that_a_schema_promises_stays_structured():
    value = json.loads('{"a":' * 150 + "1" + "}" * 150)
    server = Server(tools=[Tool("deep", "Deep", obj(), lambda _: value, output_schema=obj())])
    async with mcp.Client(server.connect()) as client:
        result = await client.call_tool("deep", {})
    assert not result.is_error and result.structured_content == value
