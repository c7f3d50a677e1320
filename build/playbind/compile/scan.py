"""One reading of all that a build depends on."""

import posixpath
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

from playbind.base.diagnostics import Diagnostic, Place, PlaybindError, error
from playbind.base.files import Files, read_text
from playbind.base.fingerprint import digest
from playbind.base.settings import Settings
from playbind.base.vocabulary import MAX_FILE_BYTES
from playbind.compile.discover import Personal, SourceFile, discover
from playbind.compile.ignored import Ignores

if TYPE_CHECKING:
    from playbind.compile.cache import Cache
    from playbind.format.document import Document, Parsed
    from playbind.format.info import DocumentInfo


Value = TypeVar("Value")


class Outdated(PlaybindError):
    """A file that was left unread, on the word of its stamp, changed before it was needed."""

    def __init__(self, path: str) -> None:
        super().__init__(
            "file-changed", f"{path} changed while playbind was at work", "run the command again"
        )


class OnDemand(Mapping[str, Value]):
    """A mapping whose values are made when they are asked for."""

    def __init__(self, keys: Collection[str], make: Callable[[str], Value]) -> None:
        self._keys, self._make = keys, make

    def __getitem__(self, key: str) -> Value:
        if key not in self._keys:
            raise KeyError(key)
        return self._make(key)

    def __contains__(self, key: object) -> bool:
        return key in self._keys

    def __iter__(self) -> Iterator[str]:
        return iter(self._keys)

    def __len__(self) -> int:
        return len(self._keys)


@dataclass(repr=False)
class Source:
    """One version of one file. Whatever is worked out from it holds for as long as `digest` does."""

    file: SourceFile
    digest: str
    stamp: str | None
    files: Files = field(compare=False, repr=False)
    index_line: bytes = b""  # from `write_entry`; empty until the file has been parsed

    def __getstate__(self) -> dict[str, object]:
        """A worker gets the very bytes that were hashed, and nothing that was worked out from them."""
        return {"file": self.file, "data": self.data}

    @cached_property
    def data(self) -> bytes:
        data = read_source(self.files, self.file)
        if isinstance(data, Diagnostic) or digest(data) != self.digest:
            raise Outdated(self.file.source)
        return data

    @cached_property
    def parsed(self) -> "Parsed":
        from playbind.format.parse import parse_document

        document, diagnostics = parse_document(self.file.id, self.file.source, self.data)
        if document:
            document = _in_place(document, self.file)
        if document and document.has_checks:
            from playbind.checks.examples import check_diagnostics

            diagnostics += check_diagnostics(document)
        return document, diagnostics

    @cached_property
    def indexed(self) -> tuple["DocumentInfo | None", list[Diagnostic]]:
        from playbind.compile.index import read_entry

        return read_entry(self.file, self.index_line)


def _in_place(document: "Document", file: SourceFile) -> "Document":
    """With the keys that follow from where it lies, so that no later stage or reader need know of that."""
    from playbind.base.globs import within
    from playbind.format.front_matter.keys import KEYS

    typed, values = document.front_matter.values, dict[str, Any]()
    if file.scope and document.kind in KEYS["applies_to"].kinds:
        values["applies_to"] = list(within(file.scope, typed.get("applies_to", ())))
    if file.scope and not document.is_entry:
        values["always"] = typed.get("always", not document.required_by)
    if file.package and isinstance(typed.get("imported_from"), dict):
        # Those files lie in another repository, and are not the project's.
        values["imported_from"] = {
            f"{file.package}:{posixpath.normpath(f'/{path}')}": hash
            for path, hash in typed["imported_from"].items()
        }
    if file.personal:
        values["layer"] = "user"
        if document.domain:  # which could break what a team's activity allows
            values["domain"] = None
    if not (values or file.scope):
        return document
    return replace(document.with_values(values), scope=file.scope)


