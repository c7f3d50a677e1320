"""What the words under the cursor name: a document, a section, or a file that a link leads to."""

from collections.abc import Iterator
from typing import NamedTuple

from playbind.compiler.graph import REQUIRED_BY, Graph
from playbind.compiler.references import Resolver
from playbind.editing.move import title_bounds
from playbind.editing.references import (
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
from playbind.editing.revision import parts_of
from playbind.source.document import Document
from playbind.workspace.workspace import Workspace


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


def symbol_at(graph: Graph, document: Document, offset: int) -> Symbol | None:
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
    ids = [one.id for one in linking_to(workspace, [graph.index[target.id].source])]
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
            named = [one for one in targets if one.id == target.id]
            if any(target.slug is None or target in parts_of(graph, one) for one in named):
                yield Use(document.source, start, end)


def declaration(graph: Graph, target: Target) -> Use:
    bounds = (0, 0) if target.slug is None else title_bounds(graph.documents[target.id], target.slug)
    return Use(graph.index[target.id].source, *bounds)


def _mentions(graph: Graph, resolver: Resolver, document: Document) -> Iterator[Symbol]:
    for typed in typed_lists(document):
        for entry in typed.entries if typed.key != "applies_to" else ():
            targets = tuple(_named(graph, resolver, document, typed.key, entry))
            yield Symbol(entry.start, entry.end, targets, is_glob=len(targets) > 1 or "*" in entry.text)
    by_source = {one.source: one for one in graph.index.values()} if document.marks else {}
    for mark, link in links_of(document):
        bounds = (mark.start, mark.end) if mark.kind == "reference" else (mark.target_start, mark.target_end)
        if linked := by_source.get(link.path):
            yield Symbol(
                *bounds, (Target(linked.id, link.anchor if link.anchor in linked.headings else None),)
            )
        else:
            yield Symbol(*bounds, (), link.path)


def _named(graph: Graph, resolver: Resolver, document: Document, key: str, entry: Entry) -> list[Target]:
    if key == "requires":
        return targets_of(resolver, document, entry.text)
    if key == "required_by":
        return [Target(one.id) for one in activities_of(graph, entry.text)]
    activity = activity_of(graph, resolver, document, entry.text)
    return [Target(activity.id)] if activity else []


def _part_at(text: str, symbol: Symbol, offset: int) -> Symbol:
    """In `rules/testing#speed`, the words before the # are the document, and those after it the section."""
    cut = text.rfind("#", symbol.start, symbol.end)
    if cut < 0 or all(target.slug is None for target in symbol.targets):
        return symbol
    return symbol._replace(start=cut) if offset >= cut else symbol._replace(end=cut, in_id=True)
