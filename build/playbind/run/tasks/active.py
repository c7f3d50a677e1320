"""The tasks that are under way in a work tree, and what they may write.

A hook asks at every edit, so this loads no Pydantic, and runs git only before it refuses.
"""

import json
import os
import sqlite3
from collections import defaultdict
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, NamedTuple

from playbind.base.paths import state_folder
from playbind.base.state import find_backups
from playbind.base.store.sqlite import local_file
from playbind.base.store.store import WAIT_SECONDS, StoreError


class ActiveTask(NamedTuple):
    root: Path
    name: str
    writable: tuple[str, ...]
    read_only: tuple[str, ...]

    def refusal(self, path: str | Path) -> str | None:
        """Why this file may not be written, if `task verify` would hold it against the task."""
        from playbind.run.tasks.scope import edit_breach  # most edits have no task

        refused = edit_breach(self.root, self.writable, self.read_only, self.root / path)
        if not refused:
            return None
        shown, breach = refused
        allowed = json.dumps(self.writable, ensure_ascii=False)
        return (
            f'{json.dumps(shown, ensure_ascii=False)} is {breach} in the task "{self.name}", which may '
            f"change only {allowed}. If the work needs this file, ask with `playbind task ask {self.name} "
            f"QUESTION`. A person can end the task with `playbind task stop {self.name}`."
        )


def active_tasks(root: Path) -> list[ActiveTask]:
    """Those that are neither done nor stopped, with the latest to start first."""
    histories = _stored_events(root)
    for name, events in backed_up_events(root).items():
        if is_ahead(events, histories.get(name, [])):
            histories[name] = events
    tasks = []
    for name, events in histories.items():
        start = _unfinished_start([json.loads(event) for event in events])
        if start:
            writable = tuple(entry["path"] for entry in start["contract"]["writable"])
            read_only = tuple(entry["path"] for entry in start["contract"]["read_only"])
            tasks.append((start["time"], ActiveTask(root, name, writable, read_only)))
    return [task for _, task in sorted(tasks, reverse=True)]


def backed_up_events(root: Path) -> dict[str, list[str]]:
    """By task. They stand on a backup's first line, so that the baseline need not be read."""
    histories = {}
    for file in find_backups(root, ".task"):
        with suppress(OSError, ValueError), file.open("rb") as lines:
            histories[file.stem] = json.loads(lines.readline())
    return histories


def is_ahead(events: list[str], other: list[str]) -> bool:
    """Whether `events` is the same history as `other`, carried further."""
    return len(events) > len(other) and events[: len(other)] == other


def _unfinished_start(events: list[dict[str, Any]]) -> dict[str, Any] | None:
    """None where `TaskStatus.step` would be "done" or "stopped"."""
    start, passed, questions = None, False, set()
    for event in events:
        match event["event"]:
            case "started":
                start, passed = event, False
            case "stopped":
                start = None
            case "verified":
                passed = event["passed"]
            case "asked":
                questions.add(event["number"])
            case "answered":
                questions.discard(event["number"])
    if passed and not questions:
        return None
    return start


def _stored_events(root: Path) -> dict[str, list[str]]:
    """Read without a transaction of the store's, which would wait for every writer."""
    histories: dict[str, list[str]] = defaultdict(list)
    if not os.path.lexists(state_folder(root)):
        return histories
    file = local_file(root, "store")
    if not file.exists():
        return histories
    try:
        with closing(sqlite3.connect(file, timeout=WAIT_SECONDS)) as connection:
            if connection.execute("SELECT 1 FROM sqlite_master WHERE name = 'task_events'").fetchall():
                for name, event in connection.execute("SELECT task, event FROM task_events ORDER BY number"):
                    histories[name].append(event)
    except sqlite3.Error as problem:
        message = f"cannot read the tasks in {file}: {problem}"
        raise StoreError("store-failed", message, "try again; if the file is damaged, delete it") from None
    return histories
