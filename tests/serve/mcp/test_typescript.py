"""The real server process, with the official TypeScript client."""

import json
import subprocess
from contextlib import nullcontext
from pathlib import Path

import pytest

from support.mcp_client import REVISIONS, over_http
from support.mcp_project import LONG_RULES, built
from support.programs import missing, need_program

FOLDER = Path(__file__).parent / "typescript"


@pytest.mark.parametrize("revision", REVISIONS)
@pytest.mark.parametrize("transport", ["stdio", "http"])
def test_a_whole_conversation(project, transport, revision):
    node = need_program("node")
    if not (FOLDER / "node_modules").is_dir():
        missing("the TypeScript MCP client")
    built(project, "reply_limit = 2000\n")
    with over_http(project) if transport == "http" else nullcontext() as server:
        target = [server.url] if server else project.command("serve")
        line = [node, FOLDER / "client.js", REVISIONS[revision], *target]
        done = subprocess.run(line, capture_output=True, encoding="utf-8", timeout=120)
    assert done.returncode == 0, done.stderr
    seen = json.loads(done.stdout)
    assert seen["revision"] == revision
    assert seen["activities"] == ["fix", "review", "study"]
    assert len(seen["pages"]) > 1
    assert all("".join(seen["pages"]).count(rule) == 1 for rule in LONG_RULES)
    assert seen["repeat"].startswith("Nothing new")
    assert seen["wrong"]["isError"]
    assert "fix, review, study" in seen["wrong"]["content"][0]["text"]
    assert seen["prompt"] == project.playbook().instructions("fix")
    assert seen["resource"] == project.read("dist/playbook.json")
