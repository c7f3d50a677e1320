"""What to do at each moment of an agent's work."""

import json
import os
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from unicodedata import normalize

from playbind.base.diagnostics import PlaybindError
from playbind.base.fingerprint import digest
from playbind.base.paths import STATE_FOLDER, resolved
from playbind.base.settings import Settings
from playbind.base.settings_file import load_settings
from playbind.base.snapshot import load_snapshot, save_snapshot, take_snapshot
from playbind.base.state import untrusted_state
from playbind.serve.hooks.index import Index, open_index
from playbind.serve.hooks.sessions import (
    Agent,
    Session,
    conversation_key,
    end_epoch,
    locked_session,
    open_sessions,
)
from playbind.tools.events import Answer, Event


def begin_turn(root: Path) -> str:
    """The name of a snapshot. A failure must not hold up the rules, and the stop will report its cause."""
    with suppress(PlaybindError, OSError):
        return save_snapshot(root, take_snapshot(root))
    return ""


def changed_files(settings: Settings, start: str, settled: Mapping[str, int]) -> tuple[list[str], str]:
    """The paths changed since the snapshot `start`, and the name of a new snapshot.

    A path in `settled` counts only if it changed after the time given there.
    """
    from playbind.base.change import since_snapshot  # only a stop needs it

    root, generated = settings.root, (f"{settings.dist}/", f"{STATE_FOLDER}/")
    now = take_snapshot(root)
    change = since_snapshot(root, load_snapshot(root, start), now)
    paths = [path for path in change.paths if not path.startswith(generated)]
    paths = [path for path in paths if path not in settled or _changed_at(root / path) > settled[path]]
    return paths, save_snapshot(root, now)


def _changed_at(path: Path) -> int:
    """For a file that is gone, the time of the nearest folder that is left."""
    for place in (path, *path.parents):
        with suppress(OSError):
            status = place.lstat()
            if os.name == "nt":  # it has no change time, so only the folder shows that a file was moved
                return max(status.st_mtime_ns, place.parent.stat().st_mtime_ns)
            return status.st_ctime_ns
    return 0


_JUST_SENT = (
    "This edit was not made. You asked for it before you had seen the instructions for {paths}, which came "
    "with another result just now. Read them, and then make the edit again, changed if they call for it."
)
_BLOCKED = (
    'playbind: the task "{task}" failed its verification and has no retries left, so it is not done. '
    "`playbind task status {task}` says why."
)
_SHORTENED = "\n\nThe rest does not fit here. Run `playbind task status {task}` to see it."


class _Part(NamedTuple):
    text: str
    held: tuple[str, ...] | None  # the ids of all that was needed, unless more is to come


class _Context(NamedTuple):
    root: Path
    rules: Index
    key: str
    event: Event
    agent: Agent

    def next_part(self, paths: list[str], way: str) -> _Part:
        agent, rules = self.agent, " ".join(map(str, self.rules.numbers(paths)))
        if agent.held_under != (under := f"{self.key} {self.rules.id}"):
            agent.held, agent.held_under = {}, under
        if rules in agent.held and (
            self.event.moment in ("edit", "stop") or agent.checked_with == self.rules.id
        ):
            return _Part("", agent.held[rules])
        from playbind.serve.hooks.rules import open_delivery

        with open_delivery(*self) as delivery:
            part = _Part(*delivery.next_part(paths, way))
        if part.held is not None:
            agent.held[rules] = part.held
        return part


def enforce_rules(
    root: Path, tool: str, event: Event, arguments: str, build: Callable[[Path], None], *, verify: bool
) -> Answer:
    """The event's paths are absolute. `arguments` tells one tool call from another."""
    if event.moment == "edit" and (refusal := _outside_task(root, event.paths)):
        return Answer(refusal)
    paths = _from_root(root, event.paths, existing=event.moment == "read")
    with open_sessions(root) as sessions:
        # What has become of the context is saved first, so that a broken playbook cannot make us miss it.
        with locked_session(sessions, event.session) as session:
            name = _follow(root, session, event)
            key = conversation_key(root, tool, event.session, name + session.agents[name].generation)
        if event.moment == "call":
            return Answer(key=key)
        if event.moment == "forget" or not event.text_limit or (event.moment == "edit" and not paths):
            return Answer()
        settings, now = load_settings(root), time.time_ns()
        if settings.auto_build and (paths or event.moment not in ("read", "request")):
            build(root)
        if event.moment == "stop":
            paths, snapshot = changed_files(settings, session.agents[name].snapshot, session.settled)
        with open_index(settings, tool) as index, locked_session(sessions, event.session) as session:
            context = _Context(root, index, key, event, session.agents[name])
            if event.moment == "edit":
                text = _before_edit(context, paths, digest(arguments.encode())[:16])
            elif event.moment == "stop":
                text = _at_stop(context, session, paths, now, snapshot)
            else:
                text = _add(context, paths)
    if verify and event.moment == "stop" and not (name or text):
        return _verify_task(root, event.text_limit)
    # A task in such state does not hold its scope, and the user must know that.
    found = untrusted_state(root) if event.moment in ("start", "resume", "prompt") and not name else None
    return Answer(text, notice=f"playbind: {found.message}; {found.help}" if found else "")


