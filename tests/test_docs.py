"""The commands, code and config in the manual run as written, and it names every option."""

import os
import re
import shutil
import signal
import subprocess
import sys

import pytest

from openapi_mcp import Server
from openapi_mcp.options import resolve_servers
from openapi_mcp.settings import Limits, Login, Settings
from tests.support import PETS, ROOT, free_port, saved, serving

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
RUN_ELSEWHERE = ("make ", "pip install")  # by .ci/run and test_install.py
VARIABLES = {"TENANT": "acme", "DIGEST": "0" * 64, "SIGNING_KEY": "k" * 32}


def blocks(page):
    return re.findall(r"```(sh|python|toml)\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


def run(command, folder):
    """A command must succeed, or say that it is serving."""
    path = f"{os.path.dirname(sys.executable)}{os.pathsep}{os.environ['PATH']}"
    details = {"cwd": folder, "env": os.environ | {"PATH": path}, "start_new_session": True}
    with subprocess.Popen(
        command, shell=True, stderr=subprocess.PIPE, text=True, **details
    ) as process:
        said = ""
        for line in process.stderr:
            said += line
            if line.startswith("Serving") or "Uvicorn running" in line:
                os.killpg(process.pid, signal.SIGKILL)
                return
    assert process.returncode == 0, f"{command}\n{said}"


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page)], ids=lambda page: page.name
)
def test_a_page_can_be_followed(page, tmp_path, monkeypatch):
    for name, value in VARIABLES.items():
        monkeypatch.setenv(name, value)
    with serving(command="demo", port=(port := free_port())):
        saved(tmp_path, PETS.read_text().replace("8000", str(port)), "specs/pets.yaml")
        if "git:" in page.read_text("utf-8") and not shutil.which("git"):
            pytest.skip("needs git")
        run(
            "git init -q && git add . && git -c user.name=t -c user.email=t@example.com "
            "commit -qm first || true",
            tmp_path,
        )
        for language, text in blocks(page):
            if language == "toml":
                assert [
                    *map(
                        Server.from_settings,
                        resolve_servers({"config": saved(tmp_path, text, "page.toml")}),
                    )
                ]
            elif language == "python":
                run(f"python {saved(tmp_path, text, 'page.py')}", tmp_path)
            else:
                for line in (one for one in text.splitlines() if not one.startswith(RUN_ELSEWHERE)):
                    # Tests listen on loopback only.
                    here = line.replace("0.0.0.0", "127.0.0.1").replace("8000", str(port))
                    run(here.replace("8001", str(free_port())), tmp_path)


def test_every_option_is_named():
    manual = "".join(page.read_text("utf-8") for page in PAGES)
    names = {name for kind in (Settings, Limits, Login) for name in kind.__struct_encode_fields__}
    assert [name for name in names if f"`{name}`" not in manual] == []


def test_links_lead_somewhere():
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
            target = page.parent / path
            assert target.exists(), f"{page.name}: {path}"
            if anchor:
                assert f"# {anchor.replace('-', ' ')}\n" in target.read_text("utf-8").lower()
