"""A task's status, verifications and log in words.

Whatever a writer, an agent, a check or a file name supplies is quoted or indented, so it can never pass for a
line of the status block.
"""

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from playbind.deliver.text import join
from playbind.run.tasks.journal import (
    Answered,
    Asked,
    ChangedFile,
    Started,
    Stopped,
    TaskEvent,
    TaskStatus,
    Verified,
)

_MOST_LISTED = 20


def status_fields(status: TaskStatus) -> dict[str, Any]:
    last = status.last_verification
    return {
        "task_id": status.name,
        "step": status.step,
        "retry_budget_left": status.retries_left,
        "allowed_write_paths": [entry.path for entry in status.start.contract.writable],
        "open_questions": [
            asked.model_dump(include={"number", "question"}) for asked in status.open_questions
        ],
        "last_check": _verdict(last) if last else "none",
    }


def status_text(status: TaskStatus, *before: str) -> str:
    """`before`, the answers so far, what blocks the task if anything does, and last the status block."""
    block = (
        f"{key}: {_quoted(value) if isinstance(value, list) else value}"
        for key, value in status_fields(status).items()
    )
    pieces = (
        *before,
        _lines(_answers(status)),
        _lines(_blockage(status)),
        _lines(["=== status ===", *block]),
    )
    return join(filter(None, pieces))


def start_text(status: TaskStatus, began: bool) -> str:
    if not began:
        return status_text(
            status,
            f"Already started at {status.start.time}: the baseline, the contract and the retries stay as "
            f"they are. A person can start over with `playbind task start {status.name} --again`.",
        )
    return status_text(status, baseline_text(status), f"To finish, run `playbind task verify {status.name}`.")


def baseline_text(status: TaskStatus) -> str:
    """To be shown whenever a run begins, since all that was changed before is thereby forgiven."""
    accepted = [_change(change) for change in status.start.accepted]
    note = _listing("These changes broke the last run's scope, and are now part of the baseline:", accepted)
    return _lines(["Started. The baseline is the work tree as it is now: only later changes count.", *note])


def base_text(name: str, commit: str, verified: Verified) -> str:
    """The result of `task verify --base`. It has no log to refer to, so it lists every breach."""
    report = _report(verified, most=len(verified.changes) + len(verified.by_products))
    return _lines([*report, f"{name} since {commit[:12]}: {_verdict(verified)}"]) + "\n"


def verification_text(status: TaskStatus, verified: Verified | None) -> str:
    if verified is None:
        return status_text(status, "Nothing was verified.")
    return status_text(status, _lines(_report(verified)), _next_step(status, verified))


def question_text(status: TaskStatus, asked: Asked) -> str:
    command = f"playbind task answer {status.name} {asked.number} TEXT"
    return status_text(
        status, f"Question {asked.number} is open. Put it to a person, who answers with `{command}`."
    )


def log_text(status: TaskStatus) -> str:
    return _lines(f"{event.time}  {_summary(event)}" for event in status.events) + "\n"


def _report(verified: Verified, most: int = _MOST_LISTED) -> Iterator[str]:
    breaches = [_change(change) for change in verified.breaches]
    yield f"scope: {len(verified.changes)} changed, {len(breaches)} out of scope"
    yield from _listing("Put these back as they were at the start, or ask a person:", breaches, most)
    by_products = [_quoted(path) for path in verified.by_products]
    yield from _listing("The checks left these, which count if you stage them:", by_products, most)
    for check in verified.checks:
        yield f"check {_quoted(check.command)}: {f'failed, {check.failure}' if check.failure else 'passed'}"
        if check.run_again_for:
            named = _first_of(check.run_again_for)
            yield f"  It ran twice, to see if {named} is its own output. To avoid that, have git ignore it."
        if check.failure:
            yield from (f"  | {line}".rstrip() for line in check.tail)
            yield f"  full output: {check.output}"
    if verified.violations:
        yield "The change breaks these rules:"
        yield from (f"  | {line}".rstrip() for line in verified.violations)


def _next_step(status: TaskStatus, verified: Verified) -> str:
    if status.step in ("done", "blocked"):
        return ""
    if verified.passed:
        return "Not done: a question is open."
    if status.retries_left:
        return "Fix this, and verify again."
    return "Fix this, and verify again. One more failure blocks the task."


def _answers(status: TaskStatus) -> Iterator[str]:
    for event in status.answers:
        yield f"Question {event.number}: {_quoted(status.questions[event.number].question)}"
        yield f"Answer: {_quoted(event.answer)}"


def _blockage(status: TaskStatus) -> Iterator[str]:
    if status.step == "stopped":
        yield f"Stopped. `playbind task start {status.name}` begins a new run."
    if status.step != "blocked":
        return
    if status.is_exhausted:
        cause, command = "no retries are left", f"start {status.name} --again"
    else:
        cause, command = "a question needs an answer", f"answer {status.name} NUMBER TEXT"
    yield f"Blocked: {cause}. Stop and tell a person, who can reopen it with `playbind task {command}`."
    yield from (f"> {line}".rstrip() for line in status.start.escalation.expandtabs().splitlines())


def _summary(event: TaskEvent) -> str:
    match event:
        case Started():
            where = f"at commit {event.commit[:12]}" if event.commit else "before the first commit"
            if event.accepted:
                where += f", accepting {_quoted([change.path for change in event.accepted])}"
            return f"started   {where}"
        case Verified():
            return f"verified  {_verdict(event)}"
        case Asked():
            return (
                f"asked     {event.number}{', blocking' if event.blocking else ''}: {_quoted(event.question)}"
            )
        case Answered():
            return f"answered  {event.number}: {_quoted(event.answer)}"
        case Stopped():
            return "stopped"


def _verdict(verified: Verified) -> str:
    causes = [f"{_quoted(check.command)} ({check.failure})" for check in verified.checks if check.failure]
    if verified.breaches:
        causes.insert(0, f"{_first_of([change.path for change in verified.breaches])} out of scope")
    if verified.violations:
        causes.append("a rule is broken")
    return "passed" if verified.passed else f"failed: {'; '.join(causes)}"


def _change(change: ChangedFile) -> str:
    when = " during the checks" if change.during_checks else ""
    return f"{_quoted(change.path)}: {change.how}{when}, {change.breach}"


def _first_of(paths: Sequence[str]) -> str:
    if len(paths) == 1:
        return _quoted(paths[0])
    return f"{_quoted(paths[0])} and {len(paths) - 1:,} more"


def _listing(title: str, items: Sequence[str], most: int = _MOST_LISTED) -> Iterator[str]:
    if items:
        yield title
        yield from (f"  {item}" for item in items[:most])
    if len(items) > most:
        yield f"  and {len(items) - most:,} more, which `playbind task log --json` lists"


def _quoted(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _lines(lines: Iterable[str]) -> str:
    """Each stays one line: what could break it, or steer a terminal, is escaped as in JSON."""
    return "\n".join(
        "".join(char if char.isprintable() else json.dumps(char)[1:-1] for char in line) for line in lines
    )
