"""`openapi-mcp check`."""

import gc
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

lazy from rich.console import Console
lazy from rich.markup import escape
lazy from rich.progress import Progress

from openapi_mcp.cli import flags
from openapi_mcp.cli.loading import SPEC_HELP, server_for
from openapi_mcp.contract import checking
from openapi_mcp.contract.findings import Finding, require_known_rules, without_ignored
from openapi_mcp.contract.reports import FORMATS
from openapi_mcp.errors import ConfigError
from openapi_mcp.server import Server
from openapi_mcp.text import one_line, plural
lazy from openapi_mcp.contract.live import LiveCheck
lazy from openapi_mcp.running import require_addresses
lazy from openapi_mcp.transports.loops import run_loop

_LEVELS = ("error", "warning", "note")
_MANY_OPERATIONS = 100
_OWN = {
    "--against OLD": "what breaks agents that knew a document, a generated module or git:REV",
    "--live": "call the API, and judge its answers by the document",
    "--writes RULE...": "let --live call these writes too",
    "--format text|json|junit|github": "the form of the report (text)",
    "--fail-on error|warning|note|never": "the least level that makes the exit code 1 (error)",
    "--ignore ID[:TOOL]...": "leave out a rule's findings, everywhere or for some tools",
}


def add_flags(parser: flags.Parser) -> None:
    parser.usage = "openapi-mcp check SPEC... [--against OLD] [--live] [options]"
    parser.add_argument("spec", nargs="*", metavar="SPEC", help=SPEC_HELP)
    parser.add("the check", _OWN)
    parser.add_document_flags()


def run(options: flags.Options) -> int:
    old, live = options.pop("against", ""), options.pop("live", False)
    report, least = FORMATS[options.pop("format", "text")], options.pop("fail_on", "error")
    server = server_for(options | ({"mode": "tools"} if live else {}))
    if not checking.documents_of(server):
        raise ConfigError("check needs an OpenAPI document or a FastAPI app")
    require_known_rules(server.settings.ignore)
    count = len(server.assembly.operations)
    findings, remark = (
        list(checking.against(server, old)) if old else [],
        plural(count, "operation"),
    )
    gc.freeze()
    gc.enable()
    if live:
        more, exercised = _live(server)
        findings, remark = findings + more, f"{exercised} of {remark} exercised"
    elif not old:
        with _progress(None, slow=count > _MANY_OPERATIONS) as step:
            findings = list(checking.alone(server, lambda name: step(f"Validating {name}")))
    findings = checking.located(server, without_ignored(findings, server.settings.ignore))

    def fails(finding: Finding) -> bool:
        return least in _LEVELS[_LEVELS.index(finding.level) :]

    print(report(findings, remark, fails))
    return int(any(map(fails, findings)))


def _live(server: Server) -> tuple[list[Finding], int]:
    require_addresses(server.assembly)
    check = LiveCheck(server, checking.documents_of(server))
    with _progress(len(check.tools), slow=False) as step:
        return run_loop(check.findings(lambda: step("Calling the API"))), check.exercised


@contextmanager
def _progress(total: int | None, *, slow: bool) -> Iterator[Callable[[str], None]]:
    """A bar on a terminal. Elsewhere a line for each step, if they are slow."""
    if not sys.stderr.isatty():
        yield lambda text: print(f"{one_line(text)}…", file=sys.stderr) if slow else None
        return
    with Progress(console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("", total=total)
        yield lambda text: bar.update(task, description=escape(one_line(text)), advance=1)
