"""The hooks add only what the tool's own files did not bring."""

import re

import pytest

from support.hooks import Hooks, a_moment_later, rule, with_rules
from support.mcp_client import in_process
from support.project import document

REPLACES = "replaces any earlier version"


def exported(project, *tools):
    assert project.run("export", *tools).exit_code == 0
    a_moment_later()
    return project


def test_codex_gets_only_the_nested_file_that_it_did_not_load(project):
    hooks = Hooks(exported(with_rules(project), "codex"), "codex")
    assert (hooks.start(), hooks.create("db/a.sql", "x")) == ("", "")
    assert "WEB-RULE" in hooks.text("PostToolUse", tool_name="Bash", tool_input={"command": "cat web/a.ts"})
    hooks.fields = {"session_id": "two", "cwd": str(project.root / "web")}
    assert (hooks.start(), hooks.create("a.ts", "x")) == ("", "")


def test_what_codex_cuts_off_is_sent(project):
    with_rules(project).content({"a.md": document(body="Word. " * 6000, always=True)})
    project.run("export", "codex")
    assert "BASE" in Hooks(project, "codex").start()


@pytest.mark.parametrize("tools", [["gemini"], ["codex", "gemini"]])
def test_gemini_loads_a_nested_file_at_a_read(project, tools):
    hooks = Hooks(exported(with_rules(project), *tools), "gemini")
    call = {"tool_input": {"file_path": "web/a.ts"}}
    assert hooks.text("BeforeAgent") == hooks.text("AfterTool", tool_name="read_file", **call) == ""
    hooks.send("BeforeModel", llm_request={"messages": [{"content": "<session_context>"}]})
    assert hooks.text("BeforeTool", tool_name="replace", **call) == ""


@pytest.mark.parametrize(("folder", "is_sent"), [("", False), ("web", True)])
def test_claude_follows_no_import_from_above_where_it_started(project, monkeypatch, folder, is_sent):
    exported(with_rules(project), "codex").write({"CLAUDE.md": "See @AGENTS.md.\n"})
    monkeypatch.setenv("CLAUDE_PROJECT_DIR", str(project.root / folder))
    assert ("BASE" in Hooks(project).start()) == is_sent


@pytest.mark.parametrize("body", ["- A\n- C\n", "- A\n", "- A\n- B\n- C\n", "- A\n- B\n"])
@pytest.mark.parametrize("name", ["a", "z"])
def test_a_stale_export_is_replaced_and_the_rest_is_not_repeated(project, name, body):
    with_rules(project).content({f"{name}.md": document(body="- A\n- B\n\nLast.\n", always=True)})
    exported(project, "claude").content({f"{name}.md": document(body=body, always=True)})
    text = Hooks(project).start()
    assert (re.findall(r"=== (\S+)", text), REPLACES in text) == ([f"content/{name}.md"], True)


def test_a_rule_that_only_the_export_still_has_is_withdrawn(project):
    exported(with_rules(project), "claude").content({"base.md": None})
    hooks = Hooks(project)
    assert re.findall(r"(?m)^- (\S+)", hooks.start()) == ["content/base.md"]
    assert hooks.text("UserPromptSubmit") == ""


@pytest.mark.parametrize("tool", ["claude", "codex"])
def test_an_export_for_other_paths_does_not_count(project, tool):
    rule(exported(with_rules(project), tool), "sql", "SQL-RULE\n", "*.sql", "*.py").write({"a.py": ""})
    hooks = Hooks(project, tool)
    hooks.start()
    call = {"claude": ("Read", {"file_path": "a.py"}), "codex": ("Bash", {"command": "cat a.py"})}[tool]
    assert "SQL-RULE" in hooks.text("PostToolUse", tool_name=call[0], tool_input=call[1])


def test_a_teams_own_file_counts_only_for_its_own_folder(project):
    rule(with_rules(project), "db", "WEB-RULE\n", "db/**").write({"web/CLAUDE.md": "WEB-RULE\n"})
    hooks = Hooks(project)
    assert (hooks.read("web/a.ts").count("-RULE"), hooks.edit("web/a.ts")) == (0, "")
    assert "WEB-RULE" in hooks.edit("db/a.txt")


def test_an_imported_file_that_still_stands_counts_despite_its_links(project):
    original = (
        "# Web\n\nRead [the notes](notes.md) first. <!-- soon -->\n\n# Style\n\nUse tabs for everything.\n"
    )
    project.write({"AGENTS.md": "Be brief.\n", "web/AGENTS.md": original, "web/notes.md": "", "web/a.ts": ""})
    assert project.commit().run("import").exit_code == 0
    hooks = Hooks(exported(project, "codex", "claude"))
    assert (hooks.start(), hooks.read("web/a.ts")) == ("", "")
    source = "web/.instructions/rules.md"
    project.write({source: project.read(source).replace("tabs", "spaces")})
    text = hooks.read("web/a.ts", session_id="two")
    assert ("spaces" in text, "notes" in text) == (True, False)


def test_the_server_does_not_repeat_them_either(project):
    hooks = Hooks(exported(with_rules(project), "codex"), "codex")
    call = {"tool_name": "mcp__playbind__getInstructions", "tool_input": {"paths": ["db/a.sql", "web/a.ts"]}}
    arguments = hooks.send("PreToolUse", **call)["hookSpecificOutput"]["updatedInput"]
    with in_process(project) as agent:
        assert re.findall(r"BASE|\w+-RULE", agent.call("getInstructions", arguments)) == ["WEB-RULE"]
