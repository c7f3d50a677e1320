"""What a rule is, and what a rule about the whole project is given.

A cached value is made of JSON's types, bytes and diagnostics. Tuples come back from the disk as lists.

`check_document` sees one document and the settings, so its diagnostics are cached with that document.
`check_project` runs every time, and so parses nothing: it works from the index and from cached facts.
"""

import json
import posixpath
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property, lru_cache
from typing import Any, NamedTuple, TypeVar
from unicodedata import normalize

from playbind.author.lint.page import Page
from playbind.base.diagnostics import Diagnostic, from_cache, to_cache
from playbind.base.files import Files
from playbind.base.fingerprint import digest
from playbind.base.globs import BadGlob, Pattern, parse, path_matches
from playbind.base.paths import INSTALLED_FOLDERS, STATE_FOLDER, is_git_folder
from playbind.base.settings import Settings
from playbind.compile.cache import read_cache_file, write_cache_file
from playbind.compile.calls import select_in
from playbind.compile.graph import Graph
from playbind.compile.order import Head, Inclusion
from playbind.compile.scan import Source
from playbind.compile.tree import document_json
from playbind.compile.workers import map_sources
from playbind.compile.workspace import Workspace
from playbind.deliver.select import Context
from playbind.format.info import DocumentInfo

_NAME = "lint"
# No id or name is empty, so an object with this key stands for bytes or a diagnostic.
_TAG = ""


class Record(NamedTuple):
    """All that lint knows of one version of one document."""

    source: str
    digest: str
    diagnostics: list[Diagnostic]
    silenced: list[str]
    facts: dict[str, Any]


@dataclass
class LintCache:
    """It holds for one set of settings."""

    records: dict[str, Record] = field(default_factory=dict)  # by id
    results: dict[str, Any] = field(default_factory=dict)  # see `Project.remember`
    states: dict[str, Any] = field(default_factory=dict)  # by rule, for one that updates its last answer
    unsaved: dict[str, Any] = field(default_factory=dict)  # what is quicker to make than to load
    news: int = 0  # how much has been worked out since it was loaded or saved


def load_lint_cache(settings: Settings) -> LintCache:
    if (body := read_cache_file(settings, _NAME)) is None:
        return LintCache()
    head = body[: body.index(b"\n") + 1]
    blob = lru_cache(None)(lambda offset, size: body[len(head) + offset : len(head) + offset + size])

    def revive(value: dict[str, Any]) -> Any:
        if (row := value.get(_TAG)) is None:
            return value
        return blob(*row) if len(row) == 2 else from_cache(row)

    records, results, states = json.loads(head, object_hook=revive)
    return LintCache({id: Record._make(row) for id, row in records.items()}, results, states)


def save_lint_cache(settings: Settings, cache: LintCache) -> None:
    """One line of JSON, and after it the bytes, each once."""
    offsets: dict[bytes, int] = {}
    size = 0

    def tagged(value: bytes | Diagnostic) -> dict[str, Any]:
        nonlocal size
        if isinstance(value, Diagnostic):
            return {_TAG: to_cache(value)}
        if value not in offsets:
            offsets[value], size = size, size + len(value)
        return {_TAG: (offsets[value], len(value))}

    head = json.dumps([cache.records, cache.results, cache.states], default=tagged, separators=(",", ":"))
    write_cache_file(settings, _NAME, b"".join([head.encode(), b"\n", *offsets]))
    cache.news = 0


