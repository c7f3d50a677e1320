"""What brings a document into a call, and what it costs there."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Literal

from playbind.compiler.bundle import Bundler
from playbind.compiler.calls import chain_to, inclusions_of, select_in
from playbind.compiler.graph import REQUIRED_BY, Graph
from playbind.compiler.order import inclusion_of
from playbind.compiler.references import Origin, Requirement
from playbind.render.select import Choice, Context
from playbind.source.info import DocumentInfo


@dataclass(frozen=True)
class Link:
    """A reference, and the line that makes it. Without `by`, that line is an `always: true`."""

    by: str | None
    reference: str
    path: str
    line: int


@dataclass(frozen=True)
class Reason:
    """`chain` is empty when the bundle does not hold the document, or when that is its entry point."""

    kind: str
    name: str
    id: str
    included: bool
    bundle_estimated_tokens: int  # of all that this call gets
    budget: int | None
    chain: tuple[Link, ...] = ()
    other_links: tuple[Link, ...] = ()  # the other lines that ask for it in this bundle
    sections: tuple[str, ...] = ()  # of an excerpt
    applies_to: tuple[str, ...] = ()
    estimated_tokens: int = 0
    brings: tuple[str, ...] = ()  # what would leave the bundle with it
    brings_estimated_tokens: int = 0
    agent_tools: tuple[str, ...] = ()
    left_out_by: Literal["paths", "tool"] | None = None  # where the bundle holds it, but not for this call
    origin: Origin | None = None  # of a package's document
    replaces: str | None = None  # the package's document in whose place it stands


def why(bundler: Bundler, entry: DocumentInfo | None, document: DocumentInfo, context: Context) -> Reason:
    """`context` is a call for `entry`, or for no activity."""
    graph, id = bundler.graph, document.id

    def tokens(choice: Choice) -> dict[str, int]:
        return {inclusion.id: bundler.tokens(inclusion) for inclusion in inclusions_of(graph, choice)}

    choice = select_in(graph, context)
    reason = Reason(
        kind=entry.kind if entry else "always",
        name=entry.name if entry else "",
        id=id,
        included=False,
        bundle_estimated_tokens=sum(tokens(choice).values()),
        budget=entry.front_matter.values.get("budget") if entry else None,
        origin=graph.packages.origins.get(document.package),
        replaces=graph.packages.original_of(id),
    )
    # A document that this call does not get is described in the nearest call that does.
    left_out_by: Literal["paths", "tool"] | None = None
    if id not in choice.reasons:
        context, left_out_by = context._replace(paths=None), "paths"
        choice = select_in(graph, context)
    if id not in choice.reasons:
        context, left_out_by = context._replace(tool=None), "tool"
        choice = select_in(graph, context)
    if id not in choice.reasons:
        return reason

    requirements = chain_to(graph, context, id)
    chain = [_link(graph, by.id, requirement) for by, requirement in pairwise(requirements)]
    if requirements[0].id not in context.required:
        chain.insert(0, _always(graph.index[requirements[0].id]))
    links = [_always(document)] if document.always and not context.required_only else []
    for by in choice.reasons:
        links += [_link(graph, by, required) for required in graph.requires[by] if required.id == id]
    sizes = tokens(choice)
    staying = select_in(replace(graph, requires={**graph.requires, id: ()}), context).reasons
    brought = [other for other, _ in bundler.plan(entry) if other in sizes and other not in staying]
    brings = tuple(dict.fromkeys(brought))
    return replace(
        reason,
        included=True,
        chain=tuple(chain),
        other_links=tuple(link for link in dict.fromkeys(links) if link not in chain),
        sections=inclusion_of(document, choice.slugs(id)).slugs or (),
        applies_to=document.applies_to,
        agent_tools=document.agent_tools,
        estimated_tokens=sizes[id],
        brings=brings,
        brings_estimated_tokens=sum(sizes[other] for other in brings),
        left_out_by=left_out_by,
    )


def _link(graph: Graph, by: str, requirement: Requirement) -> Link:
    written_in = requirement.id if requirement.pointer == REQUIRED_BY else by
    place = graph.index[written_in].front_matter.place(*requirement.pointer)
    return Link(by, str(requirement), place.path, place.line)


def _always(document: DocumentInfo) -> Link:
    return Link(None, document.id, document.source, document.front_matter.place("always").line)
