"""The answers to an editor's questions about one document."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

from lsprotocol import types

from playbind.author.editing.move import move, rename_heading, title_bounds
from playbind.author.editing.places import refuse_packaged
from playbind.author.editing.references import (
    Entry,
    Target,
    activities_of,
    activity_of,
    linking_to,
    links_of,
    resolver_for,
    targets_of,
    typed_lists,
)
from playbind.author.editing.revision import CallTokens, Revision, parts_of
from playbind.author.editor.completion import complete, describe_key
from playbind.author.editor.project import OpenProject, Text
from playbind.base.diagnostics import PlaybindError
from playbind.compile.discover import SourceFile
from playbind.compile.graph import REQUIRED_BY, Graph
from playbind.compile.order import Inclusion, select_in
from playbind.compile.references import Resolver
from playbind.compile.workspace import Workspace
from playbind.deliver.moments import describe_moment
from playbind.deliver.select import Context
from playbind.deliver.tokens import estimate_tokens
from playbind.format.document import SourceDocument


class Symbol(NamedTuple):
    start: int
    end: int
    targets: tuple[Target, ...]  # a glob may have several
    file: str = ""  # for a link to something that is not a document
    is_glob: bool = False
    in_id: bool = False  # the cursor is before the # of a section's reference


class Use(NamedTuple):
    source: str
    start: int
    end: int


def symbol_at(graph: Graph, document: SourceDocument, offset: int) -> Symbol | None:
    """A reference or a link; or else a heading's own section; or in the front matter, the document."""
    text = document.text
    for symbol in _mentions(graph, resolver_for(graph), document):
        if symbol.start <= offset <= symbol.end:
            return _part_at(text, symbol, offset)
    start, end = text.rfind("\n", 0, offset) + 1, text.find("\n", offset)
    for slug, index in document.headings.items():
        title = title_bounds(document, slug) if document.blocks[index].start <= offset else (-1, -1)
        if start <= title[1] and title[0] <= end:
            return Symbol(*title, (Target(document.id, slug),))
    if offset < len(document.front_matter.text) or start == 0:
        return Symbol(start, max(end, start), (Target(document.id),))
    return None


def uses(workspace: Workspace, target: Target) -> Iterator[Use]:
    """The references and links to a document or to any of its sections; or those that bring one section."""
    graph, resolver = workspace.graph, resolver_for(workspace.graph)
    ids = [document.id for document in linking_to(workspace, [graph.index[target.id].source])]
    for id, requirements in graph.requires.items():
        for requirement in requirements:
            if requirement.pointer != REQUIRED_BY:
                ids += [id] * (requirement.id == target.id)
            elif requirement.id == target.id:  # the activity does not say so itself
                yield Use(graph.index[id].source, 0, 0)
            elif id == target.id:
                ids.append(requirement.id)
    for id in sorted(set(ids)):
        document = graph.documents[id]
        for start, end, targets, *_ in _mentions(graph, resolver, document):
            named = [other for other in targets if other.id == target.id]
            if any(target.slug is None or target in parts_of(graph, other) for other in named):
                yield Use(document.source, start, end)


def declaration(graph: Graph, target: Target) -> Use:
    bounds = (0, 0) if target.slug is None else title_bounds(graph.documents[target.id], target.slug)
    return Use(graph.index[target.id].source, *bounds)


def _mentions(graph: Graph, resolver: Resolver, document: SourceDocument) -> Iterator[Symbol]:
    for typed in typed_lists(document):
        for entry in typed.entries if typed.key != "applies_to" else ():
            targets = tuple(_named(graph, resolver, document, typed.key, entry))
            yield Symbol(entry.start, entry.end, targets, is_glob=len(targets) > 1 or "*" in entry.text)
    by_source = {other.source: other for other in graph.index.values()} if document.marks else {}
    for mark, link in links_of(document):
        bounds = (mark.start, mark.end) if mark.kind == "reference" else (mark.target_start, mark.target_end)
        linked = by_source.get(link.path)
        if linked:
            yield Symbol(
                *bounds, (Target(linked.id, link.anchor if link.anchor in linked.headings else None),)
            )
        else:
            yield Symbol(*bounds, (), link.path)


