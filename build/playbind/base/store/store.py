"""Transactions from any thread, and the migration of each component's tables, on any database."""

import hashlib
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Protocol, Self

from playbind.base.diagnostics import PlaybindError

# How long to wait for a connection or a lock. An agent waits this long before it is served without the guard.
WAIT_SECONDS = 5
# The claim of a process that has just been killed may take a moment to go.
CLAIM_SECONDS = 1
# After a slow failure to connect, callers get that error at once for this long.
_REST_SECONDS = 10


class StoreError(PlaybindError):
    """The store cannot be used. The message never holds a password."""


class Sql(Protocol):
    def __call__(self, statement: str, /, *values: object) -> list[Any]:
        """Run one statement, with a `?` for each value, and return its rows as tuples."""


@dataclass(frozen=True)
class Component:
    """`migrations` holds the statements of each version, oldest first. Once released, only append to it.

    TEXT, BIGINT and DOUBLE PRECISION mean the same in both databases, as do ON CONFLICT and RETURNING.
    PostgreSQL's TEXT cannot hold a NUL, so keep free text as JSON.
    """

    name: str
    migrations: Sequence[Sequence[str]]


class _Session(NamedTuple):
    connection: Any
    migrated: set[str]


class Store(ABC):
    url: str | None = None  # None for the project's own SQLite. It may hold a password: print `name`.
    remedy: str
    errors: tuple[type[Exception], ...]

    def __init__(self, name: str, max_connections: int) -> None:
        self.name = name
        self._idle: list[_Session] = []
        self._turns = threading.Semaphore(max_connections)
        self._outage: tuple[float, Exception] | None = None

    @abstractmethod
    def connect(self) -> Any: ...

    @abstractmethod
    def is_current(self, connection: Any) -> bool:
        """Whether an idle connection still leads to the database."""

    @abstractmethod
    def begin(self, connection: Any, lock: str | None) -> None: ...

    @abstractmethod
    def execute(self, connection: Any, statement: str, values: Sequence[object]) -> list[Any]: ...

    @abstractmethod
    def claim(self, name: str) -> AbstractContextManager[object]:
        """A lock that outlasts transactions, and ends with its process. Raises `TimeoutError` if taken."""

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
            raise self.failure("it is too busy")
        try:
            session = self._begin(component, lock and f"{component.name} {lock}")
            sql = partial(self._sql, session)
            try:
                _stored_version(sql, component)  # a newer replica may have migrated since
                yield sql
                sql("COMMIT")
            except BaseException:
                session.connection.close()  # which rolls back
                raise
            self._idle.append(session)
        finally:
            self._turns.release()

    def failure(self, cause: object) -> StoreError:
        message = f"cannot use the store {self.name}: {' '.join(str(cause).split())}"
        return StoreError("store-failed", message, self.remedy)

    def close(self) -> None:
        """Close the idle connections. A later transaction opens a new one."""
        for session in iter(self._take_idle, None):
            session.connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _take_idle(self) -> _Session | None:
        with suppress(IndexError):
            return self._idle.pop()
        return None

    def _begin(self, component: Component, lock: str | None) -> _Session:
        errors: tuple[type[Exception], ...] = (StoreError, *self.errors)
        while True:
            idle = self._take_idle()
            session = idle or _Session(self._connect(), set())
            try:
                if idle and not self.is_current(session.connection):
                    raise self.failure("it was replaced")
                if component.name not in session.migrated:
                    self.begin(session.connection, "migrations")
                    _migrate(partial(self._sql, session), component)
                    session.migrated.add(component.name)
                self.begin(session.connection, lock)
                return session
            except errors as error:
                # That an idle connection was lost, as in a restart of the server, is no reason to fail.
                is_lost = idle and not self.is_current(session.connection)
                session.connection.close()
                if is_lost:
                    continue
                if isinstance(error, StoreError):
                    raise
                raise self.failure(error) from None

    def _connect(self) -> Any:
        started = time.monotonic()
        if self._outage and started < self._outage[0]:
            raise self.failure(self._outage[1])
        try:
            return self.connect()
        except PlaybindError as error:
            raise StoreError(*error.args) from None
        except self.errors as error:
            if time.monotonic() - started > 1:
                self._outage = (time.monotonic() + _REST_SECONDS, error)
            raise self.failure(error) from None

    def _sql(self, session: _Session, statement: str, /, *values: object) -> list[Any]:
        try:
            return self.execute(session.connection, statement, values)
        except self.errors as error:
            raise self.failure(error) from None


def lock_number(name: str) -> int:
    """PostgreSQL names its advisory locks by a signed 64-bit number."""
    return int.from_bytes(hashlib.sha256(name.encode()).digest()[:7])


def _migrate(sql: Sql, component: Component) -> None:
    sql("CREATE TABLE IF NOT EXISTS playbind_versions (component TEXT PRIMARY KEY, version BIGINT NOT NULL)")
    for version in range(_stored_version(sql, component), len(component.migrations)):
        for statement in component.migrations[version]:
            sql(statement)
        sql("DELETE FROM playbind_versions WHERE component = ?", component.name)
        sql("INSERT INTO playbind_versions VALUES (?, ?)", component.name, version + 1)
    sql("COMMIT")


def _stored_version(sql: Sql, component: Component) -> int:
    """Refuses a version that is newer than the component's."""
    query = "SELECT coalesce(max(version), 0) FROM playbind_versions WHERE component = ?"
    version, known = int(sql(query, component.name)[0][0]), len(component.migrations)
    if version > known:
        message = f"the store's {component.name} tables are at version {version}"
        message += f", and this playbind knows up to version {known}"
        raise StoreError("newer-store", message, "upgrade playbind")
    return version
