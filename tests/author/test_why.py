import json

import pytest

from support.project import activity, document


@pytest.fixture
def playbook(project):
    return project.content(
        {
            "go.md": activity("rules/a", "rules/shared", "guide#short", budget=500),
            "rules/a.md": document("rules/b", "rules/shared"),
            "rules/b.md": document("rules/only-b", "rules/shared", "base", applies_to=["*.py"]),
            "rules/only-b.md": "Only through b, and at some length.\n",
            "rules/shared.md": "Shared.\n",
            "rules/unused.md": "Unused.\n",
            "guide.md": "# Short\n\nOne.\n\n# Long\n\n" + "Word. " * 200,
            "safety.md": document("base", always=True),
            "base.md": "Base.\n",
        }
    )


def why(project, *arguments):
    result = project.run("why", *arguments, "--json")
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def test_prints_the_chain_with_the_line_of_each_link(playbook):
    assert playbook.run("why", "go", "rules/b").stdout.splitlines()[:3] == [
        "rules/b is in go because",
        "  go requires rules/a       content/go.md:5",
        "  rules/a requires rules/b  content/rules/a.md:2",
    ]
    assert not (playbook.root / "dist").exists()


def test_costs_are_those_of_the_built_bundle(playbook):
    playbook.build()
    tokens = {entry["id"]: entry["tokens"] for entry in playbook.bundle()["documents"]}
    reason = why(playbook, "go", "rules/b")
    assert reason["estimated_tokens"] == tokens["rules/b"]
    assert reason["bundle_estimated_tokens"] == sum(tokens.values())
    assert (reason["brings"], reason["brings_estimated_tokens"]) == (["rules/only-b"], tokens["rules/only-b"])
    assert (reason["budget"], reason["applies_to"]) == (500, ["*.py"])
    excerpt = why(playbook, "go", "guide")
    assert (excerpt["sections"], excerpt["estimated_tokens"]) == (["short"], tokens["guide"])


def test_names_every_other_line_that_asks_for_it(playbook):
    reason = why(playbook, "go", "rules/shared")
    assert [link["by"] for link in reason["chain"]] == ["go"]
    assert {link["by"] for link in reason["other_links"]} == {"rules/a", "rules/b"}


def test_an_always_document_needs_no_requirement(playbook):
    assert "  safety has `always: true`  content/safety.md:2\n" in playbook.run("why", "go", "safety").stdout


def test_says_when_it_is_absent_or_the_activity_itself(playbook):
    assert playbook.run("why", "go", "rules/unused").stdout.startswith("rules/unused is not in go")
    assert playbook.run("why", "go", "go").stdout.startswith("go is the activity itself.")


@pytest.mark.parametrize(
    "typed", ["rules/a.md", "content/rules/a.md", ".\\content\\rules\\a.md", "Rules/A", "rules/a#part"]
)
def test_takes_an_id_as_people_type_it(playbook, typed):
    assert why(playbook, "content/go.md", typed)["id"] == "rules/a"


@pytest.mark.parametrize(
    ("arguments", "suggestion"),
    [(("goo", "base"), '"go"'), (("go", "shared"), '"rules/shared"'), (("base", "base"), "names are: go")],
)
def test_an_unknown_name_is_wrong_usage(playbook, arguments, suggestion):
    result = playbook.run("why", *arguments)
    assert result.exit_code == 2
    assert suggestion in result.stderr


def test_answers_over_budget_but_not_with_broken_sources(playbook):
    playbook.content({"go.md": activity("guide", budget=5)})
    assert why(playbook, "go", "guide")["estimated_tokens"] > 5
    result = playbook.content({"go.md": activity("nowhere")}).run("why", "go", "guide")
    assert (result.exit_code, result.stdout) == (1, "")
    assert "unknown-reference" in result.stderr


def test_takes_an_activity_as_its_file_is_named(playbook):
    playbook.content({"activities/Code_Review.md": activity("base")})
    assert why(playbook, "Code_Review", "base")["name"] == "code-review"
