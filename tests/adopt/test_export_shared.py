"""A tool that reads the files exported for Codex gets no second copy of them."""

import re

import pytest

import playbind
from support.project import activity, document


@pytest.fixture
def project(project):
    project.write({"playbind.toml": "", ".gitignore": "CLAUDE.md\n"})
    files = {
        "go.md": activity(body="GO-RULE\n"),
        "base.md": document(body="BASE-RULE\n", always=True),
        "web.md": document(body="WEB-RULE\n", always=True, applies_to="web/**"),
    }
    return project.content(files).commit()


def export(project, *tools):
    result = project.run("export", *tools)
    assert result.exit_code == 0, result.output
    assert playbind.check(project.root).ok


def words(project, folder):
    return re.findall(r"(\w+)-RULE", b"".join(project.files(folder).values()).decode())


@pytest.mark.parametrize(("tool", "wanted"), [("claude", ["OWN", "GO"]), ("cursor", ["OWN"])])
def test_a_tool_gets_only_what_the_shared_files_lack(project, tool, wanted):
    export(project.content({"own.md": document(body="OWN-RULE\n", always=True, agent_tools=[tool])}), tool)
    assert "WEB" in words(project, f".{tool}")
    export(project, "codex")
    assert words(project, f".{tool}") == wanted
    assert "OWN" not in project.read("AGENTS.md")
    assert not (project.root / "CLAUDE.md").exists()


@pytest.mark.parametrize(
    ("tool", "files"),
    [
        ("claude", {".gitignore": ""}),
        ("claude", {".claude/CLAUDE.md": "Ours.\n", ".gitignore": "/CLAUDE.md\n"}),
        ("cursor", {".gitignore": "AGENTS.md\n"}),
    ],
)
def test_a_tool_that_will_not_get_the_shared_files_keeps_its_own(project, tool, files):
    export(project.write(files), "codex", tool)
    assert "WEB" in words(project, f".{tool}/rules")


def test_one_persons_entry_file_imports_the_shared_one(project):
    export(project.write({"CLAUDE.md": "Mine.\n"}), "codex", "claude")
    assert re.findall(r"(?m)^[@M].*", project.read("CLAUDE.md")) == ["Mine.", "@AGENTS.md"]


def test_a_tool_that_has_only_skills_is_kept_up_to_date(project):
    export(project, "codex", "claude")
    export(project.content({"go.md": activity(body="NEW-RULE\n")}))
    assert words(project, ".claude") == ["NEW"]


@pytest.mark.parametrize(
    ("keys", "ignored"),
    [({"on_request": True}, ""), ({"written_for": ["cursor"], "model": "fast"}, ""), ({}, ".agents/")],
)
def test_cursor_gets_its_own_skill_where_the_shared_one_would_not_do(project, keys, ignored):
    project.write({".gitignore": ignored}).content({"go.md": activity(body="GO-RULE\n", **keys)})
    export(project, "codex", "cursor")
    assert words(project, ".cursor") == ["GO"]


def test_a_build_notices_a_new_ignore_rule_in_any_folder(project):
    export(project.content({"go.md": activity(body="GO-RULE\n")}), "codex", "cursor")
    project.write(
        {"playbind.toml": project.read("playbind.toml") + 'exports = ["codex", "cursor"]\n'}
    ).build()
    assert words(project, ".cursor") == []
    project.write({".agents/skills/.gitignore": "go/\n"}).build()
    assert words(project, ".cursor") == ["GO"]
