"""Documents as people write and save them, and the tools that they give."""

import json

import pydantic_core
import pytest
import yaml

from openapi_mcp import ConfigError, DocumentError, Server
from tests.support import (
    INTEGER,
    PETS,
    STRING,
    array,
    document,
    obj,
    operation,
    parameter,
    reply,
    saved,
    single,
    text_of,
)

TEXT = PETS.read_text()
AS_JSON = json.dumps(yaml.safe_load(TEXT))


def tools(spec, **options):
    return {tool["name"]: tool for tool in Server.from_openapi(spec, **options).to_dict()["tools"]}


def codes(spec, **options):
    return [
        one.code
        for one in Server.from_openapi(spec, **options).assembly.apis[0].catalogue.diagnostics
    ]


def ref(name):
    return {"$ref": f"#/components/schemas/{name}"}


@pytest.mark.parametrize(
    "data",
    [
        TEXT.encode("utf-8-sig"),
        TEXT.encode("utf-16"),
        TEXT.replace("\n", "\r\n").encode(),
        TEXT.replace("3.1.0", "3.1").replace('"200"', "200").encode(),
        f"---\n{TEXT}\n---\n".encode(),
        AS_JSON.encode("utf-8-sig"),
        f"\n  {AS_JSON}\n\n".encode(),
    ],
    ids=range(7),
)
def test_a_file_as_people_save_it(tmp_path, data):
    (path := tmp_path / "api.txt").write_bytes(data)
    assert tools(path) == tools(PETS)


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 40))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "empty"),
        ("<!doctype html><p>", "HTML"),
        ("asyncapi: 3.0.0", "AsyncAPI"),
        ("arazzo: 1.0.0", "Arazzo"),
        ('{"openapi": "3.0.0",\n"paths": {]}', r"api.json:2"),
        ("openapi: 3.0.0\ninfo:\n  a: b\n c: [", r"api.json:4"),
        ("openapi: 4.0.0", "4.0.0"),
        ("openapi: 3.0.0\n\0", "NUL"),
        ("[" * 100_000, "nest"),
        ("- " * 30_000, "nest"),
        (BOMB, "document_aliases"),
    ],
    ids=range(11),
)
def test_what_cannot_be_read_says_why(tmp_path, text, words):
    with pytest.raises(DocumentError, match=words):
        Server.from_openapi(saved(tmp_path, text))


def test_size_has_a_limit():
    with pytest.raises(DocumentError, match="document_size"):
        Server.from_openapi(PETS, limits={"document_size": 100})


def test_references_stay_near_the_document(tmp_path):
    saved(tmp_path, {"type": "integer"}, "far/n.json")
    spec = saved(
        tmp_path, single(parameter("n", schema={"$ref": "../far/n.json"})), "near/api.json"
    )
    assert codes(spec) == ["broken-reference"]
    assert (
        tools(spec, allow_refs=tmp_path / "far")["run"]["inputSchema"]["properties"]["n"] == INTEGER
    )


async def test_a_fetched_document_has_relative_servers_and_references(api):
    spec = single(
        parameter("n", schema={"$ref": "n.json"}),
        parameter("f", schema={"$ref": "file:///etc/hostname"}),
        root={"servers": [{"url": "../v2"}]},
    )
    api.answer = lambda seen: reply(
        {"/docs/api.json": spec, "/docs/n.json": INTEGER}.get(seen.target, {})
    )
    async with Server.from_openapi(f"{api.url}/docs/api.json") as server:
        await server.call_tool("run", {"n": "5"})
    assert api.seen[-1].target == "/v2/things?n=5"
    assert codes(f"{api.url}/docs/api.json") == ["broken-reference"]


def test_self_names_the_documents_files(tmp_path):
    saved(tmp_path, INTEGER, "n.json")
    field = parameter("n", schema={"$ref": "https://docs.example/v1/n.json"})
    spec = saved(
        tmp_path, single(field, version="3.2.0", root={"$self": "https://docs.example/v1/api"})
    )
    assert tools(spec)["run"]["inputSchema"]["properties"]["n"] == INTEGER


def test_overlays(tmp_path):
    actions = [
        {"target": "$.paths.*.delete", "remove": True},
        {"target": "$.paths['/pets'].get", "update": {"x-mcp": {"name": "browse"}}},
        {"target": "$.nothing", "remove": True},
    ]
    overlay = saved(tmp_path, {"overlay": "1.0.0", "actions": actions})
    assert list(tools(PETS, overlay=overlay)) == ["browse", "createPet", "getPet"]
    assert codes(PETS, overlay=overlay) == ["overlay-no-match"]


def test_names_do_not_depend_on_order():
    paths = {
        "/a": {"get": operation("same")},
        "/b": {"get": operation("same")},
        "/c/{id}": {"get": {}},
    }
    paths |= {"/d": {"get": operation("9 lives." + "x" * 60)}}
    forward, backward = tools(document(paths)), tools(document(dict(reversed(paths.items()))))
    assert forward == backward and len(forward) == 4 and "get_c_id" in forward
    assert all(len(name) <= 48 and name[0].isalpha() for name in forward)


