"""What a store needs from a database, and the migration of each component's tables."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from playbind.base.diagnostics import PlaybindError

# How long to wait for a connection or a lock. An agent waits this long before it is served without the guard.
WAIT_SECONDS = 5


def lock_number(name: str) -> int:
    """PostgreSQL names its advisory locks by a signed 64-bit number."""
    return int.from_bytes(hashlib.sha256(name.encode()).digest()[:7])


class StoreError(PlaybindError):
    """The store cannot be used. The message never holds a password."""


class Backend(Protocol):
    name: str  # safe to print
    remedy: str
    connections: int  # the most at once
    errors: tuple[type[Exception], ...]

    def connect(self) -> Any: ...

    def is_current(self, connection: Any) -> bool:
        """Whether an idle connection still leads to the database."""

    def begin(self, connection: Any, lock: str | None) -> None: ...

    def execute(self, connection: Any, statement: str, values: Sequence[object]) -> list[Any]: ...


def failure(backend: Backend, cause: object) -> StoreError:
    message = f"cannot use the store {backend.name}: {' '.join(str(cause).split())}"
    return StoreError("store-failed", message, backend.remedy)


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


def migrate(sql: Sql, component: Component) -> None:
    sql("CREATE TABLE IF NOT EXISTS playbind_versions (component TEXT PRIMARY KEY, version BIGINT NOT NULL)")
    version = stored_version(sql, component)
    if version == len(component.migrations):
        return
    for statements in component.migrations[version:]:
        for statement in statements:
            sql(statement)
    sql(
        "INSERT INTO playbind_versions VALUES (?, ?)"
        " ON CONFLICT (component) DO UPDATE SET version = excluded.version",
        component.name,
        len(component.migrations),
    )


def stored_version(sql: Sql, component: Component) -> int:
    """Refuses a version that is newer than the component's."""
    rows = sql("SELECT version FROM playbind_versions WHERE component = ?", component.name)
    version: int = rows[0][0] if rows else 0
    if version > len(component.migrations):
        raise StoreError(
            "newer-store",
            f"the store's {component.name} tables are at version {version}, "
            f"and this playbind knows up to version {len(component.migrations)}",
            "upgrade playbind",
        )
    return version
