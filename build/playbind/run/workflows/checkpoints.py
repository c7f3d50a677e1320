"""Keep runs in the store, and let one process at a time work on a run.

A checkpoint writes only what one attempt changed, in one transaction. Text is stored as JSON in ASCII, which
a database in any encoding can hold.
"""

import json
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from playbind.base.diagnostics import PlaybindError
from playbind.base.paths import state_path
from playbind.base.store import Component, Sql, Store, StoreError, local_file
from playbind.base.store.backend import failure, lock_number
from playbind.base.store.sqlite import Sqlite
from playbind.run.workflows.agenda import Run

RUNS = Component(
    "workflows",
    [
        [
            # `ended_at` is null for a run that must not expire.
            "CREATE TABLE workflow_runs (project TEXT NOT NULL, run TEXT NOT NULL, revision BIGINT NOT NULL,"
            " ended_at DOUBLE PRECISION, progress TEXT NOT NULL, PRIMARY KEY (project, run))",
            "CREATE INDEX workflow_runs_ended ON workflow_runs (project, ended_at)",
            "CREATE TABLE workflow_state (project TEXT NOT NULL, run TEXT NOT NULL, name TEXT NOT NULL,"
            " value TEXT NOT NULL, PRIMARY KEY (project, run, name))",
            "CREATE TABLE workflow_history (project TEXT NOT NULL, run TEXT NOT NULL,"
            " revision BIGINT NOT NULL, added TEXT NOT NULL, PRIMARY KEY (project, run, revision))",
        ]
    ],
)

_THIS_RUN = "project = ? AND run = ?"
# Keeps the transaction short. Later calls remove the rest.
_MOST_EXPIRED_AT_ONCE = 100
# The lock of a process that has just been killed may take a moment to go.
_CLAIM_SECONDS = 1


@contextmanager
def run_store(root: Path, store: Store) -> Iterator[Store]:
    """On SQLite, runs have a file of their own. Its backup is current only while it is closed."""
    if store.url is not None:
        yield store
    else:
        with _local_store(root) as local:
            yield local


@cache
def _local_store(root: Path) -> Store:
    """One for all threads, since they queue more fairly than SQLite polls."""
    return Store(Sqlite("of runs", lambda: local_file(root, "runs")), None)


@dataclass
class Checkpoints:
    """Loads and saves one run, and remembers how much of it the store holds."""

    store: Store
    root: Path
    project: str
    id: str
    _revision: int = 0
    _state: dict[str, Any] = field(default_factory=dict)
    _path_length: int = 0
    _log_length: int = 0

    @contextmanager
    def claim(self) -> Iterator[None]:
        """Keep other processes from the run. A claim ends with its process, however that dies."""
        number = _lock_number(self.project, self.id)
        if self.store.url is None:
            lock = _lock_file(self.root, number)
        else:
            lock = _advisory_lock(self.store.url, number)
        with lock:
            yield

    def load(self, *, history: bool) -> Run | None:
        """Without `history`, the run's `path` and `log` start empty, so its length costs no time."""
        key = self.project, self.id
        with self.store.transaction(RUNS, lock=self.id) as sql:
            rows = sql(f"SELECT revision, progress FROM workflow_runs WHERE {_THIS_RUN}", *key)
            if not rows:
                return self._load_first_release(sql)
            values = sql(f"SELECT name, value FROM workflow_state WHERE {_THIS_RUN}", *key)
            added = []
            if history:
                added = sql(f"SELECT added FROM workflow_history WHERE {_THIS_RUN} ORDER BY revision", *key)
        [(revision, progress)] = rows
        try:
            run = _assemble(progress, values, [text for (text,) in added])
        except (ValueError, KeyError):
            raise self._damaged() from None
        self._remember(run, revision)
        return run

    def save(self, run: Run, now: float) -> None:
        key, revision = (self.project, self.id), self._revision + 1
        progress = run.model_dump(exclude={"state", "path", "log"}) | {"state": list(run.state)}
        ended_at = None
        if run.over and run.expires:
            ended_at = now
        row = revision, ended_at, _text(progress), *key
        # An output is replaced and never edited, so identity tells whether it has changed.
        changed = [name for name, value in run.state.items() if value is not self._state.get(name)]
        events = [event.model_dump() for event in run.log[self._log_length :]]
        added = _text({"path": run.path[self._path_length :], "log": events})
        with self.store.transaction(RUNS, lock=self.id) as sql:
            self._replace_progress(sql, row)
            for name in changed:
                sql(
                    "INSERT INTO workflow_state VALUES (?, ?, ?, ?)"
                    " ON CONFLICT (project, run, name) DO UPDATE SET value = excluded.value",
                    *(*key, _text(name), _text(run.state[name])),
                )
            sql("INSERT INTO workflow_history VALUES (?, ?, ?, ?)", *key, revision, added)
        self._remember(run, revision)

    def delete(self) -> None:
        with self.store.transaction(RUNS, lock=self.id) as sql:
            _delete(sql, self.project, self.id)
            for table in self._first_release_tables(sql):
                sql(f"DELETE FROM {table} WHERE thread_id = ?", f"{self.project}/{self.id}")

    def _first_release_tables(self, sql: Sql) -> list[str]:
        """The first release kept runs in the tables of LangGraph's savers. That of writes comes first."""
        if self.store.url is None:
            if sql("SELECT 1 FROM sqlite_master WHERE name = 'writes'"):
                return ["writes", "checkpoints"]
        elif sql("SELECT 1 WHERE to_regclass('checkpoint_writes') IS NOT NULL"):
            return ["checkpoint_writes", "checkpoints", "checkpoint_blobs"]
        return []

    def _load_first_release(self, sql: Sql) -> Run | None:
        """Each attempt wrote the whole run, as JSON in a MessagePack string."""
        tables = self._first_release_tables(sql)
        if not tables:
            return None
        column = "blob" if self.store.url else "value"
        query = f"SELECT {column} FROM {tables[0]} WHERE thread_id = ? AND channel = 'run'"
        rows = sql(f"{query} ORDER BY checkpoint_id DESC LIMIT 1", f"{self.project}/{self.id}")
        if not rows:
            return None
        packed = bytes(rows[0][0])
        try:
            run = Run.model_validate_json(packed[packed.index(b'{"id":') :])
        except ValueError:
            raise self._damaged() from None
        run.finished = list(dict.fromkeys(run.path))
        run.expires = False
        return run

    def _damaged(self) -> StoreError:
        message = f"run {self.id} is damaged in the store {self.store.name}"
        return StoreError("store-failed", message, "restore the store, or start a new run")

    def _replace_progress(self, sql: Sql, row: tuple[object, ...]) -> None:
        """A claim can be lost with its connection. The revision then keeps a step from counting twice."""
        if self._revision:
            written = sql(
                "UPDATE workflow_runs SET revision = ?, ended_at = ?, progress = ?"
                f" WHERE {_THIS_RUN} AND revision = ? RETURNING run",
                *(*row, self._revision),
            )
        else:
            written = sql(
                "INSERT INTO workflow_runs (revision, ended_at, progress, project, run)"
                " VALUES (?, ?, ?, ?, ?) ON CONFLICT DO NOTHING RETURNING run",
                *row,
            )
        if not written:
            message = f"run {self.id} was changed or removed elsewhere, so the last attempt was not recorded"
            raise PlaybindError("run-busy", message, "resume it without an answer to see where it stands")

    def _remember(self, run: Run, revision: int) -> None:
        self._revision, self._state = revision, dict(run.state)
        self._path_length, self._log_length = len(run.path), len(run.log)


