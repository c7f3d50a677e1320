"""What an agent receives, from real builds."""

import pytest

from support.project import activity, document

ADR = (
    "Preamble.\n\n# Summary\n\nOne file.\n\n## Limit\n\nOne writer.\n# History\n\nOld news.\n\nPlans\n=====\n"
)


@pytest.fixture
def scoped(project):
    project.content(
        {
            "go.md": activity("py", "css", "adr#summary", "shared"),
            "py.md": document(applies_to="*.py", body="Type hints.\n"),
            "css.md": document("colours", "shared", "adr", applies_to="*.css", body="No floats.\n"),
            "sql.md": document(always=True, applies_to="db/**", body="No stars.\n"),
            "colours.md": "Named colours.\n",
            "shared.md": "Shared.\n",
            "adr.md": ADR,
            "house.md": document("pinned", always=True, layer="system", body="House.\n"),
            "pinned.md": document(applies_to="*.rs", body="Pinned by the prefix.\n"),
        }
    ).write({"src/app.py": ""}).build()
    return project


def test_the_text_looks_like_this(scoped, snapshot):
    assert scoped.playbook().instructions(["go"], ["src/app.py"]) == snapshot


@pytest.mark.parametrize(
    "path", ["./src/.tools/main.py", "src\\app.py", "src/../app.py", "{root}/src/new.py"]
)
def test_paths_leave_out_other_rules_with_whatever_only_they_required(scoped, path):
    text = scoped.playbook().instructions(["go"], [path.format(root=scoped.root)])
    for kept in ("Type hints.", "Shared.", "One writer.", "Pinned by the prefix."):
        assert kept in text
    for withheld in ("No floats.", "Named colours.", "No stars.", "Old news.", "Preamble."):
        assert withheld not in text
    assert "db/**, *.css" in text.splitlines()[-1]


@pytest.mark.parametrize(
    "paths",
    [[], ["src"], ["new/"], ["."], [""], ["../a.py"], ["/elsewhere/a.py"], ["src/*"], ["a.py", "src"]],
)
def test_where_the_files_are_not_known_everything_comes(scoped, paths):
    everything = scoped.playbook().instructions(["go"])
    assert "No floats." in everything
    assert scoped.playbook().instructions(["go"], paths) == everything


def test_every_call_starts_with_the_same_prefix(scoped):
    scoped.content({"other.md": activity()}).build()
    texts = [scoped.playbook().instructions(*call) for call in ((["go"],), (["other"],), (["go"], ["a.css"]))]
    assert len({text.partition("House.\n")[0] for text in texts}) == 1


def test_sections_merge_across_activities(project):
    project.content({"adr.md": ADR, "a.md": activity("adr#plans"), "b.md": activity("adr#limit")}).build()
    text = project.playbook().instructions(["a", "b", "a"])
    assert text.startswith(
        "=== content/adr.md (repo layer; excerpt) ===\n\n## Limit\n\nOne writer.\n\nPlans\n"
    )
    assert text.count("===\n\nGo.") == 2


def test_a_whole_document_wins_across_activities(project):
    project.content({"adr.md": ADR, "a.md": activity("adr#limit"), "b.md": activity("adr")}).build()
    assert (
        project.playbook()
        .instructions(["a", "b"])
        .startswith(f"=== content/adr.md (repo layer) ===\n\n{ADR}")
    )


def test_a_section_in_the_prefix_is_not_sent_twice(project):
    project.content({"adr.md": ADR, "house.md": document("adr#limit", always=True), "go.md": activity("adr")})
    project.build()
    text = project.playbook().instructions(["go"])
    assert [text.count(line) for line in ("Preamble.", "One file.", "One writer.", "Old news.")] == [
        1,
        1,
        1,
        1,
    ]


def test_there_is_no_front_matter_and_precedence_only_where_layers_differ(project):
    project.content(
        {"go.md": activity("index"), "index.md": document(title="Nothing but keys", body="")}
    ).build()
    assert project.playbook().instructions(["go"]) == "=== content/go.md (repo layer) ===\n\nGo.\n"


@pytest.mark.parametrize(
    ("source", "delivered"),
    [
        ("Text.\n  \n\t\n", "Text.\n"),
        ("A hard break.  \n \n", "A hard break.  \n"),
        ("```sh\nmake\n", "```sh\nmake\n```\n"),
        ("# Open\n\n  ~~~~\n~~~\n````\n", "# Open\n\n  ~~~~\n~~~\n````\n~~~~\n"),
        ("```\n    ```\n``` no\n", "```\n    ```\n``` no\n```\n"),
        ("```\n", "```\n```\n"),
        ("```\nmake\n ````  \n\n", "```\nmake\n ````  \n"),
        ("Indented:\n\n    ```\n", "Indented:\n\n    ```\n"),
        ("- ```\n  make\n", "- ```\n  make\n"),  # the item's end closes it
    ],
)
def test_however_a_document_ends_the_next_starts_cleanly(project, source, delivered):
    project.content({"a.md": source, "go.md": activity("a")}).build()
    expected = (
        f"=== content/a.md (repo layer) ===\n\n{delivered}\n=== content/go.md (repo layer) ===\n\nGo.\n"
    )
    playbook = project.playbook()
    assert playbook.instructions("go") == playbook.instructions("go", conversation="c") == expected