def _named(
    graph: Graph, resolver: Resolver, document: SourceDocument, key: str, entry: Entry
) -> list[Target]:
    if key == "requires":
        return targets_of(resolver, document, entry.text)
    if key == "required_by":
        return [Target(activity.id) for activity in activities_of(graph, entry.text)]
    activity = activity_of(graph, resolver, document, entry.text)
    return [Target(activity.id)] if activity else []


def _part_at(text: str, symbol: Symbol, offset: int) -> Symbol:
    """In `rules/testing#speed`, the words before the # are the document, and those after it the section."""
    cut = text.rfind("#", symbol.start, symbol.end)
    if cut < 0 or all(target.slug is None for target in symbol.targets):
        return symbol
    return symbol._replace(start=cut) if offset >= cut else symbol._replace(end=cut, in_id=True)


_MOST_NAMED = 20


def hover_text(workspace: Workspace, targets: Sequence[Target]) -> str:
    """Plain text, so that nothing in a description is read as markup."""
    if len(targets) > 1:
        total = sum(_tokens(workspace, target) for target in targets)
        names = _some(list(map(str, targets)))
        return f"{len(targets):,} documents, about {total:,} tokens\n{names}"
    (target,), graph = targets, workspace.graph
    document = graph.index[target.id]
    lines = [f"{target} ({document.kind}), about {_tokens(workspace, target):,} tokens", document.description]
    if document.is_entry:
        total = CallTokens(workspace).of(document.id)
        lines.append(f"With all that it brings, a call with no paths gets about {total:,} tokens.")
    else:
        lines.append(_who_gets(graph, target))
    lines.append(f"Only for {', '.join(document.applies_to)}" if document.applies_to else "")
    lines.append(f"Only {describe_moment(document.send_when)}" if document.send_when else "")
    lines.append(f"Only for the tools {', '.join(document.agent_tools)}" if document.agent_tools else "")
    origin = graph.packages.origins.get(document.package)
    lines.append(f"From {origin}" if origin else "")
    return "\n".join(filter(None, lines))


def outline(at: "Cursor") -> list[types.DocumentSymbol] | None:
    document, text = at.project.workspace.graph.documents.get(at.file.id), at.text
    if document is None:
        return None
    top: list[types.DocumentSymbol] = []
    around = [(range(len(document.blocks)), top)]
    for slug, span in document.sections.items():
        while span.start not in around[-1][0]:
            around.pop()
        heading, end = document.blocks[span.start], document.blocks[span[-1]].end
        children: list[types.DocumentSymbol] = []
        around[-1][1].append(
            types.DocumentSymbol(
                name=heading.title or "#",
                detail=f"{estimate_tokens(document.text[heading.start : end]):,} tokens",
                kind=types.SymbolKind.String,
                range=text.span(heading.start, end - 1),
                selection_range=text.span(*title_bounds(document, slug)),
                children=children,
            )
        )
        around.append((span, children))
    return top


def _tokens(workspace: Workspace, target: Target) -> int:
    return workspace.bundler.tokens(Inclusion(target.id, None if target.slug is None else (target.slug,)))


def _who_gets(graph: Graph, target: Target) -> str:
    def gets(context: Context) -> bool:
        slugs = select_in(graph, context).slugs(target.id)
        return any(
            target.slug is None or target in parts_of(graph, Target(target.id, slug)) for slug in slugs
        )

    if gets(Context(any_moment=True)):
        return "Every activity gets it, and so does a call by paths alone."
    names = [
        name if kind == "activity" else f"{name} ({kind})"
        for (kind, name), entry in graph.entries.items()
        if gets(Context([entry.id], required_only=True))
    ]
    return f"Activities that get it: {_some(names)}" if names else "No activity gets it."


def _some(names: Sequence[str]) -> str:
    more = len(names) - _MOST_NAMED
    return ", ".join(names[:_MOST_NAMED]) + (f", and {more:,} more" if more > 0 else "")


