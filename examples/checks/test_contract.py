"""A contract check as a test. Run: pytest test_contract.py, beside your openapi.yaml."""

import json
import subprocess
import sys


def test_the_api_breaks_no_agent():
    command = ["check", "openapi.yaml", "--against", "git:HEAD", "--format", "json"]
    done = subprocess.run([sys.executable, "-m", "openapi_mcp", *command], stdout=subprocess.PIPE)
    findings = json.loads(done.stdout)["findings"]
    assert [one for one in findings if one["level"] == "error"] == []
