"""Order, branches, joins, loops and pauses, with scripted answers."""

import re

import pytest

from playbind.format.condition import BadCondition, holds
from support.workflows import FLAG, build, every, run, shipped

REQUEST = {"text": "Today, please! Order A-1001 for 15 000 is late. When will it come?"}
FACTS = {"order": "A-1001", "amount": 15000}


def scripted(project, steps, exit_code=0, **answers):
    build(project, steps)
    script = {name: "text" for name, step in steps.items() if not step.get("human")} | answers
    return run(project, "flow", answers=script, exit_code=exit_code)


def test_an_urgent_complaint_with_a_question_loses_none_of_the_three(project):
    flags = {"urgent": True, "complaint": True, "question": True}
    answers = {"classify": flags, "extract": FACTS, "apologise": "Sorry.", "answer": "In two days."}
    paused = run(shipped(project), "triage", input=REQUEST, answers=answers)
    assert paused["status"] == "waiting"
    assert paused["path"] == ["classify", "extract", "lookup", "apologise", "answer"]
    [question] = paused["waiting"]
    assert (question["step"], question["uses"]["lookup"]["status"]) == ("escalate", "shipped")
    assert "record your decision" in question["prompt"]

    done = run(project, "--resume", paused["run"], "--answer", "I rang them.")
    assert (done["status"], done["path"]) == ("done", [*paused["path"], "escalate"])
    assert done["state"] == paused["state"] | {"escalate": "I rang them."}


def test_nor_does_it_when_the_model_fails_on_one_branch(project):
    flags = {"urgent": True, "complaint": True, "question": True}
    answers = {"classify": flags, "extract": FACTS, "apologise": "", "answer": "In two days."}
    paused = run(shipped(project), "triage", input=REQUEST, answers=answers)
    assert [question["step"] for question in paused["waiting"]] == ["escalate", "take-over"]
    assert paused["state"]["answer"] == "In two days."


@pytest.mark.parametrize(
    ("flags", "taken"),
    [("", ["answer"]), ("complaint", ["apologise"]), ("urgent question", ["escalate", "answer"])],
)
def test_the_fallback_is_taken_only_if_nothing_matched(project, flags, taken):
    answers = dict.fromkeys(["apologise", "answer", "escalate"], "Text.") | {
        "classify": {flag: flag in flags for flag in ("urgent", "complaint", "question")},
        "extract": {"order": None, "amount": None},
    }
    done = run(shipped(project), "triage", input=REQUEST, answers=answers)
    assert done["path"][3:] == taken
    assert [name for name in ("escalate", "apologise", "answer") if done["state"][name]] == taken


def test_route_first_takes_one_branch(project):
    done = scripted(project, {"a": every("b", "c") | {"route": "first"}, "b": {}, "c": {}})
    assert (done["path"], done["state"]["c"]) == (["a", "b"], None)


def test_each_branch_runs_to_its_end_and_a_join_runs_once_after_them(project):
    steps = {"a": every("j", "b", "d"), "j": {}, "b": {"next": "c"}, "c": {"next": "j"}, "d": {"next": "j"}}
    assert scripted(project, steps)["path"] == ["a", "b", "c", "d", "j"]


def test_a_join_waits_for_a_person_while_other_branches_go_on(project):
    steps = {
        "a": every("h", "b", "c"),
        "h": {"human": True, "next": "j"},
        "b": {"next": "j"},
        "c": {},
        "j": {},
    }
    paused = scripted(project, steps)
    assert (paused["path"], paused["unfinished"]) == (["a", "b", "c"], ["h", "j"])
    done = run(project, "--resume", paused["run"], "--answer", "Yes.", answers={"j": "Joined."})
    assert done["path"] == ["a", "b", "c", "h", "j"]


def test_a_join_waits_for_a_loop_in_one_branch_even_inside_another_loop(project):
    steps = {
        "a": every("x", "test") | {"max_visits": 2},
        "x": {"next": "j"},
        "test": {"output": FLAG, "max_visits": 9, "next": [{"when": "test.ok", "to": "j"}, {"to": "mend"}]},
        "mend": {"next": "test"},
        "j": {"output": FLAG, "next": [{"when": "j.ok", "to": "end"}, {"to": "a"}]},
    }
    twice = [{"ok": False}, {"ok": True}]
    done = scripted(project, steps, test=twice, j=twice)
    assert " ".join(done["path"]) == "a x test mend test j a x test j"


def test_steps_that_lead_to_each_other_do_not_wait_for_ever(project):
    steps = {"a": every("b", "c"), "b": {"next": "c", "max_visits": 1, "on_failure": "z"}, "c": {"next": "b"}}
    assert scripted(project, steps | {"z": {}})["path"] == ["a", "b", "c", "z"]


