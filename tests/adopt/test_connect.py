import json
import sys
import tomllib

import pytest

from playbind.adopt.config_files import load_json
from playbind.tools import load_tool
from support.project import document

URL = "https://playbind.example.com/mcp"
FILES = {
    "claude": (".mcp.json", "mcpServers", "CLAUDE.md"),
    "codex": (".codex/config.toml", "mcp_servers", "AGENTS.md"),
    "gemini": (".gemini/settings.json", "mcpServers", "GEMINI.md"),
    "cursor": (".cursor/mcp.json", "mcpServers", ".cursor/rules/playbind.mdc"),
    "copilot": (".vscode/mcp.json", "servers", ".github/copilot-instructions.md"),
}


@pytest.fixture
def project(project):
    return project.content({"base.md": document(body="BASE\n", always=True)})


def connect(project, *arguments):
    result = project.run("connect", "--no-check", *arguments)
    assert result.exit_code == 0, result.stderr
    return result


def server(project, tool):
    path, key, _ = FILES[tool]
    text = project.read(path).lstrip("\ufeff")
    return (tomllib.loads(text) if path.endswith(".toml") else load_json(text, comments=True))[key][
        "playbind"
    ]


def hook_commands(project):
    events = json.loads(project.read(".claude/settings.json"))["hooks"]
    return {event: [one["command"] for group in events[event] for one in group["hooks"]] for event in events}


@pytest.mark.parametrize("tool", FILES)
def test_each_tool_gets_its_files_the_server_and_the_hooks_once(project, tool):
    assert "would write" in connect(project, tool, "--dry-run").stdout
    assert list(project.files(".")) == ["content/base.md"]
    connect(project, tool)
    assert (server(project, tool)["command"], server(project, tool)["args"][-1]) == ("playbind", "serve")
    assert "BASE" in project.read(FILES[tool][2])
    assert "getInstructions" not in project.read(FILES[tool][2])
    assert tomllib.loads(project.read("playbind.toml"))["exports"] == [tool]
    assert f" hook {tool} --enforce" in project.read(load_tool(tool).configs[-1].path)
    project.commit()
    assert json.loads(connect(project, tool, "--json").stdout)["written"] == []
    assert project.git("status", "--porcelain") == ""
    assert not any(str(project.root) in project.read(path) for path in project.git("ls-files").splitlines())


def test_the_settings_that_make_the_tool_visible(project):
    connect(project, "claude", "codex", "cursor")
    assert server(project, "claude")["alwaysLoad"] is True
    assert "required" not in server(project, "codex")
    assert server(project, "codex")["omit_tools_from"] == ["deferred", "code_mode"]
    assert project.read(".cursor/rules/playbind.mdc").startswith("---\nalwaysApply: true\n---\n")


@pytest.mark.parametrize(
    ("tool", "expected"),
    [
        ("claude", {"type": "http", "url": URL, "headers": {"Authorization": "Bearer ${PLAYBIND_TOKEN}"}}),
        ("codex", {"url": URL, "bearer_token_env_var": "PLAYBIND_TOKEN"}),
        ("gemini", {"httpUrl": URL, "headers": {"Authorization": "Bearer ${PLAYBIND_TOKEN}"}}),
        ("cursor", {"url": URL, "headers": {"Authorization": "Bearer ${env:PLAYBIND_TOKEN}"}}),
        (
            "copilot",
            {"type": "http", "url": URL, "headers": {"Authorization": "Bearer ${env:PLAYBIND_TOKEN}"}},
        ),
    ],
)
def test_a_url_replaces_the_command_and_only_names_the_token(project, monkeypatch, tool, expected):
    monkeypatch.setenv("PLAYBIND_TOKEN", "hunter2")
    connect(project, tool)
    local = server(project, tool)
    connect(project, tool, "--url", URL.removesuffix("mcp"))
    assert server(project, tool).items() >= expected.items()
    assert "command" not in server(project, tool)
    assert not any(b"hunter2" in data for data in project.files(".").values())
    connect(project, tool, "--url", URL, "--no-token")
    assert "PLAYBIND_TOKEN" not in project.read(FILES[tool][0])
    connect(project, tool)
    assert server(project, tool) == local


@pytest.mark.parametrize(
    "url",
    [
        "example.com/mcp",
        "https://me:hunter2@example.com/mcp",
        f"{URL}?t=hunter2",
        f"{URL}x",
        "http://[",
        "",
        "http://playbind.invalid/mcp",
    ],
)
def test_a_bad_url_is_refused_and_never_repeated(project, url):
    result = project.run("connect", "claude", "--url", url)
    assert result.exit_code == 2
    assert "hunter2" not in result.output
    assert list(project.files(".")) == ["content/base.md"]


