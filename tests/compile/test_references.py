from unicodedata import normalize

import pytest

from playbind.compile.workspace import Workspace
from support.project import activity, document

RULES = {
    "rules/testing.md": "# Testing\n\n## In short\n\nRun them.\n",
    "rules/lang/go.md": "Go.\n",
    "rules/lang/c#.md": "# C#\n\n## Summary\n\nSharp.\n",
    "rules/lang/web/css.MD": "CSS.\n",
    "rules/[id].markdown": "Routes.\n",
    normalize("NFD", "rules/café.md"): "Coffee.\n",
    "activities/other.md": activity(),
}


def build_with(project, *references):
    return project.content({**RULES, "activities/go.md": activity(*references)})


@pytest.mark.parametrize(
    ("typed", "resolved"),
    [
        ("rules/testing", ["rules/testing"]),
        ("rules/testing.md", ["rules/testing"]),
        ("../rules/testing.md", ["rules/testing"]),
        ("../../content/rules/testing.md", ["rules/testing"]),
        ("./other", ["activities/other"]),
        ("rules/testing#in-short", ["rules/testing#in-short"]),
        ("rules/testing.md#in-short", ["rules/testing#in-short"]),
        ("rules/lang/*", ["rules/lang/c#", "rules/lang/go"]),
        ("rules/lang/*.md", ["rules/lang/c#", "rules/lang/go"]),
        ("../rules/lang/**", ["rules/lang/c#", "rules/lang/go", "rules/lang/web/css"]),
        ("**/css", ["rules/lang/web/css"]),
        ("rules/lang/{go,web/css}", ["rules/lang/go", "rules/lang/web/css"]),
        ("rules/lang/c#", ["rules/lang/c#"]),
        ("rules/lang/c##summary", ["rules/lang/c##summary"]),
        ("rules/[id]", ["rules/[id]"]),
        ("rules/café", ["rules/café"]),
        (normalize("NFD", "rules/café"), ["rules/café"]),
    ],
)
def test_a_reference_resolves(project, typed, resolved):
    assert build_with(project, typed).build().diagnostics == ()
    assert project.bundle()["requires"] == {"activities/go": resolved}


@pytest.mark.parametrize(
    ("typed", "resolved"),
    [
        ("Rules/Testing", "rules/testing"),
        ("rules\\testing.md", "rules/testing"),
        ("..\\rules\\testing.md", "rules/testing"),
        ("rules/testing#In short", "rules/testing#in-short"),
        ("RULES/lang/web/*", "rules/lang/web/css"),
    ],
)
def test_a_slip_of_case_or_slash_resolves_with_a_warning(project, typed, resolved):
    [found] = build_with(project, typed).build().diagnostics
    assert (found.code, found.line) == ("reference-spelling", 4)
    assert resolved in found.help
    assert project.bundle()["requires"] == {"activities/go": [resolved]}


@pytest.mark.parametrize(
    ("typed", "remedy"),
    [
        ("rules/tesing", 'did you mean "rules/testing"?'),
        ("testing", 'did you mean "rules/testing"?'),
        ("content/rules/testing.md", 'did you mean "rules/testing"?'),
        ("/rules/testing", 'did you mean "rules/testing"?'),
        ("@rules/testing.md", 'did you mean "rules/testing"?'),
        ("rules/lang", '"rules/lang/*"'),
        ("rules/lang/", '"rules/lang/*"'),
        ("../../README.md", "leaves content/"),
        ("rules/testing rules/café", "[rules/testing, rules/café]"),
        ("rules/testing, rules/lang/*", "[rules/testing, rules/lang/*]"),
        ("#summary", "name the document"),
        ("activities/*", "skips this file and every entry point"),
        ("rules/testing#in-shrt", 'did you mean "rules/testing#in-short"?'),
        ("rules/testing#zzz", "#testing, #in-short"),
        ("rules/lang/go#zzz", "require the whole document"),
        ("zzzzzzzz", "create content/zzzzzzzz.md"),
        ("{a,b}" * 20, "glob"),
    ],
)
def test_a_reference_to_nothing_says_what_to_do(project, typed, remedy):
    [found] = build_with(project, typed).errors()
    assert (found.path, found.line) == ("content/activities/go.md", 4)
    assert remedy in found.help + found.message


