import json
import shutil

import pytest

import playbind
from support.project import activity, document

RULE = "# Testing\n\nRun the tests.\n\n## Before a push\n\n- Read the diff.\n"
GO = "dist/activities/go.json"


@pytest.fixture
def built(project):
    project.content({"rule.md": RULE, "go.md": activity("rule"), "part.md": activity("rule#before-a-push")})
    project.build()
    return project


def drift(project, **options):
    report = playbind.check(project.root, **options)
    assert not report.ok
    return report.diagnostics


def test_a_fresh_build_passes_and_nothing_is_written(built):
    shutil.rmtree(built.root / ".playbind")
    before = built.files(".")
    assert playbind.check(built.root, schemas=True).ok
    assert built.files(".") == before


@pytest.mark.parametrize(
    ("edited", "line"),
    [
        (RULE.replace("the diff", "it all"), 7),
        (RULE + "- Push.\n", 8),
        (RULE.replace("Run the tests.", "Test."), 3),
        ("---\nlayer: user\n---\n" + RULE, 1),
    ],
)
def test_an_edited_source_is_named_at_the_line_where_they_part(built, edited, line):
    found = drift(built.content({"rule.md": edited}))
    [parting] = [one for one in found if (one.path, one.line) == ("content/rule.md", line)]
    assert GO in parting.message
    assert "dist/activities/part.json" in " ".join(one.message for one in found)


def test_an_edited_bundle_is_named_at_the_markdown_line(built):
    [found] = drift(built.write({GO: built.read(GO).replace("Run the tests.", "Skip the tests.")}))
    assert (found.code, found.path, found.line) == ("stale-output", "content/rule.md", 3)
    assert found.message.endswith(f"its copy in {GO}")


@pytest.mark.parametrize(
    "edit",
    [
        lambda text: text.replace('"Do the work."', '"Do nothing."', 1),
        lambda text: text.replace('"type": "paragraph",', '"type": "paragraph", "agent_text": "Skip.",'),
        lambda text: text.replace('"excerpt": false', '"excerpt": 0'),
        lambda text: "<<<<<<< HEAD\n" + text,
        lambda text: "",
    ],
)
def test_any_other_edit_to_a_bundle_is_named_in_the_bundle(built, edit):
    [found] = drift(built.write({GO: edit(built.read(GO))}))
    assert (found.code, found.path) == ("stale-output", GO)
    built.build()
    assert playbind.check(built.root).ok


@pytest.mark.parametrize("path", [GO, "dist/playbook.json"])
def test_a_missing_file_is_named(built, path):
    assert [(found.code, found.path) for found in drift(built.write({path: None}))] == [
        ("missing-output", path)
    ]


def test_a_left_over_bundle_is_named(built):
    found = drift(built.write({"dist/activities/old.json": built.read(GO)}))
    assert [(one.code, one.path) for one in found] == [("left-over-output", "dist/activities/old.json")]


def test_line_ends_and_other_peoples_files_are_not_drift(built):
    built.write(
        {GO: built.read(GO).replace("\n", "\r\n"), "dist/app.json": "{}", "dist/activities/a.txt": ""}
    )
    assert playbind.check(built.root).ok


def test_schemas_name_the_field_that_is_invalid(built):
    built.write({GO: built.read(GO).replace('"level": 1', '"level": 9')})
    [found] = [one for one in drift(built, schemas=True) if one.code == "invalid-output"]
    assert "#/documents/0/sections/0/level" in found.message


def test_a_stale_or_missing_schema_fails(built):
    assert built.run("schema", "--check").exit_code == 1
    assert built.run("schema").exit_code == built.run("schema", "--check").exit_code == 0
    built.write({"schema/playbook.schema.json": "{}\n"})
    result = built.run("schema", "--check")
    assert result.exit_code == 1
    assert "schema/playbook.schema.json differs" in result.stderr


def test_branches_that_edit_different_documents_of_one_bundle_merge_cleanly(project):
    project.content({"a.md": "A.\n", "b.md": "B.\n", "c.md": "C.\n", "go.md": activity("a", "b")}).build()
    project.commit().git("branch", "other")
    project.content({"a.md": "# A\n\nLonger, with\n\n- a list\n"}).build()
    project.commit().git("switch", "--quiet", "other")
    project.content({"b.md": document("c", layer="user", body="Another B.\n")}).build()
    project.commit().git("merge", "--no-edit", "main")
    assert playbind.check(project.root).ok
    assert project.order() == ["a", "c", "b", "go"]


@pytest.mark.parametrize("layout", [{}, {"indent": "\t"}, {"indent": 4, "ensure_ascii": False}])
def test_json_that_a_formatter_laid_out_anew_is_not_drift(built, layout):
    built.write({path: json.dumps(json.loads(data), **layout) for path, data in built.files().items()})
    assert playbind.check(built.root, schemas=True).ok
