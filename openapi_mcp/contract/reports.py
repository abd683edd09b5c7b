"""Findings as text, JSON, JUnit XML or GitHub annotations. Their words stay words in each."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from xml.etree import ElementTree

import msgspec

from openapi_mcp.contract.findings import Finding
from openapi_mcp.diagnostics import where
from openapi_mcp.text import one_line, plural

type Fails = Callable[[Finding], bool]

_GITHUB_LEVELS = {"error": "error", "warning": "warning", "note": "notice"}
_NOT_XML = re.compile("[\ud800-\udfff\ufffe\uffff]")


def _text(findings: Sequence[Finding], remark: str, fails: Fails) -> str:
    lines = [
        f"{one.file}:{one.line}: {one.level} [{one.rule}] {_sentence(one)}" for one in findings
    ]
    return "\n".join(map(one_line, [*lines, _summary(findings, remark)]))


def _json(findings: Sequence[Finding], remark: str, fails: Fails) -> str:
    fields = ("rule", "level", "file", "line", "tool", "message", "advice")
    entries = [
        {name: getattr(one, name) for name in fields} | {"pointer": where(("", *one.place[1:]))[1:]}
        for one in findings
    ]
    report = {
        "passed": not any(map(fails, findings)),
        "summary": _summary(findings, remark),
        "findings": entries,
    }
    return msgspec.json.format(msgspec.json.encode(report)).decode()


def _junit(findings: Sequence[Finding], remark: str, fails: Fails) -> str:
    counts = {"tests": str(len(findings) or 1), "failures": str(sum(map(fails, findings)))}
    root = ElementTree.Element("testsuites", counts)
    suite = ElementTree.SubElement(root, "testsuite", counts, name="openapi-mcp check")
    for one in findings:
        file, name, said = (
            _NOT_XML.sub("", one_line(text)) for text in (one.file, one.tool, _sentence(one))
        )
        case = ElementTree.SubElement(
            suite, "testcase", classname=one.rule, name=name or file, file=file, line=str(one.line)
        )
        details = {"message": said, "type": one.level} if fails(one) else {}
        ElementTree.SubElement(case, "failure" if fails(one) else "system-out", details).text = said
    if not findings:
        ElementTree.SubElement(suite, "testcase", classname="check", name="no findings")
    ElementTree.indent(root)
    data: bytes = ElementTree.tostring(root, "us-ascii", xml_declaration=True)
    return data.decode()


def _github(findings: Sequence[Finding], remark: str, fails: Fails) -> str:
    def escaped(text: str, also: str = "") -> str:
        return re.sub(f"[%{also}]", lambda found: f"%{ord(found[0]):02X}", one_line(text))

    lines = [
        f"::{_GITHUB_LEVELS[one.level]} file={escaped(one.file, ':,')},line={one.line},"
        f"title={one.rule}::{escaped(_sentence(one))}"
        for one in findings
    ]
    return "\n".join([*lines, _summary(findings, remark)])


def _sentence(finding: Finding) -> str:
    subject = f"{finding.tool}: " if finding.tool else ""
    return f"{subject}{finding.message.rstrip('.')}. {finding.advice}"


def _summary(findings: Sequence[Finding], remark: str) -> str:
    counts = Counter(one.level for one in findings)
    tally = ", ".join(plural(counts[level], level) for level in ("error", "warning", "note"))
    return f"{remark}: {tally}"


FORMATS = {"text": _text, "json": _json, "junit": _junit, "github": _github}
