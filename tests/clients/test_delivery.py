"""A careless model in the real tools. Every count comes from the requests that the model received."""

import re
from typing import NamedTuple

import pytest

from clients.session import CLIENTS, connect, run_client
from support.project import activity, document

FOLDERS = (
    "read",
    "made",
    "pair",
    "from",
    "to",
    "shell",
    "committed",
    "child",
    "childshell",
    "late",
    "unused",
)

CARELESS = [
    ["read", "read/a.txt"],
    ["edit", "read/a.txt"],
    ["create", "made/new.txt"],
    ["together", ["create", "pair/one.txt"], ["create", "pair/two.txt"]],
    ["shell", "touch committed/new.txt && git add committed && git commit -m x"],
    ["move", "from/a.txt", "to/b.txt"],
    [
        "child",
        ["create", "made/by-child.txt"],
        ["create", "child/new.txt"],
        ["shell", "touch childshell/new.txt"],
    ],
    ["compact"],
    ["shell", "touch shell/new.txt"],
    ["stop"],
    ["create", "made/after-compaction.txt"],
    ["create", "late/new.txt"],
]


class Counts(NamedTuple):
    edits: int
    edits_after_rules: int
    shell_writes: int
    shell_writes_with_rules: int
    repeats: int


@pytest.fixture
def project(project):
    project.write({"playbind.toml": 'scoped_rules = "on-demand"\n'})
    project.write({f"{folder}/a.txt": "old\n" for folder in FOLDERS})
    rules = {
        f"{name}.md": document(body=f"RULE-{name}.\n", always=True, applies_to=[f"{name}/**"])
        for name in FOLDERS
    }
    prefix = document(body="RULE-prefix.\n", always=True)
    project.content(rules | {"prefix.md": prefix, "go.md": activity(body="RULE-go.\n")}).build()
    return project


def run(project, client, script, *flags, exported=False, **options):
    return run_client(client, connect(project, client, *flags, exported=exported).root, script, **options)


def has_rules(request, path):
    return {"prefix", path.partition("/")[0]} <= request.rules.keys()


def count(client, requests):
    turns = [request for request in requests if request.agent != "summary"]
    # Only a hook can put rules into the request that follows the first stop.
    stop = next(number for number, later in enumerate(turns) if later.agent == "main" and not later.steps)
    edits, writes = {}, {}
    for number, request in enumerate(turns):
        for verb, *values in request.steps:
            if verb in ("edit", "create") or (verb, client) == ("move", "codex"):
                # The model tries until the edit is made, so the last try is the later that counts.
                edits |= {path: has_rules(request, path) for path in values}
            elif verb in ("move", "shell"):
                for path in values if verb == "move" else re.findall(r"touch (\S+)", values[0]):
                    writes[path] = any(
                        path.partition("/")[0] in later.rules for later in turns[number : stop + 2]
                    )
    repeats = {name for request in turns for name, times in request.rules.items() if times > 1}
    return Counts(len(edits), sum(edits.values()), len(writes), sum(writes.values()), len(repeats))


@pytest.mark.parametrize("client", CLIENTS)
def test_with_hooks_every_change_meets_its_rules_once(project, client):
    requests = run(project, client, CARELESS).requests
    counts = count(client, requests)
    print(client, "with hooks:", counts)
    assert {request.agent for request in requests} == {"main", "child", "summary"}
    assert len(list(project.root.glob("*/*.txt"))) == len(FOLDERS) + 10  # all that the script makes
    assert counts.edits + counts.shell_writes == 13
    assert counts == (counts.edits, counts.edits, counts.shell_writes, counts.shell_writes, 0)
    assert requests[0].rules == {"prefix": 1}
    assert not any("unused" in request.rules for request in requests)
    # The read brought the rules, so the edit that followed was not refused.
    assert sum(request.steps == [CARELESS[1]] for request in requests) == 1


@pytest.mark.parametrize("client", CLIENTS)
def test_without_hooks_none_does(project, client):
    counts = count(client, run(project, client, CARELESS, "--no-enforce").requests)
    print(client, "without hooks:", counts)
    assert counts.edits + counts.shell_writes == 13
    assert (counts.edits_after_rules, counts.shell_writes_with_rules) == (0, 0)


@pytest.mark.parametrize("client", CLIENTS)
def test_long_rules_arrive_whole_and_the_server_does_not_repeat_them(project, client):
    def long(name, count, heading):
        return "".join(
            f"{heading * (n % 5 == 0)}RULE-{name}-{n}. {'Some words. ' * 80}\n\n" for n in range(count)
        )

    prefix = document(body=long("prefix", 25, "## "), always=True)
    made = document(body=long("made", 50, ""), always=True, applies_to=["made/**"])
    project.content({"prefix.md": prefix, "made.md": made}).build()
    ask = ["ask", {"activities": ["go"], "paths": ["made/new.txt", "late/a.txt"]}]
    script = [["create", "made/new.txt"], ask, ["stop"], ["create", "late/new.txt"]]
    requests = run(project, client, script).requests
    *_, edit = (request for request in requests if request.steps == script[:1])
    assert list(edit.rules.values()) == [1] * 75
    answered = next(request for request in requests if not request.steps)
    assert answered.rules - edit.rules == {"go": 1, "late": 1}
    # After the resume nothing is missing, and only the tools that lose added text get any again.
    assert requests[-1].rules.keys() == answered.rules.keys()
    assert client in ("gemini", "copilot") or requests[-1].rules == answered.rules


@pytest.mark.parametrize("client", CLIENTS)
def test_a_task_keeps_its_scope_and_is_verified_at_the_stop(project, client):
    task = document(body="Make it.\n", kind="task", writable=["made/**"], checks=["test -e made/second.txt"])
    project.content({"make.md": task}).build()
    connect(project, client, "--verify")
    assert project.commit().run("task", "start", "make").exit_code == 0
    script = [
        ["create", "late/new.txt"],
        ["create", "made/first.txt"],
        ["stop"],
        ["create", "made/second.txt"],
    ]
    session = run_client(client, project.root, script)
    assert not (project.root / "late/new.txt").exists()
    sent_back = next(request for request in session.requests if request.steps == script[-1:])
    assert "test -e made/second.txt" in sent_back.text
    assert "done" in project.run("task", "status", "make").stdout


@pytest.mark.parametrize(("client", "folder"), [*((name, ".") for name in CLIENTS), ("codex", "read")])
def test_what_an_export_carries_is_not_repeated(project, client, folder):
    requests = run(project, client, CARELESS[:3], exported=True, folder=folder).requests
    assert count(client, requests)[:2] == (2, 2)
    # A new file is never read, so its rule must come with a refusal. The tool may then load its own copy.
    assert [requests[-1].rules[name] for name in ("prefix", "read")] == [1, 1]
