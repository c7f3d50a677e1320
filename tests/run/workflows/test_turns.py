"""An answer goes to the step that it was meant for, once."""

import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from playbind.base.diagnostics import PlaybindError
from playbind.base.store import open_store
from playbind.run.workflows.runner import Runner, StepAnswer
from support.workflows import FLAG, build, run

TWO_APPROVALS = {"a": {"human": True, "next": "b"}, "b": {"human": True}}
LOOP = {"a": {"max_visits": 9, "next": "a"}}
HUMAN_LOOP = {"a": LOOP["a"] | {"human": True}}


def at_once(runner, id, answers):
    """The answers that were recorded."""
    together = threading.Barrier(len(answers))

    def send(answer):
        together.wait()
        try:
            return None if runner.resume(id, answer).repeated else answer.value
        except PlaybindError as refusal:
            return None if refusal.args[0] in ("wrong-step", "run-busy") else refusal

    with ThreadPoolExecutor(len(answers)) as pool:
        return list(filter(None, pool.map(send, answers)))


@pytest.mark.parametrize(
    ("steps", "named", "due"),
    [(TWO_APPROVALS, [], "b"), (HUMAN_LOOP, [], "a"), (HUMAN_LOOP, ["--step", "a"], "a")],
)
def test_an_answer_that_could_be_for_an_earlier_question_is_refused_with_the_command(
    project, url, steps, named, due
):
    build(project, steps)
    resume = ["--resume", run(project, "flow", "--store", url)["run"], "--store", url]
    before = run(project, *resume, *named, "--answer", "Yes.")
    refusal = run(project, *resume, *named, "--answer", "Yes.", exit_code=2)
    assert (refusal["code"], run(project, *resume)) == ("wrong-step", before)
    command = re.search("`playbind run (.*)`", refusal["help"])[1].replace("URL", url)
    assert run(project, *command.split())["path"] == ["a", due]


def test_a_first_question_needs_no_name_whatever_a_model_answered_before(project):
    build(project, {"a": {"next": "b"}, "b": {"human": True}})
    id = run(project, "flow", answers={"a": "Text."})["run"]
    assert run(project, "--resume", id, "--answer", "Yes.")["status"] == "done"


@pytest.mark.parametrize(
    ("steps", "address"),
    [
        (TWO_APPROVALS, ()),
        (HUMAN_LOOP, ("a",)),
        (HUMAN_LOOP, ("a", 1)),
        (LOOP, ("a",)),
        (LOOP, ("a", 1)),
    ],
)
def test_of_many_callers_at_once_one_is_heard(project, store, steps, address):
    build(project, steps)
    runner = Runner(project.playbook(), store, for_agent=steps is LOOP)
    id = runner.start("flow", {}).run.id
    [heard] = at_once(runner, id, [StepAnswer(text, *address) for text in "xxyyz"])
    after = Runner(project.playbook(), store).read(id)
    assert (after.path, after.state["a"]) == (["a"], heard)


def test_answers_to_different_steps_at_once_both_count(project):
    both = [{"when": True, "to": "x"}, {"when": True, "to": "y"}, {"to": "end"}]
    build(project, {"a": {"route": "all", "next": both}, "x": {"human": True}, "y": {"human": True}})
    id = run(project, "flow", answers={"a": "Go."})["run"]
    with open_store(project.root) as store:
        runner = Runner(project.playbook(), store)
        runner.resume(id, StepAnswer("One.", "x"))
        with pytest.raises(PlaybindError, match="names no step"):
            runner.resume(id, StepAnswer("For x, too."))
        assert runner.resume(id, StepAnswer("Two.", "y")).run.path == ["a", "x", "y"]


def test_the_printed_command_works_once_however_late_it_is_run_again(project):
    build(project, HUMAN_LOOP)
    printed = project.run("run", "flow").stderr.partition("To go on: playbind run ")[2].split()
    assert run(project, *printed)["waiting"][0]["turn"] == 2
    assert "waits at turn 2, not at turn 1" in run(project, *printed, exit_code=2)["message"]


def test_a_late_answer_is_not_pointed_at_the_next_step(project):
    build(project, TWO_APPROVALS)
    answer = ["--resume", run(project, "flow")["run"], "--step", "a", "--answer", "Yes."]
    run(project, *answer)
    refusal = run(project, *answer, exit_code=2)
    assert "answered already" in refusal["message"]
    assert "name the step" not in str(refusal)


@pytest.fixture
def agent(project):
    """A runner for an agent, whose clock is some seconds ahead."""
    with open_store(project.root) as store:
        yield lambda ahead=0: Runner(
            project.playbook(), store, for_agent=True, clock=lambda: time.time() + ahead
        )


def test_the_same_answer_is_a_repeat_only_with_the_same_turn(project, agent):
    build(project, LOOP)
    id = agent().start("flow", {}).run.id
    repeated = [agent().resume(id, StepAnswer("Again.", "a", turn)).repeated for turn in (1, 1, 1, 2, 2)]
    assert repeated == [False, True, True, False, True]
    assert run(project, "--resume", id)["path"] == ["a", "a"]


def test_calls_that_overlap_count_once(project, agent):
    build(project, LOOP)
    id = agent().start("flow", {}).run.id
    assert at_once(agent(), id, [StepAnswer("Again.", "a")] * 4) == ["Again."]


@pytest.mark.parametrize("text", ["Same.", "Other."])
def test_an_agent_must_name_the_turn_on_a_later_round_however_late(project, agent, text):
    build(project, {"a": {"max_visits": 9, "next": "b"}, "b": {"next": "a"}})
    id = agent().start("flow", {}).run.id
    for step in "ab":
        agent().resume(id, StepAnswer("Same.", step))
    with pytest.raises(PlaybindError, match="names no turn"):
        agent(3600).resume(id, StepAnswer(text, "a"))
    assert not agent().resume(id, StepAnswer(text, "a", 2)).repeated
    assert run(project, "--resume", id)["path"] == ["a", "b", "a"]


@pytest.mark.parametrize(("turn", "attempt"), [(None, 3), (1, 2)])
def test_a_wrong_answer_sent_twice_costs_one_attempt_if_it_names_its_turn(project, agent, turn, attempt):
    build(project, {"a": {"output": FLAG}})
    id = agent().start("flow", {}).run.id
    agent().resume(id, StepAnswer({}, "a", turn))
    assert agent().resume(id, StepAnswer({}, "a", turn)).run.open["a"].attempt == attempt


def test_a_clock_that_was_set_back_refuses_nothing(project, agent):
    build(project, {"a": {}})
    assert agent().resume(agent(3600).start("flow", {}).run.id, StepAnswer("Done.", "a")).run.over


@pytest.mark.parametrize(("retry", "refused"), [({"timeout": 60}, True), ({}, False)])
def test_only_a_time_limit_that_the_writer_set_holds_for_an_agent(project, agent, retry, refused):
    build(project, {"a": {"retry": retry}})
    late = agent(3600).resume(agent().start("flow", {}).run.id, StepAnswer("Late.", "a")).run
    assert ("within the limit of 60 s" in late.log[0].text, late.over) == (refused, not refused)


def test_the_wait_after_a_persons_answer_is_not_held_against_the_agent(project, agent):
    build(project, {"ask": {"human": True, "next": "a"}, "a": {"retry": {"attempts": 1, "timeout": 600}}})
    id = agent().start("flow", {}).run.id
    run(project, "--resume", id, "--answer", "Go ahead.")
    assert agent(3600).resume(id, StepAnswer("Done.", "a")).run.state["a"] == "Done."
