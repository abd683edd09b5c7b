"""Credentials towards the API: the right one arrives, and none is ever shown."""

import asyncio
import base64
import html
import json
import logging
import ssl
from urllib.parse import quote

import jwt
import pytest
import trustme

from openapi_mcp import ConfigError, DocumentError, Server
from tests.identity_provider import CLIENT_ID, CLIENT_SECRET
from tests.support import (
    Api,
    bearer,
    call,
    cli,
    parameter,
    read_and_write,
    reply,
    saved,
    secured,
    single,
    text_of,
    web,
)

BEARER = {"type": "http", "scheme": "bearer"}
CLIENT = {"client_id": CLIENT_ID, "client_secret": CLIENT_SECRET}


def key(where, name):
    return {"type": "apiKey", "in": where, "name": name}


def oauth(provider):
    flows = {"clientCredentials": {"tokenUrl": f"{provider.url}/token", "scopes": {}}}
    return read_and_write(**secured({"o": {"type": "oauth2", "flows": flows}}, [{"o": []}]))


@pytest.mark.parametrize(
    ("scheme", "header", "expected"),
    [
        (key("header", "X-Key"), "X-Key", "a:b c"),
        (key("cookie", "k"), "Cookie", "k=a:b c"),
        (BEARER, "Authorization", "Bearer a:b c"),
        ({"type": "http", "scheme": "basic"}, "Authorization", "Basic YTpiIGM="),
    ],
)
async def test_each_scheme(make, api, monkeypatch, scheme, header, expected):
    monkeypatch.setenv("OPENAPI_MCP_AUTH_PET_AUTH", "a:b c")
    root = secured({"pet-auth": scheme}, [{}, {"pet-auth": []}])
    await make(single(root=root)).call_tool("run")
    await make(single(root=root, security=[])).call_tool("run")
    assert [one.headers[header] for one in api.seen] == [expected, None]


async def test_a_refusal_names_the_missing_variable(make, api):
    api.replies(reply(status=401))
    result = await make(single(root=secured({"a": BEARER}, [{"a": []}]))).call_tool("run")
    assert "OPENAPI_MCP_AUTH_A" in text_of(result)


async def test_a_rotated_file_is_read_again(make, api, monkeypatch, tmp_path):
    monkeypatch.setenv("OPENAPI_MCP_AUTH_A_FILE", str(saved(tmp_path, "\ufeffone\r\n", "secret")))
    server = make(single(root=secured({"a": BEARER}, [{"a": []}])))
    for following in ("two\n", "", "three"):
        await server.call_tool("run")
        saved(tmp_path, following, "secret")
    assert [one.headers["Authorization"] for one in api.seen] == [
        "Bearer one",
        "Bearer two",
        "Bearer two",
    ]


async def test_documents_never_share_credentials(api, monkeypatch, tmp_path):
    spec = saved(tmp_path, single(root=secured({"auth": BEARER}, [{"auth": []}])))
    monkeypatch.setenv("OPENAPI_MCP_AUTH_AUTH", "untied")
    monkeypatch.setenv("OPENAPI_MCP_AUTH_A_AUTH", "of-a")
    specs, urls = [f"a={spec}", f"b={spec}"], [f"a={api.url}/a", f"b={api.url}/b"]
    async with Server.from_openapi(specs, base_url=urls, header="b=X-Key: of-b") as server:
        await server.call_tool("a_run")
        await server.call_tool("b_run")
    arrived = [(one.target, one.headers["Authorization"], one.headers["X-Key"]) for one in api.seen]
    assert arrived == [("/a/things", "Bearer of-a", None), ("/b/things", None, "of-b")]
    with pytest.raises(ConfigError, match="tied"):
        Server.from_openapi(specs, header="X-Key: anyone's")


async def test_redirects_stay_within_the_origin(either, api):
    root = secured({"k": key("query", "key")}, [{"k": []}])
    server = either(single(root=root), auth={"k": {"secret": "s"}})
    with Api() as other:
        api.replies(
            reply(status=307, Location="/moved"), reply(status=302, Location=f"{other.url}/away")
        )
        result = await server.call_tool("run")
    assert [one.target for one in api.seen] == ["/things?key=s", "/moved?key=s"]
    assert result["isError"] and "/away" in text_of(result) and not other.seen


