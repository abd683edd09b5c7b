"""`openapi-mcp tools`."""

import os
import sys

import msgspec

from openapi_mcp.cli import flags
from openapi_mcp.cli.loading import SPEC_HELP, server_for
from openapi_mcp.errors import ConfigError
from openapi_mcp.primitives.tool import Tool
from openapi_mcp.server import Server
from openapi_mcp.text import clip, did_you_mean, one_line, plural, tokens_in


def add_flags(parser: flags.Parser) -> None:
    parser.usage = "openapi-mcp tools SPEC [NAME] [--json] [options]"
    parser.add_argument("spec", nargs="*", metavar="SPEC", help=f"{SPEC_HELP}; then a tool's NAME")
    parser.add("output", {"--json": "print what tools/list would"})
    parser.add_document_flags()


def run(options: flags.Options) -> int:
    as_json, specs = options.pop("json", False), options.get("spec", [])
    has_name = len(specs) > ("config" not in options) and _could_be_a_name(specs[-1])
    name = specs.pop() if has_name else ""
    server = server_for(options)
    if name or as_json:
        listed = [msgspec.Raw(tool.listing) for tool in server.tools] if not name else None
        data = named_tool(server, name).listing if name else msgspec.json.encode(listed)
        sys.stdout.buffer.write(msgspec.json.format(data) + b"\n")
    else:
        print(_table(server.tools))
    for api in server.assembly.apis:
        for diagnostic in api.catalogue.diagnostics:
            print(one_line(str(diagnostic)), file=sys.stderr)
    return 0


def _could_be_a_name(word: str) -> bool:
    return set(word).isdisjoint("./:=\\") and not os.path.isfile(word)


def named_tool(server: Server, name: str) -> Tool:
    known = server.assembly.operations | {tool.name: tool for tool in server.tools}
    if name not in known:
        hint = did_you_mean(name, known) or " `openapi-mcp tools SPEC` lists them"
        raise ConfigError(f"there is no tool {name!r}.{hint}")
    return known[name]


def _table(tools: list[Tool]) -> str:
    sizes = [tokens_in(len(tool.listing)) for tool in tools]
    rows = [("NAME", "EFFECT", "TOKENS", "REQUEST", "DESCRIPTION")] + [
        (
            tool.name,
            tool.labels.effect,
            f"{size:,}",
            one_line(f"{tool.labels.method} {tool.labels.path}"),
            one_line(clip(tool.description.partition("\n")[0], 60)),
        )
        for tool, size in zip(tools, sizes, strict=True)
    ]
    widths = [min(max(map(len, column)), 50) for column in zip(*rows, strict=True)]
    form = (
        "".join(f"{{:{side}{width}}}  " for side, width in zip("<<><", widths, strict=False)) + "{}"
    )
    total = f"\n{plural(len(tools), 'tool')}, about {sum(sizes):,} tokens"
    return "\n".join([*(form.format(*row).rstrip() for row in rows), total])
