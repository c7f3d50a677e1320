"""Rules that change while a conversation goes on."""

import os
import re
import shutil

import pytest

from playbind.base.publish import build_lock
from support.hooks import Hooks, a_moment_later, rule, with_rules
from support.project import document

WITHDRAWN = "Withdrawn instructions"


@pytest.fixture
def hooks(project):
    hooks = Hooks(with_rules(project))
    assert "SQL-RULE" in hooks.start() + hooks.edit("db/a.sql")
    return hooks


@pytest.mark.parametrize("event", ["UserPromptSubmit", "PostToolBatch"])
@pytest.mark.parametrize("text", [None, document(body="LESS\n", always=True, applies_to=["*.sql"])])
def test_a_deleted_or_edited_rule_is_taken_back_once(hooks, project, event, text):
    project.content({"sql.md": text}).build()
    assert re.findall(r"^- (\S+)", hooks.text(event), re.MULTILINE) == ["content/sql.md"]
    assert hooks.text(event) == ""
    assert ("LESS" in hooks.edit("db/a.sql")) == bool(text)


def test_that_alone_refuses_no_edit_and_no_stop(hooks, project):
    project.content({"sql.md": None}).build()
    assert (hooks.edit("db/a.sql"), hooks.write({"db/a.sql": "x"}).stop()) == ("", "")
    assert WITHDRAWN in hooks.text("UserPromptSubmit")


def test_a_refusal_carries_the_notice(hooks, project):
    project.content({"sql.md": None}).build()
    assert re.findall(rf"WEB-RULE|{WITHDRAWN}", hooks.edit("web/a.ts")) == ["WEB-RULE", WITHDRAWN]


def test_a_rule_that_is_put_back_comes_again(hooks, project):
    project.content({"sql.md": None}).build()
    hooks.text("PostToolBatch")
    rule(project, "sql", "SQL-RULE\n", "*.sql").build()
    assert "SQL-RULE" in hooks.edit("db/a.sql")


def test_a_change_to_a_rule_that_was_never_sent_is_no_news(hooks, project):
    project.content({"web.md": None}).build()
    assert hooks.text("UserPromptSubmit") == ""


def test_a_long_list_is_taken_back_in_parts(hooks, project):
    names = [f"many/{number}{'x' * 150}" for number in range(30)]
    for name in names:
        rule(project, name, "Text.\n", "*.sql")
    project.build(), hooks.edit("db/a.sql")
    shutil.rmtree(project.root / "content/many")
    project.build()
    parts = list(iter(lambda: hooks.text("PostToolBatch"), ""))
    assert len(parts) > 1
    assert sorted(re.findall(r"content/(\S+)\.md", "".join(parts))) == sorted(names)


def test_a_new_export_does_not_reach_a_conversation_that_has_begun(project):
    hooks = Hooks(with_rules(project, 'exports = ["claude"]\n'))
    assert (hooks.start(), hooks.read("db/a.sql")) == ("", "")
    project.content({"base.md": None, "more.md": document(body="MORE\n", always=True)})
    rule(project, "sql", "NEW-RULE\n", "*.sql").build()
    text = hooks.text("UserPromptSubmit")
    assert ("MORE" in text, "- content/base.md" in text) == (True, True)
    assert "NEW-RULE" in hooks.read("db/a.sql")
    assert hooks.start(session_id="two") == ""


@pytest.fixture
def settled(project):
    """Under `auto_build`, once the hooks know what a build reads."""
    hooks = Hooks(with_rules(project, 'auto_build = true\nscopes = ["**"]\n'))
    hooks.start(), a_moment_later(), hooks.edit("db/a.sql")
    return hooks


@pytest.mark.skipif(os.name == "nt", reason="without a change time, every hook builds")
def test_with_nothing_changed_a_hook_does_not_build(settled, project):
    with build_lock(project.root, lambda: None):  # a build would wait for this
        assert settled.edit("db/a.sql") == ""


@pytest.mark.parametrize(
    "path", ["content/sql.md", "content/new.md", "content/a/b.md", "db/.instructions/a.md"]
)
def test_any_change_to_the_sources_is_seen_at_once(settled, project, path):
    project.write({path: document(body="NEW-RULE\n", always=True, applies_to=["*.sql"])})
    assert "NEW-RULE" in settled.edit("db/a.sql")


def test_so_is_one_that_keeps_the_size_and_the_time(settled, project):
    file = project.root / "content/sql.md"
    before = file.stat()
    file.write_bytes(file.read_bytes().replace(b"SQL-RULE", b"NEW-RULE"))
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert "NEW-RULE" in settled.edit("db/a.sql")


def test_and_a_change_to_the_settings_or_the_bundles(settled, project):
    shutil.rmtree(project.root / "dist")
    assert "WEB-RULE" in settled.edit("web/a.ts")
    project.write({"other/a.md": document(body="OTHER\n", always=True)})
    a_moment_later(), settled.edit("db/a.sql")
    project.write({"playbind.toml": 'auto_build = true\ncontent = "other"\n'})
    assert "OTHER" in settled.edit("db/a.sql")
