"""Arguments become exactly the right request, on both senders."""

import base64
import email.policy
import json
from decimal import Decimal

import httpx
import pytest
import respx

from openapi_mcp import ConfigError, Server
from tests.support import (
    INTEGER,
    STRING,
    array,
    document,
    obj,
    operation,
    parameter,
    single,
    text_of,
)

LIST, MAP = ["a b", "c,d"], {"r": 1, "g": "x/y"}
FILE = {"type": "string", "format": "binary"}
FORM = "application/x-www-form-urlencoded"


@pytest.fixture
def sent(either, api):
    async def run(spec, arguments, **options):
        result = await either(spec, **options).call_tool("run", arguments)
        assert not result["isError"], text_of(result)
        return api.seen[-1]

    return run


@pytest.fixture
def refusal(either, api):
    async def run(spec, arguments, **options):
        result = await either(spec, **options).call_tool("run", arguments)
        assert result["isError"] and not api.seen
        return text_of(result)

    return run


def parts(seen):
    head = f"Content-Type: {seen.headers['Content-Type']}\r\n\r\n".encode()
    message = email.message_from_bytes(head + seen.body, policy=email.policy.HTTP)
    return [
        (
            one.get_param("name", header="content-disposition"),
            one.get_filename(),
            one.get_content_type(),
            one.get_payload(decode=True),
        )
        for one in message.iter_parts()
    ]


@pytest.mark.parametrize(
    ("style", "explode", "value", "expected"),
    [
        ("simple", False, "a/b?é", "a%2Fb%3F%C3%A9"),
        ("simple", False, LIST, "a%20b,c%2Cd"),
        ("simple", False, MAP, "r,1,g,x%2Fy"),
        ("simple", True, MAP, "r=1,g=x%2Fy"),
        ("label", False, LIST, ".a%20b,c%2Cd"),
        ("label", True, MAP, ".r=1.g=x%2Fy"),
        ("matrix", False, 5, ";v=5"),
        ("matrix", False, MAP, ";v=r,1,g,x%2Fy"),
        ("matrix", True, LIST, ";v=a%20b;v=c%2Cd"),
        ("matrix", True, MAP, ";r=1;g=x%2Fy"),
    ],
)
async def test_path_styles(sent, style, explode, value, expected):
    spec = single(parameter("v", "path", {}, style=style, explode=explode), path="/x/{v}")
    assert (await sent(spec, {"v": value})).target == f"/x/{expected}"


@pytest.mark.parametrize(
    ("how", "value", "expected"),
    [
        ({}, LIST, "v=a%20b&v=c%2Cd"),
        ({}, MAP, "r=1&g=x%2Fy"),
        ({}, 1e-7, "v=0.0000001"),
        ({}, Decimal("0.10000000000000000001"), "v=0.10000000000000000001"),
        ({}, 2**70, f"v={2**70}"),
        ({}, [{"a": 1}], "v=%7B%22a%22%3A1%7D"),
        ({"explode": False}, LIST, "v=a%20b,c%2Cd"),
        ({"explode": False}, MAP, "v=r,1,g,x%2Fy"),
        ({"style": "spaceDelimited"}, [1, 2], "v=1%202"),
        ({"style": "pipeDelimited"}, [1, 2], "v=1%7C2"),
        ({"style": "deepObject"}, {"a": {"b": [True]}}, "v%5Ba%5D%5Bb%5D%5B0%5D=true"),
        ({"allowReserved": True}, "a/b:c&d=e+f#[]%2F%", "v=a/b:c%26d%3De%2Bf%23%5B%5D%2F%25"),
        ({"content": {"application/json": {}}}, "x", "v=%22x%22"),
    ],
)
async def test_query_styles(sent, how, value, expected):
    spec = single(parameter("v", "query", {}, **how))
    assert (await sent(spec, {"v": value})).target == f"/things?{expected}"


@pytest.mark.parametrize(
    ("collection", "expected"),
    [
        ("csv", "v=1,2"),
        ("ssv", "v=1%202"),
        ("tsv", "v=1%092"),
        ("pipes", "v=1%7C2"),
        ("multi", "v=1&v=2"),
    ],
)
async def test_collection_formats(sent, collection, expected):
    declared = {"name": "v", "in": "query", **array(INTEGER), "collectionFormat": collection}
    assert (await sent(single(declared, version="2.0"), {"v": [1, 2]})).target.endswith(expected)


