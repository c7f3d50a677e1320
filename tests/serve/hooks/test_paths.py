"""Less usual ways in which an agent names a file, or changes one."""

import json
import os

import pytest

from playbind.serve.hooks.answer import answer_hook
from support.hooks import Hooks, a_moment_later, with_rules


@pytest.fixture
def hooks(project):
    hooks = Hooks(with_rules(project))
    hooks.start()
    return hooks


@pytest.mark.parametrize(
    ("tool", "event", "name", "key"),
    [
        ("claude", "PreToolUse", "Write", "file_path"),
        ("claude", "PreToolUse", "MultiEdit", "file_path"),
        ("claude", "PreToolUse", "NotebookEdit", "notebook_path"),
        ("gemini", "BeforeTool", "replace", "file_path"),
    ],
)
def test_each_edit_tool_is_refused_once(project, tool, event, name, key):
    hooks = Hooks(with_rules(project), tool)
    call = {"tool_name": name, "tool_input": {key: str(project.root / "db/../web/new/ü a.ipynb")}}
    assert ["WEB-RULE" in hooks.text(event, **call), hooks.text(event, **call)] == [True, ""]


@pytest.mark.parametrize(
    "start", ["cd web && apply_patch", "cd db; cd '../web' && apply_patch", "cd web && applypatch"]
)
def test_a_patch_counts_from_where_its_command_goes(project, start):
    command = f"{start} <<'E'\n*** Begin Patch\n*** Delete File: a.ts\n*** End Patch\nE\n"
    hooks = Hooks(with_rules(project), "codex")
    assert "WEB-RULE" in hooks.text("PreToolUse", tool_name="Bash", tool_input={"command": command})


def test_a_path_may_start_at_the_home_folder(hooks, project, monkeypatch):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(project.root.parent))
    assert "WEB-RULE" in hooks.edit(f"~/{project.root.name}/web/a.ts")


def test_a_link_keeps_its_rules_when_the_root_is_reached_through_another(hooks, project, tmp_path_factory):
    outside = tmp_path_factory.mktemp("outside")
    (outside / "root").symlink_to(project.root, target_is_directory=True)
    (project.root / "web/shared").symlink_to(outside, target_is_directory=True)
    assert "WEB-RULE" in hooks.edit(str(outside / "root/web/shared/a.txt"))


def test_an_edit_gets_the_rules_of_the_work_tree_that_holds_the_file(project, monkeypatch):
    with_rules(project).run("connect", "claude", "--enforce", "--no-check")
    project.commit().git("worktree", "add", "--quiet", "one")
    monkeypatch.setenv("CLAUDE_PROJECT_DIR", str(project.root))
    for folder, path in ((".", "one/web/a.ts"), ("one", "../web/a.ts")):
        event = {"hook_event_name": "PreToolUse", "session_id": "s", "tool_name": "Write"}
        event |= {"cwd": str(project.root / folder), "tool_input": {"file_path": path}}
        assert "WEB-RULE" in answer_hook("claude", json.dumps(event).encode(), None, ["--enforce"])


@pytest.mark.skipif(os.name == "nt", reason="Windows has no change time")
def test_files_that_move_with_their_folder_have_changed(project):
    hooks = Hooks(with_rules(project.write({"old/deep/a.txt": ""})))
    hooks.start(), a_moment_later()
    (project.root / "old").rename(project.root / "web/new")
    assert "WEB-RULE" in hooks.stop()


def test_an_edit_waits_for_a_rule_file_that_a_read_beside_it_has_loaded(project):
    hooks = Hooks(with_rules(project, 'exports = ["claude"]\n'), fields={"prompt_id": "1"})
    assert (hooks.start(), hooks.read("db/a.sql")) == ("", "")
    assert "not made" in hooks.edit("db/b.sql")
    assert (hooks.text("PostToolBatch"), hooks.edit("db/b.sql")) == ("", "")
