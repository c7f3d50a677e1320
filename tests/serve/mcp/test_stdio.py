"""The real server process, with the official Python client."""

import json
import shutil
import signal
import subprocess
import sys

import anyio
import pytest
from mcp import MCPError, types
from mcp.server.subscriptions import ToolsListChanged

from playbind.base.settings_file import load_settings
from support.mcp_client import REVISIONS, eventually, handle_in, in_process, more_in, over_stdio
from support.mcp_project import LONG_RULES, built
from support.project import Project, activity


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    return built(Project(tmp_path_factory.mktemp("stdio").resolve() / "shop"), "reply_limit = 2000\n")


@pytest.fixture(scope="module", params=REVISIONS)
def agent(request, shop):
    with over_stdio(shop, revision=request.param) as agent:
        yield agent


def test_the_tool_shows_the_activities_where_a_model_sees_them(agent):
    (tool,) = agent.list_tools().tools
    assert agent.client.server_info.name == "playbind"
    assert tool.name == "getInstructions"
    assert tool.input_schema["properties"]["activities"]["items"]["enum"] == ["fix", "review", "study"]
    assert tool.description.endswith(
        "- fix: Mend a fault.\n- review: Judge a change.\n- study: Learn the rules."
    )
    assert tool.meta["anthropic/alwaysLoad"] is True
    assert tool.annotations.read_only_hint


def test_under_auto_build_an_edit_needs_no_build_and_a_broken_one_keeps_the_last(project):
    project.write({"playbind.toml": "auto_build = true\n"}).content({"go.md": activity(body="First.\n")})
    with over_stdio(project) as agent:
        assert "First." in agent.ask("go")
        project.content({"go.md": activity(body="Second.\n"), "new.md": activity(body="New.\n")})
        assert "Second." in agent.ask("go")
        assert "New." in agent.ask("new")
        project.content({"go.md": activity("missing", body="Third.\n")})
        assert "Second." in agent.ask("go")


def test_one_connection_is_not_one_conversation(agent, shop):
    first, second = agent.ask("fix"), agent.ask("fix")
    assert first.startswith(shop.playbook().instructions("fix"))
    assert second.startswith(shop.playbook().instructions("fix"))
    assert handle_in(first) != handle_in(second)
    assert agent.ask("fix", conversation=handle_in(first)).startswith("Nothing new")
    assert agent.ask("fix", conversation=handle_in(first), context_was_reset=True) == first


@pytest.mark.parametrize("named", [lambda key: {"client_key": key}, lambda key: {"meta": {"windowId": key}}])
def test_a_key_guards_an_agent_that_forgets_its_handle(agent, named):
    key = agent.client.protocol_version
    first = agent.ask("fix", **named(key))
    assert "Find the cause." in first
    assert agent.ask("fix", **named(key)).startswith("Nothing new")
    assert agent.ask("fix", **named(f"{key} child")) == first


def test_the_more_line_leads_through_every_page(agent):
    pages = [agent.ask("study")]
    while more := more_in(pages[-1]):
        pages.append(agent.call("getInstructions", more))
    assert all("".join(pages).count(rule) == 1 for rule in LONG_RULES)
    assert max(len(page.encode()) for page in pages) <= 2000


def test_a_wrong_name_gets_the_valid_ones(agent):
    text = agent.call("getInstructions", {"activities": ["reveiw"]}, error=True)
    assert '(did you mean "review"?). Choose from: fix, review, study' in text
    with pytest.raises(MCPError, match="the tools are: getInstructions"):
        agent.call_tool("getRules", {})


def test_activities_are_prompts(agent, shop):
    assert [(prompt.name, prompt.description) for prompt in agent.list_prompts().prompts][:2] == [
        ("fix", "Mend a fault."),
        ("review", "Judge a change."),
    ]
    (message,) = agent.get_prompt("study").messages
    assert message.content.text == shop.playbook().instructions("study")
    with pytest.raises(MCPError, match="fix, review, study"):
        agent.get_prompt("rest")


def test_bundles_are_resources(agent, shop):
    texts = {
        one.name: agent.read_resource(one.uri).contents[0].text for one in agent.list_resources().resources
    }
    assert {f"dist/{name}": text.encode() for name, text in texts.items()} == shop.files()
    with pytest.raises(MCPError, match="no such resource"):
        agent.read_resource("playbind:///../playbind.toml")


