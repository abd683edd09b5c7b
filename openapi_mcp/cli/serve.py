"""`openapi-mcp serve`."""

from openapi_mcp import running
from openapi_mcp.cli import flags
from openapi_mcp.cli.loading import SPEC_HELP, servers_for
lazy from openapi_mcp.transports.stdio import claim_output


def add_flags(parser: flags.Parser) -> None:
    parser.usage = "openapi-mcp serve SPEC... [options]"
    parser.add_argument("spec", nargs="*", metavar="SPEC", help=SPEC_HELP)
    parser.add("the document", flags.DOCUMENT)
    add_run_time_flags(parser)


def add_run_time_flags(parser: flags.Parser) -> None:
    parser.add("serving", flags.SERVING, flags.CONFIG)
    parser.add("the API", flags.API)
    parser.add("the tools", flags.TOOLS, flags.FILES)
    parser.add("callers", flags.CALLERS)


def run(options: flags.Options) -> int:
    if options.get("stdio"):
        claim_output()  # before a user's module can print anything
    running.run([server.assembly for server in servers_for(options)])
    return 0