async def test_no_cookie_is_kept(either, api):
    api.replies(reply(Set_Cookie="session=first; Path=/"))
    server = either(single())
    await server.call_tool("run")
    await server.call_tool("run")
    assert api.seen[1].headers["Cookie"] is None


async def test_many_calls_share_one_token_request_and_one_renewal(make, api, provider):
    server = make(oauth(provider), auth={"o": CLIENT | {"scope": "read"}})
    await asyncio.gather(*(server.call_tool("read") for _ in range(20)))
    (first,) = provider.issued
    api.answer = lambda seen: reply(
        status=401 if first["access_token"] in seen.headers["Authorization"] else 200
    )
    results = await asyncio.gather(*(server.call_tool("write") for _ in range(20)))
    assert len(provider.issued) == 2 and not any(one["isError"] for one in results)
    api.replies(reply(status=401))
    assert (await server.call_tool("read"))["isError"] and len(provider.issued) == 3


async def test_a_token_is_renewed_before_it_expires(make, provider):
    provider.life = 2
    server = make(oauth(provider), auth={"o": CLIENT})
    await server.call_tool("read")
    await asyncio.sleep(1.6)
    await server.call_tool("read")
    assert len(provider.issued) == 2


async def test_a_rotated_refresh_token_is_written_back(make, provider, tmp_path):
    file = saved(tmp_path, "planted-first-refresh", "refresh")
    servers = [
        make(oauth(provider), auth={"o": CLIENT | {"refresh_token_file": str(file)}})
        for _ in range(3)
    ]
    results = await asyncio.gather(*(server.call_tool("read") for server in servers))
    assert not any(one["isError"] for one in results)
    assert {file.read_text().strip()} == provider.refresh_tokens


async def test_a_refused_client_reaches_no_api(make, api, provider):
    result = await make(oauth(provider), auth={"o": CLIENT | {"client_secret": "wrong"}}).call_tool(
        "write"
    )
    assert "invalid_client" in text_of(result) and not api.seen


async def test_token_exchange_acts_as_each_caller(make, api, provider):
    settings = {"issuer": provider.url, "audience": "mcp"}
    server = make(oauth(provider), jwt=settings, auth={"o": CLIENT | {"exchange": True}})
    tokens = {name: provider.token(sub=name, aud="mcp") for name in "ab"}
    async with web(server) as client:
        for name in "abab":
            await client.post("/mcp", json=call("read"), headers=bearer(tokens[name]))
    arrived = [
        jwt.decode(one.headers["Authorization"][7:], options={"verify_signature": False})
        for one in api.seen
    ]
    assert [(one["sub"], one["aud"]) for one in arrived] == [(name, "the-api") for name in "abab"]
    assert len(provider.issued) == 2


async def test_each_callers_own_key_arrives(either, api):
    server = either(read_and_write(), forward_header="X-Api-Token:Authorization")
    async with web(server) as client:
        await asyncio.gather(
            *(
                client.post(
                    "/mcp",
                    json=call("read", {"q": f"key-{n % 20}"}),
                    headers={"X-Api-Token": f"key-{n % 20}"},
                )
                for n in range(200)
            )
        )
    assert len(api.seen) == 200
    assert all(one.target == f"/things?q={one.headers['Authorization']}" for one in api.seen)


def test_our_own_token_cannot_be_forwarded(make):
    with pytest.raises(ConfigError, match="pass on"):
        make(single(), forward_header="authorization:X-Other", token_digest="0" * 64)


async def test_private_authorities_and_client_certificates(tmp_path):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.configure_trust(context)
    context.verify_mode = ssl.CERT_REQUIRED
    authority.cert_pem.write_to_path(ca := tmp_path / "ca.pem")
    authority.issue_cert("client.example").private_key_and_cert_chain_pem.write_to_path(
        own := tmp_path / "own.pem"
    )
    with Api(context) as api:
        api.replies(reply(single()))
        async with Server.from_openapi(api.url, ca_file=ca, client_cert=own) as server:
            assert not (await server.call_tool("run"))["isError"]
        with pytest.raises(DocumentError, match="--ca-file"):
            Server.from_openapi(api.url)
        async with Server.from_openapi(single(), base_url=api.url) as server:
            assert "--ca-file" in text_of(await server.call_tool("run"))