def test_an_older_client_is_told_of_a_rebuild_and_outlives_a_broken_one(project, caplog):
    told = []

    async def listen(message):
        told.append(type(message))

    with in_process(built(project), revision="2025-11-25", message_handler=listen) as agent:
        agent.list_tools()
        project.content({"ship.md": activity(body="Tag it.\n")}).build()
        assert "Tag it." in agent.ask("ship")  # which the client's enum lacks
        eventually(lambda: types.ToolListChangedNotification in told)
        shutil.rmtree(project.root / "dist")
        assert "Read the diff." in agent.ask("review")
    assert "serving the last good bundles" in caplog.text


def test_watch_builds_at_the_start_and_on_a_save_and_tells_a_listener(project):
    project.content({"fix.md": activity(body="Find the cause.\n")})

    async def save_and_listen(client):
        async with client.listen(tools_list_changed=True) as events:
            project.content({"ship.md": activity(body="Tag it.\n")})
            with anyio.fail_after(60):
                return await anext(aiter(events))

    with over_stdio(project, "--watch") as agent:
        assert "Find the cause." in agent.ask("fix")
        assert agent.portal.call(save_and_listen, agent.client) == ToolsListChanged()
        assert "- ship: Do the work." in agent.list_tools().tools[0].description


def test_only_protocol_goes_to_stdout_and_the_end_of_input_ends_it(project):
    built(project).content({"broken.md": activity("absent")})
    hello = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "t", "version": "1"}}
    line = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello})
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(project.command("serve", "--watch"), text=True, **pipes) as server:
        print(line, file=server.stdin, flush=True)
        assert json.loads(server.stdout.readline())["result"]["serverInfo"]["name"] == "playbind"
        rest, log = server.communicate(timeout=60)
    assert (rest, server.returncode) == ("", 0)
    assert "unknown-reference" in log


@pytest.mark.skipif(sys.platform == "win32", reason="there is no SIGINT to send")
def test_ctrl_c_ends_it_while_it_waits_for_input(shop):
    with subprocess.Popen(
        shop.command("serve"), stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as server:
        print('{"jsonrpc": "2.0", "id": 1, "method": "ping"}', file=server.stdin, flush=True)
        server.stdout.readline()
        server.send_signal(signal.SIGINT)
        assert server.wait(60) == -signal.SIGINT


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (("--store", "postgresql:///shop"), "`project` setting"),
        (("--http", "localhost"), "HOST:PORT"),
        (("--http", "99999"), "HOST:PORT"),
        (("--http", "0", "--allow-host", "*"), "not a host name"),
        (("--allow-host", "a.test"), "needs --http"),
        (("--poll",), "needs --watch"),
        (("--reply-limit", "10"), "2000"),
    ],
)
def test_wrong_usage_is_named(shop, flags, words):
    result = shop.run("serve", *flags)
    assert (result.exit_code, result.stdout) == (2, "")
    assert words in result.stderr


def test_it_does_not_start_without_a_playbook(project):
    result = project.run("serve")
    assert result.exit_code == 2
    assert "playbind init" in result.stderr


def test_a_project_with_no_settings_is_found_by_its_bundles(project, monkeypatch):
    project.content({"go.md": activity()}).write({"api/app.py": "", "inner/content/a.md": ""}).build()
    project.write({"clone/.git/HEAD": ""})
    roots = {}
    for folder in ("api", "inner", "clone"):
        monkeypatch.chdir(project.root / folder)
        roots[folder] = load_settings().root
    assert roots == {"api": project.root, "inner": project.root / "inner", "clone": project.root / "clone"}


def test_a_client_that_gave_up_on_discovery_may_go_on_with_the_older_handshake(shop):
    about = {"name": "copilot", "version": "1"}
    envelope = {types.PROTOCOL_VERSION_META_KEY: "2026-07-28", types.CLIENT_CAPABILITIES_META_KEY: {}}
    requests = {
        "server/discover": {"_meta": envelope},
        "initialize": {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": about},
    }
    pipes = dict.fromkeys(("stdin", "stdout"), subprocess.PIPE)
    with subprocess.Popen(shop.command("serve"), text=True, **pipes) as server:
        for method, params in requests.items():
            request = {"jsonrpc": "2.0", "id": method, "method": method, "params": params}
            print(json.dumps(request), file=server.stdin, flush=True)
        discovery, handshake = (json.loads(server.stdout.readline())["result"] for _ in requests)
    assert "2026-07-28" in discovery["supportedVersions"]
    assert (handshake["protocolVersion"], server.returncode) == ("2025-11-25", 0)
