import pytest

from playbind.author.editing.move import rename_heading
from playbind.base.diagnostics import PlaybindError
from playbind.compile.workspace import Workspace
from support.project import Project, activity, document


@pytest.fixture
def project(project, tmp_path):
    kit = Project(tmp_path / "kit").write({"playbind.toml": ""})
    kit.content({"rules/x.md": "# X\n\n## Part\n\nTheirs.\n", "rules/y.md": "Y\n"}).commit()
    project.write({"playbind.toml": ""}).content({"go.md": activity()})
    assert project.run("package", "add", "company", kit.root).exit_code == 0
    return project


def test_a_packages_document_is_not_moved_split_or_renamed(project):
    before = project.files("content")
    for arguments in (
        ("mv", "company:rules/x", "x"),
        ("mv", "go", "company:go"),
        ("split", "company:rules/x"),
    ):
        assert "belongs to a package" in project.run(*arguments).stderr
    with pytest.raises(PlaybindError, match="belongs to a package"):
        rename_heading(Workspace.open(project.root), "company:rules/x", "part", "Other")
    assert project.files("content") == before


def test_a_replacement_moves_and_what_names_the_original_stays(project):
    ours, go = document(replaces="company:rules/x"), activity("company:rules/x", "company:rules/*")
    project.content({"ours.md": ours, "go.md": go})
    assert project.run("mv", "ours", "rules/ours").exit_code == 0
    assert (project.read("content/rules/ours.md"), project.read("content/go.md")) == (ours, go)
    project.build()
    assert project.order() == ["rules/ours", "company:rules/y", "go"]
