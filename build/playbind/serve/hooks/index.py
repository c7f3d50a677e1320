"""Find the rules for some files without reading all of them, through an index in the state folder.

The file has a line of JSON that lists the documents, and then two for each: what decides whether it comes,
and the document. It is only a cache. One that is stale or damaged is made again, and one that came with a
checkout has another name.
"""

import json
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

from playbind import __version__
from playbind.base.globs import path_keys
from playbind.base.paths import state_path
from playbind.base.settings import Settings
from playbind.base.state import local_stamp, write_private
from playbind.deliver.paths import Paths
from playbind.format.bundle import Document, RuntimeSettings, make_bundle
from playbind.format.record import read_record
from playbind.serve.hooks.sources import if_unchanged

if TYPE_CHECKING:
    from playbind.deliver.select import Selection

_LAYOUT = 4


class Index:
    def __init__(self, head: dict[str, Any], body: BinaryIO, tool: str) -> None:
        self.id: str = head["id"]  # new whenever it is made again
        # What the tool has in its own files: by id the folder of the entry file, and the ids in rule files.
        self.in_entry_files: dict[str, str] = head["in_entry_files"]
        self.in_rule_files: list[str] = head["in_rule_files"]
        self._head, self._body, self._start, self._tool = head, body, body.tell(), tool

    @cached_property
    def settings(self) -> RuntimeSettings:
        return read_record(RuntimeSettings, self._head["settings"])

    def numbers(self, files: Sequence[str]) -> list[int]:
        """The documents that these files bring. Equal lists mean equal selections."""
        paths = Paths(tuple(files))
        keys = {key for file in files for key in path_keys(file)}
        pending = [number for key in keys for number in self._head["keys"].get(key, ())]
        applies: dict[int, bool] = {}
        while pending:
            number = pending.pop()
            if number not in applies:
                facts = json.loads(self._seek(number).readline())
                applies[number] = not facts["applies_to"] or paths.touch(facts["applies_to"])
                if applies[number]:
                    pending += facts["needs"]
        return sorted(number for number in applies if applies[number])

    def select(self, files: Sequence[str]) -> "Selection":
        """The prefix and the `always` documents for these files, as a call with their paths would get."""
        return self._select(self.numbers(files), Paths(tuple(files)))

    def select_ids(self, ids: Iterable[str]) -> "Selection":
        """The prefix and these exported documents, whatever their globs."""
        return self._select([self._head["exported"][id] for id in ids], None)

    def _select(self, numbers: Sequence[int], paths: Paths | None) -> "Selection":
        from playbind.deliver.select import Context, select_text

        bundle, documents = make_bundle(prefix=self._head["prefix"], requires={}, documents=()), []
        for number in sorted({*range(bundle.prefix), *numbers}):
            facts = json.loads(self._seek(number).readline())
            documents.append(read_record(Document, json.loads(self._body.readline())))
            bundle.requires[documents[-1].id] = facts["requires"]
        bundle.documents = tuple(documents)
        return select_text([bundle], Context(paths=paths, tool=self._tool))

    def _seek(self, number: int) -> BinaryIO:
        self._body.seek(self._start + self._head["offsets"][number])
        return self._body


@contextmanager
def open_index(settings: Settings, tool: str) -> Iterator[Index]:
    root = settings.root
    file = state_path(root, f"hooks/{tool}-{local_stamp(root, 'index', lasting=False)}.index")
    made_for = [__version__, _LAYOUT, settings.dist]
    with _opened(file) as body:
        head = _read_head(body)
        sources = None
        if head and head["made_for"] == made_for:
            sources = if_unchanged(root, head["sources"])
        if head and sources:
            if sources == head["sources"]:
                try:
                    yield Index(head, body, tool)
                except ValueError:
                    _discard(file)  # a damaged document: the next event makes the index again
                    raise
                return
            head["sources"], records = sources, body.read()
        else:
            from playbind.serve.hooks.indexing import make_index

            head, records = make_index(settings, tool)
            head["made_for"] = made_for
    _save(file, json.dumps(head).encode() + b"\n" + records)
    yield Index(head, BytesIO(records), tool)


def _opened(file: Path) -> BinaryIO:
    try:
        return file.open("rb")
    except OSError:
        return BytesIO()


def _read_head(body: BinaryIO) -> dict[str, Any] | None:
    with suppress(ValueError, LookupError, TypeError):
        head: dict[str, Any] = json.loads(body.readline())
        if body.tell() + head["offsets"][-1] == os.fstat(body.fileno()).st_size:
            return head
    return None


def _save(file: Path, data: bytes) -> None:
    """Whole or not at all, since other hooks are reading it. If that fails, the next one tries again."""
    with suppress(OSError):
        for old in file.parent.glob(f"{file.name.partition('-')[0]}-*.index"):
            if old != file:
                _discard(old)
        write_private(file, data)


def _discard(file: Path) -> None:
    with suppress(OSError):
        file.unlink()
