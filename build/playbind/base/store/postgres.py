"""PostgreSQL, shared by any number of machines."""

import re
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from playbind.base.store.store import CLAIM_SECONDS, WAIT_SECONDS, Store, StoreError, lock_number

# So that a host which has vanished is an error, not a wait. The URL may override them.
_DEFAULTS = {
    "application_name": "playbind",
    "connect_timeout": WAIT_SECONDS,
    "keepalives_idle": WAIT_SECONDS,
    "tcp_user_timeout": 2000 * WAIT_SECONDS,
}
# By default it is the database's own, and for SQL_ASCII psycopg would return bytes in place of text.
_ENCODING = {"client_encoding": "UTF8"}
# Set for each transaction, since a pooler shares sessions. A frozen replica loses its locks by the second.
_BEGIN = (
    f"BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL lock_timeout = '{WAIT_SECONDS}s';"
    " SET LOCAL idle_in_transaction_session_timeout = '60s'"
)
_LITERAL_OR_MARK = re.compile(r"'[^']*'|\?")


class Postgres(Store):
    remedy = "check that the server is up, that the URL is right, and that its user may create tables"
    errors = (psycopg.Error,)

    def __init__(self, url: str) -> None:
        self._parameters: dict[str, Any] = _DEFAULTS | _parse(url) | _ENCODING
        host, port, database = (self._parameters.get(key, "") for key in ("host", "port", "dbname"))
        server = f"{host}:{port}".removesuffix(":")
        super().__init__(f"postgresql://{server}/{database}", max_connections=8)
        self.url = url

    def connect(self) -> psycopg.Connection[Any]:
        return psycopg.connect(autocommit=True, prepare_threshold=None, **self._parameters)

    def is_current(self, connection: psycopg.Connection[Any]) -> bool:
        return not connection.closed

    def begin(self, connection: psycopg.Connection[Any], lock: str | None) -> None:
        statement = _BEGIN
        if lock is not None:
            statement += f"; SELECT pg_advisory_xact_lock({lock_number(lock)})"
        connection.execute(statement)

    def execute(
        self, connection: psycopg.Connection[Any], statement: str, values: Sequence[object]
    ) -> list[Any]:
        marked = _LITERAL_OR_MARK.sub(
            lambda match: "%s" if match[0] == "?" else match[0], statement.replace("%", "%%")
        )
        cursor = connection.execute(marked, values)
        if not cursor.description:
            return []
        return cursor.fetchall()

    @contextmanager
    def claim(self, name: str) -> Iterator[None]:
        with closing(self.connect()) as connection:
            connection.execute(f"SET lock_timeout = '{CLAIM_SECONDS}s'")
            try:
                connection.execute(f"SELECT pg_advisory_lock({lock_number(name)})")
            except psycopg.errors.LockNotAvailable:
                raise TimeoutError from None
            yield


def _parse(url: str) -> dict[str, Any]:
    # libpq would take the rest of such a password for the host or database, and quote it in its errors.
    credentials = url.partition("://")[2].rpartition("@")[0]
    if not re.search("[@/?]", credentials):
        with suppress(psycopg.Error, ValueError):
            return conninfo_to_dict(url)
    raise StoreError(
        "bad-store",
        "the store's URL cannot be read",
        "write postgresql://USER:PASSWORD@HOST:PORT/DATABASE, percent-encoding any @ / ? % or space in a "
        "part (@ is %40)",
    )
