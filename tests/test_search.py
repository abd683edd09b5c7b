"""Search mode. How well it ranks on real documents is in test_corpus.py."""

import json

import pytest

from openapi_mcp import Caller, Refusal, Server
from tests.support import (
    INTEGER,
    PETS,
    STRING,
    array,
    call,
    document,
    obj,
    operation,
    parameter,
    text_of,
    web,
)


async def found(server, query, **details):
    result = await server.call_tool("search_operations", {"query": query}, **details)
    return [hit["name"] for hit in result["structuredContent"]["operations"]]


def test_four_small_tools_whatever_the_size():
    spec = document({f"/thing{n}": {"get": operation(f"get{n}")} for n in range(500)})
    tools = Server.from_openapi(spec, mode="search").to_dict()["tools"]
    assert [one["annotations"]["readOnlyHint"] for one in tools] == [True, True, True, False]
    assert len(json.dumps(tools)) < 1500 * 2


@pytest.mark.parametrize(
    ("query", "best"),
    [
        ("get rid of a pet", "deletePet"),
        ("register a new pet", "createPet"),
        ("which pets are sold?", "listPets"),
        ("getPet", "getPet"),
    ],
)
async def test_the_verb_picks_the_method(make, query, best):
    assert (await found(make(PETS, mode="search"), query))[0] == best


async def test_a_name_brings_the_operation_that_finds_its_id(make):
    by_id = [parameter("ship_id", "path", INTEGER)]
    paths = {"/search/ships": {"get": operation("lookUp", [parameter("q")])}}
    paths["/ships/{ship_id}/hold"] = {
        "get": operation("hold", by_id, answer=array(obj(cargo=STRING)))
    }
    paths["/ports"] = {"get": operation("ports")}
    assert await found(make(document(paths), mode="search"), "what cargo is on the Mary Rose") == [
        "hold",
        "lookUp",
    ]


async def test_describing_and_calling(make, api):
    server = make(PETS, mode="search")
    hit = (await server.call_tool("search_operations", {"query": "add a pet", "limit": 1}))[
        "structuredContent"
    ]
    assert (
        hit["operations"][0]["arguments"]
        == 'name: string, species: string, status?: "available"|"sold"'
    )
    described = (await server.call_tool("describe_operation", {"name": "listPets"}))[
        "structuredContent"
    ]
    assert described["response"] == [
        {"name": "string", "species": "string", "status": "string", "id": "integer"}
    ]
    delete = {"name": "deletePet", "arguments": '{"pet_id": "3"}'}
    assert "call_operation" in text_of(await server.call_tool("call_read_operation", delete))
    assert "'deletePet'" in text_of(await server.call_tool("call_operation", {"name": "deletPet"}))
    assert "pet_id" in text_of(await server.call_tool("call_operation", {"name": "deletePet"}))
    await server.call_tool("call_operation", delete)
    assert [(one.method, one.target) for one in api.seen] == [("DELETE", "/pets/3")]


async def test_filters_rules_and_audit_apply_to_the_real_operation(make, api, tmp_path):
    rules = [{"callers": ["few"], "call": ["getPet"]}, {"callers": ["local"], "call": ["*"]}]
    server = make(
        PETS,
        mode="search",
        exclude="deletePet",
        access=rules,
        confirm="createPet",
        audit=tmp_path / "a",
    )
    few = {"caller": Caller("few")}
    assert await found(server, "pet", **few) == ["getPet"] and "deletePet" not in await found(
        server, "delete pet"
    )
    assert (await server.call_tool("describe_operation", {"name": "listPets"}, **few))["isError"]
    assert (
        await server.call_tool("call_operation", {"name": "deletePet", "arguments": {"pet_id": 1}})
    )["isError"]
    with pytest.raises(Refusal, match="elicitation"):
        await server.call_tool(
            "call_operation", {"name": "createPet", "arguments": {"name": "a", "species": "b"}}
        )
    with pytest.raises(Refusal, match="listPets"):
        await server.call_tool("call_read_operation", {"name": "listPets"}, **few)
    await server.aclose()
    assert not api.seen and '"tool":"listPets","outcome":"denied"' in (tmp_path / "a").read_text()


async def test_the_operation_is_mirrored_in_a_header(make):
    async with web(
        make(PETS, mode="search"), headers={"Mcp-Param-Operation": "listPets"}
    ) as client:
        answers = [
            await client.post("/mcp", json=call("call_operation", {"name": name}))
            for name in ("listPets", "deletePet")
        ]
    assert [one.status_code for one in answers] == [200, 400]
