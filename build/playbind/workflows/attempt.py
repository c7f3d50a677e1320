"""One attempt at a step: get an answer from a model, a script, a function or a command, and record it."""

import os
import time
from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any, NoReturn

from playbind.config.processes import run_command
from playbind.config.text import encodable, json_line
from playbind.diagnostics import PlaybindError, nearest
from playbind.llm import client
from playbind.llm.api import NoAnswer, Question
from playbind.model.vocabulary import LAYERS
from playbind.model.workflow import Step, WorkflowBundle
from playbind.render.select import Selection
from playbind.render.text import join
from playbind.workflows import agenda
from playbind.workflows.agenda import Run
from playbind.workflows.answers import Code, Failed, TimedOut, check, describe, schema_of, time_limit, within
from playbind.workflows.prompt import Prompt, documents_text, prompt_for

# Raises `Failed` where another attempt may work, and `PlaybindError` where none can.
Model = Callable[[Prompt], Any]

_LONGEST_KEPT = 4000


@dataclass(frozen=True)
class Driver:
    """Who answers the steps, for one stretch of a run. A step that nobody here can answer waits."""

    workflow: WorkflowBundle
    root: Path
    code: Code
    documents: Callable[[Run, Step], Selection]
    model: Model | None = None
    # By step: an answer for each attempt, the last of which repeats. They stand in for anyone.
    script: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    # By step: the answer of an agent or a person, which is taken out when it is used.
    given: dict[str, Any] = field(default_factory=dict)
    clock: Callable[[], float] = time.time
    sleep: Callable[[float], object] = time.sleep

    def next_step(self, run: Run) -> Step | None:
        awaited = agenda.awaited(self.workflow, run)
        for answers in (self.given, self.script):
            if step := next((step for step in awaited if step.name in answers), None):
                return step
        now = agenda.current(self.workflow, run)
        return now if now and (now.type == "call" or self.model) else None

    def attempt(self, run: Run, step: Step) -> None:
        text, limit = None, step.retry.timeout
        # An agent may work for an hour on one step, so only a limit that the writer set holds for it.
        by_agent = step.type == "model" and step.name in self.given
        try:
            answer = self._answer(run, step)
            text = None if step.type == "call" else answer if isinstance(answer, str) else json_line(answer)
            if by_agent and limit and self.clock() - run.open[step.name].since > limit:
                raise TimedOut(limit)
            output = check(step, answer, run.state, self.code)
        except (Failed, TimedOut) as problem:
            if step.type == "human":  # A person's slip costs no attempt.
                message = f'the answer to "{step.name}" was refused: {problem}'
                raise PlaybindError("invalid-answer", message, "answer again; the step still waits") from None
            kept = text and encodable(text[:_LONGEST_KEPT])
            agenda.reject(self.workflow, run, step, str(problem), kept, getattr(problem, "wait", 0))
        else:
            agenda.accept(self.workflow, run, step, output)

    def prompt(self, run: Run, step: Step) -> Prompt:
        return prompt_for(self.workflow, run, step, self.documents(run, step), schema_of(step, self.code))

    def _answer(self, run: Run, step: Step) -> Any:
        if step.name in self.given:
            return self.given.pop(step.name)
        if answers := self.script.get(step.name):
            return answers[min(run.answers.get(step.name, 0), len(answers) - 1)]
        self.sleep(run.open[step.name].pause)
        if step.type == "model" and self.model:
            prompt = self.prompt(run, step)
            # The model cannot ask for them, so whoever runs it is told.
            if (globs := prompt.documents.left_out) and run.turn(step.name) == 1:
                run.note(step.name, f"left out: instructions for {', '.join(globs)}; --path PATH brings them")
            return within(time_limit(step), self.model, prompt)
        if step.run:
            return command_output(step.run, self.root, run.state, time_limit(step))
        try:
            return within(time_limit(step), self.code[step.call or ""], deepcopy(run.state))
        except TimedOut:
            raise
        except (Exception, SystemExit) as problem:
            raise Failed(f"{step.call} raised {describe(problem)}") from None


KEPT_BYTES = 64_000
MAX_OUTPUT_BYTES = 100 * 10**6


def command_output(command: str, root: Path, state: Mapping[str, Any], timeout: float) -> dict[str, Any]:
    """Any exit code is an answer, for `next` to test. Raises `Failed` if there is none."""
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
    client: client.Client
    precedence: Sequence[str]

    def __call__(self, prompt: Prompt) -> str:
        messages = [{"role": "user", "content": prompt.state}]
        if prompt.correction:
            messages += [
                {"role": "assistant", "content": prompt.refused.strip() or "(nothing)"},
                {"role": "user", "content": prompt.correction},
            ]
        system = join(filter(None, [documents_text(prompt, self.precedence), prompt.instructions]))
        seconds = time_limit(prompt.step)
        try:
            return self.client.ask(
                Question(system=system, messages=messages, schema=prompt.schema), seconds
            ).text
        except NoAnswer as failure:
            raise Failed(str(failure), failure.wait) from None
        except TimeoutError:
            raise TimedOut(seconds) from None


_FORM = 'write {"STEP": ANSWER}, with a list of answers for a step that is tried more than once'


def read_script(script: Any, workflow: WorkflowBundle) -> dict[str, list[Any]]:
    """Each scripted step's answers, in order."""
    if not isinstance(script, dict):
        raise PlaybindError("bad-answers", "the scripted answers are not a JSON object", _FORM)
    names = [step.name for step in workflow.steps]
    for name in script:
        if name not in names:
            near = nearest(name[:100].lower(), names)
            remedy = f'did you mean "{near}"?' if near else f"the steps are: {', '.join(names)}"
            raise PlaybindError("bad-answers", f'{workflow.name} has no step "{name}" to answer', remedy)
    return {name: _answers(workflow.step(name), given) for name, given in script.items()}


def unscripted(prompt: Prompt) -> NoReturn:
    """The model of a run that has only a script: a test must not pass by stopping early."""
    message = f'the run reached "{prompt.step.name}", which has no scripted answer'
    raise PlaybindError("bad-answers", message, "add one, or give --model for the steps that have none")


def _answers(step: Step, given: Any) -> list[Any]:
    if not isinstance(given, list) or not given:
        return [given]
    gives_a_list = "array" in (step.output or {}).get("type", ())
    return [given] if gives_a_list and not all(isinstance(one, list) for one in given) else given
