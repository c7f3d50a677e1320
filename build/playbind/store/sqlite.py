"""SQLite, shared by the processes of one machine."""

import sqlite3
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from playbind.config.paths import state_path
from playbind.config.state import displaced_databases, is_trusted, local_stamp, sign_state
from playbind.store.backend import WAIT_SECONDS
from playbind.store.backup import keep_backup, restore_backup


def local_file(root: Path, name: str) -> Path:
    """A database in `.playbind/`, with all that its user stored before the folder was copied or restored."""
    stamp = local_stamp(root, "store", lasting=True)
    file = state_path(root, f"{name}-{stamp}.sqlite")
    restore_backup(root, file)
    own = [database for database in displaced_databases(root) if is_trusted(root, database)]
    if own:
        import logging

        from playbind.store.adopt import adopt, set_aside_note

        for unused in adopt(root, own):
            logging.getLogger("playbind").warning(set_aside_note(unused))
    sign_state(root, stamp)
    return file


class _Connection(sqlite3.Connection):
    file: Path
    inode: int

    def close(self) -> None:
        super().close()  # which moves the write-ahead log into the file
        if hasattr(self, "file"):
            keep_backup(self.file.parents[1], self.file)


class Sqlite:
    remedy = "check that it may be written and that the disk has room; if it is damaged, delete it"
    connections = 1  # there is one writer anyway, and threads queue more fairly than SQLite polls
    errors: tuple[type[Exception], ...] = (sqlite3.Error, OSError)

    def __init__(self, name: str, locate: Callable[[], Path], wait_seconds: float = WAIT_SECONDS) -> None:
        self.name = name
        self._locate, self._wait_seconds = locate, wait_seconds

    def connect(self) -> _Connection:
        file = self._locate()
        self.name = str(file)
        connection = sqlite3.connect(
            file,
            timeout=self._wait_seconds,
            isolation_level=None,
            check_same_thread=False,
            factory=_Connection,
        )
        try:
            _use_write_ahead_log(connection, self._wait_seconds)
            connection.execute("PRAGMA synchronous = NORMAL")
            connection.file, connection.inode = file, file.stat().st_ino
        except self.errors:
            connection.close()
            raise
        return connection

    def is_current(self, connection: _Connection) -> bool:
        # `git clean` may delete the file under a running server.
        try:
            return connection.file.stat().st_ino == connection.inode
        except OSError:
            return False

    def begin(self, connection: _Connection, lock: str | None) -> None:
        connection.execute("BEGIN IMMEDIATE")

    def execute(self, connection: _Connection, statement: str, values: Sequence[object]) -> list[Any]:
        return connection.execute(statement, values).fetchall()


def _use_write_ahead_log(connection: sqlite3.Connection, wait_seconds: float) -> None:
    """When two processes switch a new file at once, SQLite fails one of them without waiting."""
    deadline = time.monotonic() + wait_seconds
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL")
        except sqlite3.OperationalError as problem:
            if problem.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)
        else:
            return
