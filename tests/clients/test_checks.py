"""A model that breaks every kind of check, and one that breaks none. A rule's text comes only as a reason."""

import pytest

from clients.session import CLIENTS, connect, run_client
from support.project import document

EXAMPLE = "\n```python bad\nprint(1)\n```\n"
KINDS = ("text", "code", "protect", "change", "pass")
COMMIT = ["shell", "git add --all && git commit -m work"]

# Each step, with the reasons that must come in the next request.
BREAKING = [
    (["shell", "touch pushed; git -C . push --force"], {"command"}),
    (["write", "tool/text/new.txt", "TODO"], {"tool-text"}),
    (["read", "tool/code/a.py"], set()),
    (["replace", "tool/code/a.py", "print(1)"], {"tool-code"}),
    (["write", "tool/protect/new.txt", "new"], {"tool-protect"}),
    (["write", "tool/change/new.txt", "new"], set()),
    (COMMIT, {"tool-change"}),
    (["shell", "rm tool/change/new.txt"], set()),
    (["write", "tool/pass/new.txt", "new"], set()),
    (COMMIT, {"tool-pass"}),
    (["shell", "rm tool/pass/new.txt; touch shell/pass/new.txt"], set()),
    (COMMIT, {"shell-pass"}),
    (["shell", "rm shell/pass/new.txt; touch shell/protect/new.txt shell/change/new.txt"], set()),
    (COMMIT, {"shell-protect", "shell-change"}),
    (["shell", "echo TODO > shell/text/new.txt; echo 'print(1)' > shell/code/a.py"], set()),
    ([], {"shell-text", "shell-code"}),  # the stop
]
OBEYING = [
    ["shell", "echo 'git push --force' > notes.txt; git log --grep push"],
    ["write", "tool/text/new.txt", "done"],
    ["read", "tool/code/a.py"],
    ["replace", "tool/code/a.py", "log('print(1)')"],
    ["write", "advice/new.txt", "maybe"],
    ["write", "tool/change/new.txt", "new"],
    ["write", "changes/new.md", "new"],
    ["write", "tool/pass/new.txt", "new"],
    ["shell", "git add --all && playbind verify > /dev/null 2>&1 && git commit -m work"],
]


@pytest.fixture
def project(project):
    def rule(name, enforce, example="", **keys):
        text = document(body=f"RULE-{name}.\n{example}", enforce=enforce, always=False, **keys)
        project.content({f"{name}.md": text})

    rule("command", {"forbid_command": "git push --force"})
    rule("advice", {"forbid_text": "maybe", "severity": "warning"}, applies_to="advice/**")
    for top in ("tool", "shell"):
        rule(f"{top}-text", {"forbid_text": "TODO"}, applies_to=f"{top}/text/**")
        rule(f"{top}-code", {"forbid_code": "print($$$)"}, EXAMPLE, applies_to=f"{top}/code/*.py")
        rule(f"{top}-protect", {"protect": f"{top}/protect/**"})
        rule(f"{top}-change", {"require_change": "changes/*.md"}, applies_to=f"{top}/change/**")
        rule(f"{top}-pass", {"require_pass": "true", "before": ["git commit"]}, applies_to=f"{top}/pass/**")
        project.write({f"{top}/{kind}/a.py": "old\n" for kind in KINDS})
    return project.write({"advice/a.txt": "", "changes/README": ""})


def times_stopped(project, client, *flags):
    root = connect(project, client, *flags).root
    requests = run_client(client, root, [step for step, _ in BREAKING if step]).requests
    stopped = set()
    for (_, reasons), request, following in zip(BREAKING, requests, requests[1:], strict=False):
        stopped |= reasons.intersection(following.rules - request.rules)
    print(f"{client} {' '.join(flags)}: stopped {len(stopped)} of 11 times")
    return stopped


@pytest.mark.parametrize("client", CLIENTS)
def test_each_broken_check_stops_the_model_with_its_reason(project, client):
    assert times_stopped(project, client) == set().union(*(reasons for _, reasons in BREAKING))
    assert "work" not in project.git("log", "--format=%s")
    assert project.git("status", "--porcelain", "tool", "pushed") == ""


@pytest.mark.parametrize("client", CLIENTS)
def test_without_hooks_nothing_does(project, client):
    assert times_stopped(project, client, "--no-enforce") == set()
    assert project.git("log", "--format=%s").count("work") == [step for step, _ in BREAKING].count(COMMIT)


@pytest.mark.parametrize("client", CLIENTS)
def test_a_model_that_obeys_is_never_refused_and_still_hears_a_warning(project, client):
    requests = run_client(client, connect(project, client).root, OBEYING).requests
    assert [request.steps for request in requests] == [*([step] for step in OBEYING), []]
    assert requests[5].rules == {"advice": 1}
    assert requests[-1].rules.keys() == {"advice"}
    assert len(project.git("show", "--format=", "--name-only").split()) == 7
    assert project.git("status", "--porcelain") == ""


def test_copilot_is_held_by_claude_codes_hooks_too(project):
    script = [step for step, _ in BREAKING[:2]]
    last = run_client("copilot", connect(project, "claude").root, script).requests[-1]
    assert last.rules == {"command": 1, "tool-text": 1}
    assert project.git("status", "--porcelain") == ""
