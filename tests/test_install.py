"""Installed elsewhere, from a wheel and from git."""

import re
import subprocess
import sys

import pytest

from tests.support import IN_CI, ROOT, free_port, listening, program, require


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_demo_runs_and_its_printed_request_works(tmp_path, source):
    require(IN_CI, "a package index")
    uv, port = program("uv"), free_port()

    def run(*command):
        subprocess.run(command, check=True, cwd=tmp_path)

    run(uv, "venv", "--quiet", "--python", sys.executable, "env")
    if source == "wheel":
        run(uv, "build", "--quiet", "--wheel", "--out-dir", ".", ROOT)
    target = next(tmp_path.glob("*.whl"), f"git+{ROOT.as_uri()}")
    run(uv, "pip", "install", "--quiet", "--python", "env", target)
    command = tmp_path / "env/bin/openapi-mcp"
    with listening(
        [command, "demo", "--port", port], port, cwd=tmp_path, stdout=subprocess.PIPE, text=True
    ) as demo:
        request = ""
        while not re.search(r"-d '.*'", request):
            line = demo.stdout.readline()
            assert line
            request += line * bool(request or line.startswith("curl"))
        assert "Biscuit" in subprocess.check_output(request, shell=True, text=True)
    run(command, "init", "--python")
    run(command, "tools", "server.py:server")
    run(command, "check", ROOT / "specs/pets.yaml", "--fail-on", "note")
    assert list(tmp_path.glob("env/lib/*/site-packages/openapi_mcp/py.typed"))
