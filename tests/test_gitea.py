"""A whole job on a real Gitea, through MCP, with nothing but its document's URL and a token."""

import base64
import io
import json
import os
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import httpx
import mcp
import pytest

from tests.support import COMMAND, cli, eventually, free_port, listening, program

CONFIG = """
WORK_PATH = {folder}
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
OFFLINE_MODE = true
DISABLE_SSH = true
[database]
DB_TYPE = sqlite3
PATH = {folder}/gitea.db
[security]
INSTALL_LOCK = true
[cron.update_checker]
ENABLED = false
[attachment]
ALLOWED_TYPES = */*
[log]
LEVEL = Error
"""
BLOB = bytes(range(256)) * 40


@pytest.fixture(scope="module")
def gitea():
    """The document's URL, and the environment that holds the token."""
    binary, port = program("gitea"), free_port()
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "app.ini").write_text(CONFIG.format(folder=folder, port=port))
        command = [shutil.copy(binary, folder), "--config", f"{folder}/app.ini"]
        if os.geteuid() == 0:  # Gitea refuses to run as root
            subprocess.run(["chown", "-R", "nobody", folder], check=True)
            command = ["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups", *command]
        details = {
            "cwd": folder,
            "env": {"HOME": folder, "USER": "nobody", "PATH": "/usr/bin:/bin"},
        }
        steps = [
            "migrate",
            "admin user create --username tester --email tester@example.com "
            "--random-password --must-change-password=false",
        ]
        for step in [
            *steps,
            "admin user generate-access-token --username tester --scopes all --raw",
        ]:
            printed = subprocess.run(
                [*command, *step.split()], check=True, stdout=subprocess.PIPE, text=True, **details
            ).stdout
        with listening([*command, "web"], port, **details):
            url = f"http://127.0.0.1:{port}/swagger.v1.json"
            eventually(lambda: httpx.get(url).is_success)
            yield url, {"OPENAPI_MCP_AUTH_AUTHORIZATIONHEADERTOKEN": f"token {printed.split()[-1]}"}


@pytest.mark.parametrize("way", ["plain", "search", "generated"])
async def test_the_job(gitea, tmp_path, way):
    url, environment = gitea
    arguments = [
        *COMMAND[1:],
        "serve",
        url,
        "--stdio",
        *(["--mode", "search"] if way == "search" else []),
    ]
    if way == "generated":
        assert cli("generate", url, "-o", tmp_path / "gitea.py").returncode == 0
        arguments = [str(tmp_path / "gitea.py"), "--stdio"]
    async with mcp.Client(
        mcp.StdioServerParameters(command=sys.executable, args=arguments, env=environment)
    ) as client:

        async def attempt(tool, /, **given):
            if way == "search":
                tool, given = "call_operation", {"name": tool, "arguments": given}
            return await client.call_tool(tool, given)

        async def use(tool, /, **given):
            result = await attempt(tool, **given)
            assert not result.is_error, result.content
            return result.structured_content or result.content[0]

        if way == "search":
            found = await client.call_tool(
                "search_operations", {"query": "open a new issue in my repository"}
            )
            assert "issueCreateIssue" in [
                one["name"] for one in found.structured_content["operations"]
            ]
        repo = {
            "owner": "tester",
            "repo": (await use("createCurrentUserRepo", name=way, auto_init=True))["name"],
        }
        await use(
            "repoCreateFile",
            **repo,
            filepath="docs/a b/é.txt",
            content=base64.b64encode(b"words").decode(),
        )
        assert (await use("repoGetRawFile", **repo, filepath="docs/a b/é.txt"))["result"] == "words"
        label = await use("issueCreateLabel", **repo, name="bug", color="#ff0000")
        for number in range(8):
            issue = await use(
                "issueCreateIssue",
                **repo,
                title=f"Issue {number}",
                labels=[label["id"]] * (number > 2),
            )
        here = repo | {"index": issue["number"]}
        assert (await use("issueCreateComment", **here, body="A comment"))["body"] == "A comment"

        titles, following = [], repo | {"labels": "bug", "limit": 2}
        while following:
            page = await use("issueListIssues", **following)
            titles, following = (
                titles + [one["title"] for one in page["result"]],
                page["_response"].get("next"),
            )
        assert (
            sorted(titles) == [f"Issue {number}" for number in range(3, 8)]
            and page["_response"]["total_count"] == 5
        )

        file = {"base64": base64.b64encode(BLOB).decode(), "filename": "blob.bin"}
        attachment = await use("issueCreateIssueAttachment", **here, attachment=file)
        assert httpx.get(attachment["browser_download_url"]).content == BLOB
        archive = zipfile.ZipFile(
            io.BytesIO(
                base64.b64decode(
                    (await use("repoGetArchive", **repo, archive="main.zip")).resource.blob
                )
            )
        )
        assert archive.testzip() is None and archive.read(f"{way}/docs/a b/é.txt") == b"words"
        assert (await use("issueEditIssue", **here, state="closed"))["state"] == "closed"

        missing = (await attempt("issueGetIssue", **repo, index=999)).content[0].text
        refused = (
            (await attempt("issueCreateLabel", **repo, name="x", color="no colour")).content[0].text
        )
        assert (
            "404" in missing and "not found" in missing and "422" in refused and "color" in refused
        )
        if way == "plain":
            report = json.loads(
                cli("check", url, "--live", "--format", "json", env=os.environ | environment).stdout
            )
            assert int(report["summary"].split()[0]) > 60, report["summary"]
            assert any(
                one["rule"] == "live-wrong-type" and "null" in one["message"]
                for one in report["findings"]
            )
        assert (await use("repoDelete", **repo))["_response"]["status"] == 204
