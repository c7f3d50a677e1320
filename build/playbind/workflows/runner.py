"""Start a run, go on with one, or read one: what `playbind run` and the MCP tools both call."""

import json
import re
import secrets
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from copy import deepcopy
from dataclasses import dataclass
from functools import lru_cache
from importlib import import_module
from typing import Any, NamedTuple, cast

from playbind.config.state import untrusted_state
from playbind.diagnostics import PlaybindError
from playbind.model.json_schema import schema_problems
from playbind.model.workflow import Step, WorkflowBundle
from playbind.render.select import Selection, select
from playbind.render.text import join
from playbind.runtime.files import REBUILD
from playbind.runtime.playbook import Playbook
from playbind.store import Store
from playbind.workflows import agenda
from playbind.workflows.agenda import Event, Run
from playbind.workflows.answers import as_json, brief, load_code, named_code, schema_errors
from playbind.workflows.attempt import Driver, Model, read_script, unscripted
from playbind.workflows.checkpoints import Checkpoints, claim, expire, remove_lock_file, run_store
from playbind.workflows.extras import need_extras
from playbind.workflows.prompt import documents_text, failures_before
from playbind.workflows.turns import Answer, receipt, step_for, take_as_repeat

DEFAULT_RUN_DAYS = 30

_RUN_ID = re.compile(r"[0-9a-f]{12}")
_DAY = 86_400


class Outcome(NamedTuple):
    run: Run
    driver: Driver
    repeated: bool = False  # the answer had been recorded before, and changed nothing


@dataclass(frozen=True)
class Runner:
    playbook: Playbook
    store: Store
    allow_code: bool = False
    # Answers come from an agent, and not from a person. It is not shown a run's past, so none is loaded.
    for_agent: bool = False
    model: Model | None = None
    script: Any = None  # scripted answers, as read from their file
    on_event: Callable[[Event], None] = lambda event: None
    clock: Callable[[], float] = time.time
    sleep: Callable[[float], object] = time.sleep
    paths: Sequence[str] = ()  # join those that the run remembers
    tool: str | None = None  # the agent's, as `agent_tools` names it
    remote: bool = False  # the agent's files may not be on this machine

    def start(self, name: str, input: Any) -> Outcome:
        driver = self._driver(name)
        try:
            input = as_json(input)
            errors = schema_errors(driver.workflow.input or {}, input)
        except ValueError as problem:
            errors = str(problem)
        if errors:
            remedy = f"give an input that fits `input` in {driver.workflow.documents[-1].source}"
            raise PlaybindError("invalid-input", f"the input does not suit {name}: {errors}", remedy)
        run = agenda.begin(driver.workflow, secrets.token_hex(6), input)
        run.with_agent, run.paths = self.for_agent, list(dict.fromkeys(self.paths))
        with self._checkpoints(run.id) as saved, self._claim(saved) as ahead:
            checkpoint = self._checkpointer(run, saved, ahead, reported=0)
            checkpoint()
            _drive(driver, run, checkpoint)
        return Outcome(run, driver)

    def resume(self, id: str, answer: Answer | None = None, workflow: str | None = None) -> Outcome:
        sent = (answer and answer.sent) or self.clock()
        need_extras(self.store)
        import_module("playbind.workflows.graph")  # takes a second, for which others need not wait
        with self._checkpoints(id) as saved, self._claim(saved) as ahead:
            run = self._load(saved)
            driver, now = self._driver_to_resume(run, workflow), self.clock() + ahead
            stored = deepcopy((run.paths, run.last_answer))
            repeated = bool(answer and self.for_agent and take_as_repeat(run, answer, sent + ahead, now))
            if answer and not repeated:
                step = step_for(driver.workflow, run, answer, sent + ahead, now, from_agent=self.for_agent)
                driver.given[step.name] = answer.value
                run.last_answer = receipt(run, step, answer, now)
            checkpoint = self._checkpointer(run, saved, ahead, reported=len(run.log))
            run.paths = list(dict.fromkeys([*run.paths, *self.paths]))
            if driver.next_step(run):
                self._take_over(run)
                _drive(driver, run, checkpoint)
            elif (run.paths, run.last_answer) != stored and not run.over:
                checkpoint()
        return Outcome(run, driver, repeated)

    def read(self, id: str) -> Run:
        with self._checkpoints(id) as saved:
            return self._load(saved)

    def delete(self, id: str) -> Run:
        """Remove a run in any state. Returns it as it stood."""
        with self._checkpoints(id) as saved, self._claim(saved):
            run = self._load(saved)
            if not run.expires:
                from playbind.workflows.old_checkpoints import delete_old

                delete_old(self.playbook.root, self.store.url, _full_id(saved.project, saved.id))
            saved.delete()
        self._remove_lock_files(saved.project, [saved.id])
        return run

    def _driver(self, name: str) -> Driver:
        workflow = cast(WorkflowBundle, self.playbook.bundle(name, "workflow"))
        need_extras(self.store)
        for schema in filter(None, (workflow.input, *(step.output for step in workflow.steps))):
            if problem := _schema_problem(json.dumps(schema)):
                raise PlaybindError("bad-dist", f"a schema of {name} is damaged: {problem}", REBUILD)
        code = [*named_code(workflow), *(brief(step.run) for step in workflow.steps if step.run)]
        if code and not self.allow_code:
            message = f"the workflow {name} runs the project's code ({', '.join(code)})"
            raise PlaybindError("code-not-allowed", message, "ask the user to serve with --allow-code")
        script = {} if self.script is None else read_script(self.script, workflow)
        model = self.model or (None if self.script is None else unscripted)

        def documents(run: Run, step: Step) -> Selection:
            paths = self.playbook.paths(run.paths, remote=self.remote)
            return select([workflow], paths, tool=self.tool, required=step.requires)

        root = self.playbook.root
        loaded = load_code(workflow, root)
        return Driver(workflow, root, loaded, documents, model, script, clock=self.clock, sleep=self.sleep)

    def _driver_to_resume(self, run: Run, workflow: str | None) -> Driver:
        if workflow not in (None, run.workflow):
            message = f"run {run.id} is of {run.workflow}, not of {workflow}"
            raise PlaybindError("unknown-run", message, "leave out the workflow's name")
        driver = self._driver(run.workflow)
        if run.shape != agenda.shape_of(driver.workflow):
            message = f"the steps of {run.workflow} have changed since run {run.id} began"
            raise PlaybindError("workflow-changed", message, "restore them to finish it, or start anew")
        return driver

    def _take_over(self, run: Run) -> None:
        if self.for_agent and not run.with_agent:
            # The step may have become due hours ago, when a person answered the one before.
            for visit in run.open.values():
                visit.since = self.clock()
        run.with_agent = self.for_agent

    def _checkpointer(self, run: Run, saved: Checkpoints, ahead: float, reported: int) -> Callable[[], None]:
        """An event is reported only once it is stored. The first `reported` of them are not."""

        def checkpoint() -> None:
            nonlocal reported
            now = self.clock()
            for visit in run.open.values():
                if visit.offered is None:
                    visit.offered = now + ahead
            saved.save(run, now)
            for event in run.log[reported:]:
                self.on_event(event)
            reported = len(run.log)

        return checkpoint

    @contextmanager
    def _checkpoints(self, id: str) -> Iterator[Checkpoints]:
        """Also removes the runs whose time is up."""
        id = _checked(id)
        project = self.store.scope(self.playbook.manifest.settings.project)
        with run_store(self.playbook.root, self.store) as store:
            self._remove_lock_files(project, expire(store, project, self.clock() - self._days * _DAY))
            yield Checkpoints(store, project, id)

    def _claim(self, saved: Checkpoints) -> AbstractContextManager[float]:
        return claim(self.playbook.root, self.store.url, _full_id(saved.project, saved.id))

    def _remove_lock_files(self, project: str, ids: list[str]) -> None:
        for id in ids if self.store.url is None else ():
            remove_lock_file(self.playbook.root, _full_id(project, id))

    def _load(self, saved: Checkpoints) -> Run:
        if run := saved.load(history=not self.for_agent):
            return run
        need_extras(self.store)
        from playbind.workflows.old_checkpoints import load_old

        if run := load_old(self.playbook.root, self.store.url, _full_id(saved.project, saved.id)):
            return run
        remedy = f"use the project and store that it began in; a finished run is kept for {self._days} days"
        if self.store.url is None and (found := untrusted_state(self.playbook.root)):
            remedy = f"{found.message}; {found.help}"
        raise PlaybindError("unknown-run", f"there is no run {saved.id}", remedy)

    @property
    def _days(self) -> int:
        return self.playbook.manifest.settings.run_days or DEFAULT_RUN_DAYS


