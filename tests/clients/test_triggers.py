"""A rule with `send_when` comes once, at its moment and not before."""

import pytest

from clients.session import CLIENTS, connect, run_client
from support.project import document

TRIGGERS = {
    "command": {"command": ["git tag"]},
    "edit": {"edit": r"\bunsafe\b"},
    "failure": {"failure": "ECONNREFUSED .*:5432"},
    "written": {"edit": r"\bunchecked\b"},
}
TAG, UNSAFE = ["shell", "git tag first"], ["write", "src/b.rs", "unsafe {}"]
FAIL = ["shell", "printf 'ECONNREFUSED db:%s' 5432; exit 3"]
# Each step, with the rule that it brings.
SCRIPT = [
    (["shell", "git log --grep tag; exit 3"], None),
    (["write", "src/a.rs", "safe {}"], None),
    (TAG, "command"),
    (["shell", "git describe --tags || touch held"], None),
    (TAG, None),
    (UNSAFE, "edit"),
    (UNSAFE, None),
    (FAIL, "failure"),
    (FAIL, None),
    (["shell", "echo unchecked > src/c.rs"], None),
    ([], "written"),  # the stop
]


@pytest.mark.parametrize("client", CLIENTS)
def test_each_trigger_brings_its_rule_once(project, client):
    for name, trigger in TRIGGERS.items():
        project.content({f"{name}.md": document(body=f"RULE-{name}.\n", send_when=trigger)})
    connect(project.write({"src/lib.rs": ""}), client)
    first, *later = run_client(client, project.root, [step for step, _ in SCRIPT if step]).requests
    assert not first.rules
    assert "content/command.md" in first.text  # for an agent that has no hooks
    expected = {}
    for (step, rule), request in zip(SCRIPT, later, strict=True):
        expected |= {rule: 1} if rule else {}
        assert request.rules == expected, step
    assert (project.root / "held").exists()
    assert (project.git("tag"), project.read("src/b.rs")) == ("first\n", "unsafe {}\n")
