"""SQLite, shared by the processes of one machine, and the backup of its runs."""

import os
import sqlite3
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, closing, suppress
from pathlib import Path
from typing import Any

from playbind.base.paths import STATE_FOLDER, state_path
from playbind.base.state import (
    backup_folder,
    displaced_databases,
    draft_of,
    expire_backups,
    find_backups,
    is_trusted,
    local_stamp,
    sign_state,
)
from playbind.base.store.store import CLAIM_SECONDS, WAIT_SECONDS, Store, lock_number

# A backup holds no write-ahead log, so it is current only while no connection is open. That rules out the
# main store, which a server keeps open: an old record of a conversation could withhold a rule.
_BACKED_UP = "runs-"


def local_file(root: Path, name: str) -> Path:
    """A database in `.playbind/`, with all that its user stored before the folder was copied or restored."""
    stamp = local_stamp(root, "store", lasting=True)
    file = state_path(root, f"{name}-{stamp}.sqlite")
    _restore_backup(root, file)
    own = [database for database in displaced_databases(root) if is_trusted(root, database)]
    if own:
        import logging

        from playbind.base.store.adopt import adopt, set_aside_note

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
            _keep_backup(self.file.parents[1], self.file)


class Sqlite(Store):
    remedy = "check that it may be written and that the disk is not full; if it is damaged, delete it"
    errors = (sqlite3.Error, OSError)

    def __init__(self, root: Path, locate: Callable[[], Path], wait_seconds: float = WAIT_SECONDS) -> None:
        # There is one writer anyway, and threads queue more fairly than SQLite polls.
        super().__init__(str(root / STATE_FOLDER), max_connections=1)
        self._root, self._locate, self._wait_seconds = root, locate, wait_seconds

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

    def claim(self, name: str) -> AbstractContextManager[object]:
        from filelock import FileLock  # slow to load, and hooks claim nothing

        return FileLock(self.claim_file(name), timeout=CLAIM_SECONDS)

    def claim_file(self, name: str) -> Path:
        return state_path(self._root, f"runs/{lock_number(name):x}.lock")


def _use_write_ahead_log(connection: sqlite3.Connection, wait_seconds: float) -> None:
    """When two processes switch a new file at once, SQLite fails one of them without waiting."""
    deadline = time.monotonic() + wait_seconds
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as problem:
            if problem.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)


def _restore_backup(root: Path, file: Path) -> None:
    """Bring back the database of an earlier state folder. To delete only the file is to start afresh."""
    if not file.name.startswith(_BACKED_UP) or file.exists():
        return
    for backup in find_backups(root, ".sqlite"):
        if backup.name == file.name or file.with_name(backup.name).exists():
            continue
        # Another process may come first. Or one may still have the old file open, so this is a copy.
        with suppress(FileExistsError, FileNotFoundError), draft_of(file) as draft:
            draft.write_bytes(backup.read_bytes())
            if not _link(draft, file) and not file.exists():
                draft.rename(file)


def _keep_backup(root: Path, file: Path) -> None:
    """A hard link, which costs nothing to keep. Where none can be made, as to another disk, a copy."""
    folder = file.name.startswith(_BACKED_UP) and file.exists() and backup_folder(root)
    if not folder:
        return
    backup = folder / file.name
    with suppress(OSError, sqlite3.Error):
        if backup.exists() and file.samefile(backup):
            return
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with draft_of(backup) as draft:
            if not _link(file, draft):
                with closing(sqlite3.connect(file)) as source, closing(sqlite3.connect(draft)) as copy:
                    source.backup(copy)
            draft.replace(backup)
        for older in folder.glob(f"{_BACKED_UP}*.sqlite"):
            if older != backup:
                older.unlink()
        expire_backups(folder)


def _link(file: Path, link: Path) -> bool:
    try:
        os.link(file, link)
    except OSError:
        return False
    return True
