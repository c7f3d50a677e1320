"""Open a store, and run transactions on it from any thread."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Self

from playbind.base.diagnostics import PlaybindError
from playbind.base.paths import STATE_FOLDER
from playbind.base.store.backend import (
    WAIT_SECONDS,
    Backend,
    Component,
    Sql,
    StoreError,
    failure,
    migrate,
    stored_version,
)
from playbind.base.store.sqlite import Sqlite, local_file

# After a slow failure to connect, callers get that error at once for this long.
_REST_SECONDS = 10


def open_store(root: Path, url: str | None = None) -> "Store":
    """The project's own SQLite, or what `url` names. Nothing is touched before the first transaction."""
    url = (url or "").strip()
    if not url:
        return Store(Sqlite(str(root / STATE_FOLDER), lambda: local_file(root, "store")), None)
    if not url.startswith(("postgresql://", "postgres://")):
        remedy = f"give a URL that starts with postgresql://, or none to use SQLite in {STATE_FOLDER}/"
        raise StoreError("bad-store", "the store's URL is not a PostgreSQL one", remedy)
    try:
        from playbind.base.store.postgres import Postgres
    except ImportError:
        remedy = 'in your clone of playbind, run `pip install ".[postgres]"`'
        raise StoreError("missing-extra", "a PostgreSQL store needs the postgres extra", remedy) from None
    return Store(Postgres(url), url)


@dataclass
class _Session:
    connection: Any
    migrated: set[str] = field(default_factory=set)


class Store:
    def __init__(self, backend: Backend, url: str | None) -> None:
        self.url = url  # None for the project's own SQLite. It may hold a password: print `name`.
        self._backend = backend
        self._idle: list[_Session] = []
        self._turns = threading.Semaphore(backend.connections)
        self._outage: tuple[float, Exception] | None = None

    @property
    def name(self) -> str:
        return self._backend.name

    def scope(self, project: str | None) -> str:
        """What to keep in a row's `project` column, given the setting of that name."""
        if self.url is None:
            return ""
        if not project:
            remedy = 'add project = "a-name" to the settings, and run `playbind build`'
            raise StoreError("no-project-name", "a shared store needs the `project` setting", remedy)
        return project

    @contextmanager
    def transaction(self, component: Component, lock: str | None = None) -> Iterator[Sql]:
        """Commits unless the block raises. Transactions with the same `lock` run one at a time.

        Keep it short and never nest it: on SQLite every transaction waits for every other.
        """
        if not self._turns.acquire(timeout=WAIT_SECONDS):
            raise failure(self._backend, "it is too busy")
        try:
            session = self._begin(component, None if lock is None else f"{component.name} {lock}")
            sql = partial(self._execute, session)
            try:
                stored_version(sql, component)  # a newer replica may have migrated since
                yield sql
                sql("COMMIT")
            except BaseException:
                session.connection.close()  # which rolls back
                raise
            self._idle.append(session)
        finally:
            self._turns.release()

    def close(self) -> None:
        """Close the idle connections. A later transaction opens a new one."""
        for session in iter(self._take_idle, None):
            session.connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _take_idle(self) -> _Session | None:
        try:
            return self._idle.pop()
        except IndexError:
            return None

    def _begin(self, component: Component, lock: str | None) -> _Session:
        errors: tuple[type[Exception], ...] = (StoreError, *self._backend.errors)
        while True:
            idle = self._take_idle()
            session = idle or _Session(self._connect())
            try:
                if idle and not self._backend.is_current(session.connection):
                    raise failure(self._backend, "it was replaced")
                if component.name not in session.migrated:
                    self._backend.begin(session.connection, "migrations")
                    migrate(partial(self._execute, session), component)
                    self._execute(session, "COMMIT")
                    session.migrated.add(component.name)
                self._backend.begin(session.connection, lock)
            except errors as error:
                # That an idle connection was lost, as in a restart of the server, is no reason to fail.
                lost = idle and not self._backend.is_current(session.connection)
                session.connection.close()
                if lost:
                    continue
                if isinstance(error, StoreError):
                    raise
                raise failure(self._backend, error) from None
            else:
                return session

    def _connect(self) -> Any:
        started = time.monotonic()
        if self._outage and started < self._outage[0]:
            raise failure(self._backend, self._outage[1])
        try:
            return self._backend.connect()
        except PlaybindError as error:
            raise StoreError(*error.args) from None
        except self._backend.errors as error:
            if time.monotonic() - started > 1:
                self._outage = (time.monotonic() + _REST_SECONDS, error)
            raise failure(self._backend, error) from None

    def _execute(self, session: _Session, statement: str, /, *values: object) -> list[Any]:
        try:
            return self._backend.execute(session.connection, statement, values)
        except self._backend.errors as error:
            raise failure(self._backend, error) from None
