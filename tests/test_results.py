"""Responses become results that hold everything, and big ones can be narrowed."""

import base64
import json
import time
from decimal import Decimal
from pathlib import Path

import pydantic_core
import pytest

from tests.support import INTEGER, STRING, array, obj, parameter, reply, single, text_of

ITEMS = [{"id": number, "text": "x" * 50} for number in range(100)]


@pytest.fixture
def result_for(either, api):
    async def run(answer, arguments=None, spec=None, **options):
        api.replies(answer)
        return await either(spec or single(), **options).call_tool("run", arguments)

    return run


@pytest.mark.parametrize(
    ("body", "structured"),
    [
        (b'{"a":\n 1}', {"a": 1}),
        (b"[1]", {"result": [1]}),
        (b"null", {"result": None}),
        (b'{"_response": 1}', {"result": {"_response": 1}}),
        (b'{"a": {"_response": 1}}', {"a": {"_response": 1}}),
        (b'\xef\xbb\xbf{"a": 1}', {"a": 1}),
        (b'{"n": 0.10000000000000000001}', {"n": Decimal("0.10000000000000000001")}),
        (b"", {"_response": {"status": 200}}),
    ],
)
async def test_json_is_whole_in_both_forms(result_for, body, structured):
    result = await result_for(reply(body))
    assert (
        result["structuredContent"]
        == structured
        == json.loads(text_of(result), parse_float=Decimal)
    )


@pytest.mark.parametrize(
    "written",
    [
        json.dumps(ITEMS),
        json.dumps(ITEMS, indent="\t"),
        json.dumps(ITEMS, separators=(",", ":")) + "\r\n",
        json.dumps(ITEMS, separators=(",", ":"))[:-1] + "\n]",
        json.dumps(ITEMS, separators=(",", ":"))[:-1] + "\r]",
    ],
    ids=["spaced", "indented", "a last line end", "a late newline", "a late return"],
)
async def test_long_json_loses_its_spacing(result_for, written):
    result = await result_for(reply(written.encode()))
    assert text_of(result) == json.dumps({"result": ITEMS}, separators=(",", ":"))


@pytest.mark.parametrize("end", ["", ",]", "]]", ",NaN]", ",01]", ',"\\x"]', ',"\t"]', '],"id":2'])
async def test_long_json_that_goes_wrong_late_is_text(result_for, end):
    written = json.dumps(ITEMS, separators=(",", ":"))[:-1] + end
    result = await result_for(reply(written.encode()))
    assert text_of(result) == written and "structuredContent" not in result


@pytest.mark.parametrize(
    ("media", "body", "kind"),
    [
        ("image/webp", b"\x00\xff", "image"),
        ("audio/mpeg", b"\x00\xff", "audio"),
        ("image/tiff", b"\x00\xff", "resource"),
        ("application/json", b"PK\x00\xff", "resource"),
        ("text/plain", b"\xff\xfe\x00", "resource"),
        ("", b"\x00\xff", "resource"),
    ],
)
async def test_bytes_arrive_intact(result_for, media, body, kind):
    (block,) = (await result_for(reply(body, media=media)))["content"]
    assert block["type"] == kind
    assert base64.b64decode(block.get("data") or block["resource"]["blob"]) == body


@pytest.mark.parametrize("body", [b'{"a": NaN}', b'"\\ud800"'])
async def test_json_that_clients_cannot_parse_is_text(result_for, body):
    assert text_of(await result_for(reply(body))) == body.decode()


@pytest.mark.parametrize("depth", [120, 121, 300, 5000])
async def test_deep_json_reaches_a_client(result_for, depth):
    body = r'{"\"]}\\":' * depth + "1" + "}" * depth
    result = await result_for(reply(body.encode()))
    assert text_of(result) == body
    assert ("structuredContent" in result) == (depth <= 120)
    assert pydantic_core.from_json(json.dumps({"result": result})) == {"result": result}


