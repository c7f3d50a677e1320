import json

import pytest

from playbind.base.vocabulary import ENTRY_FOLDERS, KINDS
from support.project import activity


@pytest.fixture
def playbook(project):
    return project.content({"go.md": activity()})


def new(project, *arguments):
    result = project.run("new", *arguments, "--json")
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


@pytest.mark.parametrize("kind", KINDS)
def test_every_template_builds_and_its_guidance_reaches_no_agent(playbook, kind):
    created = new(playbook, kind, "fresh-start")
    if kind not in ENTRY_FOLDERS:
        playbook.content({"go.md": activity(created["id"])})
    playbook.build(strict=kind != "task")  # a task is reminded of the checks that only its writer knows
    bundle = (
        playbook.bundle("fresh-start", ENTRY_FOLDERS[kind]) if kind in ENTRY_FOLDERS else playbook.bundle()
    )
    document = bundle["documents"][0]
    assert (document["source"], document["front_matter"]["kind"]) == (created["path"], kind)
    assert document["sections"][0]["title"] == "Fresh start"
    assert document["tokens"] < 50


@pytest.mark.parametrize(
    ("kind", "name", "id"),
    [
        ("activity", "Code Review", "activities/code-review"),
        ("Rule", "languages\\rust.md", "rules/languages/rust"),
        ("rule", "content/rules/tone.md", "rules/tone"),
        ("rule", "./content/Rules/tone.md", "rules/tone"),
        ("memory", "Why isn't CI fast?", "memory/why-isnt-ci-fast"),
        ("activity", 'Decide: "tea", or coffee', "activities/decide-tea-or-coffee"),
        ("rule", "languages/c#", "rules/languages/c#"),
        ("memory", "старі помилки", "memory/старі-помилки"),
    ],
)
def test_takes_a_name_as_people_type_it(playbook, kind, name, id):
    assert new(playbook, kind, name) == {"id": id, "path": f"content/{id}.md"}
    playbook.content({"go.md": activity(id)}).build()
    assert playbook.order() == [id, "go"]


@pytest.mark.parametrize("text", ["Fix a bug, fast.", 'Tea: "brew" it # now', "true", "$title [x]", "Чай 🍵"])
def test_a_description_arrives_as_typed(playbook, text):
    new(playbook, "activity", "tea", "--description", text)
    playbook.build(strict=True)
    assert playbook.bundle("tea")["description"] == text


def test_a_control_character_in_a_description_is_a_space(playbook):
    new(playbook, "activity", "tea", "--description", "a\x7fb\x9bc\nd")
    playbook.build(strict=True)
    assert playbook.bundle("tea")["description"] == "a b c d"


def test_uses_a_folder_in_the_case_that_it_has(playbook):
    playbook.content({"Rules/Web/css.md": "Mine.\n"})
    assert new(playbook, "rule", "web/new/html")["id"] == "Rules/Web/new/html"


def test_a_new_rule_is_said_to_need_no_more_than_a_check(playbook):
    assert "add `always: true` or `enforce` or" in playbook.run("new", "rule", "logging").stdout


def test_follows_the_settings(project):
    settings = 'content = "book"\n[task_headings]\ntraps = "Pièges"\n'
    project.write({"playbind.toml": settings, "book/go.md": activity()})
    assert "## Pièges\n" in project.read(new(project, "task", "x")["path"])


@pytest.mark.parametrize(
    ("kind", "name", "code"),
    [
        *(
            ("rule", name, "invalid-name")
            for name in ("", "../x", "/x", "a//b", ".x", "a*", "nul", "a\nb", "x" * 300)
        ),
        *(
            ("rule", name, "invalid-name")
            for name in ("..", "?", "C:/x", "a/../../x", "a #b/c", "a\u2028b/c")
        ),
        ("rule", "🍵" * 70, "invalid-name"),
        ("activity", "огляд", "invalid-name"),
        ("activity", "go", "name-taken"),
        ("rule", "tone", "name-taken"),
        ("rule", "style", "name-taken"),
    ],
)
def test_refuses_and_writes_nothing(playbook, kind, name, code):
    before = playbook.content({"rules/tone.md": "Mine.\n", "rules/Style.markdown": "Mine.\n"}).files(".")
    result = playbook.run("new", kind, name)
    assert result.exit_code == 2
    assert f"error[{code}]" in result.stderr
    assert playbook.files(".") == before


@pytest.mark.parametrize("kind", ["rule", "activity"])
def test_the_first_document_starts_a_project(project, kind):
    project.write({"dist/app.js": ""})
    assert project.run("new", kind, "first").exit_code == 0
    project.build()
    assert project.files("dist") == {"dist/app.js": b""}
    assert project.read(".gitignore") == "/playbook/bundles/\n"
