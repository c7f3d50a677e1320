"""The page shows checks and triggers as hooks and `get` apply them."""

from playwright.sync_api import expect

from support.browser import go, holds, texts, until
from support.project import document

EXAMPLES = """\
Log through `get_logger`.

```python bad
print("started")
```

```python good
log("print()")
```
"""
FILES = {
    "logging.md": document(
        applies_to=["src/**/*.py"], always=False, enforce=[{"forbid_code": "print($$$)"}], body=EXAMPLES
    ),
    "tools.md": document(
        always=False,
        enforce=[{"forbid_command": "pip install"}, {"forbid_command": "touch", "severity": "warning"}],
        body="Use uv.\n",
    ),
    "commits.md": document(send_when={"command": "git commit"}, body="Write short subjects.\n"),
    "unsafe.md": document(send_when={"edit": "unsafe"}, body="Say why it is safe.\n"),
    "database.md": document(send_when={"failure": "ECONNREFUSED"}, body="Start the database.\n"),
}


def test_a_document_shows_its_checks_its_examples_and_its_moment(page, saved):
    wrong = FILES["logging.md"].replace('log("print()")', "print(1)")
    saved(FILES | {"wrong.md": wrong}, "document/logging")
    bad, good = (number for number, line in enumerate(wrong.split("\n"), 1) if line.startswith("```python"))
    assert page.evaluate(texts(".check")) == ["forbid_codeprint($$$)"]
    assert page.evaluate(texts(".example")) == [
        f"✓ bad, line {bad}: breaks a check",
        f"✓ good, line {good}: breaks no check",
    ]
    assert page.evaluate(holds(f'[data-line="{bad}"] + .success', "this code matches print($$$)"))
    go(page, "document/wrong")
    assert page.evaluate(texts(".example.error")) == [f"✗ good, line {good}: breaks a check"]
    assert page.evaluate(holds(f'[data-line="{good}"] + .error', "marked good, but"))
    go(page, "document/commits")
    assert page.evaluate(texts(".facts .tag")) == ["rule", "repo layer", "before you run git commit"]


def test_a_command_an_edit_or_a_failure_gets_what_get_prints(page, project, live):
    live(FILES, "call?path=src/app.py")
    until(
        page,
        texts(".left-out li:not(.titles) .by"),
        ["Its moment has not come"] * 3 + ["It comes only when a check of its own is broken"] * 2,
    )
    for name, text, sent in (
        ("command", "make && git commit -m 'a b'", "commits"),
        ("edit", "# a\nunsafe = 1", "unsafe"),
        ("failure", "a long line\n" * 9000 + "ECONNREFUSED", "database"),
    ):
        page.evaluate("([id, text]) => document.getElementById(id).value = text", [name, text])
        page.dispatch_event(f"#{name}", "input")
        until(page, texts(".sent a"), [sent])
        reply = project.run("get", "--path", "src/app.py", f"--{name}", text).stdout
        assert page.evaluate(texts(".delivered")) == [reply]
        page.fill(f"#{name}", "")


def test_a_command_or_an_edit_is_judged_and_never_carried_out(page, project, live):
    project.write({"src/app.py": 'print("old")\n'})
    live(FILES, "call")
    before = project.files(".")
    verdict = page.locator(".verdict")
    for name, text, expected in (
        ("command", "cd src && pip install a", ["is refused", 'The rule "tools" says: Use uv.']),
        ("command", "echo pip install", ["No check refuses this command"]),
        ("command", f"touch {project.root.as_posix()}/ran", ["goes ahead, with a warning"]),
        ("command", "", []),
        ("edit", "print(2)", ["Name a file"]),
        ("path-0", "src/app.py", ["This edit is refused", "src/app.py:2: this code matches"]),
        ("edit", "log(2)", ["No check refuses this edit"]),
        ("edit", "print(2)  # playbind: allow logging because a demo", ['"logging" is excused: a demo']),
    ):
        page.fill(f"#{name}", text)
        for words in expected:
            until(page, holds(".verdict", words))
        expect(verdict).to_have_count(len(expected[:1]))
    assert project.files(".") == before
