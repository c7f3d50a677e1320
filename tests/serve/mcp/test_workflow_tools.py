"""The connected agent as a workflow's model."""

import re
import sys
from functools import partial

import pytest

from support.mcp_client import handle_in, in_process, more_in, over_stdio
from support.mcp_project import built
from support.project import document
from support.workflows import FLAG, build, run, shipped


@pytest.fixture
def serve(project, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    return partial(in_process, project)


def status(text, key):
    return re.search(f"^{key}: (.*)$", text.rpartition("=== status ===")[2], re.MULTILINE)[1]


def submit(agent, shown, answer, error=False, **more):
    arguments = {"run": status(shown, "run"), "step": status(shown, "step"), "answer": answer} | more
    return agent.call("submitStep", arguments, error=error)


def test_the_tools_appear_only_in_a_project_with_workflows(project, serve):
    built(project)
    with serve() as agent:
        assert [tool.name for tool in agent.list_tools().tools] == ["getInstructions"]
    build(project, {"a": {}}, input=FLAG)
    with serve() as agent:
        _, start, answer = agent.list_tools().tools
    assert (start.name, answer.name) == ("startWorkflow", "submitStep")
    assert start.input_schema["properties"]["workflow"]["enum"] == ["flow"]
    assert '- flow: Do the work. Input: {"type": "object"' in start.description


def test_an_agent_sees_one_step_and_can_neither_skip_it_nor_pass_a_bad_answer(project, serve):
    shipped(project)
    with serve() as agent:
        first = agent.call("startWorkflow", {"workflow": "fix-bug", "input": '{"report": "It crashes."}'})
        assert re.findall("^## (?:Reproduce|Diagnose|Fix|Verify)$", first, re.MULTILINE) == ["## Reproduce"]
        assert 'input: {"report": "It crashes."}' in first
        assert "Use made-up data" in first

        passed = {"fault_gone": True, "checks_pass": True, "output": "ok"}
        assert 'step "reproduce" and turn 1' in submit(agent, first, passed, step="verify", error=True)
        again = submit(agent, first, {"reproduced": True, "command": "pytest"})
        assert "'observed' is a required property" in again
        assert (status(again, "step"), status(again, "attempt")) == ("reproduce", "2 of 3")

        shown = submit(agent, again, '{"reproduced": true, "command": "pytest", "observed": "1 failed"}')
        submit(agent, again, {"reproduced": False, "command": "x", "observed": "y"}, error=True)
    with serve() as agent:
        assert status(agent.call("startWorkflow", {"run": status(shown, "run")}), "step") == "diagnose"
        shown = submit(agent, shown, {"cause": "Off by one.", "location": "a.py:3", "evidence": "A trace."})
        assert "It crashes." not in shown
        done = submit(agent, submit(agent, shown, {"files": ["a.py"], "test": "test_last"}), passed)
    assert status(done, "status") == "done"
    assert '"observed": "1 failed"' in done


def test_attempts_run_out(project, serve):
    build(project, {"a": {"output": FLAG, "retry": {"attempts": 2}}})
    with serve() as agent:
        first = agent.call("startWorkflow", {"workflow": "flow"})
        failed = submit(agent, submit(agent, first, None), {})
        assert (status(failed, "status"), "'ok' is a required" in failed) == ("failed", True)
        assert "it is failed" in submit(agent, first, {"ok": True}, error=True)


def test_a_person_answers_meanwhile_and_the_agent_cannot_do_it_for_them(project, serve):
    both = [{"when": True, "to": "ask"}, {"when": True, "to": "b"}, {"to": "end"}]
    steps = {"a": {"route": "all", "next": both}, "ask": {"human": True, "next": "c"}, "b": {}}
    build(project, steps | {"c": {"uses": ["ask"]}})
    with serve() as agent:
        shown = submit(agent, agent.call("startWorkflow", {"workflow": "flow"}), "PRIVATE")
        id = status(shown, "run")
        assert status(shown, "step") == "b"
        assert f"playbind run --resume {id} --step ask --answer" in shown
        submit(agent, shown, "Approved.", step="ask", error=True)
        assert run(project, "--resume", id, "--answer", "Go ahead.")["status"] == "waiting"
        shown = submit(agent, shown, "Still mine.")
        assert (status(shown, "step"), 'ask: "Go ahead."' in shown) == ("c", True)
        assert "PRIVATE" not in shown
        assert status(submit(agent, shown, "Done."), "status") == "done"


def test_code_is_not_imported_without_allow_code(project, serve):
    module = build(project, {"a": {"validate": "CODE:check"}}, "def check(answer, state): return 'never'")
    id = run(project, "flow")["run"]
    del sys.modules[module]
    with serve() as agent:
        for arguments in ({"workflow": "flow"}, {"run": id}):
            assert "--allow-code" in agent.call("startWorkflow", arguments, error=True)
        assert "--allow-code" in agent.call("submitStep", {"run": id, "step": "a", "answer": "x"}, error=True)
    assert module not in sys.modules


def test_code_runs_in_a_real_server_and_what_it_prints_does_no_harm(project):
    steps = {"a": {"call": "CODE:f", "next": "b"}, "b": {"uses": ["a"]}}
    build(project, steps, "def f(state): print('chatter', flush=True); return 42")
    with over_stdio(project, "--allow-code") as agent:
        shown = agent.call("startWorkflow", {"workflow": "flow"})
        assert "\na: 42\n" in shown
        assert status(submit(agent, shown, "Seen."), "status") == "done"


def test_long_steps_come_in_pages_and_documents_are_not_sent_twice(project, serve):
    rules = {name: [f"- Rule {name}{number} holds.\n" for number in range(300)] for name in "xy"}
    project.content({f"{name}.md": "".join(lines) for name, lines in rules.items()})
    build(project, {"a": {"requires": ["x"], "next": "b"}, "b": {"requires": ["x", "y"]}})
    with serve(reply_limit=3000) as agent:

        def read(tool, page):
            pages = [page]
            while more := more_in(pages[-1]):
                pages.append(agent.call(tool, more))
            assert len(pages) > 1
            assert max(len(page.encode()) for page in pages) <= 3000
            return "".join(pages)

        first = read("startWorkflow", agent.call("startWorkflow", {"workflow": "flow"}))
        second = read("submitStep", submit(agent, first, "x" * 5000, conversation=handle_in(first)))
    assert re.findall("- Rule .*\n", first + second) == rules["x"] + rules["y"]
    assert (status(second, "step"), status(second, "attempt")) == ("b", "1 of 3")


def test_a_call_that_is_sent_again_answers_once(project, serve):
    build(project, {"a": {"max_visits": 2, "next": "a", "on_failure": "end"}})
    with serve() as agent:
        first = agent.call("startWorkflow", {"workflow": "flow"})
        submit(agent, first, "Same.")
        assert 'step "a" and turn 2' in submit(agent, first, "Same.", error=True)
        again = submit(agent, first, "Same.", turn=1)
        assert (status(again, "visit"), "not recorded again" in again) == ("2 of 2", True)
        assert status(submit(agent, again, "Same.", turn=int(status(again, "turn"))), "status") == "done"


@pytest.mark.parametrize("step", [{}, {"human": True}])
def test_an_agent_gets_the_system_rules_whoever_answers(project, serve, step):
    build(project.content({"safety.md": document(body="SAFETY\n", always=True, layer="system")}), {"a": step})
    with serve() as agent:
        assert "SAFETY" in agent.call("startWorkflow", {"workflow": "flow"})


def test_a_cursor_neither_drops_an_answer_nor_gives_one_twice(project, serve):
    project.content({"x.md": "".join(f"- Rule {number} holds.\n" for number in range(300))})
    build(project, {"a": {"requires": ["x"], "max_visits": 9, "next": "a"}})
    with serve(reply_limit=3000) as agent:
        old = more_in(agent.call("startWorkflow", {"workflow": "flow"}))
        answer = {"run": old["run"], "step": "a", "answer": "Mine."}
        more = more_in(agent.call("submitStep", answer | {"cursor": old["cursor"]}))
        assert "Rule 0 " not in agent.call("submitStep", more | answer)
    after = run(project, "--resume", old["run"])
    assert (after["path"], after["state"]["a"]) == (["a"], "Mine.")


def test_a_command_is_not_run_without_allow_code(project, serve):
    build(project, {"a": {"run": "echo > ran"}})
    with serve() as agent:
        assert "--allow-code" in agent.call("startWorkflow", {"workflow": "flow"}, error=True)
    assert not (project.root / "ran").exists()
    with serve(allow_code=True) as agent:
        assert status(agent.call("startWorkflow", {"workflow": "flow"}), "status") == "done"
    assert (project.root / "ran").exists()


def test_on_demand_an_agent_is_told_what_is_left_out_and_gets_it_by_path(project, serve):
    project.write({"playbind.toml": 'scoped_rules = "on-demand"\n'})
    project.content(
        {f"{end}.md": document(body=f"Rule {end}.\n", applies_to=[f"*.{end}"]) for end in ("py", "sql")}
    )
    build(project, {"a": {"next": "b"}, "b": {}}, requires=["py", "sql"])
    with serve() as agent:
        first = agent.call("startWorkflow", {"workflow": "flow"})
        id = status(first, "run")
        assert "Left out: instructions for *.py, *.sql." in first
        assert f'call startWorkflow with run "{id}" and `paths`' in first
        asked = agent.call("startWorkflow", {"run": id, "paths": ["a.py"]})
        second = submit(agent, asked, "Done.", paths=["a.sql"])
    assert [re.findall(r"Rule (\w+)\.", text) for text in (first, asked, second)] == [
        [],
        ["py"],
        ["py", "sql"],
    ]
    assert "left out" not in second.lower()
