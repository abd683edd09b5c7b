"""Who may call what: tokens, JWTs, rules and confirmations."""

import asyncio
import hashlib
import time
import tomllib

import jwt
import mcp
import pytest
from mcp.client.auth.extensions.client_credentials import ClientCredentialsOAuthProvider

from openapi_mcp import Caller, ConfigError, Refusal
from tests import toolbox
from tests.identity_provider import CLIENT_ID, CLIENT_SECRET
from tests.support import (
    CAPABILITIES,
    PETS,
    bearer,
    call,
    cli,
    free_port,
    read_and_write,
    rpc,
    saved,
    serving,
    text_of,
    web,
)

CAN_ASK = {CAPABILITIES: {"elicitation": {}}}
YES = {"confirm": {"action": "accept", "content": {}}}


def token(name, **more):
    return {"name": name, "digest": hashlib.sha256(name.encode()).hexdigest(), **more}


async def test_tokens(make, api):
    server = make(
        read_and_write(), tokens=[token("good"), token("old", expires="2020-01-01T00:00:00Z")]
    )
    async with web(server, "192.0.2.1", "http://mcp.example") as far, web(server) as near:
        for headers in ({}, bearer("wrong"), bearer("old"), bearer(token("good")["digest"])):
            refused = await near.post("/mcp", json=call("read"), headers=headers)
            assert refused.status_code == 401 and refused.headers["WWW-Authenticate"].startswith(
                "Bearer"
            )
        assert not api.seen
        listed = await far.post("/mcp", json=rpc("tools/list"), headers=bearer("good"))
        await far.post("/mcp", json=call("read"), headers=bearer("good"))
    assert (
        listed.json()["result"]["cacheScope"] == "private"
        and api.seen[0].headers["Authorization"] is None
    )


async def test_the_token_command_prints_what_admits_its_token(make):
    printed = cli("token", "--name", 'a "b"', "--scope", "read", "--expires", "30d").stdout
    config = tomllib.loads(printed[printed.index("[[tokens]]") :])
    async with web(
        make(read_and_write(), **config), headers=bearer(printed.split("\n")[2])
    ) as client:
        assert (await client.post("/mcp", json=call("read"))).status_code == 200


async def test_scopes(make, api):
    tokens = [token("reader", scopes=["read"]), token("nobody")]
    rules = [
        {"scopes": ["read"], "call": ["method:GET"], "list": ["*"]},
        {"scopes": ["write"], "call": ["*"]},
    ]
    async with web(make(read_and_write(), tokens=tokens, access=rules)) as client:

        def post(message, who):
            return client.post("/mcp", json=message, headers=bearer(who))

        listed = [
            (await post(rpc("tools/list"), who)).json()["result"]["tools"]
            for who in ("reader", "nobody")
        ]
        assert list(map(len, listed)) == [2, 0]
        denied = await post(call("write"), "reader")
        assert denied.status_code == 403 and 'scope="write"' in denied.headers["WWW-Authenticate"]
        assert "read" not in (await post(call("rea"), "nobody")).json()["error"]["message"]
        assert not api.seen and (await post(call("read"), "reader")).status_code == 200


async def test_rules_cover_resources_prompts_completions_and_subscriptions():
    server = toolbox.create(
        access=[{"call": ["path:notes://books/1*"]}], limits={"subscription_seconds": 0.05}
    )
    completion = {
        "ref": {"type": "ref/prompt", "name": "review"},
        "argument": {"name": "tone", "value": ""},
    }
    for message in (
        rpc("resources/read", uri="notes://books/2"),
        rpc("prompts/get", name="review"),
        rpc("completion/complete", **completion),
    ):
        assert (await server.handle(message))["error"]["code"] == 403
    assert "result" in await server.handle(rpc("resources/read", uri="notes://books/12"))
    assert (await server.handle(rpc("prompts/list")))["result"]["prompts"] == []
    wanted = {
        "promptsListChanged": True,
        "resourceSubscriptions": ["notes://first", "notes://books/1"],
    }
    async with web(server) as client:
        stream = (
            await client.post("/mcp", json=rpc("subscriptions/listen", notifications=wanted))
        ).text
    assert '"notifications":{"resourceSubscriptions":["notes://books/1"]}' in stream


async def test_a_custom_authenticator_and_authorizer(make):
    async def authenticator(headers):
        return Caller(headers["x-user"]) if "x-user" in headers else None

    server = make(
        read_and_write(),
        authenticator=authenticator,
        authorizer=lambda caller, action, labels: labels.name == caller.name,
    )
    async with web(server) as client:
        answers = [
            await client.post("/mcp", json=call("read"), headers=one)
            for one in ({}, {"X-User": "write"}, {"X-User": "read"})
        ]
    assert [one.status_code for one in answers] == [401, 403, 200]


