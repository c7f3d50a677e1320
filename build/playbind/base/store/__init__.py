"""Durable state, in SQLite or PostgreSQL behind the same SQL. For example:

```
NOTES = Component("notes", [["CREATE TABLE notes (project TEXT NOT NULL, text TEXT NOT NULL)"]])

with open_store(root, url) as store, store.transaction(NOTES, lock="notes") as sql:
    sql("INSERT INTO notes VALUES (?, ?)", store.scope(settings.project), "Hello")
    rows = sql("SELECT text FROM notes")
```
"""

from pathlib import Path

from playbind.base.paths import STATE_FOLDER
from playbind.base.store.sqlite import Sqlite, local_file
from playbind.base.store.store import Component, Sql, Store, StoreError

__all__ = ["Component", "Sql", "Store", "StoreError", "local_file", "open_store"]


def open_store(root: Path, url: str | None = None) -> Store:
    """The project's own SQLite, or what `url` names. Nothing is touched before the first transaction."""
    url = (url or "").strip()
    if not url:
        return Sqlite(root, lambda: local_file(root, "store"))
    if not url.startswith(("postgresql://", "postgres://")):
        remedy = f"give a URL that starts with postgresql://, or none to use SQLite in {STATE_FOLDER}/"
        raise StoreError("bad-store", "the store's URL is not a PostgreSQL one", remedy)
    try:
        from playbind.base.store.postgres import Postgres
    except ImportError:
        remedy = 'in your clone of playbind, run `pip install ".[postgres]"`'
        raise StoreError("missing-extra", "a PostgreSQL store needs the postgres extra", remedy) from None
    return Postgres(url)