def test_a_glob_skips_its_own_file(project):
    project.content({"go.md": activity("r/all"), "r/all.md": document("r/*"), "r/one.md": "One.\n"}).build()
    assert project.order() == ["r/one", "r/all", "go"]


def test_every_broken_reference_is_reported_in_one_run(project):
    a = "---\nrequires:\n  - rules/tesing\n  - rules/testing#nope\n---\nA.\n"
    project.content({**RULES, "a.md": a, "b.md": document("gone")})
    found = [(one.path, one.line, one.column) for one in project.errors()]
    assert found == [("content/a.md", 3, 5), ("content/a.md", 4, 5), ("content/b.md", 2, 12)]


def test_a_reference_to_an_unreadable_file_adds_no_second_error(project):
    project.content({"go.md": activity("a", "a#part", "*"), "a.md": "Тест".encode("cp1251")})
    assert [found.path for found in project.errors()] == ["content/a.md"]


@pytest.mark.parametrize("key", ["require", "requries", "Required"])
def test_a_misspelt_requires_that_names_documents_is_an_error(project, key):
    [found] = project.content({"go.md": activity(**{key: ["b"]}), "b.md": "B.\n"}).errors()
    assert (found.code, found.line) == ("misspelt-requires", 4)


def test_a_key_near_requires_that_names_no_document_is_a_warning(project):
    [found] = project.content({"go.md": activity(required=True)}).build().diagnostics
    assert found.code == "unknown-key"


def test_a_cycle_shows_its_chain(project):
    project.content({"go.md": activity("moss"), "moss.md": document("fern"), "fern.md": document("moss")})
    [found] = project.errors()
    assert found.message.endswith("moss -> fern -> moss")
    assert (found.path, found.line) == ("content/moss.md", 2)


def test_a_cycle_through_a_section_of_an_unused_document_is_an_error(project):
    [found] = project.content({"go.md": activity(), "a.md": document("a#part", body="# Part\n")}).errors()
    assert found.message.endswith("a -> a")


def test_files_that_glob_each_other_get_one_error_each_at_most(project):
    assert len(project.content({f"{n}.md": document("*") for n in range(40)}).errors()) == 39


def test_only_an_activity_may_require_an_activity(project):
    project.content({"go.md": activity("base"), "base.md": activity()}).build()
    assert project.order() == ["base", "go"]
    [found] = project.content({"rule.md": document("base")}).errors()
    assert (found.code, found.path) == ("requires-entry-point", "content/rule.md")


def test_two_entry_points_of_a_kind_cannot_share_a_name(project):
    [found] = project.content({"a/Code Review.md": activity(), "b/code_review.md": activity()}).errors()
    assert found.message == 'the activity name "code-review" is taken by content/a/Code Review.md'


def task_with(project, typed):
    task = document(kind="task", activities=[typed])
    return project.content({**RULES, "activities/Code Review.md": activity(), "tasks/fix.md": task})


@pytest.mark.parametrize(
    "typed",
    [
        *("code-review", "Code Review", "code_review.md", "activities/Code Review"),
        *("../activities/Code Review.md", "content\\activities\\code review.md"),
    ],
)
def test_a_task_names_an_activity_by_name_or_by_path(project, typed):
    assert task_with(project, typed).build().diagnostics == ()
    assert project.bundle("fix", "tasks")["requires"] == {"tasks/fix": ["activities/Code Review"]}


@pytest.mark.parametrize(
    ("typed", "remedy"),
    [
        ("activities/code-reveiw.md", 'did you mean "code-review"?'),
        ("rules/testing", "list it under `requires`"),
        ("tasks/fix", "the activities are: code-review, other"),
    ],
)
def test_a_task_that_names_no_activity_is_told_what_to_write(project, typed, remedy):
    [found] = task_with(project, typed).errors()
    assert (found.code, found.line) == ("unknown-activity", 3)
    assert remedy in found.help


def test_a_steps_requires_matches_in_any_case(project):
    flow = document(kind="workflow", description="Go.", steps={"one": {"Requires": "rules/testing"}})
    graph = Workspace.open(project.content({**RULES, "flow.md": flow}).root).graph
    assert graph.requires["flow"] == (("rules/testing", None, ("steps", "one", "Requires", 0)),)