def test_a_bug_that_survives_three_fixes_goes_to_a_person(project):
    answers = {
        "reproduce": {"reproduced": True, "command": "pytest", "observed": "1 failed"},
        "diagnose": {"cause": "off by one", "location": "a.py:3", "evidence": "index 4 of 4"},
        "fix": {"files": ["a.py"], "test": "test_last"},
        "verify": {"fault_gone": False, "checks_pass": True, "output": "1 failed"},
    }
    paused = run(shipped(project), "fix-bug", input={"report": "It crashes."}, answers=answers)
    assert paused["path"] == ["reproduce", *["diagnose", "fix", "verify"] * 3]
    assert paused["waiting"][0]["failures"] == {"diagnose": "it has used up its max_visits of 3"}
    assert paused["state"]["diagnose"] == answers["diagnose"]

    answers["verify"] = [answers["verify"], answers["verify"] | {"fault_gone": True}]
    done = run(project, "fix-bug", input={"report": "It crashes."}, answers=answers)
    assert (done["status"], len(done["path"])) == ("done", 7)


def test_a_long_loop_ends_at_max_visits_and_no_sooner(project):
    failed = scripted(project, {"a": {"max_visits": 40, "next": "a"}}, exit_code=1)
    assert (failed["status"], len(failed["path"])) == ("failed", 40)


def test_a_loop_through_on_failure_ends(project):
    steps = {"a": {"output": FLAG, "max_visits": 2, "on_failure": "mend"}, "mend": {"next": "a"}}
    failed = scripted(project, steps, exit_code=1)
    assert failed["path"] == ["mend"] * 3


def test_a_failure_names_the_branches_that_it_leaves_unfinished(project):
    failed = scripted(project, {"a": every("b", "c"), "b": {"output": FLAG}, "c": {}}, exit_code=1)
    assert failed["error"].startswith('the step "b" failed')
    assert failed["unfinished"] == ["c"]


def test_on_failure_may_end_its_branch_alone(project):
    done = scripted(project, {"a": every("b", "c"), "b": {"output": FLAG, "on_failure": "end"}, "c": {}})
    assert (done["status"], done["path"], list(done["failures"])) == ("done", ["a", "c"], ["b"])
    assert project.run("check", "--schemas").exit_code == 0
    assert "on failure" in project.run("graph", "flow").stdout


def test_several_people_answer_in_any_order_and_a_slip_costs_nothing(project):
    steps = {"a": every("h", "i"), "h": {"human": True}, "i": {"human": True, "output": FLAG}}
    resume = ["--resume", scripted(project, steps)["run"]]
    remedy = run(project, *resume, "--answer", "Yes.", exit_code=2)["help"]
    assert re.findall(r"--step (\w+)", remedy) == ["h", "i"]
    for _ in range(4):
        refusal = run(project, *resume, "--step", "i", "--answer", '{"ok": 1}', exit_code=2)
        assert "ok: 1 is not of type 'boolean'" in refusal["message"]
    assert run(project, *resume, "--step", "i", "--answer", '{"ok": true}')["state"]["i"] == {"ok": True}
    assert run(project, *resume, "--step", "h", "--answer", "42")["state"]["h"] == "42"
    assert run(project, *resume, "--answer", "Again.", exit_code=2)["code"] == "wrong-step"


def test_a_script_may_stand_in_for_a_function_and_give_a_list(project):
    steps = {"a": {"call": "CODE:f", "next": "b"}, "b": {"output": {"type": "array"}}}
    build(project, steps, "def f(state): raise RuntimeError")
    done = run(project, "flow", answers={"a": {"found": True}, "b": [1, 2]})
    assert done["state"] == {"input": {}, "a": {"found": True}, "b": [1, 2]}


@pytest.mark.parametrize(
    ("answers", "words"),
    [({"frist": "x"}, 'no step "frist"'), ({"first": "x"}, 'reached "second"'), (["x"], "not a JSON object")],
)
def test_a_script_that_does_not_fit_is_an_error(project, answers, words):
    build(project, {"first": {"next": "second"}, "second": {}})
    assert words in run(project, "flow", answers=answers, exit_code=2)["message"]


STATE = {"input": {"items": [{"n": 2}], "text": "a refund", "due-date": 1}, "look-up": None}


@pytest.mark.parametrize(
    ("condition", "result"),
    [
        ("input.items[0].n == 2 and 1 < input.items[0].n <= 2", True),
        ("'refund' in input.text and input['due-date'] in [1, -1]", True),
        ("look_up == null and look_up.found == null and not look_up.found", True),
        ("look_up.total > 5 or look_up.total <= 5", False),
        ("'x' in look_up.tags or look_up in 'text'", False),
        ("'x' not in look_up.tags", True),
        ("input.items[7].n or input.keys or input.text.upper or input.__class__", False),
        ("false\nor True", True),
        ("(look_up or input.items[0].n) > 1 and not (3 < 2 < input.text)", True),
        ("input.items != [] and [input['due-date']] == [1] and -1.5 < 0", True),
    ],
)
def test_conditions(condition, result):
    assert holds(condition, STATE) is result


@pytest.mark.parametrize("condition", ["input.text > 5", "print(1)"])
def test_a_condition_that_cannot_be_tested_is_not_guessed(condition):
    with pytest.raises(BadCondition):
        holds(condition, STATE)


def test_such_a_condition_fails_its_step(project):
    steps = {"a": {"next": [{"when": "a > 5", "to": "end"}, {"to": "end"}]}}
    assert 'the condition "a > 5" cannot be tested' in scripted(project, steps, exit_code=1)["error"]