def test_json_keeps_its_comments_order_indent_mark_and_line_ends(project):
    head = '\ufeff{\r\n\t// Ours.\r\n\t"servers": {\r\n\t\t"z": {"url": "https://z/mcp"}, // last\r\n'
    tail = '\t},\r\n\t"inputs": []\r\n}'
    project.write({".vscode/mcp.json": head + tail})
    connect(project, "copilot")
    text = project.read(".vscode/mcp.json")
    assert text.startswith(head + '\t\t"playbind": {\r\n\t\t\t"type": "stdio",\r\n')
    assert text.endswith("\t\t},\r\n" + tail)


@pytest.mark.parametrize(
    "text",
    [
        '# Ours.\r\nmodel = "x"  # why\r\n\r\n[mcp_servers.z]\r\ncommand = "z"\r\n\r\n[tui]\r\na = 1\r\n',
        'mcp_servers = { z = { command = "z" } }\n',
        'mcp_servers.z.command = "z"\nmodel = "x"\n',
        '[mcp_servers.a]\ncommand = "a"\n[tui]\nmouse = true\n[mcp_servers.z]\ncommand = "z"',
    ],
)
def test_toml_keeps_all_that_it_had(project, text):
    project.write({".codex/config.toml": text})
    connect(project, "codex")
    after = project.read(".codex/config.toml")
    data = tomllib.loads(after)
    assert data["mcp_servers"].pop("playbind")["args"] == ["serve"]
    assert data == tomllib.loads(text) | {"mcp_optional_startup_grace_ms": 30_000}
    if "\r" in text:
        assert set(text.split("\r\n")) <= set(after.split("\r\n"))
        assert after.count("\n") == after.count("\r\n")


def test_other_hooks_stay_and_ours_are_added_once(project):
    theirs = {"matcher": "Bash", "hooks": [{"type": "command", "command": "./guard.sh"}]}
    project.write({".claude/settings.json": json.dumps({"hooks": {"PreToolUse": [theirs]}, "model": "x"})})
    connect(project, "claude")
    connect(project, "claude", "--command", "uv run playbind")
    commands = hook_commands(project)
    assert commands["PreToolUse"].pop(0) == "./guard.sh"
    assert [ours.count("uv run playbind hook claude") for (ours,) in commands.values()] == [1] * len(commands)
    assert server(project, "claude")["args"] == ["run", "playbind", "serve"]


def test_a_serve_command_of_the_users_own_stays(project):
    own = {"command": "pipx", "args": ["run", "playbind", "serve", "--watch"], "env": {"A": "b"}}
    project.write({".mcp.json": json.dumps({"mcpServers": {"playbind": own}})})
    connect(project, "claude")
    assert server(project, "claude") == own | {"type": "stdio", "alwaysLoad": True}


def test_a_locked_playbind_runs_through_its_package_manager(project):
    project.write({"uv.lock": '[[package]]\nname = "playbind"\n'})
    connect(project, "codex")
    assert (server(project, "codex")["command"], server(project, "codex")["args"][:2]) == (
        "uv",
        ["run", "playbind"],
    )


def test_a_virtual_environment_in_the_project_is_named_from_the_root(project, monkeypatch):
    monkeypatch.setattr(sys, "prefix", str(project.root / ".venv"))
    monkeypatch.setattr("sysconfig.get_path", lambda _: str(project.root / ".venv/bin"))
    connect(project, "claude", "copilot")
    assert server(project, "claude")["args"][-2:] == ["./.venv/bin/playbind", "serve"]
    assert server(project, "copilot")["command"] == "${workspaceFolder}/.venv/bin/playbind"


@pytest.mark.parametrize(
    ("tool", "path", "data", "cause"),
    [
        ("claude", ".claude/settings.json", '{\n  "hooks": {,\n}', "settings.json:2:"),
        ("claude", ".mcp.json", "{\n// note\n}", "allows no comments"),
        ("claude", ".mcp.json", '{"mcpServers": []}', '"mcpServers" must be a mapping'),
        ("claude", ".claude/settings.json", '{"hooks": {"PreToolUse": {}}}', "must be a list"),
        ("gemini", ".gemini/settings.json", "[]", "one mapping"),
        ("codex", ".codex/config.toml", "a = 1\n[broken\n", "config.toml:2:"),
        ("codex", "AGENTS.md", "Text.".encode("utf-16"), "not UTF-8"),
        ("codex", "AGENTS.md", "<!-- playbind:begin -->\nMine.\n", "damaged-block"),
    ],
)
def test_a_file_that_cannot_be_read_is_refused_and_nothing_changes(project, tool, path, data, cause):
    project.build()
    before = project.write({path: data}).files(".")
    result = project.run("connect", tool)
    assert result.exit_code == 2
    assert cause in result.stderr
    assert project.files(".") == before


def test_a_linked_entry_file_stays_a_link(project):
    project.write({"AGENTS.md": "Mine.\n"})
    (project.root / "CLAUDE.md").symlink_to("AGENTS.md")
    connect(project, "claude", "codex")
    assert (project.root / "CLAUDE.md").is_symlink()
    assert project.read("AGENTS.md").count("playbind:begin") == 1


