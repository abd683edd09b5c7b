"""The three checks of a server's documents, with each finding at its line."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator

from openapi_mcp.contract.findings import Finding
from openapi_mcp.document.lines import lines_of
from openapi_mcp.document.model import Document
from openapi_mcp.server import Server
lazy from openapi_mcp.contract.changes import changes
lazy from openapi_mcp.contract.history import old_catalogues
lazy from openapi_mcp.contract.usability import server_findings, tool_findings
lazy from openapi_mcp.contract.validity import invalidities


def documents_of(server: Server) -> dict[str, Document]:
    return {source.prefix: source.document for source in server.assembly.sources if source.document}


def alone(server: Server, validating: Callable[[str], None]) -> Iterator[Finding]:
    """`validating` is told the name of each document as its slow validation begins."""
    assembly, documents = server.assembly, list(documents_of(server).values())
    for api, document in zip(assembly.apis, documents, strict=True):
        owners = {place: name for name, place in api.catalogue.places.items()}
        validating(document.references.location)
        api.catalogue.outlines()  # reads the responses' schemas, and so finds their defects too
        compiling = [
            Finding(one.code, one.message, one.place) for one in document.references.diagnostics
        ]
        for finding in (*invalidities(document), *compiling):
            around = (finding.place[:length] for length in range(len(finding.place), 0, -1))
            finding.tool = next((owners[place] for place in around if place in owners), "")
            yield finding
    top = (documents[0].references.location,)
    yield from server_findings(len(server.tools), assembly.about.instructions, top)
    for tool in assembly.operations.values():
        yield from tool_findings(tool, server.name, published=server.settings.mode == "tools")


def against(server: Server, old: str) -> Iterator[Finding]:
    assembly = server.assembly
    olds = old_catalogues(
        old, {one.catalogue.prefix: one.options for one in assembly.apis}, server.settings
    )
    top = (next(iter(documents_of(server).values())).references.location,)
    news = [api.catalogue for api in assembly.apis]
    return changes(olds, news, top, lambda name: assembly.operations[name].hidden)


def located(server: Server, findings: Iterable[Finding]) -> list[Finding]:
    by_file: defaultdict[str, list[Finding]] = defaultdict(list)
    for finding in findings:
        by_file[finding.file].append(finding)
    readers = [source.reader for source in server.assembly.sources if source.reader]
    for file, some in by_file.items():
        if data := next(filter(None, (reader.text_of(file) for reader in readers)), None):
            lines = lines_of([one.place for one in some], data)
            for one in some:
                one.line = lines[one.place]
    return [one for some in by_file.values() for one in sorted(some, key=lambda one: one.line)]