def expire(store: Store, root: Path, project: str, ended_before: float) -> None:
    query = "SELECT run FROM workflow_runs WHERE project = ? AND ended_at < ? LIMIT ?"
    with store.transaction(RUNS, lock="expiry") as sql:
        ids = [id for (id,) in sql(query, project, ended_before, _MOST_EXPIRED_AT_ONCE)]
        for id in ids:
            _delete(sql, project, id)
    for id in ids:
        remove_lock_file(store, root, project, id)


def _delete(sql: Sql, project: str, id: str) -> None:
    for table in ("workflow_runs", "workflow_state", "workflow_history"):
        sql(f"DELETE FROM {table} WHERE {_THIS_RUN}", project, id)


def _assemble(progress: str, values: list[tuple[str, str]], added: list[str]) -> Run:
    fields, history = json.loads(progress), [json.loads(text) for text in added]
    fields["state"] = dict.fromkeys(fields["state"])
    fields["state"] |= {json.loads(name): json.loads(value) for name, value in values}
    for name in ("path", "log"):
        fields[name] = [entry for checkpoint in history for entry in checkpoint[name]]
    return Run.model_validate(fields)


def _text(value: Any) -> str:
    return json.dumps(value, separators=(",", ":"))


def remove_lock_file(store: Store, root: Path, project: str, id: str) -> None:
    if store.url is None:
        with suppress(OSError):
            _lock_path(root, _lock_number(project, id)).unlink()


@contextmanager
def _lock_file(root: Path, number: int) -> Iterator[None]:
    try:
        lock = FileLock(_lock_path(root, number))
        lock.acquire(timeout=_CLAIM_SECONDS)
    except Timeout:
        raise _busy() from None
    except OSError as problem:
        raise StoreError("store-failed", f"cannot lock the run: {problem}", "make it writable") from None
    try:
        yield
    finally:
        lock.release()


@contextmanager
def _advisory_lock(url: str, number: int) -> Iterator[None]:
    from playbind.base.store.postgres import Postgres

    backend = Postgres(url)
    deadline = time.monotonic() + _CLAIM_SECONDS
    try:
        with closing(backend.connect()) as connection:
            while not backend.execute(connection, "SELECT pg_try_advisory_lock(?)", [number])[0][0]:
                if time.monotonic() > deadline:
                    raise _busy()
                time.sleep(0.02)
            yield
    except backend.errors as problem:
        raise failure(backend, problem) from None


def _lock_path(root: Path, number: int) -> Path:
    return state_path(root, f"runs/{number:x}.lock")


def _lock_number(project: str, id: str) -> int:
    return lock_number(f"workflows {project}/{id}")


def _busy() -> PlaybindError:
    message = "this run is being driven elsewhere, so nothing was changed"
    remedy = "once it ends or pauses, resume it without an answer to see where it stands"
    return PlaybindError("run-busy", message, remedy)