@pytest.mark.parametrize("target", ["../outside.md", "run.sh", ".git/notes.md"])
def test_a_link_cannot_aim_the_write_at_another_file(project, target):
    project.write({target: "Theirs.\n"})
    (project.root / "CLAUDE.md").symlink_to(target)
    assert project.run("connect", "claude").exit_code == 2
    assert project.read(target) == "Theirs.\n"


def test_a_rule_is_added_without_switching_agents_md_off_for_claude(project):
    connect(project.write({"AGENTS.md": "Mine.\n"}), "claude")
    assert not (project.root / "CLAUDE.md").exists()
    assert "BASE" in project.read(".claude/rules/playbind.md")
    assert project.read("AGENTS.md") == "Mine.\n"
    connect(project.write({"AGENTS.md": None}), "claude")
    assert "BASE" in project.read("CLAUDE.md")
    assert project.files(".claude/rules") == {}


def test_what_would_keep_it_from_working_is_reported(project):
    project.write({"AGENTS.md": "Long.\n" * 6000})
    report = json.loads(connect(project, "codex", "--command", "no-such-program", "--json").stdout)
    assert {one["code"] for one in report["diagnostics"]} == {"too-large-for-tool", "command-not-found"}
    project.write({"AGENTS.md": None})
    assert connect(project, "codex", "--command", f"'{sys.executable}' -m playbind").stderr == ""


def test_no_new_claude_md_hides_a_nested_file(project):
    connect(project.write({"web/AGENTS.md": "Ours.\n"}), "claude")
    assert not (project.root / "CLAUDE.md").exists()
    assert "BASE" in project.read(".claude/rules/playbind.md")


def test_a_mistake_in_the_sources_leaves_the_tool_unconnected(project):
    result = project.content({"bad.md": document("nothing", always=True)}).run("connect", "claude")
    assert result.exit_code == 1
    assert not (project.root / ".mcp.json").exists()


@pytest.mark.parametrize(
    ("name", "before", "after"),
    [
        (
            "playbind.toml",
            '# Ours.\r\nExports = ["agents"]\r\n',
            '# Ours.\r\nExports = ["agents", "claude"]\r\n',
        ),
        (
            "playbind.toml",
            "run_days = 1\n\n# Why.\n[lint]\n",
            'run_days = 1\nexports = ["codex", "claude"]\n# Why.\n[lint]\n',
        ),
        ("playbind.toml", 'exports = "codex"\n', 'exports = ["codex", "claude"]\n'),
        (
            "pyproject.toml",
            "[tool.playbind]\n[tool.z]\n",
            '[tool.playbind]\nexports = ["codex", "claude"]\n[tool.z]\n',
        ),
    ],
)
def test_the_tools_are_listed_in_the_settings_that_a_team_has(project, name, before, after):
    connect(project.write({name: before}), "codex", "claude")
    assert project.read(name).replace("\n\n", "\n") == after


def test_a_project_that_is_connected_first_can_be_imported(project):
    connect(project.write({"content/base.md": None, "AGENTS.md": "OURS\n"}).commit(), "codex")
    assert project.read("AGENTS.md") == "OURS\n"
    assert project.commit().run("import", "--move").exit_code == 0
    assert "<!-- playbind:begin" in project.read("AGENTS.md").partition("OURS")[0]


def test_only_a_server_whose_sources_are_elsewhere_is_asked_for_in_the_entry_file(project):
    rule = project.read("content/base.md")
    (project.root / "content/base.md").unlink(), (project.root / "content").rmdir()
    connect(project, "codex", "--url", URL)
    assert list(project.files(".")) == [".codex/config.toml", "AGENTS.md"]
    assert "call the `getInstructions` tool" in project.read("AGENTS.md")
    connect(project.content({"base.md": rule}), "codex", "--url", URL)
    assert "getInstructions" not in project.read("AGENTS.md")


@pytest.mark.parametrize("named", ["AGENTS.md", ["AGENTS.md"], ["AGENTS.md", "GEMINI.md"]])
def test_gemini_is_made_to_read_the_file_that_has_its_rules(project, named):
    project.write({".gemini/settings.json": json.dumps({"context": {"fileName": named}})})
    connect(project, "gemini")
    assert json.loads(project.read(".gemini/settings.json"))["context"]["fileName"] == [
        "AGENTS.md",
        "GEMINI.md",
    ]


def test_a_link_that_git_checked_out_as_text_is_not_added_to(project):
    project.write({"AGENTS.md": "Mine.\n", "CLAUDE.md": "AGENTS.md"})
    result = project.run("connect", "claude")
    assert (result.exit_code, project.read("CLAUDE.md")) == (2, "AGENTS.md")
    assert "core.symlinks" in result.stderr


def test_a_folder_that_holds_only_checks_is_taken_for_the_content(project):
    project.content({"pip.md": "---\nenforce:\n  forbid_command: pip install\nalways: false\n---\nUse uv.\n"})
    connect(project, "codex", "--no-check")
    assert tomllib.loads(project.read("playbind.toml"))["content"] == "content"