class Tree:
    """Each folder is listed once. Paths are in NFC."""

    def __init__(self, files: Files) -> None:
        self._files = files
        self._names: dict[str, Mapping[str, str]] = {}
        self._matched: dict[tuple[str, bool], bool] = {}
        self._folded: dict[str, dict[str, str]] = {}
        self._counts: dict[str, int] = {}
        self._inside: dict[str, bool] = {}

    @property
    def files(self) -> list[str]:
        """The files and symbolic links, sorted."""
        return self._walk[0]

    def is_inside(self, path: str) -> bool:
        if path not in self._inside:
            self._inside[path] = path.split("/")[0] != ".." and self._files.resolve(path) is not None
        return self._inside[path]

    def names(self, folder: str) -> Mapping[str, str]:
        """Each name in a folder, with the file system's own spelling of it."""
        if folder not in self._names:
            try:
                real = self._files.resolve(self.stored(folder))
                listed = {} if real is None else self._files.list(real)
            except OSError:
                listed = {}
            self._names[folder] = {normalize("NFC", name): name for name in sorted(listed)}
        return self._names[folder]

    def stored(self, path: str) -> str:
        """The path as the file system spells its accents."""
        folder, name = posixpath.split(path)
        if path.isascii() or not name:
            return path
        return posixpath.join(self.stored(folder), self.names(folder).get(name, name))

    def spelling(self, path: str) -> str | None:
        """The path in its true case. Asking whether it exists would ignore case on Windows and macOS."""
        real = ""
        for part in path.split("/") if path != "." else ():
            names = self.names(real)
            if part not in names and real not in self._folded:
                self._folded[real] = {name.lower(): name for name in reversed(list(names))}
            name = part if part in names else self._folded[real].get(part.lower())
            if name is None:
                return None
            real = posixpath.join(real, name)
        return real or "."

    def has_match(self, glob: str, *, anchored: bool) -> bool:
        """False only if it is sure that the glob matches no file or folder."""
        if (glob, anchored) not in self._matched:
            try:
                patterns = parse(normalize("NFC", glob), anchored)
                found = any(segment.head in self._walk[2] for one in patterns for segment in one) or any(
                    path_matches([normalize("NFC", glob)], path, anchored=anchored)
                    for one in patterns
                    for path in self._candidates(one)
                )
            except BadGlob:
                found = True  # the compiler reports it
            self._matched[glob, anchored] = found
        return self._matched[glob, anchored]

    def _candidates(self, pattern: Pattern) -> Iterator[str]:
        """The paths that hold the pattern's rarest plain text, so that a glob is not tried on every path."""
        words = [word for segment in pattern for word in (segment.head, segment.tail) if word]
        if any(not segment.middle and segment.head not in self._all_names for segment in pattern):
            return
        text, end = self._text, 0
        word = min(words, key=self._count, default="")
        while end < len(text) and (at := text.find(word, end)) >= 0:
            start, end = text.rfind("\0", 0, at) + 1, text.index("\0", at) + 1
            yield text[start : end - 1]

    def _count(self, word: str) -> int:
        if word not in self._counts:
            self._counts[word] = self._text.count(word)
        return self._counts[word]

    @cached_property
    def _text(self) -> str:
        return "".join(f"{path}\0" for paths in self._walk[:2] for path in paths)

    @cached_property
    def _all_names(self) -> set[str]:
        return set(self._text.replace("\0", "/").split("/"))

    @cached_property
    def _walk(self) -> tuple[list[str], list[str], set[str]]:
        """The files, the folders, and the names of the links and folders that were not entered."""
        files, folders, closed = [], [""], set()
        for folder in folders:
            try:
                listed = self._files.list(folder)
            except OSError:
                listed = None
            if listed is None or (folder and "pyvenv.cfg" in listed):
                closed.add(posixpath.basename(folder))
                continue
            start = f"{folder}/" if folder else ""
            for name, kind in listed.items():
                if kind == "link" or name in INSTALLED_FOLDERS:
                    closed.add(normalize("NFC", name))
                if kind != "folder":
                    files.append(normalize("NFC", start + name))
                elif name not in (*INSTALLED_FOLDERS, STATE_FOLDER) and not is_git_folder(name):
                    folders.append(start + name)
        return sorted(files), [normalize("NFC", folder) for folder in folders[1:]], closed - {""}


Value = TypeVar("Value")


