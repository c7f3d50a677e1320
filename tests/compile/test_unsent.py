"""A document with `applies_to` and no way to arrive."""

import json

import pytest

from support.fixes import fixed
from support.project import activity, document

SQL = document(applies_to="*.sql", body="SQL-RULE\n")


def text_for(project, path, *activities):
    return project.run("get", *activities, "--path", path).stdout


@pytest.mark.parametrize("mode", ["all", "on-demand"])
def test_it_is_sent_for_its_paths_and_the_build_offers_the_key(project, mode):
    project.write({"playbind.toml": f'scoped_rules = "{mode}"\n'})
    (warning,) = project.content({"sql.md": SQL}).build().diagnostics
    sent = text_for(project, "a.sql")
    assert ("SQL-RULE" in sent, "SQL-RULE" in text_for(project, "a.py")) == (True, False)
    assert (warning.code, warning.path, warning.line) == ("missing-always", "content/sql.md", 2)
    assert not project.content({"sql.md": fixed(SQL, warning.fix)}).build().diagnostics
    assert text_for(project, "a.sql") == sent


def test_hooks_and_exports_have_it_too(project):
    project.content({"sql.md": SQL}).write({"a.sql": ""}).build()
    event = {
        "hook_event_name": "PreToolUse",
        "session_id": "s",
        "cwd": str(project.root),
        "tool_name": "Write",
    }
    event["tool_input"] = {"file_path": str(project.root / "a.sql"), "content": "select 1"}
    assert "SQL-RULE" in project.run("hook", "claude", "--enforce", input=json.dumps(event)).stdout
    assert project.run("export", "claude").exit_code == 0
    (rule,) = project.files(".claude/rules").values()
    assert b"SQL-RULE" in rule
    assert b"*.sql" in rule


def test_a_warm_build_follows_what_requires_it(project):
    project.content({"sql.md": SQL, "other.md": activity()})
    for requires in ([], ["sql"], []):
        project.content({"go.md": activity(*requires)}).build()
        assert "SQL-RULE" in text_for(project, "a.sql", "go")
        assert ("SQL-RULE" in text_for(project, "a.sql", "other")) == (not requires)


def test_a_draft_stays_unsent_and_holds_back_nothing_that_it_requires(project):
    draft = document("sql", always=False, applies_to="*.sql", body="DRAFT\n")
    project.content({"sql.md": SQL, "draft.md": draft}).build()
    text = text_for(project, "a.sql")
    assert ("SQL-RULE" in text, "DRAFT" in text) == (True, False)


@pytest.mark.parametrize(("keys", "has_fix"), [("  applies_to: a.sql", True), ("{applies_to: a.sql}", False)])
def test_the_fix_never_breaks_the_front_matter(project, keys, has_fix):
    text = f"---\n{keys}\n---\nRule.\n"
    (warning,) = project.content({"sql.md": text}).build().diagnostics
    assert bool(warning.fix) == has_fix
    if has_fix:
        assert not project.content({"sql.md": fixed(text, warning.fix)}).build().diagnostics
