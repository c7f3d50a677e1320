"""What an edit would give, worked out from each tool's event."""

import pytest

from playbind.tools import load_tool
from playbind.tools.edits import patched

OLD = "one\ntwo\nthree\ntwo\n"


def before_tool(project, client, tool, arguments):
    names = {"gemini": "BeforeTool", "cursor": "preToolUse", "opencode": "tool.execute.before"}
    given = {"hook_event_name": names.get(client, "PreToolUse"), "session_id": "s", "cwd": str(project.root)}
    return load_tool(client).read_event(given | {"tool_name": tool, "tool_input": arguments})


def results(project, client, tool, arguments):
    texts = before_tool(project, client, tool, arguments).results()
    return {path[len(str(project.root)) + 1 :].replace("\\", "/"): pair for path, pair in texts.items()}


def patch(*lines):
    return "\n".join(["*** Begin Patch", *lines, "*** End Patch", ""])


ONE_TO_1 = patch("*** Update File: a.txt", "@@", "-one", "+1")


@pytest.mark.parametrize("saved", [OLD, OLD.replace("\n", "\r\n"), f"\ufeff{OLD}", OLD.encode("utf-16")])
@pytest.mark.parametrize(
    ("client", "tool", "arguments"),
    [
        ("claude", "Edit", {"file_path": "a.txt", "old_string": "one\r\nt", "new_string": "1\r\nt"}),
        ("claude", "Write", {"file_path": "a.txt", "content": "1\ntwo\nthree\ntwo\n"}),
        ("codex", "apply_patch", {"command": ONE_TO_1}),
        ("codex", "Bash", {"command": f"apply_patch <<'END'\n{ONE_TO_1}END"}),
        ("codex", "Bash", {"command": f"apply_patch '{ONE_TO_1}'"}),
        ("gemini", "replace", {"file_path": "a.txt", "old_string": "one", "new_string": "1"}),
        ("copilot", "Edit", {"path": "a.txt", "old_str": "one", "new_str": "1"}),
        ("copilot", "Edit", ONE_TO_1),
        ("copilot", "replace_string_in_file", {"filePath": "a.txt", "oldString": "one", "newString": "1"}),
        ("cursor", "StrReplace", {"path": "a.txt", "old_string": "one", "new_string": "1"}),
        ("opencode", "edit", {"filePath": "a.txt", "oldString": "one", "newString": "1"}),
        ("opencode", "apply_patch", {"patchText": ONE_TO_1}),
    ],
)
def test_every_tool_spells_the_same_edit(project, client, tool, arguments, saved):
    project.write({"a.txt": saved})
    assert results(project, client, tool, arguments) == {"a.txt": (OLD, "1\ntwo\nthree\ntwo\n")}


@pytest.mark.parametrize(
    ("steps", "after"),
    [
        ([("one", "uno", False), ("uno", "", False)], "\ntwo\nthree\ntwo\n"),
        ([("two", "2", True)], "one\n2\nthree\n2\n"),
        ([("two", "2", False)], None),
        ([("one", "1", False), ("absent", "2", False)], None),
        ([("", "new", False)], None),
    ],
)
def test_replacements_are_made_in_order_or_not_at_all(project, steps, after):
    edits = [{"old_string": old, "new_string": new, "replace_all": every} for old, new, every in steps]
    texts = results(
        project.write({"a.txt": OLD}), "claude", "MultiEdit", {"file_path": "a.txt", "edits": edits}
    )
    assert texts == ({"a.txt": (OLD, after)} if after else {})


@pytest.mark.parametrize(
    ("lines", "after"),
    [
        (["@@ three", "-two", "+2"], "one\ntwo\nthree\n2\n"),
        (["@@", "-two", "+2", "*** End of File"], "one\ntwo\nthree\n2\n"),
        (["@@", "-two", "", "@@", "-two", "+2"], "one\nthree\n2\n"),
        (["@@", "+end"], f"{OLD}end\n"),
        (["-  one  ", "+*** Delete File: b.txt"], "*** Delete File: b.txt\ntwo\nthree\ntwo\n"),
        (["@@", "-three", "@@", "-one"], None),
        (["@@ absent", "-two"], None),
        (["no mark"], None),
    ],
)
def test_a_patch_finds_its_places(project, lines, after):
    command = patch("*** Update File: a.txt", *lines)
    texts = results(project.write({"a.txt": OLD}), "codex", "apply_patch", {"command": command})
    assert texts == ({"a.txt": (OLD, after)} if after else {})


def test_a_patch_in_a_shell_adds_moves_and_deletes_where_cd_led(project):
    project.write({"web/a.txt": OLD, "web/gone.txt": "x\n"})
    moved = ("*** Update File: a.txt", "*** Move to: ../b c.txt", "@@", "-one")
    text = patch("*** Add File: new.txt", "+new", *moved, "*** Delete File: gone.txt")
    assert results(project, "codex", "Bash", {"command": f"cd web && apply_patch <<END\n{text}END"}) == {
        "web/new.txt": (None, "new\n"),
        "web/a.txt": (OLD, None),
        "b c.txt": (None, "two\nthree\ntwo\n"),
        "web/gone.txt": ("x\n", None),
    }


def test_a_patch_that_is_only_printed_is_no_edit(project):
    event = before_tool(project, "codex", "Bash", {"command": f"cat > apply_patch.md <<END\n{ONE_TO_1}END"})
    assert (event.moment, event.paths) == ("command", ())


def test_a_header_with_millions_of_blanks_is_read():
    blanks = " " * 2_000_000
    assert [edit.path for edit in patched(f"*** Add File:{blanks}a{blanks}b{blanks}\n")] == [f"a{blanks}b"]


def test_an_edit_that_only_the_tool_can_work_out_still_names_its_file(project):
    event = before_tool(project, "claude", "NotebookEdit", {"notebook_path": "a.ipynb", "new_source": "1"})
    assert (event.paths, event.results()) == ((str(project.root / "a.ipynb"),), {})


def test_cursor_deletes(project):
    assert results(project.write({"a.txt": OLD}), "cursor", "Delete", {"path": "a.txt"}) == {
        "a.txt": (OLD, None)
    }


def test_gemini_finds_a_file_by_the_end_of_its_path_unless_several_fit(project):
    arguments = {"file_path": "x/deep.txt", "old_string": "one", "new_string": "1"}
    assert list(results(project.write({"sub/x/deep.txt": OLD}), "gemini", "replace", arguments)) == [
        "sub/x/deep.txt"
    ]
    assert results(project.write({"other/x/deep.txt": OLD}), "gemini", "replace", arguments) == {}