def _drive(driver: Driver, run: Run, checkpoint: Callable[[], None]) -> None:
    from playbind.workflows.graph import drive

    try:
        drive(driver, run, checkpoint)
    except PlaybindError as problem:
        code, message, remedy, place = problem.args
        raise type(problem)(code, message, f"{remedy} (run {run.id} is kept, to resume)", place) from None


def _full_id(project: str, id: str) -> str:
    return f"{project}/{id}"


@lru_cache(maxsize=1024)
def _schema_problem(schema: str) -> str | None:
    """A bundle may not have come from the compiler. Cached, since a server asks again at every step."""
    return next((reason for _, reason in schema_problems(json.loads(schema))), None)


def _checked(id: str) -> str:
    if not _RUN_ID.fullmatch(id := id.strip().lower()):
        remedy = "it is the 12 letters and digits shown when the run began"
        raise PlaybindError("unknown-run", f'"{id[:40]}" is not the id of a run', remedy)
    return id


def report(outcome: Outcome, precedence: tuple[str, ...]) -> dict[str, Any]:
    run, workflow = outcome.run, outcome.driver.workflow

    def question(step: Step) -> dict[str, Any]:
        prompt = outcome.driver.prompt(run, step)
        return {
            "step": step.name,
            "turn": run.turn(step.name),
            "type": step.type,
            "prompt": join(filter(None, [documents_text(prompt, precedence), prompt.question])),
            "left_out": prompt.documents.left_out,
            "uses": {name: run.state.get(name) for name in step.uses},
            "failures": failures_before(workflow, run, step),
            "output": prompt.schema,
        }

    return {
        "run": run.id,
        "workflow": run.workflow,
        "status": agenda.status(workflow, run),
        "path": run.path,
        "state": run.state,
        "waiting": [question(step) for step in agenda.awaited(workflow, run)],
        "unfinished": run.pending,
        "failures": run.failures,
        "error": run.error,
    }
