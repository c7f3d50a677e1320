"""One attempt at a step: get an answer from a model, a script, a function or a command, and record it."""

import json
import os
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryFile
from threading import Thread
from typing import IO, Any, NoReturn, cast

from playbind.base.diagnostics import PlaybindError, nearest
from playbind.base.processes import MAX_OUTPUT_BYTES, run_command
from playbind.base.text import encodable, json_line
from playbind.base.vocabulary import LAYERS
from playbind.deliver.dist import REBUILD
from playbind.deliver.playbook import Playbook
from playbind.deliver.select import Context, Selection, select_text
from playbind.deliver.text import join
from playbind.format.condition import BadCondition, identifier, parse_condition, paths_in
from playbind.format.json_schema import schema_problems
from playbind.format.models import Step, WorkflowBundle
from playbind.run.llm import client
from playbind.run.llm.api import NoAnswer, Question
from playbind.run.workflows import agenda
from playbind.run.workflows.agenda import Run
from playbind.run.workflows.answers import (
    Code,
    Failed,
    TimedOut,
    check,
    describe,
    schema_of,
    time_limit,
    within,
)
from playbind.run.workflows.prompt import StepPrompt, chat, documents_text, failures_before, prompt_for

# Raises `Failed` where another attempt may work, and `PlaybindError` where none can.
StepModel = Callable[[StepPrompt], Any]

KEPT_BYTES = 64_000

_LONGEST_KEPT_ANSWER = 4000
_OUTPUT_IN_FAILURE = 1000
_SCRIPT_FORM = 'write {"STEP": ANSWER}, with a list of answers for a step that is tried more than once'


@dataclass(frozen=True)
class Driver:
    """Who answers the steps, for one stretch of a run. A step that nobody here can answer waits."""

    playbook: Playbook
    workflow: WorkflowBundle
    code: Code
    model: StepModel | None = None
    # By step: an answer for each attempt, the last of which repeats. They stand in for anyone.
    script: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    # By step: the answer of an agent or a person, which is taken out when it is used.
    given: dict[str, Any] = field(default_factory=dict)
    # By step: the thread of a function that ran past its time limit.
    overdue: dict[str, Thread] = field(default_factory=dict)
    tool: str | None = None
    remote: bool = False
    clock: Callable[[], float] = time.time
    sleep: Callable[[float], object] = time.sleep

    def next_step(self, run: Run) -> Step | None:
        awaited = agenda.awaited(self.workflow, run)
        for answers in (self.given, self.script):
            for step in awaited:
                if step.name in answers:
                    return step
        due = agenda.current(self.workflow, run)
        if due and (due.type == "call" or self.model):
            return due
        return None

    def attempt(self, run: Run, step: Step) -> None:
        text, limit = None, step.retry.timeout
        # An agent may work for an hour on one step, so only a limit that the writer set holds for it.
        by_agent = step.type == "model" and step.name in self.given
        try:
            answer = self._answer(run, step)
            if step.type == "model":
                text = _as_typed(answer)
            if by_agent and limit and self.clock() - run.open[step.name].since > limit:
                raise TimedOut(limit)
            output = check(step, answer, run.state, self.code)
            if step.run:
                _check_exit_code(self.workflow, step, output)
        except Failed as problem:
            if step.type == "human":  # A person's slip costs no attempt.
                message = f'the answer to "{step.name}" was refused: {problem}'
                raise PlaybindError("invalid-answer", message, "answer again; the step still waits") from None
            agenda.reject(run, step, str(problem), text, problem.wait)
        else:
            agenda.accept(run, step, output)

    def prompt(self, run: Run, step: Step) -> StepPrompt:
        documents = self.documents(run, step.requires)
        return prompt_for(self.workflow, run, step, documents, schema_of(step, self.code))

    def documents(self, run: Run, requires: Sequence[str]) -> Selection:
        """The system rules, and those required."""
        paths = self.playbook.paths(run.paths, remote=self.remote)
        context = Context(requires, paths, self.tool, required_only=True, system_rules=True)
        return select_text([self.workflow], context)

    def question(self, run: Run, step: Step) -> dict[str, Any]:
        """A step that waits, as JSON."""
        prompt = self.prompt(run, step)
        documents = documents_text(prompt, self.playbook.settings.precedence)
        return {
            "step": step.name,
            "turn": run.turn(step.name),
            "type": step.type,
            "prompt": join(filter(None, [documents, prompt.question])),
            "left_out": prompt.documents.left_out,
            "uses": {name: run.state.get(name) for name in step.uses},
            "failures": failures_before(self.workflow, run, step),
            "output": prompt.schema,
        }

    def _answer(self, run: Run, step: Step) -> Any:
        if step.name in self.given:
            return self.given.pop(step.name)
        if step.name in self.script:
            answers = self.script[step.name]
            return answers[min(run.turn(step.name), len(answers)) - 1]
        self.sleep(run.open[step.name].pause)
        if step.type == "model" and self.model:
            prompt = self.prompt(run, step)
            # The model cannot ask for them, so whoever runs it is told.
            if prompt.documents.left_out and run.turn(step.name) == 1:
                globs = ", ".join(prompt.documents.left_out)
                run.note(step.name, f"left out: instructions for {globs}; --path PATH brings them")
            return within(time_limit(step), self.model, prompt)
        if step.run:
            return command_output(step.run, self.playbook.root, run.state, time_limit(step))
        return self._call(run, step)

    def _call(self, run: Run, step: Step) -> Any:
        # A thread cannot be stopped, and two calls at once could both have their effect.
        earlier = self.overdue.get(step.name)
        if earlier:
            earlier.join(time_limit(step))
            if earlier.is_alive():
                raise Failed(f"{step.call} is still running, past its limit of {time_limit(step):g} s")
        try:
            return within(time_limit(step), self.code[step.call or ""], deepcopy(run.state))
        except TimedOut as problem:
            if problem.thread:
                self.overdue[step.name] = problem.thread
            raise
        except (Exception, SystemExit) as problem:
            raise Failed(f"{step.call} raised {describe(problem)}") from None


