"""A repository may be a stranger's: nothing that it names is read or written outside it."""

import json

import pytest

import playbind
from support.project import activity

SECRET = "outside-the-project"


@pytest.fixture
def outside(project):
    folder = project.root.parent / "outside"
    folder.mkdir()
    (folder / "private.md").write_text(SECRET)
    project.content({"go.md": activity()}).write({".git/notes.md": SECRET, ".env": SECRET})
    return folder


def link(project, name, target):
    (project.root / name).parent.mkdir(parents=True, exist_ok=True)
    (project.root / name).symlink_to(target)


@pytest.mark.parametrize(
    ("name", "target", "code"),
    [
        ("a.md", "../../outside/private.md", "unsafe-path"),
        ("folder", "../../outside", "unsafe-path"),
        ("a.md", "../.git/notes.md", "unsafe-path"),
        ("a.md", "../.env", "unsafe-path"),
        ("a.md", "nowhere.md", "broken-symlink"),
        ("a.md", "a.md", "broken-symlink"),
        ("loop", ".", "symlink-loop"),
        ("loop", "..", "symlink-loop"),
    ],
)
def test_a_bad_symlink_is_an_error_that_shows_nothing_of_its_target(project, outside, name, target, code):
    link(project, f"content/{name}", target)
    result = project.run("build")
    assert result.exit_code == 1
    assert f"error[{code}]" in result.stderr
    assert f"content/{name}" in result.stderr
    assert SECRET not in result.output


def test_symlinks_to_markdown_inside_the_project_are_followed(project):
    project.write({"CONTRIBUTING.md": "Be kind.\n", "docs/style.md": "Be brief.\n"})
    link(project, "content/contributing.md", "../CONTRIBUTING.md")
    link(project, "content/docs", "../docs")
    project.content({"go.md": activity("**")}).build()
    assert project.order() == ["contributing", "docs/style", "go"]


@pytest.mark.parametrize("name", ["dist", "dist/activities", ".playbind"])
def test_a_linked_folder_cannot_lead_our_writes_outside(project, outside, name):
    link(project, name, outside)
    result = project.run("build")
    assert (result.exit_code, "unsafe-path" in result.stderr) == (2, True)
    assert [path.name for path in outside.iterdir()] == ["private.md"]


def test_a_linked_output_is_replaced_and_never_written_through(project, outside):
    link(project, "dist/activities/go.json", outside / "private.md")
    assert SECRET not in project.run("check").output
    project.build()
    assert (outside / "private.md").read_text() == SECRET
    assert project.bundle()["name"] == "go"


@pytest.mark.parametrize("name", ["playbind.toml", ".gitattributes"])
def test_linked_settings_are_not_followed_outside(project, outside, name):
    link(project, name, outside / "private.md")
    result = project.run("init")
    assert (result.exit_code, SECRET in result.output) == (2, False)
    assert (outside / "private.md").read_text() == SECRET


def test_the_playbook_cannot_point_outside(project, outside):
    project.build()
    (outside / "go.json").write_text(project.read("dist/activities/go.json"))
    project.write(
        {
            "dist/playbook.json": project.read("dist/playbook.json").replace(
                "activities/go", "../../outside/go"
            )
        }
    )
    with pytest.raises(playbind.PlaybindError, match="leads outside"):
        project.playbook().instructions(["go"])


def test_a_schema_can_neither_lie_nor_refer_outside(project, outside):
    (outside / "schema.json").write_text("{}")
    project.write({"playbind.toml": 'front_matter_schema = "../outside/schema.json"\n'})
    with pytest.raises(playbind.PlaybindError, match="leads outside"):
        playbind.build(project.root)
    schema = json.dumps({"$ref": (outside / "schema.json").as_uri()})
    project.write({"playbind.toml": 'front_matter_schema = "team.json"\n', "team.json": schema})
    with pytest.raises(playbind.PlaybindError, match=r"\$ref"):
        playbind.build(project.root)


def test_front_matter_runs_nothing(project):
    made = project.root / "made"
    project.content(
        {"go.md": activity(), "a.md": f"---\nx: !!python/object/apply:os.mkdir ['{made}']\n---\n"}
    )
    playbind.build(project.root)
    assert not made.exists()
