"""The rules that read front matter, the graph and the files around it."""

import os

import pytest

from support.lint import lint, marked
from support.project import activity, document


def paths(project, rule):
    return [found.path.removeprefix("content/") for found in lint(project, rule)]


def test_unused_follows_every_way_in(project):
    steps = {"one": {"requires": ["by-step"]}}
    project.content(
        {
            "go.md": activity("part#a"),
            "part.md": document("deep", body="# A\n"),
            "always.md": document("by-always", always=True, applies_to="*.py"),
            "task.md": document("by-task", kind="task"),
            "flow.md": document(kind="workflow", description="Go.", steps=steps, body="# one\nGo.\n"),
            "lost.md": document("lost-too"),
            **{f"{name}.md": "Text." for name in ("deep", "by-always", "by-task", "by-step", "lost-too")},
        }
    )
    assert paths(project, "unused") == ["lost-too.md", "lost.md"]


@pytest.fixture
def linked(project):
    other = "# Café au lait\n\n<a id='Own'></a>\n\n> ## Quoted\n"
    project.write({"docs/Guide one.md": "# Setup\n", "src/app.py": "", "docs/cafe\u0301.png": ""})
    return project.content({"rules/other.md": other})


@pytest.mark.parametrize(
    "target",
    [
        *("other.md", "other.md#caf%C3%A9-au-lait", "other.md#Own", "other.md#quoted", "#here", "#top", "#"),
        *("../../docs/Guide%20one.md#setup", "/src/app.py#L3", "../../src/", "../..", "../../docs/café.png"),
        *("other.md?plain=1", "https://example.com/gone", "mailto:a@example.com", "{url}"),
    ],
)
def test_links_that_work(linked, target):
    assert lint(linked.content({"rules/a.md": f"# Here\n\n[x]({target})\n"}), "broken-link") == []


@pytest.mark.parametrize(
    ("target", "message", "help"),
    [
        ("othr.md", 'there is no "content/rules/othr.md"', 'did you mean "other.md"?'),
        ("other", 'there is no "content/rules/other"', 'did you mean "other.md"?'),
        ("src/app.py", 'there is no "content/rules/src/app.py"', 'did you mean "../../src/app.py"?'),
        ("Other.md", '"Other.md" works only where case is ignored', 'write "other.md"'),
        ("/SRC/app.py", '"/SRC/app.py" works only where case is ignored', 'write "../../src/app.py"'),
        ("#Here", '"#Here" works only where case is ignored', 'write "#here"'),
        ("#her", 'this document has no heading for "#her"', 'did you mean "#here"?'),
        ("/docs/Guide%20one.md#set", 'docs/Guide one.md has no heading for "#set"', 'did you mean "#setup"?'),
        ("../../../a.md", '"../../../a.md" leads outside the project', "link to a file inside it"),
        ("other.md/x", 'there is no "content/rules/other.md/x"', "write the path"),
        pytest.param(
            "a%00b",
            '"a\0b" leads outside the project',
            "link to a file inside it",
            marks=pytest.mark.skipif(os.name == "nt", reason="Windows resolves a name that holds a NUL"),
        ),
    ],
)
def test_links_that_do_not(linked, target, message, help):
    [found] = lint(linked.content({"rules/a.md": f"# Here\n\n[x]({target})\n"}), "broken-link")
    assert (found.line, found.column, found.width, found.message) == (3, 5, len(target), message)
    assert found.help.startswith(help)


def test_a_link_that_no_file_system_can_hold_is_broken(project):
    assert marked(project.content({"a.md": "[x](a%00b)\n"}), "broken-link") == ["a%00b"]


def test_every_form_of_link_is_checked_once(project):
    text = '![i](i.png) <a href="h.md">h</a> [r] [r] `[c](c.md)` <!-- [n](n.md) -->\n\n[r]: r.md\n'
    assert marked(project.content({"a.md": text}), "broken-link") == ["i.png", "h.md", "r.md"]


@pytest.mark.parametrize(
    ("one", "other", "alike"),
    [
        ("Review a pull request.", "Review a pull request.", True),
        ("Review a pull request for bugs.", "Check pull requests for defects and style.", True),
        ("Fix a bug in the code.", "Use when fixing bugs in code.", True),
        ("Перевірити зміни в коді.", "Перевірити зміни в коді!", True),
        ("Write unit tests.", "Write integration tests.", False),
        ("Move a service and its data from MySQL.", "Move a service and its data from Oracle.", False),
        ("Svelte patterns for modern web apps.", "Vue patterns for modern web apps.", False),
        ("...", "???", False),
    ],
)
def test_ambiguous_activities(project, one, other, alike):
    project.content({"svelte.md": activity(description=one), "vue.md": activity(description=other)})
    assert marked(project, "ambiguous-activities") == ([f'"{other}"'] if alike else [])


@pytest.mark.parametrize(
    "pair",
    [
        ("Implement a new feature.", "Add a new feature."),
        ("Debug a failing test.", "Debug failing tests and fix them."),
        ("Review Code Changes", "Review The Changes"),
    ],
)
def test_plain_rewordings_are_ambiguous(project, pair):
    project.content({"a.md": activity(description=pair[0]), "b.md": activity(description=pair[1])})
    assert paths(project, "ambiguous-activities") == ["b.md"]


def test_words_from_a_template_do_not_make_descriptions_alike(project):
    jobs = ("billing", "search", "mail", "login", "export", "audit", "mail")
    template = "Follow these team rules during all development work on {}."
    project.content({f"a{n}.md": activity(description=template.format(job)) for n, job in enumerate(jobs)})
    assert paths(project, "ambiguous-activities") == ["a6.md"]