@pytest.mark.parametrize(
    ("method", "name", "more", "effect"),
    [
        ("get", "listTokens", {}, "read"),
        ("get", "auth_revoke", {}, "write"),
        ("get", "getLogoutPage", {}, "read"),
        ("put", "replace", {}, "write"),
        ("delete", "drop", {}, "destructive"),
        ("post", "search", {"x-mcp": {"effect": "read"}}, "read"),
    ],
)
def test_effects(method, name, more, effect):
    server = Server.from_openapi(document({"/x": {method: operation(name, **more)}}))
    assert server.get_tool(name).labels.effect == effect
    assert server.to_dict()["tools"][0]["annotations"]["readOnlyHint"] is (effect == "read")


def test_filters():
    assert list(tools(PETS, read_only=True, exclude="path:/pets/*")) == ["listPets"]
    assert list(tools(PETS, include=["method:delete", "create*"])) == ["createPet", "deletePet"]
    with pytest.raises(ConfigError, match="listPets"):
        tools(PETS, include="listPet")


def test_a_large_schema_keeps_every_argument_and_stays_small():
    levels = {f"L{n}": obj(**{f"f{i}": ref(f"L{n + 1}") for i in range(8)}) for n in range(12)}
    state = STRING | {"enum": ["a", "b"], "description": "The state."}
    root = {"components": {"schemas": levels | {"L12": STRING, "State": state}}}
    schema = tools(single(body=obj(tree=ref("L0"), state=ref("State")), root=root))["run"][
        "inputSchema"
    ]
    assert len(json.dumps(schema)) < 64_000 and schema["properties"]["state"] == state


@pytest.mark.parametrize(
    "schemas",
    [
        {"A": ref("B"), "B": ref("A")},
        {"A": {"allOf": [ref("B")]}, "B": {"allOf": [ref("A"), obj(a=STRING)]}},
        {"A": {"oneOf": [ref("B"), STRING]}, "B": {"oneOf": [ref("A"), obj(a=STRING)]}},
        {"A": {"type": "thing", "properties": {"a": 5}, "required": True, "minimum": "x"}},
    ],
)
async def test_circular_and_broken_schemas_still_give_a_tool(make, api, schemas):
    spec = single(body=obj(field=ref("A")), root={"components": {"schemas": schemas}})
    result = await make(spec).call_tool("run", {"field": {"a": "x"}})
    assert not result["isError"] and json.loads(api.seen[0].body) == {"field": {"a": "x"}}


async def test_nested_unions_are_explained_quickly(make):
    schema, value = INTEGER, "wrong"
    schemas = {}
    for level in range(25):
        schemas[f"L{level}"] = {
            "anyOf": [obj(["a"], a=schema), obj(["b"], b=schema), array(schema)]
        }
        schema, value = ref(f"L{level}"), {"a": value}
    server = make(single(body=obj(x=schema), root={"components": {"schemas": schemas}}))
    assert "x.a" in text_of(await server.call_tool("run", {"x": value}))


async def test_a_common_pattern_is_mended_and_enforced(make):
    server = make(single(parameter("q", schema=STRING | {"pattern": r"^[\w-.]+$"})))
    assert [(await server.call_tool("run", {"q": q}))["isError"] for q in ("a-b.c", "a b")] == [
        False,
        True,
    ]


def test_an_invalid_mirror_is_dropped():
    good, bad = STRING | {"x-mcp-header": "Zone"}, {"type": "number", "x-mcp-header": "N"}
    spec = single(parameter("a", schema=good), parameter("b", schema=bad))
    fields = tools(spec)["run"]["inputSchema"]["properties"]
    assert (fields["a"], fields["b"], codes(spec)) == (
        good,
        {"type": "number"},
        ["invalid-mcp-header"],
    )


@pytest.mark.parametrize("keyword", ["default", "const", "enum"])
@pytest.mark.parametrize("depth", [32, 33, 5000])
async def test_a_deep_value_in_a_schema_costs_no_client_its_tools(make, tmp_path, keyword, depth):
    text = json.dumps(single(body=obj(grid={keyword: "HERE"})))
    server = make(saved(tmp_path, text.replace('"HERE"', "[" * depth + "]" * depth)))
    (tool,) = pydantic_core.from_json(json.dumps(server.to_dict()))["tools"]
    assert (keyword in tool["inputSchema"]["properties"]["grid"]) == (depth == 32)
    codes = [one.code for one in server.assembly.apis[0].catalogue.diagnostics]
    assert codes == ["invalid-schema"] * (depth > 32)
    assert not (await server.call_tool("run"))["isError"]


@pytest.mark.parametrize("title", ["Acme's API", "Acme\u2019s REST API", "Acme API v2"])
def test_the_servers_name_comes_from_the_title(title):
    assert Server.from_openapi(single() | {"info": {"title": title, "version": "1"}}).name == "acme"