async def test_headers_stand_in_both_forms(result_for):
    result = await result_for(reply(b"slow down", 429, "text/plain", Retry_After="900", ETag='"é"'))
    assert result["isError"] and "429" in text_of(result) and "900" in text_of(result)
    assert result["structuredContent"]["result"] == "slow down"
    assert result["structuredContent"]["_response"]["retry_after"] == "900"


async def test_finished_streams(result_for):
    events = reply(
        b': hi\r\nevent: a\r\ndata: {"n":\r\ndata: 1}\r\n\r\ndata: [DONE]\n\n',
        media="text/event-stream",
    )
    assert (await result_for(events))["structuredContent"] == {
        "result": [{"event": "a", "data": {"n": 1}}, {"data": "[DONE]"}],
        "_response": {"stream": "complete"},
    }
    lines = await result_for(reply(b'{"a":1}\n\n{"a":2}', media="application/jsonl"))
    assert lines["structuredContent"]["result"] == [{"a": 1}, {"a": 2}]


async def test_a_stream_is_collected_until_the_deadline(result_for):
    def pieces():
        yield b'HTTP/1.1 200 OK\r\nContent-Type: application/x-ndjson\r\n\r\n{"a":1}\n{"a"'
        time.sleep(5)

    result = await result_for(pieces(), timeout=1)
    assert not result["isError"] and result["structuredContent"]["result"] == [{"a": 1}]
    assert "deadline" in result["structuredContent"]["_response"]["stream"]


async def test_downloads_are_saved_and_overwrite_nothing(make, api, tmp_path):
    (tmp_path / "a.tar.gz").write_text("mine")
    api.replies(
        reply(
            b"\x00\x01",
            media="application/gzip",
            Content_Disposition='attachment; filename="../a.tar.gz"',
        )
    )
    result = await make(single(), files=tmp_path, stdio=True).call_tool("run")
    path = Path(result["structuredContent"]["path"])
    assert (path.parent, path.name, path.read_bytes()) == (tmp_path, "a-2.tar.gz", b"\x00\x01")
    assert (tmp_path / "a.tar.gz").read_text() == "mine"


async def test_output_schemas_include_the_wrapping_and_are_enforced(make, api):
    server = make(single(answer=array(obj(["id"], id=INTEGER))), output_schemas=True)
    tool = server.to_dict()["tools"][0]
    assert tool["outputSchema"]["required"] == ["result"] and not tool["inputSchema"]["properties"]
    api.replies(reply([{"id": 1}], ETag="1"), reply([{"id": "one"}]))
    assert not (await server.call_tool("run"))["isError"]
    strayed = await server.call_tool("run")
    assert strayed["isError"] and "one" in text_of(strayed) and "structuredContent" not in strayed


PAGED = [parameter("state"), parameter("page", schema=INTEGER), parameter("limit", schema=INTEGER)]


@pytest.mark.parametrize(
    ("parameters", "answer", "following"),
    [
        (
            PAGED,
            reply([], Link='<?page=1>; rel="prev", </t?page=3&state=a,b>; rel="next last"'),
            {"page": 3, "state": "a,b"},
        ),
        (PAGED, reply([], Link="</t?page=2&unknown=1>; rel=next"), {"page": 2}),
        (PAGED, reply([], Link="</t?limit=5&unknown=1>; rel=next"), None),
        (PAGED, reply({"next": "/things?page=4"}), {"page": 4}),
        (PAGED, reply({"page": 1, "total_pages": 2}), {"page": 2}),
        (PAGED, reply({"page": 2, "total_pages": 2}), None),
        ([parameter("pageToken")], reply({"nextPageToken": "t"}), {"pageToken": "t"}),
        (
            [parameter("cursor")],
            reply({"response_metadata": {"next_cursor": "c"}}),
            {"cursor": "c"},
        ),
        ([parameter("cursor")], reply({"response_metadata": {"next_cursor": ""}}), None),
        (
            [parameter("starting_after")],
            reply({"data": [{"id": "a"}, {"id": "b"}], "has_more": True}),
            {"starting_after": "b"},
        ),
        (
            [parameter("page[number]", schema=INTEGER)],
            reply({"links": {"next": "?page%5Bnumber%5D=2"}}),
            {"page_number": 2},
        ),
    ],
)
async def test_the_next_page(result_for, parameters, answer, following):
    result = await result_for(answer, {"q": "kept"}, single(parameter("q"), *parameters))
    found = result["structuredContent"].get("_response", {}).get("next")
    assert found == (following and {"q": "kept", **following})


