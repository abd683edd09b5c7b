"""Run the benchmarks and print Markdown tables. Needs Linux, nginx, wrk and npm."""

import argparse
import compileall
import tempfile
from pathlib import Path

import openapi_mcp
from benchmarks import endurance, features, peers
from benchmarks.stage import HERE, Stage

WITH_PEERS = (peers.stdio, peers.http, peers.start)
ALONE = (
    peers.guards,
    endurance.soak,
    endurance.overload,
    features.commands,
    features.calls,
    features.large,
)
TABLES = {table.__name__: table for table in (*WITH_PEERS, *ALONE)}

parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
parser.add_argument("tables", nargs="*", help=f"any of {', '.join(TABLES)}; all by default")
parser.add_argument("--large", type=Path, help="GitHub's OpenAPI document, as JSON")
parser.add_argument("--also", type=Path, action="append", default=[], help="time this one's start")
parser.add_argument("--peers", type=Path, default=HERE / "work", help="where peers are installed")
parser.add_argument("--seconds", type=int, default=2, help="the length of one measurement")
parser.add_argument("--rounds", type=int, default=3, help="measurements for each median")
options = parser.parse_args()
chosen = [TABLES[name] for name in options.tables or TABLES]

compileall.compile_dir(Path(openapi_mcp.__file__).parent, quiet=1)  # as an install would
with tempfile.TemporaryDirectory() as folder:
    stage = Stage(Path(folder), options.peers.absolute())
    if set(chosen) & set(WITH_PEERS):
        stage.install_peers()
    with stage.api():
        for table in chosen:
            for number, row in enumerate(table(stage, options)):
                print("|", " | ".join(map(str, row)), "|", flush=True)
                if number == 0:
                    print("|---" * len(row) + "|")
            print()