@dataclass(frozen=True)
class Project:
    """Its graph may have errors, so a rule counts on nothing that they break."""

    workspace: Workspace
    tree: Tree
    cache: LintCache
    today: date
    stale_days: int
    unknown_files: Mapping[str, Sequence[str]]  # by path, the tools that read it
    results: dict[str, Any] = field(default_factory=dict)  # those that this run has used

    @cached_property
    def graph(self) -> Graph:
        return self.workspace.graph

    @property
    def head(self) -> Head:
        return self.workspace.bundler.head

    @property
    def documents(self) -> Iterable[DocumentInfo]:
        return self.graph.index.values()

    def of_kind(self, kind: str) -> Iterator[DocumentInfo]:
        return (document for document in self.documents if document.kind == kind)

    @cached_property
    def by_source(self) -> dict[str, DocumentInfo]:
        return {document.source: document for document in self.documents}

    @cached_property
    def reached(self) -> dict[str, set[str | None]]:
        """All that any call can get: one may name every path, and come from a tool that gets everything."""
        roots = [document.id for document in self.documents if document.is_entry or document.always]
        # Most edits change no requirement.
        inputs, wanted = self.cache.unsaved.get("reached", (None, {}))
        if inputs != (roots, self.graph.requires):
            choice = select_in(self.graph, Context(roots))
            wanted = {id: choice.slugs(id) for id in choice.reasons}
            self.cache.unsaved["reached"] = (roots, self.graph.requires), wanted
        return dict(wanted)

    def facts(self, fact: Callable[..., Value], ids: Iterable[str], *arguments: object) -> dict[str, Value]:
        """By id, `fact(page, *arguments)`. Each is cached with its document, and must depend on no other."""
        name, records, sources = fact_name(fact, *arguments), self.cache.records, self.workspace.scan.sources
        known = {id: records[id].facts for id in ids}
        if missing := [id for id, facts in known.items() if name not in facts]:
            jobs = [(sources[id], (fact, self.graph.settings, arguments)) for id in missing]
            values = map_sources(_work_out, jobs, "Linting", self.workspace.progress)
            for id, value in zip(missing, values, strict=True):
                known[id][name] = value
            self.cache.news += len(missing)
        return {id: facts[name] for id, facts in known.items()}

    def fact(self, fact: Callable[..., Value], id: str, *arguments: object) -> Value:
        return self.facts(fact, [id], *arguments)[id]

    def remember(self, inputs: object, work: Callable[[], Value]) -> Value:
        """What `work` gave in the last run. `inputs` are a name for it, and all that it depends on."""
        key = digest(ascii(inputs).encode())[:32]
        if key not in self.cache.results:
            self.cache.results[key] = work()
            self.cache.news += 1
        value: Value = self.results.setdefault(key, self.cache.results[key])
        return value

    def tokens(self, inclusion: Inclusion) -> int:
        """The estimate that a bundle gives for it."""
        spec = self.workspace.bundler.spec(inclusion)
        return self.fact(_tokens, spec.id, spec.slugs, spec.bundled_links)


def fact_name(fact: Callable[..., object], *arguments: object) -> str:
    return f"{fact.__module__.rpartition('.')[2]}.{fact.__name__}{ascii(arguments) if arguments else ''}"


def _work_out(source: Source, job: tuple[Callable[..., Value], Settings, tuple[object, ...]]) -> Value:
    (fact, settings, arguments), document = job, source.parsed[0]
    assert document, "the index holds only what can be parsed"
    return fact(Page(document, settings), *arguments)


def _tokens(page: Page, slugs: Sequence[str] | None, bundled_links: Sequence[str]) -> int:
    return int(document_json(page.document, slugs, bundled_links)["tokens"])


class Rule(NamedTuple):
    check_document: Callable[[Page], Iterable[Diagnostic]] | None
    check_project: Callable[[Project], Iterable[Diagnostic]] | None
    # Those that `check_project` needs of every document, which are gathered while it is parsed anyway.
    facts: tuple[Callable[[Page], Any], ...]