async def test_headers_and_cookies(sent):
    spec = single(
        parameter("X-List", "header", array(STRING)),
        parameter("X-Map", "header", {}, explode=True),
        parameter("a", "cookie"),
        parameter("b", "cookie", style="cookie"),
    )
    arguments = {"X-List": ["é", "b"], "X-Map": MAP, "a": "x; y", "b": "p/q"}
    headers = (await sent(spec, arguments, header={"Cookie": "own=1"})).headers
    assert headers["X-List"].encode("latin-1").decode() == "é,b"
    assert headers["X-Map"] == "r=1,g=x/y"
    assert headers["Cookie"] == "own=1; a=x%3B%20y; b=p/q"


async def test_openapi_3_2(sent):
    whole = {"name": "all", "in": "querystring", "content": {FORM: {"schema": obj(a=STRING)}}}
    spec = document({"/t": {"additionalOperations": {"COPY": operation("run", [whole])}}}, "3.2.0")
    seen = await sent(spec, {"all": {"a": "b c"}})
    assert (seen.method, seen.target) == ("COPY", "/t?a=b%20c")


@pytest.mark.parametrize("value", ["", ".", "..", "a/../b", "a\\..\\b", [], ["."]])
async def test_a_path_value_cannot_change_the_address(refusal, value):
    assert "v " in await refusal(single(parameter("v", "path", {}), path="/x/{v}/y"), {"v": value})


async def test_reserved_path_values_span_segments_but_cannot_climb(either, api):
    server = either(single(path="/x/{+name}"))
    assert (await server.call_tool("run", {"name": "a/%2e%2e/b"}))["isError"]
    await server.call_tool("run", {"name": "a/b?c"})
    assert [one.target for one in api.seen] == ["/x/a/b%3Fc"]


async def test_an_exploded_object_cannot_pose_as_another_parameter(refusal):
    spec = single(parameter("filter", schema={"type": "object"}), parameter("tenant"))
    assert "tenant" in await refusal(spec, {"filter": {"tenant": "theirs"}}, set={"tenant": "ours"})


@pytest.mark.parametrize("arguments", [{"ids": []}, {"ids": None}, {"idz": [1]}])
async def test_a_delete_never_loses_its_filter(refusal, arguments):
    assert "ids" in await refusal(
        single(parameter("ids", schema=array(INTEGER)), method="delete"), arguments
    )


async def test_null_is_absent_except_in_a_patch(either, api):
    fields = obj(a=STRING, b=STRING)
    await either(single(body=fields)).call_tool("run", {"a": "x", "b": None})
    result = await either(single(body=fields, method="patch")).call_tool(
        "run", {"a": "x", "b": None}
    )
    assert result["isError"] and [one.body for one in api.seen] == [b'{"a":"x"}']


async def test_an_open_body_takes_more_fields(sent):
    spec = single(body=obj(a=STRING) | {"additionalProperties": INTEGER})
    assert json.loads((await sent(spec, {"a": "x", "n": "5", "_select": "a"})).body) == {
        "a": "x",
        "n": 5,
    }


async def test_an_optional_body_needs_its_required_fields_once_it_is_begun(refusal):
    content = {"application/json": {"schema": obj(["a"], a=STRING, b=STRING)}}
    assert "missing: a" in await refusal(
        single(method="post", requestBody={"content": content}), {"b": "x"}
    )


async def test_a_post_without_a_body_claims_no_type(sent):
    seen = await sent(single(method="post"), {})
    assert seen.headers["Content-Type"] is None and seen.headers["Content-Length"] == "0"


@pytest.mark.parametrize(
    ("media", "schema", "value", "expected"),
    [
        ("application/xml", obj(a=STRING), "<a>é</a>", "<a>é</a>".encode()),
        ("text/plain; charset=iso-8859-1", STRING, "é", b"\xe9"),
        ("application/x-ndjson", obj(a=INTEGER), [{"a": 1}, {"a": 2}], b'{"a":1}\n{"a":2}\n'),
        ("application/json-patch+json", array({}), [{"op": "add"}], b'[{"op":"add"}]'),
        ("image/png", FILE, {"base64": "data:image/png;base64,AP8Q\ngA"}, b"\x00\xff\x10\x80"),
        (FORM, {"type": "object"}, {"a": {"b": 1}, "c": "x y"}, b"a=%7B%22b%22%3A1%7D&c=x%20y"),
    ],
)
async def test_whole_bodies(sent, media, schema, value, expected):
    seen = await sent(single(body=schema, media=media), {"body": value})
    assert (seen.body, seen.headers["Content-Type"]) == (expected, media)


