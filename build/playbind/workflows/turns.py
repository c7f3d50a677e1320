"""Decide which waiting step an answer from outside is meant for, so that it counts there, and once.

Each time that a step asks for an answer is one of its turns. A caller who names the turn leaves no doubt. For
one who does not, an answer cannot be meant for a question that was asked after it was sent.
"""

import json
from typing import Any, NamedTuple

from playbind.config.fingerprint import digest
from playbind.diagnostics import PlaybindError
from playbind.model.workflow import Step, WorkflowBundle
from playbind.workflows import agenda
from playbind.workflows.agenda import Receipt, Run

# For this long after a question is asked, an answer that names no turn may be meant for the one before.
REPEAT_SECONDS = 60

_LOOK_FIRST = "resume the run without an answer to see where it stands"


class Answer(NamedTuple):
    """From an agent, for a model step, or else from a person. `step` may be left out if only one waits."""

    value: Any
    step: str | None = None
    turn: int | None = None
    sent: float | None = None  # by this machine's clock; by default, when the runner gets it
    paging: bool = False  # the call asks for a later page, so it may well repeat its answer
    terminal: str | None = None  # where a person typed it; None for a program's


def receipt(run: Run, step: Step, answer: Answer, now: float) -> Receipt:
    same = _same_as_last(run, answer)
    return Receipt(
        step=step.name,
        turn=run.turn(step.name),
        digest=_digest(answer),
        at=now,
        terminal=answer.terminal,
        warned=same.warned if same else None,
    )


def take_as_repeat(run: Run, answer: Answer, sent: float, now: float) -> bool:
    """Whether an agent has sent the last answer of this run again.

    In a loop, a call with no turn may be a retry or the next round. It is taken for a retry once, which is
    noted in the run: a caller who is told so and sends it again means it.
    """
    if not (last := _same_as_last(run, answer)):
        return False
    if answer.turn is not None:
        return answer.turn == last.turn
    visit = run.open.get(last.step)
    if answer.paging or visit is None:
        return True
    # The same wrong answer does cost another attempt, or an agent that is stuck would never stop.
    asked = max(last.at, visit.offered or 0)
    if visit.attempt > 1 or now - asked >= REPEAT_SECONDS:
        return False
    if sent >= asked and last.warned is None:
        last.warned = now
        return True
    return sent < max(asked, last.warned or 0)


def step_for(
    workflow: WorkflowBundle, run: Run, answer: Answer, sent: float, now: float, *, from_agent: bool
) -> Step:
    """`sent` and `now` are by the store's clock."""
    step = _waiting_step(workflow, run, answer, from_agent)
    turn = run.turn(step.name)
    if answer.turn is None:
        asked = run.open[step.name].offered or 0
        if (last := run.last_answer) and answer.step in (None, last.step):
            asked = max(asked, last.at)
            # One person may answer two steps in a row. Another has probably not yet seen the second.
            by_another = answer.terminal not in (None, last.terminal)
            if by_another and workflow.step(last.step).type == "human" and 0 <= now - asked < REPEAT_SECONDS:
                message = f'someone else has just answered "{last.step}"; this answer was not recorded'
                raise PlaybindError(
                    "wrong-step", message, f"{_LOOK_FIRST}, and use the command that it prints"
                )
        # A time in the future only shows that the clock was set back.
        if not sent < asked <= now:
            return step
        message = f'run {run.id} moved on while this answer was on its way, and now waits at "{step.name}"'
    elif answer.turn == turn:
        return step
    else:
        message = f'"{step.name}" waits at turn {turn}, not at turn {answer.turn}'
    raise PlaybindError("wrong-step", f"{message}; the answer was not recorded", _LOOK_FIRST)


def _waiting_step(workflow: WorkflowBundle, run: Run, answer: Answer, from_agent: bool) -> Step:
    wanted, who = ("model", "your answer") if from_agent else ("human", "a person")
    steps = [step for step in agenda.awaited(workflow, run) if step.type == wanted]
    named = [step for step in steps if answer.step in (None, step.name)]
    if len(named) == 1:
        return named[0]
    if not steps:
        message = f"no step of run {run.id} waits for {who}: it is {agenda.status(workflow, run)}"
        raise PlaybindError("wrong-step", message, _LOOK_FIRST)
    if answer.step in run.finished:
        # To name the step that waits would invite the same answer for it.
        message = f'"{answer.step}" has been answered already; this answer was not recorded'
        raise PlaybindError("wrong-step", message, _LOOK_FIRST)
    message = f'"{answer.step}" is not the step that is due' if answer.step else "several steps are waiting"
    raise PlaybindError("wrong-step", message, f"name the step: {' or '.join(step.name for step in steps)}")


def _same_as_last(run: Run, answer: Answer) -> Receipt | None:
    last = run.last_answer
    return last if last and (last.step, last.digest) == (answer.step, _digest(answer)) else None


def _digest(answer: Answer) -> str:
    return digest(json.dumps(answer.value, sort_keys=True, default=repr).encode())
