import pytest

from playbind.base.settings_file import load_settings
from support.project import activity


def folders_after_init(project):
    for command in (["init"], ["build", "--strict"], ["check"]):
        result = project.run(*command)
        assert result.exit_code == 0, result.output
    settings = load_settings(project.root)
    return settings.content, settings.dist


def test_the_starter_builds_and_a_second_run_changes_nothing(project):
    assert folders_after_init(project) == ("content", "dist")
    assert [route.name for route in project.playbook().activities] == ["implement-feature", "review"]
    project.content({"activities/review.md": None})
    before = project.files(".")
    assert "Already set up" in project.run("init").stdout
    assert project.files(".") == before


@pytest.mark.parametrize(
    ("files", "folders"),
    [
        ({"dist/app.js": "run()"}, ("content", "playbook/bundles")),
        ({".gitignore": "dist\n"}, ("content", "playbook/bundles")),
        ({"content/posts/hello.md": "# A blog\n"}, ("playbook/content", "dist")),
        ({"content": "a file", "dist": "a file"}, ("playbook/content", "playbook/bundles")),
    ],
)
def test_folders_that_are_taken_or_ignored_are_left_alone(project, files, folders):
    project.write(files).commit()
    assert folders_after_init(project) == folders
    assert {name: project.read(name) for name in files} == files
    assert f"{folders[1]}/playbook.json" in project.commit().git("ls-files")


def test_a_project_without_settings_keeps_its_folders_and_gets_no_starter(project):
    project.content({"go.md": activity()}).build()
    assert folders_after_init(project) == ("content", "dist")
    assert list(project.files("content")) == ["content/go.md"]


def test_bundles_are_marked_as_generated_with_lf_ends(project):
    project.write({".gitattributes": "*.png binary\r\n*.sh eol=lf"}).commit()
    folders_after_init(project)
    assert project.read(".gitattributes").startswith("*.png binary\r\n*.sh eol=lf\r\n")
    for path in ("dist/playbook.json", "dist/activities/review.json"):
        attributes = project.git("check-attr", "linguist-generated", "eol", "--", path)
        assert attributes == f"{path}: linguist-generated: true\n{path}: eol: lf\n"