async def test_multipart(sent):
    schema = obj(files=array(FILE), tags=array(STRING), meta=obj(a=INTEGER), ids=array(INTEGER))
    spec = single(body=schema, media="multipart/form-data", encoding={"ids": {"explode": False}})
    files = [
        {"text": "hi", "filename": "a.txt"},
        {"base64": "AP8=", "filename": 'b".bin', "type": "x/y"},
    ]
    assert parts(
        await sent(spec, {"files": files, "tags": ["p", "q"], "meta": {"a": 1}, "ids": [1, 2]})
    ) == [
        ("files", "a.txt", "text/plain", b"hi"),
        ("files", "b%22.bin", "x/y", b"\x00\xff"),
        ("tags", None, "text/plain", b"p"),
        ("tags", None, "text/plain", b"q"),
        ("meta", None, "application/json", b'{"a":1}'),
        ("ids", None, "text/plain", b"1,2"),
    ]


@pytest.mark.parametrize(
    "file",
    [
        {},
        {"base64": "!!"},
        {"base64": "AA==", "text": "a"},
        {"path": "a"},
        {"text": "a", "type": "a\r\nb: c"},
    ],
)
async def test_bad_files(refusal, file):
    assert "body" in await refusal(
        single(body=FILE, media="application/octet-stream"), {"body": file}
    )


async def test_the_files_folder(make, api, tmp_path):
    (folder := tmp_path / "files").mkdir()
    (folder / "a.bin").write_bytes(b"\x00\x01")
    (tmp_path / "outside").write_text("private")
    (folder / "link").symlink_to(tmp_path / "outside")
    server = make(single(body=FILE, media="application/octet-stream"), files=folder, stdio=True)
    for path in ("../outside", str(tmp_path / "outside"), "link", "absent", "."):
        assert (await server.call_tool("run", {"body": {"path": path}}))["isError"]
    await server.call_tool("run", {"body": {"path": "a.bin"}})
    assert [one.body for one in api.seen] == [b"\x00\x01"]
    with pytest.raises(ConfigError, match="--stdio"):
        make(single(), files=folder)


async def test_set_fills_and_hides(either, api):
    spec = single(parameter("org", "path"), parameter("api-version", schema=INTEGER), path="/{org}")
    server = either(spec, set=["org=acme", "api-version=7"])
    assert list(server.get_tool("run").input_schema["properties"]) == ["_select"]
    assert (await server.call_tool("run", {"org": "other"}))["isError"]
    await server.call_tool("run")
    assert [one.target for one in api.seen] == ["/acme?api-version=7"]
    for given, words in (("orgs=x", "'org'"), ("api-version=x", "integer")):
        with pytest.raises(ConfigError, match=words):
            either(spec, set=given)


async def test_accept_can_be_chosen(sent):
    responses = {"200": {"description": "", "content": {"text/csv": {}, "application/json": {}}}}
    assert (await sent(single(responses=responses), {})).headers["Accept"] == "application/json"
    assert (await sent(single(responses=responses), {"_accept": "text/csv"})).headers[
        "Accept"
    ] == "text/csv"


@pytest.mark.parametrize(
    ("servers", "options", "expected"),
    [
        ([{"url": "https://api.example/v1/"}], {}, "https://api.example/v1/things"),
        (
            [{"url": "https://api.example/v1"}],
            {"base_url": "https://stage.example"},
            "https://stage.example/things",
        ),
        (
            [{"url": "/v1"}],
            {"base_url": "https://stage.example"},
            "https://stage.example/v1/things",
        ),
        (
            [{"url": "/v1"}],
            {"base_url": "https://stage.example/v2"},
            "https://stage.example/v2/things",
        ),
        (
            [{"url": "https://{zone}.example", "variables": {"zone": {"default": "eu"}}}],
            {"server_var": "zone=us"},
            "https://us.example/things",
        ),
    ],
)
@pytest.mark.parametrize("level", ["root", "operation"])
async def test_servers_with_respx(servers, options, expected, level):
    spec = single(root={"servers": servers}) if level == "root" else single(servers=servers)
    async with respx.mock() as mock, httpx.AsyncClient(auth=("user", "pass")) as client:
        route = mock.get(expected).respond(json={})
        await Server.from_openapi(spec, client=client, **options).call_tool("run")
        assert (
            route.calls.last.request.headers["Authorization"]
            == "Basic " + base64.b64encode(b"user:pass").decode()
        )


async def test_a_timeout_of_the_users_client_is_a_result():
    async with respx.mock() as mock, httpx.AsyncClient(base_url="https://api.example") as client:
        mock.post("https://api.example/things").mock(side_effect=httpx.ReadTimeout)
        result = await Server.from_openapi(single(method="post"), client=client).call_tool("run")
    assert "in time" in text_of(result) and "may have happened" in text_of(result)
