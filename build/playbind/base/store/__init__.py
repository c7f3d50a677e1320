"""Durable state, in SQLite or PostgreSQL behind the same SQL. For example:

```
NOTES = Component("notes", [["CREATE TABLE notes (project TEXT NOT NULL, text TEXT NOT NULL)"]])

with open_store(root, url) as store, store.transaction(NOTES, lock="notes") as sql:
    sql("INSERT INTO notes VALUES (?, ?)", store.scope(settings.project), "Hello")
    rows = sql("SELECT text FROM notes")
```
"""

from playbind.base.store.backend import Component, Sql, StoreError
from playbind.base.store.sqlite import local_file
from playbind.base.store.store import Store, open_store

__all__ = ["Component", "Sql", "Store", "StoreError", "local_file", "open_store"]
