"""Imports become requirements, and links keep working."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from playbind.adopt.importer.arrange import break_cycles, reach
from support.importing import activities, always, codes, received, run_import, skill

LINK = "[style](style.md)"


def body(project, id="rules/project-claude"):
    return project.read(f"content/{id}.md").partition("\n---\n")[2].lstrip("\n")


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("A\n\n@docs/style.md\n\nB\n", "A\n\nB\n"),
        ("- A\n- @./docs/style.md\n- B\n", "- A\n- B\n"),
        ("@docs/style.md @docs\\style.md\n@docs/style.md#top\n\nB\n", "B\n"),
        ("Follow @docs/style.md.\n", f"Follow {LINK}.\n"),
        ("(**@docs/style.md**), too\n", f"(**{LINK}**), too\n"),
        ("参见@docs/style.md了解\n", f"参见{LINK}了解\n"),
        ("Read this:\n@docs/style.md\n", f"Read this:\n{LINK}\n"),
        ("- @docs/style.md\n  - for CSS\n", f"- {LINK}\n  - for CSS\n"),
        ("<step>\n  DO: @~/.kit/docs/style.md\n</step>\n", f"<step>\n  DO: {LINK}\n</step>\n"),
    ],
)
def test_an_import_becomes_a_requirement(project, before, after):
    run_import(project.write({"CLAUDE.md": before, "docs/style.md": "STYLE\n"}))
    assert body(project) == after
    assert always(project)["requires"] == {"rules/project-claude": ["rules/style"]}
    assert "docs/style" not in received(project)


def test_what_only_looks_like_an_import_stays(project):
    text = (
        "`@a.md`, me@a.md, @types/node, @alice <!-- @a.md --> [@a.md](https://example.com/@a.md)\n\n"
        "```\n@a.md\n```\n\n    @a.md\n"
    )
    report = run_import(project.write({"CLAUDE.md": text, "a.md": "A\n"}))
    assert (body(project), report["diagnostics"]) == (text, [])
    assert always(project)["requires"] == {}


def test_an_import_that_cannot_be_followed_is_reported(project):
    project.write({"../out.md": "SECRET\n", ".env": "SECRET\n", ".git/x.md": "SECRET\n"})
    (project.root / "env.md").symlink_to(".env")
    outside = (project.root.parent / "out.md").as_posix()
    text = f"@gone.md\n@../out.md\n@{outside}\n@.git/x.md\n@env.md\n@package.json\n"
    report = run_import(project.write({"CLAUDE.md": text, "package.json": "{}"}))
    assert codes(report) == ["unresolved-import"] * 6
    assert "[package.json](package.json)" in received(project)
    assert "SECRET" not in received(project)


def test_an_import_may_have_brackets_but_a_space_ends_it(project):
    files = {"app/[id]/(a)/x.md": "BRACKETS\n", "House Style.md": "SPACE\n", "My Notes.md": "ESCAPED\n"}
    text = "@app/[id]/(a)/x.md\n\n@House Style.md\n\n@My\\ Notes.md\n\nAsk @bob about a.md.\n"
    (found,) = run_import(project.write(files | {"CLAUDE.md": text}))["diagnostics"]
    assert (found["code"], found["line"], "House Style.md" in found["message"]) == (
        "unresolved-import",
        3,
        True,
    )
    assert [word for word in ("BRACKETS", "SPACE", "ESCAPED") if word in received(project)] == [
        "BRACKETS",
        "ESCAPED",
    ]


def test_links_keep_working_and_bring_no_text(project):
    text = "See [css](docs/css.md#a), `docs/js.md`, ![x](a.png), [y][y] or `a.png`.\n\n[y]: docs/js.md\n"
    project.write({"CLAUDE.md": text, "docs/css.md": "CSS RULES\n", "docs/js.md": "JS RULES\n", "a.png": ""})
    run_import(project)
    assert text in received(project)
    assert "RULES" not in received(project)


def test_follow_links_makes_them_requirements(project):
    project.write({"CLAUDE.md": "See [docs/css.md](docs/css.md).\n", "docs/css.md": "CSS `docs/js.md`\n"})
    run_import(project.write({"docs/js.md": "JS\n"}), "--follow-links")
    assert [one["id"] for one in always(project)["documents"]] == [
        "rules/js",
        "rules/css",
        "rules/project-claude",
    ]
    assert "docs/" not in received(project)


def test_cursors_own_pointers_and_a_requires_key(project):
    project.write(
        {
            ".cursor/rules/a.mdc": "---\ndescription: A\nrequires: [c]\n---\nUse @b, [it](mdc:src/x.py).\n",
            ".cursor/rules/b.mdc": "---\ndescription: B\n---\nB\n",
            ".cursor/rules/c.mdc": "C\n",
            "src/x.py": "",
        }
    )
    assert run_import(project)["diagnostics"] == []
    assert list(activities(project)) == ["a"]
    assert project.order("a") == ["rules/c", "rules/b", "activities/a"]
    assert "Use b, [it](src/x.py)." in received(project, "a")


def test_an_imported_file_keeps_its_own_role_too(project):
    project.write(
        {
            ".claude/commands/ship.md": skill("ship", "@test.md\n@../rules/py.md\nSHIP\n"),
            ".claude/commands/test.md": skill("test", "TEST\n"),
            ".claude/rules/py.md": "---\npaths: '*.py'\n---\nPY\n",
        }
    )
    run_import(project)
    assert list(activities(project)) == ["ship", "test"]
    assert all(word in received(project, "ship", "a.js") for word in ("TEST", "PY", "SHIP"))
    assert "PY" not in received(project, "test", "a.js")
    assert all(word in received(project, "test", "a.py") for word in ("TEST", "PY"))


def test_after_a_cycle_is_broken_each_activity_still_gets_every_file(project):
    project.write({"docs/a.md": "AAA @b.md\n", "docs/b.md": "BBB @c.md\n", "docs/c.md": "CCC @a.md @c.md\n"})
    project.write({f".claude/commands/{name}.md": skill(name, f"@docs/{name}.md\n") for name in "abc"})
    assert codes(run_import(project)) == []
    for name in "abc":
        assert all(received(project, name).count(word) == 1 for word in ("AAA", "BBB", "CCC"))


@pytest.mark.parametrize("front_matter", ["", "---\ndescription: D\n---\n", "---\nalwaysApply: true\n---\n"])
def test_a_cycle_that_nothing_else_reaches_is_still_delivered(project, front_matter):
    project.write({"kit/a.md": f"{front_matter}AAA @b.md\n", "kit/b.md": f"{front_matter}BBB @a.md\n"})
    run_import(project, "kit")
    name = next(iter(activities(project)), None)
    assert all(word in received(project, name) for word in ("AAA", "BBB"))


NODES = st.sampled_from("abcdefg")


@given(
    st.dictionaries(NODES | st.sampled_from("XYZ"), st.lists(NODES, unique=True)), st.lists(NODES, max_size=2)
)
def test_breaking_cycles_changes_nobodys_reach(edges, always):
    starts = [node for node in edges if node.isupper()]
    kept = break_cycles(edges, always, starts)
    assert not any(node in reach(kept, targets) for node, targets in kept.items())
    for start in starts:
        assert reach(kept, [*always, start]) == reach(edges, [*always, start])


def test_a_later_import_requires_what_an_earlier_one_wrote(project):
    run_import(project.write({".claude/commands/a.md": "@docs/s.md\nA\n", "docs/s.md": "STYLE\n"}))
    report = run_import(project.write({".claude/commands/b.md": "@docs/s.md\nB\n"}))
    assert report["written"] == ["content/activities/b.md"]
    assert project.order("b") == ["rules/s", "activities/b"]


def test_a_file_mended_after_the_import_is_not_lost(project):
    project.write({"CLAUDE.md": "@docs/s.md\n", "docs/s.md": b"STYLE \xe9\n"})
    assert codes(run_import(project, status=1)) == ["unresolved-import", "bad-encoding"]
    assert "(docs/s.md)" in received(project)
    run_import(project.write({"docs/s.md": "STYLE\n"}))
    assert "STYLE" in received(project)
