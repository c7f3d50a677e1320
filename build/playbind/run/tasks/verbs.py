"""Start, verify and stop a task, and ask and answer its questions."""

from collections.abc import Sequence
from pathlib import Path

from playbind.base.change import since_commit
from playbind.base.diagnostics import PlaybindError
from playbind.base.paths import STATE_FOLDER
from playbind.base.settings_file import load_settings
from playbind.base.state import untrusted_databases
from playbind.base.text import encodable, json_line
from playbind.checks.branch import CurrentBranch
from playbind.checks.rules import Check, refusal
from playbind.checks.verify import verify_change
from playbind.format.models import Contract, TaskBundle
from playbind.run.tasks.baseline import Baseline, find_repository, snapshot_of_commit, take_full_snapshot
from playbind.run.tasks.journal import (
    Answered,
    Asked,
    ChangedFile,
    Started,
    Stopped,
    TaskJournal,
    TaskStatus,
    Verified,
    open_journal,
    read_status,
    stash_with_task,
)
from playbind.run.tasks.scope import TaskScope
from playbind.run.tasks.text import escalation_rules
from playbind.run.tasks.verifier import OnCheck, Verifier, tree_lock

MAX_TEXT_LENGTH = 2000
MAX_OPEN_QUESTIONS = 10


def started_run(root: Path, name: str) -> TaskStatus | None:
    """None if a new run may begin. It needs no playbook, and writes nothing while the state is stashed."""
    status = read_status(root, name)
    if not status:
        _refuse_unreachable_state(root, name)
    elif status.step != "stopped":
        return status
    return None


def start(root: Path, bundle: TaskBundle, *, again: bool = False) -> tuple[TaskStatus, bool]:
    """The status, and whether this call began a run. A started task is left as it is, unless `again`."""
    running = not again and started_run(root, bundle.name)
    if running:
        return running, False
    repository, folder = find_repository(root)
    with tree_lock(root):
        accepted: tuple[ChangedFile, ...] = ()
        status = read_status(root, bundle.name)
        if status:
            if status.step != "stopped" and not again:  # another process was first
                return status, False
            with open_journal(root, bundle.name) as journal:
                baseline = journal.baseline()
            accepted = Verifier(repository, folder, status.start.contract, baseline).breaches()
        snapshot = take_full_snapshot(repository, TaskScope.of(bundle.contract, folder))
        started = Started(
            contract=bundle.contract,
            escalation=escalation_rules(bundle),
            commit=repository.commit(),
            accepted=accepted,
        )
        with open_journal(root, bundle.name) as journal:
            journal.keep_snapshot(snapshot)
            return journal.append(started), True


def verify(
    root: Path, name: str, on_check: OnCheck = lambda command: None, checks: Sequence[Check] = ()
) -> tuple[TaskStatus, Verified | None]:
    """Hold the tree to the recorded contract and to `checks`. A blocked or stopped task is not verified."""
    repository, folder = find_repository(root)
    with tree_lock(root):
        with open_journal(root, name) as journal:
            status = _started(root, journal)
            baseline = journal.baseline()
        if status.step in ("blocked", "stopped"):
            return status, None
        attempt = 1 + sum(isinstance(event, Verified) for event in status.events)
        verifier = Verifier(repository, folder, status.start.contract, baseline)
        verified, by_products = verifier.verify(root, f"tasks/{name}/{attempt}", on_check)
        verified = _with_rules(verified, root, status.start.commit, checks, on_check, is_final=False)
        with open_journal(root, name) as journal:
            if journal.status() is None:
                message = f"{STATE_FOLDER} was deleted during the checks, and the task's state with it"
                remedy = f"have the checks keep it, as `git clean -e {STATE_FOLDER}` does, and start again"
                raise PlaybindError("state-lost", message, remedy)
            journal.keep_by_products(by_products)
            return journal.append(verified), verified


def verify_since(
    root: Path, name: str, contract: Contract, commit: str, on_check: OnCheck, checks: Sequence[Check]
) -> Verified:
    """Verify against the point where HEAD left `commit`, which needs no start."""
    repository, folder = find_repository(root)
    # What the base branch gained after this one left it is not this one's doing.
    fork = repository.lookup("merge-base", commit, "HEAD")
    if not fork:
        message = f"git cannot tell where this branch left {commit[:12]}"
        remedy = "fetch the history with `git fetch --unshallow`, or on GitHub with `fetch-depth: 0`"
        raise PlaybindError("unknown-revision", message, remedy)
    with tree_lock(root):
        baseline = Baseline(snapshot_of_commit(repository, TaskScope.of(contract, folder), fork), {})
        verifier = Verifier(repository, folder, contract, baseline)
        verified = verifier.verify(root, f"tasks/{name}/base", on_check)[0]
        return _with_rules(verified, root, fork, checks, on_check, is_final=True)


