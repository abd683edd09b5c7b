"""The acceptance checks and real documents of ../shared."""

import csv
import runpy
import shlex
import subprocess
import sys
from contextlib import chdir
from statistics import mean
from urllib.parse import quote

import jsonschema
import pytest
import yaml
from openapi_schema_validator import OAS30WriteValidator
from referencing import Registry, Resource
from referencing.jsonschema import DRAFT202012

from openapi_mcp import Server, ToolError
from openapi_mcp.cli import main
from openapi_mcp.contract import checking, examples
from openapi_mcp.diagnostics import where
from openapi_mcp.document.model import Media
from openapi_mcp.document.overlays import apply_overlay
from openapi_mcp.schemas.checking import Checker
from openapi_mcp.schemas.keywords import standalone
from tests.support import COMMAND, ROOT, SHARED, saved, shared

SERVE = f"{shlex.join(COMMAND)} serve {{spec}} --stdio --base-url {{base_url}}"
QUESTIONS = {
    "github": ("real/github.json", 0.8),
    "stripe": ("real/stripe.yaml", 0.8),
    "digitalocean": ("real/digitalocean/DigitalOcean-public.v2.yaml", 0.8),
    "box": ("real/box.json", 0.75),
    "discord": ("real/discord.json", 0.75),
}


def documents(folder=""):
    if not (table := SHARED / "corpus/SOURCES.tsv").exists():
        return [None]
    rows = csv.DictReader(table.read_text("utf-8").splitlines(), delimiter="\t")
    return [
        row["path"]
        for row in rows
        if row["path"].startswith(folder) and int(row["operations"] or 0)
    ]


@pytest.fixture(autouse=True)
def in_corpus():
    with chdir(shared("corpus")):
        yield


def accept(script, *arguments):
    done = subprocess.run(
        [sys.executable, shared(f"acceptance/{script}"), *arguments], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_wire_cases():
    assert "wire cases right" in accept("wire.py", "--command", SERVE)


def test_wire_cases_through_a_generated_module():
    python = shlex.quote(sys.executable)
    script = f's=$1; shift; {python} -m openapi_mcp generate "$s" -o "$s.py" >&2'
    script += f' && exec {python} "$s.py" --stdio "$@"'
    assert "wire cases right" in accept(
        "wire.py", "--command", f"sh -c {shlex.quote(script)} sh {{spec}} --base-url {{base_url}}"
    )


def test_every_operation_is_a_tool_that_clients_load():
    assert "documents whole" in accept("corpus.py", "--command", SERVE)


def test_overlay_sets():
    folders = sorted(path.parent for path in shared("corpus/format/overlay").glob("*/overlay.yaml"))
    assert folders
    for folder in folders:
        root, overlay, expected = (
            yaml.safe_load((folder / f"{name}.yaml").read_text())
            for name in ("openapi", "overlay", "output")
        )
        apply_overlay(root, overlay, "overlay")
        assert root == expected, folder.name


@pytest.mark.parametrize("path", documents("real/"))
def test_a_real_document_generates_the_same_tools_and_has_no_change(path, tmp_path):
    server, module = Server.from_openapi(path), tmp_path / "server.py"
    assert main(["generate", path, "-o", str(module)]) == 0
    assert runpy.run_path(module)["server"].to_dict() == server.to_dict()
    assert [*checking.against(server, path), *checking.against(server, str(module))] == []


def request_examples(tool, route, refs):
    """Each example as arguments, with the part of the document that holds its schema."""
    for name, wire in tool.operation.parameters.items():
        for one in (one for one in route.inputs if one.wire == wire):
            for example in examples.written_examples(one.node, one.at, refs):
                yield one, example, {name: example}
    media = examples.sent_media(tool, route)
    if media and tool.operation.body.kind in ("json", "form"):
        for example in examples.written_examples(media.node, media.at, refs):
            yield media, example, examples.body_arguments(tool, example)


def fits_its_own_schema(document, owner, example):
    """By an independent validator."""
    refs = document.references
    registry = Registry(
        retrieve=lambda uri: Resource(refs.file(uri.removeprefix("file:///")), DRAFT202012)
    )
    file, _, pointer = where(owner.schema_at).partition("#")
    kind = (
        OAS30WriteValidator if document.format_version == "3.0" else jsonschema.Draft202012Validator
    )
    return kind({"$ref": f"file:///{file}#{quote(pointer)}"}, registry=registry).is_valid(example)


def test_every_request_example_is_accepted_or_breaks_its_own_schema():
    accepted, wronged = 0, []
    for path in documents():
        server = Server.from_openapi(path)
        (document,) = checking.documents_of(server).values()
        routes = {route.at: route for route in document.routes}
        for tool in server.tools if document.format_version != "2.0" else ():
            route = routes[tool.api.catalogue.places[tool.name]]
            for owner, example, arguments in request_examples(tool, route, document.references):
                needed = (
                    set(tool.whole_schema.get("required", ())) - tool.operation.parameters.keys()
                )
                schema = tool.whole_schema | {
                    "required": sorted(needed) if isinstance(owner, Media) else []
                }
                try:
                    Checker(standalone(schema, tool.api.definitions)).arguments(arguments)
                    accepted += 1
                except ToolError as error:
                    undeclared = arguments.keys() - schema["properties"].keys()  # refused by design
                    if not undeclared and fits_its_own_schema(document, owner, example):
                        wronged.append((path, tool.name, str(error)))
    assert wronged == [] and accepted > 1000


def recall(questions, *specs):
    printed = accept("retrieval.py", questions, *specs, "--command", f"{SERVE} --mode search")
    return float(printed.split("recall@10 ")[1][:5])


def test_retrieval_of_public_sets():
    assert recall("retrieval/tmdb/queries.json", "retrieval/tmdb/openapi.json") >= 0.85
    domains = sorted(shared("corpus/retrieval/socbench").iterdir())
    assert mean(recall(one / "queries.json", *sorted(one.glob("0*"))) for one in domains) >= 0.92


@pytest.mark.parametrize("name", QUESTIONS)
def test_retrieval_of_everyday_questions(name, tmp_path):
    lines = [
        line.split("\t") for line in (ROOT / f"tests/questions/{name}.tsv").read_text().splitlines()
    ]
    tasks = saved(
        tmp_path, [{"query": query, "operations": operations} for query, *operations in lines]
    )
    assert recall(tasks, QUESTIONS[name][0]) >= QUESTIONS[name][1]
