"""The answers to an editor's questions about one document."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property

from lsprotocol import types

from playbind.diagnostics import PlaybindError
from playbind.editing.move import move, rename_heading, title_bounds
from playbind.editing.places import refuse_packaged
from playbind.editing.references import Target
from playbind.editing.revision import Revision
from playbind.editor.completion import complete, describe_key
from playbind.editor.describe import hover_text, outline
from playbind.editor.positions import Text
from playbind.editor.project import Project
from playbind.editor.symbols import Symbol, Use, declaration, symbol_at, uses
from playbind.workspace.discover import SourceFile

_KEY = re.compile(r"([\w-]+)[ \t]*:")


@dataclass
class Cursor:
    """A place in a document. It lasts for one request."""

    project: Project
    file: SourceFile
    position: types.Position

    @cached_property
    def text(self) -> Text:
        return self.project.text(self.file.path)

    @cached_property
    def offset(self) -> int:
        return self.text.offset(self.position)

    @cached_property
    def symbol(self) -> Symbol | None:
        graph = self.project.workspace.graph
        document = graph.documents.get(self.file.id)
        return symbol_at(graph, document, self.offset) if document else None

    @property
    def target(self) -> Target | None:
        """The one document or section that is meant here."""
        if not (symbol := self.symbol) or symbol.is_glob or not symbol.targets:
            return None
        return Target(symbol.targets[0].id) if symbol.in_id else symbol.targets[0]


def completion(at: Cursor) -> list[types.CompletionItem] | None:
    if (found := complete(at.project.workspace.graph, at.file, at.text.text, at.offset)) is None:
        return None
    span = at.text.span(found.start, found.end)
    kind = types.CompletionItemKind.Property if found.of_keys else types.CompletionItemKind.Value
    return [
        types.CompletionItem(
            text,
            kind=kind,
            detail=detail or None,
            text_edit=types.TextEdit(span, text + ": " * found.of_keys),
        )
        for text, detail in found.choices
    ]


def definition(at: Cursor) -> list[types.Location] | None:
    if at.symbol is None:
        return None
    workspace = at.project.workspace
    found = [declaration(workspace.graph, target) for target in at.symbol.targets]
    if at.symbol.file and workspace.files.kind(workspace.files.resolve(at.symbol.file) or "") == "file":
        found.append(Use(at.symbol.file, 0, 0))
    return _locations(at.project, found)


def references(at: Cursor, *, with_declaration: bool) -> list[types.Location]:
    """Away from any reference or heading, it is this document that is meant."""
    workspace = at.project.workspace
    target = at.target or Target(at.file.id)
    if target.id not in workspace.graph.index:
        return []
    own = [declaration(workspace.graph, target)] if with_declaration else []
    return _locations(at.project, [*own, *uses(workspace, target)])


def hover(at: Cursor) -> types.Hover | None:
    if not (symbol := at.symbol) or not symbol.targets:
        return None
    start, end, text = symbol.start, symbol.end, ""
    key = _KEY.match(at.text.text, start) if symbol.targets == (Target(at.file.id),) else None
    if key and at.offset < key.end() and (text := describe_key(key[1])):
        end = key.end(1)
    text = text or hover_text(at.project.workspace, symbol.targets)
    return types.Hover(types.MarkupContent(types.MarkupKind.PlainText, text), at.text.span(start, end))


def symbols(at: Cursor) -> list[types.DocumentSymbol] | None:
    document = at.project.workspace.graph.documents.get(at.file.id)
    return outline(document, at.text) if document else None


def flat_symbols(
    uri: str, nested: Sequence[types.DocumentSymbol], container: str | None = None
) -> Iterator[types.SymbolInformation]:
    """For an editor that shows no tree."""
    for one in nested:
        location = types.Location(uri, one.range)
        yield types.SymbolInformation(
            name=one.name, kind=one.kind, location=location, container_name=container
        )
        yield from flat_symbols(uri, one.children or (), one.name)


def prepare_rename(at: Cursor) -> types.PrepareRenamePlaceholder | None:
    if not (at.symbol and (target := at.target)):
        return None
    document = at.project.workspace.graph.documents[target.id]
    refuse_packaged(document.source)
    name = target.id if target.slug is None else document.text[slice(*title_bounds(document, target.slug))]
    start, end = min(at.symbol.start, at.offset), max(at.symbol.end, at.offset)
    return types.PrepareRenamePlaceholder(at.text.span(start, end), " ".join(name.split()))


def rename(at: Cursor, name: str) -> Revision:
    workspace = at.project.workspace
    if (target := at.target) is None:
        remedy = "put the cursor on a reference, a link or a heading"
        raise PlaybindError("cannot-rename", "there is nothing to rename here", remedy)
    if target.slug is not None:
        return rename_heading(workspace, target.id, target.slug, name).revision
    return move(workspace, workspace.graph.index[target.id].source, name).revision


def _locations(project: Project, found: Sequence[Use]) -> list[types.Location]:
    text = cache(project.text)
    return [types.Location(project.uri_of(path), text(path).span(start, end)) for path, start, end in found]