async def test_the_proxy_variables(api, monkeypatch):
    monkeypatch.setenv("http_proxy", api.url.replace("//", "//user:pass@"))
    api.replies(reply(single()))
    async with Server.from_openapi("http://api.invalid/spec") as server:
        await server.call_tool("run")
    assert [one.target for one in api.seen] == [
        "http://api.invalid/spec",
        "http://api.invalid/things",
    ]
    assert {one.headers["Proxy-Authorization"] for one in api.seen} == {"Basic dXNlcjpwYXNz"}


def echoes(seen):
    """The request, in each way that an API might quote it."""
    text = f"{seen.target} {seen.headers}"
    said = [text, quote(quote(text)), html.escape(text), json.dumps(text).replace("/", "\\/")]
    said += [base64.b64encode(b"x" * n + text.encode()).decode() for n in range(3)]
    link = f"/next?{quote(text, safe='')}"
    return [
        reply(said),
        reply(said, 500),
        reply("\n".join(said).encode("utf-16"), media="text/plain; charset=utf-16"),
        reply(f"data: {json.dumps(text)}\n\n".encode(), media="text/event-stream"),
        reply([], Link=f'<{link}>; rel="next"', ETag=link),
        reply(status=302, Location=f"https://elsewhere.invalid{link}"),
        reply(status=302, Location=seen.target),
        [f"nonsense {seen.target}\r\n\r\n".encode()],
        [b"HTTP/1.1 200 OK\r\nContent-Length: 99999\r\n\r\n" + text.encode()],
        [],
    ]


@pytest.mark.parametrize("scheme", ["query", "header", "cookie", "bearer", "basic", "o"])
async def test_no_secret_is_ever_shown(either, api, provider, tmp_path, caplog, scheme):
    caplog.set_level(logging.INFO, "authlib")  # the test's provider logs the tokens that it issues
    caplog.set_level(logging.DEBUG)
    spec = oauth(provider)
    schemes = {where: key(where, "k") for where in ("query", "header", "cookie")}
    spec["components"]["securitySchemes"] |= schemes | {
        "bearer": BEARER,
        "basic": {"type": "http", "scheme": "basic"},
    }
    spec["security"] = [{scheme: []}]
    login = (
        CLIENT
        if scheme == "o"
        else {"secret": "user:" * (scheme == "basic") + f"planted/{scheme}+secret"}
    )
    options = {
        "auth": {scheme: login},
        "header": {"X-Own": "Key planted-by-header"},
        "limits": {"retries": 0},
    }
    server = either(
        spec, forward_header="X-Theirs", audit=tmp_path / "audit", metrics=True, **options
    )
    shown = []
    async with web(server, headers={"X-Theirs": "planted-by-caller"}) as client:
        for way in range(10):
            api.answer = lambda seen, way=way: echoes(seen)[way]
            for message in (call("read"), call("write"), call("read", {"_select": "[0]"})):
                shown.append((await client.post("/mcp", json=message)).text)
        shown += [
            (await client.get("/metrics")).text,
            (tmp_path / "audit").read_text(),
            caplog.text,
        ]
    everything = "\n".join(shown)
    forms = ["planted", *(one["access_token"][-30:] for one in provider.issued)]
    assert "[masked]" in shown[0] and "A secret in this answer" in shown[0]
    assert [form for form in forms if form in everything] == []
    for piece in json.loads(shown[0])["result"]["structuredContent"]["result"][4:]:
        for part in piece.split("[masked]"):
            decodings = (base64.b64decode(part[n:][: (len(part) - n) // 4 * 4]) for n in range(4))
            assert not any(b"planted" in one for one in decodings)


async def test_a_short_secret_does_not_rewrite_data(make, api):
    api.replies(reply({"role": "admin"}))
    assert (
        text_of(await make(single(), header="X-Key: admin").call_tool("run")) == '{"role":"admin"}'
    )


def test_a_dry_run_shows_no_secret_however_short(tmp_path, monkeypatch):
    schemes = {
        "q": key("query", "key"),
        "c": key("cookie", "c"),
        "b": {"type": "http", "scheme": "basic"},
    }
    for name in schemes:
        monkeypatch.setenv(f"OPENAPI_MCP_AUTH_{name.upper()}", "zq:zq")
    spec = saved(
        tmp_path, single(parameter("v"), root=secured(schemes, [{name: [] for name in schemes}]))
    )
    done = cli(
        "call", spec, "run", "--dry-run", "--base-url", "https://a.example", "--header", "X-K: zq"
    )
    assert (
        done.stdout.count("MASKED") == 4 and "zq" not in done.stdout and "enE6" not in done.stdout
    )