def load_workflow(playbook: Playbook, name: str) -> WorkflowBundle:
    workflow = cast(WorkflowBundle, playbook.bundle(name, "workflow"))
    for schema in filter(None, (workflow.input, *(step.output for step in workflow.steps))):
        problem = _schema_problem(json.dumps(schema))
        if problem:
            raise PlaybindError("bad-dist", f"a schema of {name} is damaged: {problem}", REBUILD)
    return workflow


@lru_cache(maxsize=1024)
def _schema_problem(schema: str) -> str | None:
    """A bundle may not have come from the compiler. Cached, since a server asks again at every step."""
    return next((reason for _, reason in schema_problems(json.loads(schema))), None)


def _as_typed(answer: Any) -> str:
    if not isinstance(answer, str):
        answer = json_line(answer)
    return encodable(answer[:_LONGEST_KEPT_ANSWER])


def _check_exit_code(workflow: WorkflowBundle, step: Step, output: Any) -> None:
    """An error is an answer only where some branch tests for it."""
    if not isinstance(output, dict) or not output.get("exit_code"):
        return
    for condition in (branch.when for other in workflow.steps for branch in other.next if branch.when):
        with suppress(BadCondition):  # reported when the branch is tested
            if (identifier(step.name), "exit_code") in paths_in(parse_condition(condition)):
                return
    reason = f"the command exited with {output['exit_code']}"
    printed = str(output.get("output", "")).strip()
    if printed:
        reason += f", and its output ended with {json_line(printed[-_OUTPUT_IN_FAILURE:])}"
    raise Failed(reason)


def command_output(command: str, root: Path, state: Mapping[str, Any], timeout: float) -> dict[str, Any]:
    """Raises `Failed` if the command gives no exit code."""
    stdin = f"{json_line(state)}\n".encode()
    with TemporaryFile() as output:
        outcome = run_command(
            command, root, output, timeout=timeout, max_output_bytes=MAX_OUTPUT_BYTES, stdin=stdin
        )
        if outcome.exit_code is None:
            raise Failed(f"the command {outcome.failure}")
        return {"exit_code": outcome.exit_code, "output": _kept(output).decode(errors="replace")}


def _kept(output: IO[bytes]) -> bytes:
    """Both ends, since a compiler's first error comes first and a test run's summary last."""
    left_out = output.seek(0, os.SEEK_END) - KEPT_BYTES
    output.seek(0)
    if left_out <= 0:
        return output.read(KEPT_BYTES)
    start = output.read(KEPT_BYTES // 2)
    output.seek(left_out, os.SEEK_CUR)
    return start + f"\n[{left_out:,} bytes left out]\n".encode() + output.read(KEPT_BYTES // 2)


def connect(
    spec: str,
    base_url: str | None = None,
    precedence: Sequence[str] = LAYERS,
    environment: Mapping[str, str] = os.environ,
    *,
    max_tokens: int | None = None,
) -> "HttpModel":
    """`spec` is MAKER:MODEL. Nothing is sent yet."""
    return HttpModel(client.connect(spec, base_url, environment, max_tokens=max_tokens), precedence)


@dataclass(frozen=True)
class HttpModel:
    client: client.ModelClient
    precedence: Sequence[str]

    def __call__(self, prompt: StepPrompt) -> str:
        system, messages = chat(prompt, self.precedence)
        question = Question(system=system, messages=messages, schema=prompt.schema)
        seconds = time_limit(prompt.step)
        try:
            return self.client.ask(question, seconds).text
        except NoAnswer as failure:
            raise Failed(str(failure), failure.wait) from None
        except TimeoutError:
            raise TimedOut(seconds) from None


def read_script(script: Any, workflow: WorkflowBundle) -> dict[str, list[Any]]:
    """Each scripted step's answers, in order."""
    if not isinstance(script, dict):
        raise PlaybindError("bad-answers", "the scripted answers are not a JSON object", _SCRIPT_FORM)
    names = [step.name for step in workflow.steps]
    for name in script:
        if name not in names:
            remedy = f"the steps are: {', '.join(names)}"
            near = nearest(name[:100].lower(), names)
            if near:
                remedy = f'did you mean "{near}"?'
            raise PlaybindError("bad-answers", f'{workflow.name} has no step "{name}" to answer', remedy)
    return {name: _answers(workflow.step(name), given) for name, given in script.items()}


def unscripted(prompt: StepPrompt) -> NoReturn:
    """The model of a run that has only a script: a test must not pass by stopping early."""
    message = f'the run reached "{prompt.step.name}", which has no scripted answer'
    raise PlaybindError("bad-answers", message, "add one, or give --model for the steps that have none")


def _answers(step: Step, given: Any) -> list[Any]:
    if not isinstance(given, list) or not given:
        return [given]
    gives_a_list = "array" in (step.output or {}).get("type", ())
    if gives_a_list and not all(isinstance(item, list) for item in given):
        return [given]
    return given
