import pytest

from playbind import PlaybindError, __version__
from playbind.base.settings_file import load_settings


def refusal(project, settings):
    project.write({"playbind.toml": settings})
    with pytest.raises(PlaybindError) as raised:
        load_settings(project.root)
    return raised.value.diagnostic


@pytest.mark.parametrize(
    "files",
    [
        {"playbind.toml": 'content = "docs/agents"\n'},
        {"playbind.toml": '\ufeffContent = "./docs/agents/"\r\n'},
        {"playbind.toml": "content = 'docs\\agents'\r\n".encode("utf-16")},
        {"playbind.toml": '# Folders\rcontent = "docs/agents"\r'},
        {"playbind.toml": '[tool.playbind]\ncontent = "docs/agents"\n'},
        {"pyproject.toml": '[project]\nname = "x"\n\n[tool.playbind]\ncontent = "docs/agents"\n'},
        {"playbind.toml": 'content = "docs/agents"\n', "pyproject.toml": "not toml ["},
    ],
)
def test_settings_are_read_as_people_save_them(project, files):
    assert load_settings(project.write(files).root).content == "docs/agents"


def test_a_built_project_with_no_settings_is_not_taken_for_the_one_around_it(project, monkeypatch):
    project.write({"playbind.toml": "", "shop/content/a.md": "", "shop/dist/playbook.json": "{}"})
    monkeypatch.chdir(project.root / "shop/content")
    assert load_settings().root == project.root / "shop"
    project.write({"playbind.toml": 'content = "shop/content"\ndist = "shop/dist"'})
    assert load_settings().root == project.root


def test_the_root_is_the_nearest_folder_upward_with_settings(project, monkeypatch):
    project.write({"playbind.toml": "", "app/pyproject.toml": '[project]\ndependencies = ["playbind"]\n'})
    monkeypatch.chdir(project.root / "app")
    assert load_settings().root == project.root
    assert load_settings(".").root == project.root / "app"
    project.write({"playbind.toml": None})
    assert load_settings().root == project.root / "app"


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ('contnet = "x"', 'did you mean "content"?'),
        ("content = docs", "not valid TOML"),
        ("content = “docs”", "straight quotes"),
        ('content =\xa0"docs"', "non-breaking space"),
        ("content = 3", "in quotes"),
        ('content = "/etc"', "relative to the project root"),
        ("content = 'C:\\docs'", "relative to the project root"),
        ('dist = "../elsewhere"', "outside the project"),
        ('dist = ".git/hooks"', "into .git"),
        ('dist = ".GIT/hooks"', "into .git"),
        ('dist = "content/out"', "one inside the other"),
        ('content = "dist/source"', "one inside the other"),
        ('content = "."', "one inside the other"),
        ('dist = ".playbind/out"', "local state"),
        ('precedence = ["user"]', "each of system, repo, task, user once"),
        ('reply_limit = "38000"', "without quotes"),
        ('required_version = "soon"', "not a version"),
        ('required_version = ">=99"\nnew_setting = 1', f"requires playbind >=99, and this is {__version__}"),
        ('task_headings = {pitfalls = "x"}', "constraints, traps, escalation"),
    ],
)
def test_a_bad_setting_is_named_at_its_line(project, line, said):
    found = refusal(project, f"# Settings\n{line}\n")
    assert (found.path, found.line) == ("playbind.toml", 2)
    assert said in f"{found.message} {found.help}"


@pytest.mark.parametrize("required", [__version__, __version__.rpartition(".")[0], ">=0.1,<99"])
def test_a_required_version_that_matches_passes(project, required):
    project.write({"playbind.toml": f'required-version = "{required}"\n'})
    assert load_settings(project.root).required_version == required


def test_settings_in_a_legacy_code_page_name_the_encoding(project):
    found = refusal(project, '\nproject = "Київ"\n'.encode("cp1251"))
    assert (found.code, found.line) == ("bad-encoding", 2)


def test_settings_in_two_places_are_refused(project):
    project.write({"pyproject.toml": "[tool.playbind]\n"})
    assert "both" in refusal(project, "").message