def _follow(root: Path, session: Session, event: Event) -> str:
    """Bring the session up to date with an event, and name the agent that it is about."""
    name, now = session.name_agent(event), time.time_ns()
    is_new, agent = name not in session.agents, session.agents.setdefault(name, Agent())
    # Of a session that we first hear of at its stop, any change may be its work.
    if is_new and (name or event.moment != "stop"):
        _begin_turn(root, agent, now)
    compacted = not name and event.summary is not None and session.is_compacted(event.summary)
    if compacted or (is_new and name) or event.moment in ("start", "forget"):
        session.settle(agent)
        agent.owed, agent.cursor = (), ""
        if name:
            agent.generation = f" {os.urandom(8).hex()}"
        else:
            end_epoch(root, event.session)
    if event.moment not in ("read", "edit", "call"):
        agent.unseen, agent.refused = {}, ()
    if event.moment == "call":
        agent.cursor, agent.held = "", {}  # the server takes over, and may be told that all is lost
    if agent.idle and event.moment in ("start", "resume", "prompt"):
        _begin_turn(root, agent, now)
    agent.idle &= event.moment == "forget"
    return name


def _begin_turn(root: Path, agent: Agent, now: int) -> None:

    agent.since, agent.snapshot = now, begin_turn(root)


def _add(context: _Context, paths: list[str]) -> str:
    paths = list(dict.fromkeys([*context.agent.owed, *paths]))
    part = context.next_part(paths, "read" if paths else "start")
    context.agent.owed = tuple(paths) if part.held is None else ()
    return part.text


def _before_edit(context: _Context, paths: list[str], edit: str) -> str:
    agent, beside = context.agent, context.event.in_same_batch
    if edit in agent.refused:  # only a model that has seen the refusal asks again
        agent.unseen, agent.refused = {}, ()
    part = context.next_part(paths, "edit")
    text, calls = part.text, {agent.unseen[id] for id in part.held or () if id in agent.unseen}
    if not text and beside and any(map(beside, calls)):
        text = _JUST_SENT.format(paths=json.dumps(paths[:5], ensure_ascii=False))
    if text:
        agent.refused = (*agent.refused, edit)
    else:
        agent.edited = tuple(dict.fromkeys([*agent.edited, *paths]))
    return text


def _at_stop(context: _Context, session: Session, changed: list[str], now: int, snapshot: str) -> str:
    agent = context.agent
    session.settle(agent)
    part = context.next_part(changed, "stop") if changed else None
    if not part or part.held is not None:
        agent.since, agent.snapshot, agent.idle = now, snapshot, not (part and part.text)
        # A parent need not hear of what its child has answered for. Older entries can no longer matter.
        oldest = min(one.since for one in session.agents.values() if one is agent or not one.idle)
        settled = session.settled | dict.fromkeys(changed, now)
        session.settled = {path: at for path, at in settled.items() if at > oldest}
    return part.text if part else ""


def _from_root(root: Path, paths: Iterable[str], *, existing: bool) -> list[str]:
    """A file that is reached through a link has the rules of each of its names."""
    found = {}
    for path in paths:
        with suppress(ValueError, OSError):  # a NUL, or a name that is too long
            for spelling in (*_from_real_root(root, Path(path)), resolved(path)):
                if spelling.is_relative_to(root) and (not existing or spelling.is_file()):
                    found[normalize("NFC", spelling.relative_to(root).as_posix())] = True
    return list(found)


def _from_real_root(root: Path, path: Path) -> list[Path]:
    """A tool may spell the root through a link, as /tmp is on macOS. The links below the root stay."""
    if path.is_relative_to(root):
        return [path]
    return [root / path.relative_to(one) for one in path.parents if resolved(one) == root]


def _outside_task(root: Path, paths: Iterable[str]) -> str:
    from playbind.run.tasks.active import active_tasks

    refusals = (task.refusal(path) for task in active_tasks(root) for path in paths)
    return next((f"This edit was not made. {refusal}" for refusal in refusals if refusal), "")


def _verify_task(root: Path, room: int) -> Answer:
    """A failure goes back to the agent while it has retries. The last one goes to the user."""
    from playbind.run.tasks.active import active_tasks

    tasks = active_tasks(root)
    if not tasks:
        return Answer()
    task = tasks[0]
    from playbind.run.tasks.text import verification_text
    from playbind.run.tasks.verbs import verify_at_stop

    if not (failed := verify_at_stop(root, task.name)):
        return Answer()
    if failed[0].step == "blocked":
        return Answer(notice=_BLOCKED.format(task=task.name))
    failure, ending = verification_text(*failed).encode(), _SHORTENED.format(task=task.name)
    if len(failure) <= room:
        return Answer(failure.decode())
    return Answer(failure[: room - len(ending)].decode(errors="ignore") + ending)
