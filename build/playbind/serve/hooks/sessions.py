"""What the hooks remember of a session from one event to the next.

An epoch is random, not a count, so that lost state can never bring an old key back.
"""

import json
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from playbind.base.fingerprint import digest
from playbind.base.paths import STATE_FOLDER, state_path
from playbind.base.state import local_stamp
from playbind.base.store import Component, Store
from playbind.base.store.sqlite import Sqlite
from playbind.format.record import read_record
from playbind.tools.events import Event

KEPT_SECONDS = 30 * 24 * 3600


def conversation_key(root: Path, tool: str, session: str, agent: str) -> str:
    file = _epoch_file(root, session)
    if not os.access(file.parent, os.W_OK):
        raise PermissionError(f"cannot write in {file.parent}, so an epoch could never be ended")
    with suppress(FileExistsError), file.open("xb") as new:
        new.write(os.urandom(16))
    # It is empty while another call is still writing it.
    epoch = (file.read_bytes() or os.urandom(16)).hex()
    return f"{tool}-{digest(ascii((session, agent, epoch)).encode())[:32]}"


def end_epoch(root: Path, session: str) -> None:
    """Changes the keys of the child agents too, since some tools do not say whose context was compacted."""
    file = _epoch_file(root, session)
    file.unlink(missing_ok=True)
    for other in file.parent.iterdir():
        with suppress(FileNotFoundError):  # another session has just ended its own
            if other.lstat().st_mtime < time.time() - KEPT_SECONDS:
                other.unlink()


def session_name(session: str) -> str:
    return digest(ascii(session).encode())[:32]


def _epoch_file(root: Path, session: str) -> Path:
    return state_path(root, f"sessions/{session_name(session)}")


_TABLE = "CREATE TABLE sessions (name TEXT PRIMARY KEY, changed_at REAL NOT NULL, state TEXT NOT NULL)"
_SESSIONS = Component("sessions", [[_TABLE]])


class Agent:
    """The main agent or a child. Paths count from the root, and times are in nanoseconds."""

    generation: str = ""  # a random part of a child's key, new after its compaction
    since: int = 0  # files that changed before this are not its work
    snapshot: str = ""  # of the work tree at that time
    idle: bool = False  # it has stopped, so until the next prompt any change is a person's
    edited: tuple[str, ...] = ()  # through an edit tool, after their rules
    owed: tuple[str, ...] = ()  # files that it has read, whose rules did not all fit in one answer
    cursor: str = ""  # of a reply that is coming in pages
    cursor_paths: tuple[str, ...] = ()
    # The documents sent since the model last spoke, each with the call that brought it; and the edits
    # refused in that time.
    unseen: dict[str, str]
    refused: tuple[str, ...] = ()
    # Sets of rules that the guard has said are held, each with its ids; and the key and index of which that
    # is true. With this, most events need not load the guard.
    held: dict[str, tuple[str, ...]]
    held_under: str = ""
    # The context's key and the index with which it began; and the last index against which it was checked
    # for rules to take back.
    key: str = ""
    began_with: str = ""
    checked_with: str = ""

    def __init__(self) -> None:
        self.unseen, self.held = {}, {}


class Session:
    agents: dict[str, Agent]
    settled: dict[str, int]  # by path, when it was last known to have been changed under its rules
    # For a tool whose events name no agent and no compaction, what its last request showed.
    speaker: str | None = None
    children: int = 0
    summary: str = ""

    def __init__(self) -> None:
        self.agents, self.settled = {}, {}

    def name_agent(self, event: Event) -> str:
        if event.agent is None:
            return self.speaker or ""
        if event.summary is None:
            return event.agent
        # Two children with one prompt are told apart if their parent spoke in between.
        self.children += bool(event.agent and not self.speaker)
        name = event.agent and f"{self.children} {digest(ascii(event.agent).encode())[:16]}"
        if self.speaker and name != self.speaker and self.speaker in self.agents:
            self.settle(self.agents[self.speaker])
        self.speaker = name
        return name

    def is_compacted(self, summary: str) -> bool:
        """Whether the main agent's context has a summary that it did not have before."""
        before, self.summary = self.summary, summary and digest(ascii(summary).encode())
        return self.summary not in ("", before)

    def settle(self, agent: Agent) -> None:
        """Keep these edits from looking like writes from a shell, to another agent or after a compaction."""
        self.settled |= dict.fromkeys(agent.edited, time.time_ns())
        agent.edited = ()


def open_sessions(root: Path) -> Store:
    """Apart from the guard's store, which may be shared between machines. Deleting it is harmless."""

    def locate() -> Path:
        return state_path(root, f"hooks/sessions-{local_stamp(root, 'hooks', lasting=True)}.sqlite")

    return Store(Sqlite(os.fspath(root / STATE_FOLDER / "hooks"), locate), None)


@contextmanager
def locked_session(sessions: Store, session: str) -> Iterator[Session]:
    """Hooks that run at once take turns here. The state is saved if the block ends well."""
    name, now = session_name(session), time.time()
    with sessions.transaction(_SESSIONS) as sql:
        rows = sql("SELECT state FROM sessions WHERE name = ?", name)
        before = rows[0][0] if rows else ""
        try:
            state = read_record(Session, json.loads(before))
        except ValueError:  # a new session, or one that another version of playbind wrote
            state = Session()
            sql("DELETE FROM sessions WHERE changed_at < ?", now - KEPT_SECONDS)
        yield state
        if (after := json.dumps(state, default=vars, sort_keys=True)) != before:
            sql("INSERT OR REPLACE INTO sessions VALUES (?, ?, ?)", name, now, after)
