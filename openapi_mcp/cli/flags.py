"""The flags that commands share. Each is the option of the same name in the config file."""

import argparse
from collections.abc import Sequence
from typing import Any

from openapi_mcp.errors import ConfigError
from openapi_mcp.text import did_you_mean

type Options = dict[str, Any]
type _Flags = dict[str, str]
"""`--flag METAVAR`, with `...` after one that may be repeated, and its help."""

DOCUMENT: _Flags = {
    "--overlay FILE...": "change the document with an OpenAPI Overlay",
    "--allow-refs PLACE...": "a further folder or origin that $ref may reach",
    "--document-header 'Name: value'...": "a header for fetching the document",
}
API: _Flags = {
    "--base-url URL...": "the API's address, in place of the document's servers",
    "--server-var NAME=VALUE...": "fill a variable in the document's server URL",
    "--header 'Name: value'...": "send this with every call; ${VAR} is expanded",
    "--forward-header NAME...": "pass a caller's header on to the API; FROM:TO renames it",
    "--timeout S": "the deadline for a whole call (30)",
    "--ca-file FILE": "trust this authority or self-signed certificate too",
    "--client-cert FILE": "a client certificate for the API",
    "--client-key FILE": "its key, if that is in another file",
}
TOOLS: _Flags = {
    "--include RULE...": "only these: a glob on the name, or tag:, method: or path: and a glob",
    "--exclude RULE...": "not these",
    "--read-only": "only operations that change nothing",
    "--set ARG=VALUE...": "fill an argument and hide it from the model",
    "--mode tools|search": "a tool for each operation, or four that search and call them",
    "--output-schemas": "publish and enforce the schemas of responses",
    "--result-budget CHARS": "cut longer answers to reads between items",
    "--name NAME": "the server's name (from the document's title)",
}
FILES: _Flags = {"--files DIR": "over stdio, upload from this folder and download to it"}
CONFIRM: _Flags = {"--confirm RULE...": "have the user approve these calls"}
SERVING: _Flags = {
    "--host HOST": "the address to listen on (127.0.0.1)",
    "--port PORT": "the port to listen on (8000)",
    "--stdio": "serve on standard input and output",
    "--strict": "MCP 2026-07-28 only, to the letter",
    "--workers N": "the number of processes (1)",
    "--reload": "follow changes to the documents",
    "--version VERSION": "the server's version (from the document)",
    "--instructions TEXT": "what clients are told about the server (from the document)",
    "--audit FILE": "append a JSON line for each call, to a file or to `stderr`",
    "--metrics": "serve Prometheus metrics at /metrics",
    "--tracing": "make OpenTelemetry spans",
}
CALLERS: _Flags = {
    "--token-digest HEX...": "admit the token with this SHA-256 digest",
    "--allow-anonymous": "serve the network without authentication",
    "--allowed-hosts HOST...": "the Host headers to answer",
    "--allowed-origins ORIGIN...": "the web pages that may call",
    **CONFIRM,
}
CONFIG: _Flags = {"--config FILE": "a TOML file with any of these options, and more"}


class Parser(argparse.ArgumentParser):
    def __init__(self, program: str, about: str, without: Sequence[str] = ()) -> None:
        super().__init__(program, description=about, allow_abbrev=False, formatter_class=_Help)
        self._known: list[str] = []
        self._without = without

    def add(self, title: str, *tables: _Flags) -> None:
        group = self.add_argument_group(title)
        for written, about in (pair for table in tables for pair in table.items()):
            flag, _, value = written.removesuffix("...").partition(" ")
            if flag in self._without:
                continue
            details: Options = {"action": "store_true", "default": None}
            if value:
                details = {
                    "action": "append" if written.endswith("...") else "store",
                    "metavar": value,
                }
            if "|" in value:
                details["choices"] = value.split("|")
            group.add_argument(flag, help=about, **details)
            self._known.append(flag)

    def add_document_flags(self) -> None:
        self.add("the document", DOCUMENT)
        self.add("the API", API)
        self.add("the tools", TOOLS, CONFIG)

    def options(self, arguments: Sequence[str]) -> Options:
        """What was given, by option name."""
        parsed, unknown = self.parse_known_intermixed_args(arguments)
        if unknown:
            word = unknown[0].partition("=")[0]
            self.error(f"unknown argument {word}.{did_you_mean(word, self._known)}")
        return {name: value for name, value in vars(parsed).items() if value not in (None, [])}

    def error(self, message: str) -> Any:
        raise ConfigError(
            f"{message.rstrip('.')}{'' if message.endswith('?') else '.'} See `{self.prog} --help`"
        )


class _Help(argparse.HelpFormatter):
    def __init__(self, prog: str) -> None:
        super().__init__(prog, max_help_position=32, width=110)
