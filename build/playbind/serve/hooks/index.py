"""Find the rules and checks that concern an event, without reading all of them.

The index is a file of JSON rows, after a first line that says which rows go with each path and command. It is
only a cache. One that is stale or damaged is made again, and one that came with a checkout has another name.
"""

from __future__ import annotations

import json
from collections.abc import Container, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from mmap import ACCESS_READ, mmap
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from playbind import __version__
from playbind.base.globs import FileIndex, path_keys
from playbind.base.paths import state_path
from playbind.base.state import local_stamp, write_private
from playbind.checks.rules import Check
from playbind.format.record import read_record

if TYPE_CHECKING:
    from playbind.current import Current
    from playbind.deliver.select import Choice, Context, Selection
    from playbind.format.bundle import RuntimeSettings

_LAYOUT = 6


class IndexEntry(NamedTuple):
    """What `select` reads of a document, and the rows of those that it requires. Its text is the next row."""

    id: str
    always: bool
    applies_to: Sequence[str]
    send_when: Mapping[str, Sequence[str]]
    agent_tools: Sequence[str]
    layer: str
    requires: Sequence[str]
    required_rows: Sequence[int]


class Index:
    def __init__(self, data: bytes | mmap, file: Path, tool: str) -> None:
        self._data, self._file, self._tool = data, file, tool
        self.known: Container[str] = ()  # ids that a caller need not hear of, which often spares `select`
        self._start = data.find(b"\n") + 1
        self._head: dict[str, Any] = json.loads(data[: self._start])

    def is_whole_and_for(self, made_for: str) -> bool:
        is_whole = self._start + self._head["offsets"][-1] == len(self._data)
        return bool(is_whole and self._head["made_for"] == made_for)

    @property
    def has_checks(self) -> bool:
        return bool(self._head["checks"])

    @property
    def concerns_files(self) -> bool:
        return any(self._head[table] for table in ("rules_by_path", "edits_by_path", "checks_by_path"))

    def for_paths(self, paths: Sequence[str]) -> tuple[str, ...]:
        """Like the next three, this gives references: ids, with `#slug` for a section."""
        return self._references(self._by_path("rules_by_path", paths), paths)

    def for_edit(self, added: Mapping[str, str]) -> tuple[str, ...]:
        files, references = FileIndex(added), list[str]()
        for row in sorted(self._by_path("edits_by_path", added)):  # each with its own files, to stay linear
            paths = list(files.matching(IndexEntry(*self._read(row)).applies_to or ["**"]))
            references += self._references([row], paths, edit={path: added[path] for path in paths})
        return tuple(references)

    def for_command(self, command: str) -> tuple[str, ...]:
        return self._references(self._by_command("rules_by_command", command), (), command=command)

    def for_failure(self, output: str) -> tuple[str, ...]:
        return self._references(self._head["failures"], (), failure=output)

    def watches_text_in(self, path: str) -> bool:
        return bool(self._by_path("edits_by_path", [path]))

    def checks_for_paths(self, paths: Iterable[str]) -> list[Check]:
        return self._checks(self._by_path("checks_by_path", paths))

    def checks_for_command(self, command: str) -> list[Check]:
        return self._checks(self._by_command("checks_by_command", command))

    def selection(self, references: Iterable[str]) -> Selection:
        """The prefix, and then these."""
        from playbind.deliver.paths import Paths
        from playbind.deliver.select import Context, chosen_text, split_reference
        from playbind.format.bundle import Document, make_bundle

        context, prefix = Context(paths=Paths(), tool=self._tool), self._head["prefix"]
        choice = self._select([], context)
        rows = set(prefix)
        for reference in references:
            id, slug = split_reference(reference, self._rows)
            if id in self._rows:  # a reference may be older than the build
                choice.rest.setdefault(id, set()).add(slug)
                rows.add(self._rows[id])
        documents = tuple(read_record(Document, self._read(row + 1)) for row in sorted(rows))
        return chosen_text(
            [make_bundle(prefix=len(prefix), requires={}, documents=documents)], choice, context
        )

    @cached_property
    def ids(self) -> dict[str, str]:
        """By source."""
        return dict(self._read(self._head["ids"]))

    @cached_property
    def settings(self) -> RuntimeSettings:
        from playbind.format.bundle import RuntimeSettings

        return read_record(RuntimeSettings, self._head["settings"])

    @cached_property
    def _rows(self) -> dict[str, int]:
        return dict(self._read(self._head["rows"]))

    def _by_path(self, table: str, paths: Iterable[str]) -> set[int]:
        keys = {key for path in paths for key in path_keys(path)}
        return {row for key in keys for row in self._head[table].get(key, ())}

    def _by_command(self, table: str, command: str) -> set[int]:
        """Only by the words that the text holds, since to parse it takes as long as the rest of a hook."""
        from playbind.base.shell import words_named

        keys = self._head[table]
        named = words_named(command, {word for key in keys for word in key.split()})
        return {row for key in keys if named.issuperset(key.split()) for row in keys[key]}

    def _checks(self, rows: Iterable[int]) -> list[Check]:
        return [Check(*self._read(row)) for row in sorted(rows)]

    def _references(self, rows: Iterable[int], paths: Sequence[str], **moment: Any) -> tuple[str, ...]:
        entries = {row: IndexEntry(*self._read(row)) for row in rows}
        rows = [row for row, entry in entries.items() if entry.id not in self.known or entry.requires]
        if not rows:
            return ()
        from playbind.deliver.paths import Paths
        from playbind.deliver.select import Context

        choice = self._select(rows, Context(paths=Paths(tuple(paths)), tool=self._tool, **moment))
        return tuple(f"{id}#{slug}" if slug else id for id, slugs in choice.rest.items() for slug in slugs)

    def _select(self, rows: Iterable[int], context: Context) -> Choice:
        from playbind.deliver.select import select

        entries: dict[int, IndexEntry] = {}
        pending = [*self._head["prefix"], *rows]
        while pending:
            row = pending.pop()
            if row not in entries:
                entries[row] = IndexEntry(*self._read(row))
                pending += entries[row].required_rows
        documents = {entry.id: entry for entry in entries.values()}
        return select(documents, lambda id: documents[id].requires, context)

    def _read(self, row: int) -> Any:
        start, end = self._head["offsets"][row : row + 2]
        try:
            return json.loads(self._data[self._start + start : self._start + end])
        except ValueError:
            _discard(self._file)  # so that the next event makes it again
            raise


def open_index(current: Current, tool: str) -> Index:
    root, made_for = current.root, f"{__version__} {_LAYOUT} {current.id}"
    file = state_path(root, f"hooks/{local_stamp(root, 'index', lasting=False)}.index")
    with suppress(OSError, ValueError, LookupError, TypeError), file.open("rb") as stream:
        index = Index(mmap(stream.fileno(), 0, access=ACCESS_READ), file, tool)
        if index.is_whole_and_for(made_for):
            return index
    from playbind.serve.hooks.indexing import make_index

    data = make_index(current.playbook(), made_for)
    for old in file.parent.glob("*.index"):
        _discard(old)
    with suppress(OSError):
        write_private(file, data)
    return Index(data, file, tool)


def _discard(file: Path) -> None:
    with suppress(OSError):
        file.unlink()
