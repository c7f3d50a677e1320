"""From one scan of the sources to their graph."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from playbind.base.diagnostics import Diagnostic, Fix, Place, TextEdit, has_errors, warning
from playbind.compile.bundler import index_sources
from playbind.compile.graph import Graph, Linker
from playbind.compile.report import Progress
from playbind.compile.scan import OnDemand, Scan, Source
from playbind.format.info import DocumentInfo

if TYPE_CHECKING:
    from playbind.format.document import Document


_OTHER_TOOLS_KEYS = ("globs", "paths", "applyTo", "alwaysApply")


def with_implied_always(graph: Graph) -> Graph:
    """A document with `applies_to` and no way to arrive becomes `always`, for every later stage."""
    reached: set[str] = set()
    implied = set()
    for id in reversed(graph.requirements_first):
        document = graph.index[id]
        if id not in reached and not (document.is_entry or document.always):
            if not document.applies_to or _says_how_it_comes(document):
                continue
            implied.add(id)
        reached.update(requirement.id for requirement in graph.requires[id])
    if not implied:
        return graph
    index = dict(graph.index) | {id: graph.index[id].with_values({"always": True}) for id in implied}

    def with_text(id: str) -> "Document":
        if id in implied:
            return graph.documents[id].with_values({"always": True})
        return graph.documents[id]

    documents = OnDemand(index, with_text)
    return replace(graph, index=index, documents=documents, implied_always=frozenset(implied))


def unsent_rules(graph: Graph) -> Iterator[Diagnostic]:
    required = {requirement.id for requirements in graph.requires.values() for requirement in requirements}
    for id, document in graph.index.items():
        if id in graph.implied_always and not document.package:
            yield _missing_always(document)
        elif id not in required:
            diagnostic = looks_sent(document)
            if diagnostic:
                yield diagnostic


def looks_sent(document: DocumentInfo) -> Diagnostic | None:
    """For a document that nothing reaches: a warning, if its keys suggest that its writer thinks it does."""
    if document.is_entry or document.package or _says_how_it_comes(document):
        return None
    for key in _OTHER_TOOLS_KEYS:
        if document.front_matter.values.get(key):
            message = f"no agent receives this document: `{key}` alone does not send it"
            remedy = "write `always: true`, and put any globs under `applies_to`"
            return warning("unused", Place(document.source), message, remedy)
    return None


def _says_how_it_comes(document: DocumentInfo) -> bool:
    return bool(document.required_by) or "always" in document.front_matter.values


def _missing_always(document: DocumentInfo) -> Diagnostic:
    place = document.front_matter.key_place("applies_to")
    lines = document.front_matter.text.split("\n")
    fix = None
    # An inherited key has no line, and a mapping between braces has another syntax.
    if place.line > 1 and not any(line.lstrip().startswith("{") for line in lines[: place.line]):
        text = "always: true\n" + " " * (place.column - 1)
        fix = Fix(
            "Write `always: true`", (TextEdit(place.line, place.column, place.line, place.column, text),)
        )
    message = "nothing requires this document, so it is sent for its `applies_to`, as an `always` one is"
    remedy = (
        "write `always: true`, so that it still is once something requires it; or `always: false` in a draft"
    )
    return warning("missing-always", place, message, remedy, fix)


def link_scan(scan: Scan, linker: Linker, progress: Progress) -> tuple[Graph, list[Diagnostic]]:
    """With the diagnostics of reading and of linking."""
    index_sources(scan.sources.values(), progress, encode=False)
    index, unreadable, diagnostics = {}, {file.id for file in scan.unreadable}, list(scan.diagnostics)
    for id, source in scan.sources.items():
        entry, own = source.indexed
        diagnostics += own
        if entry:
            index[id] = entry
        else:
            unreadable.add(id)
    path = scan.settings.front_matter_schema
    if path:
        from playbind.compile.team_schema import team_schema_diagnostics

        ours = (entry for id, entry in index.items() if not (entry.package or scan.sources[id].file.personal))
        diagnostics += team_schema_diagnostics(path, scan.team_schema, ours)
    documents = OnDemand(index, lambda id: _document(scan.sources[id]))
    if scan.settings.packages or scan.locked:
        from playbind.compile.packages import link_with_packages

        graph, diagnostics = link_with_packages(scan, linker, index, documents, unreadable, diagnostics)
    else:
        graph, own = linker.link(index, documents, unreadable, scan.settings)
        diagnostics += own
    graph = with_implied_always(graph)
    has_effect = any(document.always or document.has_checks for document in graph.index.values())
    if not (graph.entries or has_effect or has_errors(diagnostics)):
        diagnostics.append(_nothing_to_deliver(graph))
    if not has_errors(diagnostics):  # else the document that requires a rule may be the broken one
        diagnostics += unsent_rules(graph)
    return graph, diagnostics


def _document(source: Source) -> "Document":
    document = source.parsed[0]
    assert document, "the index holds only what can be parsed"
    return document


def _nothing_to_deliver(graph: Graph) -> Diagnostic:
    return warning(
        "no-activities",
        Place(graph.settings.content, width=0),
        "no document is an activity or `always`, so an agent would receive nothing",
        "put `always: true`, or `kind: activity` and a `description`, in the front matter of one",
    )
