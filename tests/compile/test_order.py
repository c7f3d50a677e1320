import json

from support.mirror import outline
from support.project import activity, document

ADR = "# Storage\n\nStory.\n\n## Summary\n\nOne file.\n\n### Limit\n\nOne writer.\n\n## History\n\nOld.\n"


def entries(project, id):
    return [entry for entry in project.bundle()["documents"] if entry["id"] == id]


def slugs(entry):
    return [section["slug"] for section in entry["sections"]] if entry["excerpt"] else "whole"


def test_prefix_then_scoped_then_depth_first_and_the_activity_last(project):
    project.content(
        {
            "go.md": activity("z", "lang/*", "house"),
            "z.md": "Z.\n",
            "lang/go.md": document("../base.md"),
            "lang/c.md": document("base"),
            "base.md": "Base.\n",
            "unused.md": "Unused.\n",
            "css.md": document("colours", always=True, applies_to="*.css", layer="system"),
            "colours.md": "Named.\n",
            "a-taste.md": document(always=True, layer="user"),
            "house.md": document("terms", always=True),
            "terms.md": "Terms.\n",
            "safety.md": "---\nalways: yes\nlayer: system\n---\nSafety.\n",
        }
    ).build()
    prefix = ["safety", "terms", "house", "a-taste"]
    assert project.order() == [*prefix, "colours", "css", "z", "base", "lang/c", "lang/go", "go"]
    assert project.bundle()["prefix"] == len(prefix)


def test_the_precedence_setting_orders_the_prefix(project):
    project.write({"playbind.toml": 'precedence = ["user", "task", "repo", "system"]\n'})
    files = {"go.md": activity(), "a.md": document(always=True), "b.md": document(always=True, layer="user")}
    project.content(files).build()
    assert project.order() == ["b", "a", "go"]


def test_always_on_an_activity_is_an_error(project):
    result = project.content({"go.md": activity(), "other.md": activity(always=True)}).run("build")
    assert result.exit_code == 1
    assert "error[wrong-kind]" in result.output


def test_an_excerpt_holds_a_section_with_its_subsections_and_its_documents_requirements(project):
    project.content(
        {"go.md": activity("adr#summary"), "adr.md": document("base", body=ADR), "base.md": "B.\n"}
    )
    project.build()
    [entry] = entries(project, "adr")
    assert outline(entry) == ["h2 summary", "paragraph", "h3 limit", "paragraph"]
    assert (entry["blocks"], entry["sections"][0]["line"]) == ([], 8)
    assert project.order() == ["base", "adr", "go"]


def test_sections_merge_in_source_order_and_a_nested_one_is_not_repeated(project):
    project.content({"go.md": activity("adr#history", "adr#limit", "adr#summary"), "adr.md": ADR}).build()
    assert list(map(slugs, entries(project, "adr"))) == [["summary", "history"]]


def test_the_whole_document_wins_over_a_section(project):
    project.content({"go.md": activity("adr#summary", "b"), "b.md": document("adr"), "adr.md": ADR}).build()
    assert list(map(slugs, entries(project, "adr"))) == ["whole"]


def test_what_an_activity_needs_beyond_the_prefix_follows_as_a_second_entry(project):
    project.content({"adr.md": ADR, "house.md": document("adr#summary", always=True)})
    for reference, expected in {
        "adr#limit": [["summary"]],
        "adr#history": [["summary"], ["history"]],
        "adr": [["summary"], "whole"],
    }.items():
        project.content({"go.md": activity(reference)}).build()
        assert list(map(slugs, entries(project, "adr"))) == expected


def test_the_prefix_is_the_same_in_every_bundle(project):
    project.content({"adr.md": ADR, "house.md": document("adr#summary", always=True, body="[x](b.md)\n")})
    project.content({"go.md": activity("adr", "b"), "other.md": activity(), "b.md": "B.\n"}).build()
    go, other = (project.bundle(name) for name in ("go", "other"))
    assert go["prefix"] == other["prefix"] == 2
    assert json.dumps(go["documents"][:2]) == json.dumps(other["documents"][:2])


def test_a_chain_of_5000_requirements_builds_and_is_delivered(project):
    links = {f"r{n}.md": document(f"r{n + 1}", body=f"See [{n}](r5000.md).\n") for n in range(5000)}
    project.content({**links, "r5000.md": "End.\n", "go.md": activity("r0")}).build()
    assert project.order() == [*(f"r{n}" for n in range(5000, -1, -1)), "go"]
    assert "See 0." in project.playbook().instructions(["go"], ["a.py"])


def test_over_budget_lists_the_largest_documents(project):
    project.content(
        {"go.md": activity("short", "wordy", budget=20), "short.md": "Hi.\n", "wordy.md": "word " * 50}
    )
    [found] = project.errors()
    assert (found.code, found.path, found.line) == ("over-budget", "content/go.md", 4)
    assert "estimated" in found.message
    assert found.message.index("wordy") < found.message.index("short")


def test_a_bundle_may_use_its_whole_budget(project):
    project.content({"go.md": activity()}).build()
    tokens = project.playbook().bundle("go").tokens
    project.content({"go.md": activity(budget=tokens)}).build()
    assert project.content({"go.md": activity(budget=tokens - 1)}).errors()


def test_reaching_another_domain_shows_the_chain(project):
    project.content({"a.md": document("buttons", "sql"), "buttons.md": document(domain="frontend")})
    project.content({"sql.md": document(domain="Backend"), "go.md": activity("a", domains=["backend"])})
    [found] = project.errors()
    assert found.message.endswith('"frontend": go -> a -> buttons')
    assert (found.path, found.line) == ("content/go.md", 5)


def test_a_domain_can_leak_in_through_the_prefix(project):
    project.content(
        {"go.md": activity(domains="backend"), "css.md": document(always=True, domain="frontend")}
    )
    assert project.errors()[0].message.endswith("(always) -> css")