_KEY = re.compile(r"([\w-]+)[ \t]*:")


@dataclass
class Cursor:
    """A place in a document. It lasts for one request."""

    project: OpenProject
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
        symbol = self.symbol
        if not symbol or symbol.is_glob or not symbol.targets:
            return None
        return Target(symbol.targets[0].id) if symbol.in_id else symbol.targets[0]


def completion(at: Cursor) -> list[types.CompletionItem] | None:
    offer = complete(at.project.workspace.graph, at.file, at.text.text, at.offset)
    if offer is None:
        return None
    span = at.text.span(offer.start, offer.end)
    kind = types.CompletionItemKind.Property if offer.of_keys else types.CompletionItemKind.Value
    return [
        types.CompletionItem(
            text,
            kind=kind,
            detail=detail or None,
            text_edit=types.TextEdit(span, text + ": " * offer.of_keys),
        )
        for text, detail in offer.choices
    ]


def definition(at: Cursor) -> list[types.Location] | None:
    if at.symbol is None:
        return None
    workspace = at.project.workspace
    places = [declaration(workspace.graph, target) for target in at.symbol.targets]
    if at.symbol.file and workspace.files.kind(workspace.files.resolve(at.symbol.file) or "") == "file":
        places.append(Use(at.symbol.file, 0, 0))
    return _locations(at.project, places)


def references(at: Cursor, *, with_declaration: bool) -> list[types.Location]:
    """Away from any reference or heading, it is this document that is meant."""
    workspace = at.project.workspace
    target = at.target or Target(at.file.id)
    if target.id not in workspace.graph.index:
        return []
    own = [declaration(workspace.graph, target)] if with_declaration else []
    return _locations(at.project, [*own, *uses(workspace, target)])


def hover(at: Cursor) -> types.Hover | None:
    symbol = at.symbol
    if not symbol or not symbol.targets:
        return None
    start, end, text = symbol.start, symbol.end, ""
    key = _KEY.match(at.text.text, start) if symbol.targets == (Target(at.file.id),) else None
    if key and at.offset < key.end() and describe_key(key[1]):
        text, end = describe_key(key[1]), key.end(1)
    text = text or hover_text(at.project.workspace, symbol.targets)
    return types.Hover(types.MarkupContent(types.MarkupKind.PlainText, text), at.text.span(start, end))


def flat_symbols(
    uri: str, nested: Sequence[types.DocumentSymbol], container: str | None = None
) -> Iterator[types.SymbolInformation]:
    """For an editor that shows no tree."""
    for symbol in nested:
        location = types.Location(uri, symbol.range)
        yield types.SymbolInformation(
            name=symbol.name, kind=symbol.kind, location=location, container_name=container
        )
        yield from flat_symbols(uri, symbol.children or (), symbol.name)


def prepare_rename(at: Cursor) -> types.PrepareRenamePlaceholder | None:
    target = at.target
    if not (at.symbol and target):
        return None
    document = at.project.workspace.graph.documents[target.id]
    refuse_packaged(document.source)
    name = target.id if target.slug is None else document.text[slice(*title_bounds(document, target.slug))]
    start, end = min(at.symbol.start, at.offset), max(at.symbol.end, at.offset)
    return types.PrepareRenamePlaceholder(at.text.span(start, end), " ".join(name.split()))


def rename(at: Cursor, name: str) -> Revision:
    workspace = at.project.workspace
    target = at.target
    if target is None:
        remedy = "put the cursor on a reference, a link or a heading"
        raise PlaybindError("cannot-rename", "there is nothing to rename here", remedy)
    if target.slug is not None:
        return rename_heading(workspace, target.id, target.slug, name).revision
    return move(workspace, workspace.graph.index[target.id].source, name).revision


def _locations(project: OpenProject, places: Sequence[Use]) -> list[types.Location]:
    text = cache(project.text)
    return [types.Location(project.uri_of(path), text(path).span(start, end)) for path, start, end in places]