@dataclass(frozen=True, eq=False, repr=False)
class Scan:
    settings: Settings
    sources: Mapping[str, Source]  # by id, in id order
    folders: tuple[str, ...] = ()  # that hold them
    unreadable: tuple[SourceFile, ...] = ()
    diagnostics: tuple[Diagnostic, ...] = ()
    team_schema: str = ""
    # By source: the lock, and the packages' files that are not documents.
    locked: Mapping[str, Source] = field(default_factory=dict)
    # As in a `Discovery`.
    personal: Personal = field(default_factory=Personal)
    ignores: Ignores = field(default_factory=Ignores)
    uncommitted: str = ""

    @cached_property
    def key(self) -> str:
        """Under the same settings and compiler, equal keys mean equal results."""
        inputs = (*self.sources.values(), *self.locked.values())
        versions = [f"{source.file.source}\0{source.digest}{source.file.personal}" for source in inputs]
        scopes = sorted({source.file.scope for source in self.sources.values()})
        rest = ascii((self.diagnostics, self.team_schema, self.settings.lines, scopes, self.uncommitted))
        return digest("\0".join([rest, *versions]).encode(errors="replace"))


def scan(files: Files, settings: Settings, known: "Cache", *, committed: bool = False) -> Scan:
    """`committed`: these files are a commit's, so what git ignores today has no say."""
    discovery = discover(files, settings, None if committed else known.ignores)
    sources, diagnostics = read_sources(files, discovery.files, known.sources)
    locked, unreadable = read_sources(files, discovery.locked, known.locked)
    path = settings.front_matter_schema
    return Scan(
        settings,
        sources,
        discovery.folders,
        tuple(file for file in discovery.files if file.id not in sources),
        (*discovery.diagnostics, *diagnostics, *unreadable),
        read_text(files, path, settings.place("front_matter_schema")) if path else "",
        locked,
        discovery.personal,
        discovery.ignores,
        discovery.uncommitted,
    )


def read_sources(
    files: Files, wanted: Iterable[SourceFile], known: Mapping[str, Source]
) -> tuple[dict[str, Source], list[Diagnostic]]:
    """By id, with an error for each that cannot be read. `known` are from an earlier reading."""
    sources, diagnostics = {}, []
    for file in wanted:
        source = _source(files, file, known.get(file.id))
        if isinstance(source, Diagnostic):
            diagnostics.append(source)
        else:
            sources[file.id] = source
    return sources, diagnostics


def rescan(files: Files, earlier: Scan, paths: Collection[str]) -> Scan | None:
    """`earlier` with the files at these real paths read again, or None unless each was and is a source."""
    sources = dict(earlier.sources)
    left = set(paths)
    for id, known in earlier.sources.items():
        if known.file.path in paths:
            source = _source(files, known.file, known)
            if isinstance(source, Diagnostic):
                return None
            sources[id] = source
            left.discard(known.file.path)
    if left or any(files.kind(path) != "file" for path in paths):
        return None
    return replace(earlier, sources=sources)


def read_source(files: Files, file: SourceFile) -> bytes | Diagnostic:
    """At most one byte more than the limit: enough for the parser to refuse the file."""
    try:
        return files.read(file.path, MAX_FILE_BYTES + 1)
    except OSError as problem:
        message = f"cannot read this file: {problem.strerror}"
        return error(
            "unreadable", Place(file.source, width=0), message, "check its permissions, or delete it"
        )


def _source(files: Files, file: SourceFile, known: Source | None) -> Source | Diagnostic:
    known = known if known and known.file == file else None
    stamp = files.stamp(file.path)
    if known and stamp and stamp == known.stamp:
        return known
    data = read_source(files, file)
    if isinstance(data, Diagnostic):
        return data
    source = Source(file, digest(data), stamp, files)
    if known and known.digest == source.digest:
        vars(source).update(vars(known), stamp=stamp, files=files)
    source.data = data
    return source
