"""Runs that playbind 0.1 stored, with LangGraph's savers. They stay until someone deletes them."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.constants import START

from playbind.store import local_file
from playbind.store.backend import failure
from playbind.store.sqlite import Sqlite
from playbind.workflows.agenda import Run

# By default, reading a checkpoint imports any class that it names.
_SERIALIZER = JsonPlusSerializer(allowed_msgpack_modules=None)


def load_old(root: Path, url: str | None, thread: str) -> Run | None:
    """The run after its last finished attempt."""
    with _saver(root, url) as saver:
        saved = saver.get_tuple({"configurable": {"thread_id": thread}}) if saver else None
    if saved is None:
        return None
    values = saved.checkpoint["channel_values"]
    # A kill can fall between the storing of a node's result, or of the input, and the next checkpoint.
    written = [value for _, channel, value in saved.pending_writes or () if channel == "run"]
    run = Run.model_validate_json(written[-1] if written else values.get(START, values)["run"])
    run.finished, run.expires = list(dict.fromkeys(run.path)), False
    for visit in run.open.values():
        visit.offered = 0
    return run


def delete_old(root: Path, url: str | None, thread: str) -> None:
    with _saver(root, url) as saver:
        if saver:
            saver.delete_thread(thread)


@contextmanager
def _saver(root: Path, url: str | None) -> Iterator[BaseCheckpointSaver[Any] | None]:
    """None where 0.1 never stored a run."""
    backend: Any
    if url is None:
        backend = Sqlite("of runs", lambda: local_file(root, "runs"))
        tables = "SELECT 1 FROM sqlite_master WHERE name = 'writes'"
    else:
        from playbind.store.postgres import Postgres

        backend = Postgres(url)
        tables = "SELECT 1 WHERE to_regclass('checkpoint_writes') IS NOT NULL"
    try:
        with closing(backend.connect()) as connection:
            if not backend.execute(connection, tables, ()):
                yield None
            elif url is None:
                connection.isolation_level = "IMMEDIATE"  # the saver commits by itself
                yield SqliteSaver(connection, serde=_SERIALIZER)
            else:
                from langgraph.checkpoint.postgres import PostgresSaver

                yield PostgresSaver(connection, serde=_SERIALIZER)
    except backend.errors as problem:
        raise failure(backend, problem) from None
