"""The settings that `connect` writes, in the real tools."""

import pytest

from clients.session import CLIENTS, PROGRAMS, connect, run_client
from playbind.deliver.menu import DEFAULT_ROUTER_LIMIT
from playbind.tools import load_tool
from support.project import activity

PLAYBIND = PROGRAMS / "playbind"
ASK = [["ask", {"activities": ["go"]}]]


def connected(project, client, delay=0):
    """With a command inside the project, as a virtual environment has, and a reply of 30,000 bytes."""
    body = "".join(f"RULE-{number}. {'Some words. ' * 82}\n\n" for number in range(30))
    launcher = f'#!/bin/sh\n[ "$1" = serve ] && sleep {delay}\nexec {PLAYBIND} "$@"\n'
    project.write({"playbind.toml": "", ".gitignore": "bin/\n", "bin/playbind": launcher, "sub/a.txt": ""})
    project.content({"go.md": activity(body=body)}).build()
    (project.root / "bin/playbind").chmod(0o755)
    return connect(project, client, "--command", "./bin/playbind", exported=False).root


@pytest.mark.parametrize("client", CLIENTS)
def test_a_slow_server_is_waited_for_and_its_longest_list_and_a_long_reply_arrive_whole(project, client):
    count = DEFAULT_ROUTER_LIMIT // 1000
    texts = [f"START-{number:03} {'word ' * 193}END-{number:03}" for number in range(count)]
    project.content({f"job-{number:03}.md": activity(description=texts[number]) for number in range(count)})
    delay = 14 if client == "copilot" else 6  # by then it has given up on the newer revision
    session = run_client(client, connected(project, client, delay=delay), ASK)
    tools, last = str(session.requests[0].tools), session.requests[-1]
    assert "getInstructions" in tools
    assert "findActivities" not in tools
    assert [text[:9] for text in texts if text not in tools] == []
    if client == "copilot":  # it would move a reply of this size to a file, so it gets the first of two pages
        assert (len(last.rules), "more: {" in last.text) == (18, True), session.output
    else:
        assert len(last.rules) == 30, session.output


def test_codex_does_not_cut_the_reply_for_a_model_outside_its_catalogue(project):
    root = connected(project, "codex")
    project.write({".codex/config.toml": 'model = "our-own-model"\n' + project.read(".codex/config.toml")})
    last = run_client("codex", root, ASK).requests[-1]
    assert (last.body["model"], last.text.count("RULE-")) == ("our-own-model", 30)


@pytest.mark.parametrize("client", CLIENTS)
def test_a_program_in_the_project_is_found_from_a_worktree_that_lacks_it(project, client):
    project.content({"all.md": "---\nalways: true\n---\nRULE-prefix.\n"})
    worktree = connected(project, client).parent / "topic"
    project.git("worktree", "add", "-b", "topic", str(worktree))
    folder = "sub" if load_tool(client).works_in_subfolder else "."
    first = run_client(client, worktree, folder=folder, path=()).requests[0]
    assert ("getInstructions" in str(first.tools), first.rules) == (True, {"prefix": 1})


def test_claude_code_starts_the_server_from_a_subfolder(project):
    # There it does not read .claude/settings.json, which makes it wait for a slow start.
    wait = {"MCP_CONNECT_TIMEOUT_MS": "120000"}
    session = run_client("claude", connected(project, "claude"), folder="sub", variables=wait)
    assert "getInstructions" in str(session.requests[0].tools), session.output


def test_the_hook_that_adds_a_key_does_not_overrule_codexs_approvals(project):
    root = connected(project, "codex")
    asking = project.read(".codex/config.toml").replace("output_token_limit", 'approval_mode = "prompt"\n# ')
    project.write({".codex/config.toml": 'sandbox_mode = "read-only"\n' + asking})
    session = run_client("codex", root, ASK)
    assert session.requests, session.output
    last = session.requests[-1].text
    assert ("RULE-" in last, "approval" in last[-500:]) == (False, True), last[-500:]