async def test_jwts(make, api, provider):
    server = make(
        read_and_write(), jwt={"issuer": provider.url, "audience": "the-api", "scopes": ["mcp"]}
    )
    claims = jwt.decode(provider.token(scope="mcp"), options={"verify_signature": False})
    forged = [
        jwt.encode(claims, jwt.PyJWK({"kty": "oct", "k": "k" * 44}), "HS256"),
        jwt.encode(claims, None, "none"),
        "a.b.c",
        provider.token()[:-6],
    ]
    wrong = [
        {"aud": "other"},
        {"iss": "https://other.example"},
        {"exp": time.time() - 1},
        {"exp": None},
        {"sub": None},
    ]
    async with web(server) as client:

        async def status(text):
            return (await client.post("/mcp", json=call("read"), headers=bearer(text))).status_code

        for text in (*forged, *(provider.token(scope="mcp", **one) for one in wrong)):
            assert await status(text) == 401
        assert await status(provider.token()) == 403 and not api.seen
        assert await status(before := provider.token(scope="mcp")) == 200
        provider.rotate_key()
        assert (await status(provider.token(scope="mcp")), await status(before)) == (200, 401)


async def test_a_key_server_that_is_down_denies(make, api, provider):
    server = make(
        read_and_write(), jwt={"issuer": provider.url, "audience": "the-api", "keys_seconds": 0.3}
    )
    async with web(server, headers=bearer(provider.token())) as client:
        assert (await client.post("/mcp", json=call("read"))).status_code == 200
        provider.is_up = False
        await asyncio.sleep(0.4)
        assert (await client.post("/mcp", json=call("read"))).status_code == 503
    assert len(api.seen) == 1


async def test_the_official_client_gets_in_from_the_401_alone(api, provider, tmp_path):
    class Storage:
        async def get_tokens(self): ...
        async def set_tokens(self, tokens): ...
        async def get_client_info(self): ...
        async def set_client_info(self, info): ...

    port = free_port()
    provider.audience = url = f"http://127.0.0.1:{port}/mcp"
    config = saved(
        tmp_path,
        f'jwt = {{ issuer = "{provider.url}", audience = "{url}", scopes = ["mcp"] }}',
        "c.toml",
    )
    with serving(PETS, "--base-url", api.url, "--config", config, port=port):
        auth = ClientCredentialsOAuthProvider(
            url, Storage(), CLIENT_ID, CLIENT_SECRET, issuer=provider.url
        )
        async with mcp.Client(url, auth=auth) as client:
            assert not (await client.call_tool("listPets")).is_error


async def test_an_approval_is_for_one_caller_these_arguments_and_one_call(make, api):
    server = make(read_and_write(), confirm="method:POST")

    async def write(arguments=None, who="a", **more):
        answer = await server.handle(
            call("write", arguments or {"q": "x\u202e"}, meta=CAN_ASK, **more), caller=Caller(who)
        )
        return answer.get("result") or answer["error"]

    asked = await write(inputResponses=YES)
    assert '"q": "x\\u202e"' in asked["inputRequests"]["confirm"]["params"]["message"]
    approved = {"requestState": asked["requestState"], "inputResponses": YES}
    assert "code" in await write({"q": "other"}, **approved) and "code" in await write(
        who="b", **approved
    )
    declined = await write(
        requestState=asked["requestState"], inputResponses={"confirm": {"action": "decline"}}
    )
    assert "did not approve" in text_of(declined) and not api.seen
    twice = await asyncio.gather(write(**approved), write(**approved))
    assert ["code" in one for one in twice] == [False, True] and len(api.seen) == 1
    with pytest.raises(Refusal, match="elicitation"):
        await server.call_tool("write")
    assert not (await server.call_tool("read"))["isError"]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"confirm": "*", "workers": 2}, "shared store"),
        ({"store": "redis://127.0.0.1:1"}, "signing_key"),
        ({"token_digest": "a token"}, "64 hex"),
        (
            {"jwt": {"issuer": "https://a.example", "audience": "a", "algorithms": ["HS256"]}},
            "algorithms",
        ),
        ({"jwt": {"issuer": "http://a.example", "audience": "a"}}, "https"),
        ({"limits": {"rat": 1}}, "'rate'"),
    ],
)
def test_unsafe_settings_stop_the_start(make, options, words):
    with pytest.raises(ConfigError, match=words):
        make(read_and_write(), **options)
