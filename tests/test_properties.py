"""Seeded properties: requests decode to their arguments, a safe change is safe, depth is exact."""

import copy
from urllib.parse import parse_qsl, unquote, urlsplit

import jsonschema
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis_jsonschema import from_schema
from openapi_core import OpenAPI
from openapi_core.testing import MockRequest

from openapi_mcp import Context, Server
from openapi_mcp.contract.narrowing import Narrowings
from openapi_mcp.jsontext import deeper_than, encode
from tests.support import INTEGER, STRING, array, obj, parameter, single

BOOLEAN = {"type": "boolean"}
WORD = STRING | {
    "pattern": "^[A-Za-z0-9_~-]{1,8}$",
    "maxLength": 8,
}  # a delimiter inside is ambiguous
TEXT = STRING | {"minLength": 1}
CLOSED = {"additionalProperties": False}
SOME = {"minItems": 1, "maxItems": 4}
PAIR = obj(["a", "b"], a=WORD, b=WORD) | CLOSED
PARAMETERS = [
    parameter("id", "path", array(INTEGER) | SOME),
    parameter("text", schema=TEXT),
    parameter("reserved", schema=STRING | {"pattern": "^[a-z/:?&=+#@ ]+$"}, allowReserved=True),
    parameter("flag", schema=BOOLEAN),
    parameter("many", schema=array(TEXT) | SOME),
    parameter("commas", schema=array(INTEGER) | SOME, explode=False),
    parameter("pipes", schema=array(WORD) | SOME, style="pipeDelimited", explode=False),
    parameter("deep", schema=PAIR, style="deepObject", explode=True),
    {"name": "json", "in": "query", "content": {"application/json": {"schema": array(TEXT)}}},
    parameter("X-Numbers", "header", array(INTEGER) | SOME),
]
SPEC = single(
    *PARAMETERS,
    path="/things/{id}",
    body=obj(name=STRING, rows=array(obj(n=INTEGER, s=STRING) | CLOSED)),
)
TOOL = Server.from_openapi(SPEC, base_url="http://api.example").get_tool("run")
JUDGE = OpenAPI.from_dict(SPEC)
SCHEMA = copy.deepcopy(TOOL.input_schema)
del SCHEMA["properties"]["_select"]


@settings(max_examples=150)
@given(
    from_schema(SCHEMA).filter(
        lambda arguments: "\\n" not in repr([arguments.get(k) for k in ("pipes", "deep")])
    )
)
def test_openapi_core_decodes_a_request_to_its_arguments(arguments):
    request = TOOL.proxy.prepared(TOOL.validate(arguments), Context()).request
    url = urlsplit(request.url)
    query = parse_qsl(url.query, keep_blank_values=True)
    mock = MockRequest(
        "http://api.example",
        "post",
        unquote(url.path),
        args=query,
        headers=request.headers,
        data=request.body,
    )
    decoded = JUDGE.unmarshal_request(mock)
    found = decoded.parameters
    assert {**found.path, **found.query, **found.header, **decoded.body} == arguments


SMALL = st.integers(0, 3)
NAMES = st.sampled_from("ab")
SCALARS = st.sampled_from([None, True, 0, 1, 2, 3, 1.5, -1, "", "a", "bb", "abc"])
VALUES = st.recursive(
    SCALARS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("abc"), inner),
    max_leaves=4,
)
TYPES = st.sampled_from(["string", "integer", "number", "boolean", "null", "array", "object"])
KEYWORDS = {
    "type": TYPES | st.lists(TYPES, min_size=1, max_size=3, unique=True),
    "enum": st.lists(SCALARS, min_size=1, max_size=3),
    "required": st.lists(NAMES, unique=True),
    "multipleOf": st.sampled_from([0.5, 2, 3]),
    "pattern": st.sampled_from(["a", "^b"]),
    "uniqueItems": st.booleans(),
    **dict.fromkeys(
        ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"),
        st.sampled_from([0, 1, 1.5, 2]),
    ),
    **dict.fromkeys(
        ("minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties"), SMALL
    ),
}


def schemas_around(inner):
    nested = {
        "items": inner,
        "not": inner,
        "properties": st.dictionaries(NAMES, inner),
        "additionalProperties": st.booleans() | inner,
        **dict.fromkeys(("anyOf", "allOf"), st.lists(inner, min_size=1, max_size=2)),
    }
    pairs = st.one_of([st.tuples(st.just(key), one) for key, one in (KEYWORDS | nested).items()])
    return st.lists(pairs, max_size=3).map(dict)


SCHEMAS = schemas_around(schemas_around(schemas_around(st.just({}))))


@st.composite
def changed(draw, schema):
    """The schema with one keyword dropped, added or changed, at some depth."""
    schema, how = dict(schema), draw(st.integers(0, 3))
    keyword = draw(st.sampled_from(sorted(schema))) if schema else None
    if how == 0 or keyword is None:
        return schema | draw(SCHEMAS)
    if how == 1:
        del schema[keyword]
    elif keyword in KEYWORDS:
        schema[keyword] = draw(KEYWORDS[keyword])
    elif keyword == "properties":
        schema[keyword] = {name: draw(changed(one)) for name, one in schema[keyword].items()}
    elif keyword in ("anyOf", "allOf"):
        schema[keyword] = [draw(changed(one)) for one in schema[keyword]]
    elif isinstance(schema[keyword], dict):
        schema[keyword] = draw(changed(schema[keyword]))
    return schema


ATOMS = [
    None,
    True,
    False,
    -1,
    0,
    1,
    2,
    3,
    4,
    6,
    0.5,
    1.5,
    1.75,
    "",
    "a",
    "bb",
    "abc",
    "bbbb",
    [],
    {},
]
PROBES = [
    *ATOMS,
    *([one] * n for one in ATOMS for n in (1, 2, 4)),
    *({name: one} for one in ATOMS for name in "abc"),
]
PROBES += [{"a": one, "b": one, "c": one, "d": one} for one in ATOMS] + [
    {"a": one, "b": 1} for one in ATOMS
]


@settings(max_examples=600)
@given(
    SCHEMAS.flatmap(lambda old: st.tuples(st.just(old), changed(old))), st.lists(VALUES, max_size=5)
)
def test_a_change_that_is_called_safe_refuses_nothing_that_passed(pair, values):
    if not Narrowings({}, {}).between(*pair, ""):
        before, after = (jsonschema.Draft202012Validator(schema).is_valid for schema in pair)
        assert [value for value in PROBES + values if before(value) and not after(value)] == []


MARKS = st.text('[]{}"\\a', max_size=4)


def depth_of(value):
    if isinstance(value, str):
        return 0
    return 1 + max(map(depth_of, value.values() if isinstance(value, dict) else value), default=0)


@settings(max_examples=300)
@given(st.recursive(MARKS, lambda inner: st.lists(inner) | st.dictionaries(MARKS, inner)))
def test_depth_is_read_from_the_bytes_whatever_strings_hold(value):
    depth, data = depth_of(value) + 2, encode([[value], []])
    assert deeper_than(depth - 1, data) and not deeper_than(depth, data)