async def test_the_next_page_by_the_documents_link(result_for):
    link = {"operationId": "run", "parameters": {"from": "$response.body#/more/0"}}
    spec = single(
        parameter("from"), responses={"200": {"description": "", "links": {"next": link}}}
    )
    result = await result_for(reply({"more": ["m"]}), {}, spec)
    assert result["structuredContent"]["_response"]["next"] == {"from": "m"}


async def test_select_keeps_numbers_exact(result_for):
    body = b'[{"n": 0.10000000000000000001, "i": 123456789012345678901234567890}, {"n": 0}]'
    result = await result_for(reply(body), {"_select": "sort_by([?n > `0`], &n)[].[n, i]"})
    assert text_of(result) == '{"result":[[0.10000000000000000001,123456789012345678901234567890]]}'


@pytest.mark.parametrize(
    "expression", ["a[", "lenght(a)", "length(a, b)", "a[::0]", "[@,@]|" * 20 + "@"]
)
async def test_a_bad_select_costs_no_call(result_for, api, expression):
    assert "_select" in text_of(await result_for(reply(), {"_select": expression})) and not api.seen


async def test_a_selection_that_matches_nothing_names_the_fields(result_for):
    answer = reply({"items": [{"title": "t"}]})
    assert "title" in text_of(await result_for(answer, {"_select": "items[].name"}))
    written = await result_for(answer, {"_select": "nothing"}, single(method="post"))
    assert written["structuredContent"]["items"] == [{"title": "t"}]


async def test_an_apis_own_select_is_renamed(result_for, api):
    await result_for(reply(), {"_select_query": "a"}, single(parameter("_select", schema=STRING)))
    assert api.seen[0].target == "/things?_select=a"


@pytest.mark.parametrize(
    ("body", "key"), [(ITEMS, "result"), ({"n": 1, "my items": ITEMS}, "my items")]
)
async def test_a_budget_cuts_between_items_and_leads_to_the_rest(make, api, body, key):
    api.replies(reply(body))
    server, arguments, collected = make(single(), result_budget=2000), {}, []
    while arguments is not None:
        result = await server.call_tool("run", arguments)
        assert len(text_of(result)) <= 2000
        collected += json.loads(text_of(result))["result" if arguments else key]
        arguments = result["structuredContent"].get("_response", {}).get("cut", {}).get("rest")
    assert collected == ITEMS


@pytest.mark.parametrize(
    "answer",
    [
        reply({"id": 1, "text": "é" * 9000}),
        reply([{"text": "x" * 9000}]),
        reply(b"line\n" * 900, media="text/plain"),
    ],
)
async def test_a_budget_holds_for_one_large_thing(result_for, answer):
    text = text_of(await result_for(answer, result_budget=1000))
    assert len(text) <= 1000 and '"cut"' in text


async def test_a_writes_answer_is_never_cut(result_for):
    result = await result_for(reply(ITEMS), {}, single(method="post"), result_budget=500)
    assert result["structuredContent"] == {"result": ITEMS}


async def test_a_stray_byte_in_text_is_spelt_out(result_for):
    assert text_of(await result_for(reply(b'{"a": "caf\xe9"}'))) == '{"a": "caf\\xe9"}'


async def test_a_saved_download_keeps_its_charset(make, api, tmp_path):
    named = {"Content_Disposition": "attachment; filename=a.csv"}
    api.replies(reply(b"caf\xe9", media="text/csv; charset=iso-8859-1", **named))
    await make(single(), files=tmp_path, stdio=True).call_tool("run")
    assert (tmp_path / "a.csv").read_bytes() == b"caf\xe9"