def test_global_prompt_needs_a_large_prefix_that_is_most_of_every_bundle(project):
    files = {"all.md": document("big", always=True), "big.md": "word " * 700}
    project.content({**files, "a.md": activity(), "b.md": activity(body="word " * 600)})
    [found] = lint(project, "global-prompt")
    assert (found.path, found.line) == ("content/all.md", 2)
    assert "at least 53% of every" in found.message
    assert "the largest: big (" in found.help
    assert lint(project.content({"b.md": activity(body="word " * 800)}), "global-prompt") == []
    assert lint(project.content({"b.md": None, "big.md": "word " * 100}), "global-prompt") == []


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("**Last updated:** 2030-01-31", ["Last updated:** 2030-01-31"]),
        ("Today is Monday, 3 June 2030.", ["Today is Monday, 3 June 2030"]),
        ("Synced 2030-01-31T10:15:00Z", ["2030-01-31T10:15:00"]),
        ("Session ID: a81f-77", ["Session ID: a81f-77"]),
        ("It is {{ now }}.", ["{{ now }}"]),
        ("Date: 2030-01-31", ["Date: 2030-01-31"]),
        ("Generated by make on 2030-01-31", ["Generated by make on 2030-01-31"]),
        ("Today is Monday, 3rd June 2030.", ["Today is Monday, 3rd June 2030"]),
        ("The current time is 14:32.", ["current time is 14:32"]),
        ("Build: 4711", ["Build: 4711"]),
        ("Commit: 9fceb02", ["Commit: 9fceb02"]),
        ("Today is $DATE.", ["$DATE"]),
        ("Safari lacks it as of April 2030. Request: 100 items.", []),
        ("We left Oracle on 2021-04-01.", []),
        ("Write times such as 2030-01-31T10:15:00Z.", []),
        ("Log the request id: always. Run `echo $(date)`.", []),
        ("<!-- Last updated: 2030-01-31 -->", []),
    ],
)
def test_unstable_prefix(project, text, expected):
    project.content({"a.md": document(always=True, reviewed="2030-01-31", body=text), "not-always.md": text})
    assert marked(project, "unstable-prefix") == expected


def test_unstable_prefix_reads_just_what_an_always_document_brings(project):
    body = "# In\n\nUpdated: 2030-01-01\n\n# Out\n\nUpdated: 2030-02-02\n"
    project.content({"a.md": document("b#in", always=True), "b.md": body})
    assert marked(project, "unstable-prefix") == ["Updated: 2030-01-01"]


def test_stale_counts_days_from_today(project):
    days = ("2029-05-31", "2029-06-01", "2030-05-01", "2030-06-02", "2030-06-03", "2030-13-45")
    project.content({f"{day}.md": document(reviewed=day) for day in days} | {"never.md": "Text."})
    assert [found.message for found in lint(project, "stale")] == [
        "this was last reviewed 366 days ago, and the limit is 365",
        "this date is in the future, which puts off the next review",
    ]
    project.write({"playbind.toml": "[lint]\nstale_days = 31\n"})
    assert paths(project, "stale") == ["2029-05-31.md", "2029-06-01.md", "2030-06-03.md"]


def task(body="## Escalation\n\n- Ask.\n", **keys):
    return document(body=body, **{"kind": "task", "checks": ["make"], "writable": ["new/**"], **keys})


@pytest.mark.parametrize(
    ("text", "rules"),
    [
        (task(), []),
        (task(checks=[]), ["no-checks"]),
        (task(writable=[]), ["no-writable"]),
        (task("Do it."), ["no-escalation"]),
        (task("## Escalation\n<!-- later -->\n## Traps\nNone.\n"), ["no-escalation"]),
        (task("# **ESCALATION:**\nAsk.\n"), []),
    ],
)
def test_what_a_task_lacks(project, text, rules):
    assert [found.code for found in lint(project.content({"t.md": text}))] == rules


def test_the_escalation_heading_follows_the_settings(project):
    project.write({"playbind.toml": '[task_headings]\nescalation = "Коли питати"\n'})
    project.content({"a.md": task("## Коли питати\nЗавжди.\n"), "b.md": task()})
    assert paths(project, "no-escalation") == ["b.md"]


def test_read_only_paths_that_match_nothing(project):
    project.write({"specs/a/diary.md": "", "app/[id]/page.ts": "", ".git/HEAD": ""})
    good = ["specs", "specs/", "./specs/**/*.md", "{specs,none}/a", "app/[id]/page.ts", "!specs/gone.md"]
    bad = ["diary.md", "Specs/**", "**/HEAD", {"path": "specs/*.py", "why": "Because."}]
    project.content({"t.md": task(read_only=good + bad)})
    assert marked(project, "unmatched-read-only") == ['"diary.md"', '"Specs/**"', '"**/HEAD"', '"specs/*.py"']


def test_long_step_counts_what_the_model_is_sent(project):
    steps = {"look_up": {"next": "answer"}, "answer": {}}
    body = (
        f"## Look up\n{'word ' * 300}\n### More\n{'word ' * 150}\n## Answer\nGo. <!-- {'word ' * 600} -->\n"
    )
    project.content({"w.md": document(kind="workflow", description="Go.", steps=steps, body=body)})
    [found] = lint(project, "long-step")
    assert found.line == 6
    assert found.message.startswith('the prompt of "look_up" is an estimated 4')
