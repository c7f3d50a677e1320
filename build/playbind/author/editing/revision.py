"""A proposed change to documents. It is tried in memory, and refused if agents would lose text."""

import json
import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

from playbind.author.editing.references import Target
from playbind.base.diagnostics import Diagnostic, Place, PlaybindError
from playbind.base.files import Edits
from playbind.compile.graph import Graph
from playbind.compile.order import inclusions_of, select_in
from playbind.compile.workspace import Workspace
from playbind.deliver.paths import Paths, without_paths
from playbind.deliver.select import Choice, Context
from playbind.format.document import DocumentInfo
from playbind.format.markdown.rewrite import Edit

_LINE_END = re.compile(r"\r\n?|\n")


@dataclass(frozen=True)
class Revision:
    """An editor applies these one by one. Everyone else takes them as `edits`."""

    # By the document's id before the change. Offsets count into its normal form. A list may be empty.
    changes: Mapping[str, Sequence[Edit]] = field(default_factory=dict)
    moves: Mapping[str, str] = field(default_factory=dict)  # real paths, from old to new
    created: Mapping[str, bytes] = field(default_factory=dict)
    created_from: str = ""  # the file that held the text of the new ones

    def edits(self, workspace: Workspace) -> Edits:
        """Text is written to its new place before it leaves the old one, so a killed run loses none."""
        files, sources = workspace.files, workspace.scan.sources
        changed = {
            sources[id].file.path: apply_to_bytes(sources[id].data, changes)
            for id, changes in self.changes.items()
            if changes
        }
        moved = {new: changed.pop(old, b"") or files.read(old) for old, new in self.moves.items()}
        origins = dict.fromkeys(self.created, self.created_from)
        origins |= {new: old for old, new in self.moves.items()}
        return Edits({**self.created, **moved, **changed}, tuple(self.moves), origins=origins)


def apply_to_text(text: str, changes: Iterable[Edit]) -> str:
    """The changes do not overlap."""
    parts, done = list[str](), 0
    for start, end, new in sorted(changes):
        parts += text[done:start], new
        done = end
    return "".join(parts) + text[done:]


def apply_to_bytes(data: bytes, changes: Iterable[Edit]) -> bytes:
    """Makes changes to a file's normal form in the file itself, which keeps its encoding and line ends."""
    codec = _codec(data)
    typed, ending = data.decode(codec), line_end(data)
    mark = typed.startswith("\ufeff")
    # Where the normal form has each line end that is a character longer in the file.
    pairs = [match.start() - mark - count for count, match in enumerate(re.finditer("\r\n", typed))]

    def at(offset: int) -> int:
        return mark + offset + bisect_left(pairs, offset)

    changes = [Edit(at(start), at(end), new.replace("\n", ending)) for start, end, new in changes]
    if any(new and start > len(typed) for start, _, new in changes):  # the last line has no end yet
        typed += ending
    return apply_to_text(typed, changes).encode(codec)


def line_end(data: bytes) -> str:
    """That of the file's first line."""
    match = _LINE_END.search(data.decode(_codec(data)))
    return match[0] if match else "\n"


def _codec(data: bytes) -> str:
    """The encoding that `base.text` reads, in the form that leaves a byte-order mark in the text."""
    codec = json.detect_encoding(data).removesuffix("-sig")
    if codec in ("utf-16", "utf-32"):
        return codec + ("-le" if data.startswith(b"\xff\xfe") else "-be")
    return codec


class Proven(NamedTuple):
    revision: Revision
    edits: Edits
    after: Workspace
    notes: tuple[str, ...] = ()  # what changes for agents, in sentences


def require_sound(workspace: Workspace) -> None:
    """A reference in a file that cannot be read could not be made to follow."""
    for problem in _errors(workspace.graph_diagnostics):
        message = f"the project has an error, so nothing was changed: {problem.message}"
        place = Place(problem.path, problem.line, problem.column, problem.width)
        raise PlaybindError(problem.code, message, problem.help, place)


def refuse_new_errors(before: Iterable[Diagnostic], after: Iterable[Diagnostic]) -> None:
    known = Counter(problem.code for problem in _errors(before))
    for problem in _errors(after):
        known[problem.code] -= 1
        if known[problem.code] < 0:
            message = f"nothing was changed, since {problem.path or 'the project'} would then have an error: "
            raise PlaybindError(problem.code, message + problem.message, problem.help)


def prove(workspace: Workspace, revision: Revision, follow: Callable[[Target], Target | None]) -> Proven:
    """`follow` says where a section's own text goes, or the text above the headings (whose slug is None).

    It gives None for text that is meant to reach fewer activities.
    """
    edits = revision.edits(workspace)
    after = workspace.with_edits(edits)
    refuse_new_errors(workspace.diagnostics, after.diagnostics)
    had, has = _delivered(workspace.graph), _delivered(after.graph)
    for id, parts in had.items():
        own = has.get((follow(Target(id)) or Target(id)).id, set())
        for part in parts:
            moved = follow(part)
            if moved and moved not in own and moved not in has[""]:
                who = f'"{id}"' if id else "a call by paths alone"
                message = f'nothing was changed, since {who} would no longer get "{part}"'
                raise PlaybindError("would-lose-text", message, "make this change by hand")
    return Proven(revision, edits, after)


def _delivered(graph: Graph) -> dict[str, set[Target]]:
    """What every call can get, under "", and what each entry point requires, by its id."""
    contexts = {"": Context(any_moment=True)}
    for entry in graph.entries.values():
        contexts[entry.id] = Context([entry.id], required_only=True)
    return {id: set(parts_chosen(graph, select_in(graph, context))) for id, context in contexts.items()}


def parts_chosen(graph: Graph, choice: Choice) -> Iterator[Target]:
    for id, slugs in (*choice.prefix.items(), *choice.rest.items()):
        for slug in slugs:
            yield from parts_of(graph, Target(id, slug))


def parts_of(graph: Graph, target: Target) -> list[Target]:
    """Each section that a reference brings, and for a whole document the text above its headings."""
    document = graph.index[target.id]
    if target.slug is None:
        return [target, *(Target(target.id, slug) for slug in document.headings)]
    span = document.section(target.slug)
    return [Target(target.id, slug) for slug, block in document.headings.items() if block in span]


def _errors(diagnostics: Iterable[Diagnostic]) -> list[Diagnostic]:
    return sorted(diagnostic for diagnostic in diagnostics if diagnostic.severity == "error")


class CallTokens:
    """Counts the documents that a call gets, by the rule that answers agents."""

    def __init__(self, workspace: Workspace) -> None:
        self._graph = workspace.graph
        self._count = cache(workspace.bundler.tokens)

    def of(self, entry: DocumentInfo | None, path: str | None = None) -> int:
        """For this entry point, or for none."""
        paths = Paths(files=(path,)) if path else without_paths(self._graph.settings.scoped_rules)
        choice = select_in(self._graph, Context([entry.id] if entry else [], paths))
        return sum(map(self._count, inclusions_of(self._graph, choice)))
