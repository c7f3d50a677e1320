"""Which documents go into a bundle, how much of each, and in what order."""

from collections.abc import Iterable
from typing import NamedTuple

from playbind.compile.graph import Graph
from playbind.compile.references import Requirement
from playbind.format.info import DocumentInfo


class Inclusion(NamedTuple):
    """A whole document, or its outermost required sections in source order."""

    id: str
    slugs: tuple[str, ...] | None = None


class Head(NamedTuple):
    """What every bundle starts with."""

    prefix: tuple[Inclusion, ...]
    # The `always` documents with `applies_to` or `send_when` vary with the call, so they follow the prefix.
    scoped: tuple[Requirement, ...]


def plan_head(graph: Graph) -> Head:
    always = sorted(
        (document for document in graph.index.values() if document.always),
        key=lambda document: (graph.settings.precedence.index(document.layer), document.id),
    )
    prefix = gather(graph, (Requirement(document.id) for document in always if document.in_every_call))
    return Head(prefix, tuple(Requirement(document.id) for document in always if not document.in_every_call))


def plan_bundle(graph: Graph, head: Head, entry: DocumentInfo | None) -> tuple[Inclusion, ...]:
    """With no entry point, the plan of the `always` documents, and of all others that have checks."""
    if entry:
        last = [Requirement(entry.id)]
    else:
        last = [Requirement(document.id) for document in graph.index.values() if document.has_checks]
    held = {inclusion.id: inclusion for inclusion in head.prefix}
    rest = []
    for inclusion in gather(graph, (*head.scoped, *last)):
        if inclusion.id not in held:
            rest.append(inclusion)
            continue
        more = _beyond(graph.index[inclusion.id], inclusion, held[inclusion.id])
        if more:
            rest.append(more)
    return (*head.prefix, *rest)


def gather(graph: Graph, roots: Iterable[Requirement]) -> tuple[Inclusion, ...]:
    """Depth first in the order written, each document once and after what it requires."""
    wanted: dict[str, set[str | None]] = {}
    order = []
    stack = [("", iter(roots))]
    while stack:
        requirement = next(stack[-1][1], None)
        if requirement is None:
            order.append(stack.pop()[0])
            continue
        id, slug, _ = requirement
        if id in wanted:
            wanted[id].add(slug)
            continue
        wanted[id] = {slug}
        if graph.requires[id]:
            stack.append((id, iter(graph.requires[id])))
        else:
            order.append(id)
    return tuple(inclusion_of(graph.index[id], wanted[id]) for id in order[:-1])


def inclusion_of(document: DocumentInfo, slugs: set[str | None]) -> Inclusion:
    if None in slugs:
        return Inclusion(document.id)
    outermost, end = [], 0
    for slug in sorted((slug for slug in slugs if slug is not None), key=document.headings.__getitem__):
        if document.headings[slug] >= end:
            outermost.append(slug)
            end = document.section(slug).stop
    return Inclusion(document.id, tuple(outermost))


def _beyond(document: DocumentInfo, wanted: Inclusion, held: Inclusion) -> Inclusion | None:
    """The second entry, for a document of which the prefix holds too little."""
    if held.slugs is None:
        return None
    if wanted.slugs is None:
        return wanted
    covered = [document.section(slug) for slug in held.slugs]
    more = [slug for slug in wanted.slugs if not any(document.headings[slug] in span for span in covered)]
    return Inclusion(document.id, tuple(more)) if more else None
