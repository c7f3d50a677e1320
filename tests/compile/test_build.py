import json
import os
from unicodedata import normalize

import pytest

import playbind
from playbind.base.vocabulary import MAX_FILE_BYTES
from support.project import activity, document


def test_a_build_writes_a_bundle_per_activity_and_the_playbook_last(project):
    report = project.content({"go.md": activity(), "x/Code Review.md": activity()}).build()
    bundles = ("dist/activities/code-review.json", "dist/activities/go.json")
    assert report.written == (*bundles, "dist/playbook.json")
    assert project.build().written == ()


def test_only_files_with_our_mark_are_deleted(project):
    project.content({"go.md": activity(), "old.md": activity()}).build()
    others = {
        "dist/app.js": b"run()",
        "dist/package.json": b'{"dependencies": {"generator": "playbind"}}',
        "dist/activities/mine.json": b'{"generator": "other"}',
        "dist/activities/list.json": b'["playbind"]',
    }
    sorted_keys = json.dumps(project.bundle("old"), sort_keys=True)
    project.write({**others, "dist/activities/older.json": sorted_keys, "content/old.md": None})
    assert project.build().removed == ("dist/activities/old.json", "dist/activities/older.json")
    assert project.files().items() >= others.items()


def test_every_error_comes_in_one_run_and_nothing_is_written(project):
    project.content({"go.md": activity(), "old.md": activity()}).build()
    before = project.files()
    project.content(
        {
            "old.md": None,
            "go.md": activity("gone", budget=1, body="Many words, and then more.\n"),
            "bracket.md": "---\ntitle: Trees\ntags: [oak, elm\n---\nText.\n",
            "twice.md": "---\ntitle: Fern\nlevel: low\nlevel: high\n---\nText.\n",
            "open.md": "---\nrequires: [b]\n\n# Title\n",
            "legacy.md": "Ok.\nЗапусти тести.\n".encode("cp1251"),
        }
    )
    found = [(one.path.removeprefix("content/"), one.line) for one in project.errors() if one.help]
    assert found == [
        ("bracket.md", 3),
        ("go.md", 4),
        ("go.md", 5),
        ("legacy.md", 2),
        ("open.md", 1),
        ("twice.md", 4),
    ]
    assert project.files() == before


def test_strict_fails_on_a_warning_and_writes_nothing(project):
    report = playbind.build(project.content({"go.md": activity(budgt="ours")}).root, strict=True)
    assert not report
    assert project.files() == {}
    assert project.build()


@pytest.mark.parametrize(
    ("text", "limit"),
    [
        ("x" * (MAX_FILE_BYTES + 1), "5 MB"),
        (f"---\nnote: {'x' * 300_000}\n---\n", "256 KB"),
        (
            "---\na0: &a0 [x, x]\n"
            + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))
            + "---\n",
            "256 KB",
        ),
        (f"---\na: {'[' * 50_000}{']' * 50_000}\n---\n", "100"),
        (">" * 50_000 + " deep\n", "100"),
        ("- " * 50_000 + "deep\n", "100"),
    ],
    ids=["file", "front-matter", "aliases", "yaml-nesting", "quotes", "lists"],
)
def test_past_a_limit_a_file_is_refused_with_the_limit_named(project, text, limit):
    [found] = project.content({"go.md": activity(), "a.md": text}).errors()
    assert found.path == "content/a.md"
    assert limit in found.message


def test_front_matter_nested_up_to_the_limit_builds_checks_and_loads(project):
    project.content({"go.md": activity("a"), "a.md": f"---\na: {'[' * 98}{']' * 98}\n---\nDeep.\n"}).build()
    assert playbind.check(project.root, schemas=True).ok
    assert "Deep." in project.playbook().instructions("go")


def test_which_files_are_documents(project):
    names = [
        "a.MD",
        "b.markdown",
        "c.d/e.f.md",
        ".hidden.md",
        ".drafts/g.md",
        "logo.png",
        "h.md.txt",
        "i.mdc",
    ]
    report = project.content({"go.md": activity("**")} | dict.fromkeys(names, "Text.\n")).build()
    assert project.order() == ["a", "b", "c.d/e.f", "go"]
    assert [found.path for found in report.diagnostics] == ["content/h.md.txt", "content/i.mdc"]


@pytest.mark.parametrize("twin", ["café.markdown", "Café.md", normalize("NFD", "café.md")])
def test_two_files_with_one_id_are_an_error(project, twin):
    project.content({"go.md": activity(), "café.md": "One.\n", twin: "Two.\n"})
    if project.read("content/café.md") != "One.\n":
        pytest.skip("this file system cannot hold both names")
    assert [found.code for found in project.errors()] == ["duplicate-id"]


@pytest.mark.skipif(os.name == "nt", reason="Windows cannot make these files")
def test_odd_files_are_named_and_never_hang_the_build(project):
    project.content({"go.md": activity(), "two\nlines.md": "Text.\n"})
    os.mkfifo(project.root / "content/pipe.md")
    assert [found.code for found in project.errors()] == ["unreadable", "bad-file-name"]


def test_content_without_an_activity_builds_with_a_warning(project):
    assert [found.code for found in project.content({"a.md": ""}).build().diagnostics] == ["no-activities"]


def test_without_content_nothing_is_made(project):
    with pytest.raises(playbind.PlaybindError, match="playbind init"):
        playbind.build(project.root)
    assert list(project.root.iterdir()) == []


def test_a_blocked_output_changes_nothing(project):
    project.content({"go.md": activity(), "next.md": activity()}).write(
        {"dist/activities/next.json/keep": ""}
    )
    with pytest.raises(playbind.PlaybindError, match=r"next\.json"):
        playbind.build(project.root)
    assert list(project.files()) == ["dist/activities/next.json/keep"]


def test_local_state_ignores_itself(project):
    project.content({"go.md": activity()}).build()
    assert ".playbind" not in project.commit().git("ls-files")


def test_a_teams_schema_is_checked_at_the_line(project):
    schema = {"required": ["owner"], "properties": {"owner": {"enum": ["web", "data"]}}}
    project.write({"playbind.toml": 'front_matter_schema = "team.json"\n', "team.json": json.dumps(schema)})
    project.content(
        {"go.md": activity(owner="web"), "a.md": document(title="A", owner="ops"), "b.md": "B.\n"}
    )
    assert [(found.path, found.line) for found in project.errors()] == [
        ("content/a.md", 3),
        ("content/b.md", 1),
    ]


def test_the_folder_of_the_last_task_goes_with_it(project):
    project.content({"go.md": activity(), "fix.md": "---\nkind: task\n---\n"}).build()
    assert project.content({"fix.md": None}).build().removed == ("dist/tasks/fix.json",)
    assert sorted(path.name for path in (project.root / "dist").iterdir()) == ["activities", "playbook.json"]