def _with_rules(
    verified: Verified, root: Path, commit: str, checks: Sequence[Check], on_check: OnCheck, *, is_final: bool
) -> Verified:
    """Add what `playbind verify` would say of the files that the task has changed since `commit`."""
    if not checks:
        return verified
    change, own = since_commit(root, commit), {changed.path for changed in verified.changes}
    change.paths = {path: how for path, how in change.paths.items() if path in own}
    branch = CurrentBranch(root, commit)
    verdict = verify_change(checks, change, load_settings(root), branch, on_check, is_final=is_final)
    lines = refusal(verdict.errors).splitlines()
    lines += [problem.message for problem in verdict.problems if problem.severity == "error"]
    violations = tuple(map(encodable, lines))
    return verified.model_copy(update={"violations": violations, "passed": verified.passed and not lines})


def verify_at_stop(root: Path, name: str, checks: Sequence[Check] = ()) -> tuple[TaskStatus, Verified] | None:
    """The verification, if one was made and failed.

    An agent that stops to wait for an answer has not claimed to be finished, and spends no retry.
    """
    status = read_status(root, name)
    if not status or status.open_questions:
        return None
    status, verified = verify(root, name, checks=checks)
    if not verified or verified.passed:
        return None
    return status, verified


def stop(root: Path, name: str) -> TaskStatus:
    """End the run unfinished, so that hooks no longer hold edits to its scope."""
    with open_journal(root, name) as journal:
        status = _started(root, journal)
        if status.step == "stopped":
            return status
        return journal.append(Stopped())


def ask(root: Path, name: str, question: str, *, blocking: bool = False) -> tuple[TaskStatus, Asked]:
    """To ask what is already open adds nothing. A `blocking` question blocks until it is answered."""
    question = _checked_text("question", question)
    with open_journal(root, name) as journal:
        status = _started(root, journal)
        same = next((asked for asked in status.open_questions if asked.question == question), None)
        if same and not (blocking and status.step != "blocked"):
            return status, same
        if not same and len(status.open_questions) >= MAX_OPEN_QUESTIONS:
            message = f"the task has {MAX_OPEN_QUESTIONS} open questions, which is the limit"
            raise PlaybindError("too-many-questions", message, "stop, and have a person answer them")
        number = same.number if same else len(status.questions) + 1
        asked = Asked(number=number, question=question, blocking=blocking)
        return journal.append(asked), asked


def answer(root: Path, name: str, text: str, number: int | None = None) -> TaskStatus:
    """`number` may be left out only for the first question, since a late answer could mean an earlier one."""
    text = _checked_text("answer", text)
    with open_journal(root, name) as journal:
        status = _started(root, journal)
        numbers = [asked.number for asked in status.open_questions]
        if not numbers:
            remedy = f"see what was asked with `playbind task log {name}`"
            raise PlaybindError("unknown-question", f'the task "{name}" has no open question', remedy)
        if number is None and len(status.questions) == 1:
            number = numbers[0]
        if number is None or number not in numbers:
            message = f"question {number} is not open"
            if number is None:
                message = "the answer does not say which question it is for"
            commands = (
                f"`playbind task answer {name} {asked.number} TEXT` for {json_line(asked.question)}"
                for asked in status.open_questions
            )
            raise PlaybindError("unknown-question", message, f"run {', or '.join(commands)}")
        return journal.append(Answered(number=number, answer=text))


def not_started(root: Path, name: str) -> PlaybindError:
    _refuse_unreachable_state(root, name)
    remedy = f"before the work, run `playbind task start {name}`, or call getTask over MCP"
    return PlaybindError("not-started", f'the task "{name}" has not been started', remedy)


def _refuse_unreachable_state(root: Path, name: str) -> None:
    """The task may be in state that is not in use. A new baseline would forgive all that it has changed."""
    stash = stash_with_task(root, name)
    if stash:
        raise PlaybindError(
            "stashed-state",
            f'the task "{name}" was started, but its state is in {stash}',
            f"run `git stash pop {stash}`; a person can start over with `playbind task start {name} --again`",
        )
    if any(database.name == "store" for database in untrusted_databases(root)):
        raise PlaybindError(
            "untrusted-state",
            f'{STATE_FOLDER}/ holds state that may be someone else\'s, and "{name}" may have started there',
            "if the state is yours, run `playbind state adopt`; if not, run `playbind state discard`",
        )


def _started(root: Path, journal: TaskJournal) -> TaskStatus:
    status = journal.status()
    if not status:
        raise not_started(root, journal.name)
    return status


def _checked_text(what: str, text: str) -> str:
    if not text.strip():
        raise PlaybindError(f"bad-{what}", f"the {what} is empty", "write it out")
    if len(text) > MAX_TEXT_LENGTH:
        message = f"the {what} has {len(text):,} characters, and the limit is {MAX_TEXT_LENGTH:,}"
        raise PlaybindError(f"bad-{what}", message, "shorten it, or name a file that holds the rest")
    return encodable(text.strip())
