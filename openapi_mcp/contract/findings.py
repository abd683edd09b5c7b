"""Every rule of `check`, with its level and what to do. Rule ids are public and stay."""

from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

from msgspec import Struct

from openapi_mcp.diagnostics import Level, Place
from openapi_mcp.errors import ConfigError
from openapi_mcp.text import did_you_mean

_MEND = "Mend the document, or change it with --overlay."
_KEEP = "Keep the old form beside the new one, or move agents over first."
_AGREE = "Make the API and its document agree."

RULES: dict[str, tuple[Level, str]] = {
    "invalid-document": ("error", _MEND),
    "skipped-operation": ("error", _MEND),
    "broken-reference": ("error", "Point the $ref at something that exists and may be read."),
    "invalid-parameter": ("warning", _MEND),
    "invalid-schema": ("warning", _MEND),
    "invalid-pattern": ("warning", "Write the pattern as an ECMA 262 regular expression."),
    "invalid-style": ("warning", _MEND),
    "invalid-security-scheme": ("warning", _MEND),
    "invalid-x-mcp": ("warning", _MEND),
    "invalid-mcp-header": ("warning", _MEND),
    "overlay-no-match": ("warning", "Correct the action's target, or remove the action."),
    "too-many-tools": ("warning", "Use --mode search, or --include and --exclude."),
    "long-name": ("warning", "Shorten the server's --name, or the tool's with x-mcp."),
    "schema-references": (
        "warning",
        "Make the schema smaller or not recursive, or use --mode search.",
    ),
    "non-string-enum": ("warning", "Use strings, or leave the enum out for that client."),
    "untyped-property": ("warning", "Give it a type."),
    "large-schema": ("warning", "Trim the schema with --overlay, or use --mode search."),
    "long-description": ("note", "Put what matters first, or set a description with x-mcp."),
    "no-description": ("warning", "Add a summary that says what the operation does."),
    "hidden-text": ("warning", "Remove it: a model reads what a reviewer cannot see."),
    "instruction-text": ("warning", "Make sure that it is meant: a model may obey it."),
    "tool-removed": ("error", _KEEP),
    "tool-renamed": ("error", "Keep the old name with x-mcp, or move agents over first."),
    "argument-removed": ("error", _KEEP),
    "argument-renamed": ("error", _KEEP),
    "argument-required": ("error", "Make it optional, or move agents over first."),
    "type-narrowed": ("error", _KEEP),
    "enum-narrowed": ("error", _KEEP),
    "bound-narrowed": ("error", _KEEP),
    "response-field-removed": ("error", _KEEP),
    "response-field-retyped": ("error", _KEEP),
    "read-became-write": ("error", "Give the write a new name: clients approve reads unasked."),
    "security-tightened": ("error", "Give servers the new credentials first."),
    "open-field-typed": ("warning", "This is safe unless agents already sent such a field."),
    "unjudged-change": ("warning", "Judge this change yourself."),
    "tool-added": ("note", "Nothing needs doing."),
    "argument-added": ("note", "Nothing needs doing."),
    "live-status": ("error", _AGREE),
    "live-media-type": ("error", _AGREE),
    "live-missing-field": ("error", _AGREE),
    "live-wrong-type": ("error", _AGREE),
    "live-response": ("error", _AGREE),
    "live-request": ("error", "Mend the document's example or its schema."),
    "live-call-failed": ("error", "Check --base-url, and that the API is up."),
    "not-exercised": ("note", "Add an example, give a value with --set, or name it in --writes."),
    "nothing-exercised": ("error", "Give credentials, examples or --set values."),
}


class Finding(Struct):
    rule: str
    message: str
    place: Place
    tool: str = ""
    line: int = 1

    @property
    def level(self) -> Level:
        return RULES[self.rule][0]

    @property
    def advice(self) -> str:
        return RULES[self.rule][1]

    @property
    def file(self) -> str:
        return str(self.place[0])


def require_known_rules(ignored: Iterable[str]) -> None:
    for rule in (entry.partition(":")[0] for entry in ignored):
        if not any(fnmatchcase(known, rule) for known in RULES):
            raise ConfigError(f"ignore: there is no rule {rule!r}.{did_you_mean(rule, RULES)}")


def without_ignored(findings: Iterable[Finding], ignored: Sequence[str]) -> list[Finding]:
    pairs = [entry.partition(":")[::2] for entry in ignored]
    return [
        one
        for one in findings
        if not any(fnmatchcase(one.rule, r) and fnmatchcase(one.tool, t or "*") for r, t in pairs)
    ]
