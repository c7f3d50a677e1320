"""From one scan of the sources to their graph."""

from dataclasses import replace
from typing import TYPE_CHECKING

from playbind.base.diagnostics import Diagnostic, has_errors
from playbind.compile.bundler import nothing_to_deliver
from playbind.compile.bundles import index_sources
from playbind.compile.graph import Graph
from playbind.compile.linker import Linker
from playbind.compile.report import Progress
from playbind.compile.scan import OnDemand, Scan, Source
from playbind.compile.unsent import as_always, unsent_rules, with_implied_always

if TYPE_CHECKING:
    from playbind.format.document import Document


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
    if path := scan.settings.front_matter_schema:
        from playbind.compile.team_schema import team_schema_diagnostics

        ours = (one for id, one in index.items() if not (one.package or scan.sources[id].file.personal))
        diagnostics += team_schema_diagnostics(path, scan.team_schema, ours)
    documents = OnDemand(index, lambda id: _document(scan.sources[id]))
    if scan.settings.packages or scan.locked:
        from playbind.compile.packages import link_with_packages

        graph, diagnostics = link_with_packages(scan, linker, index, documents, unreadable, diagnostics)
    else:
        graph, own = linker.link(index, documents, unreadable, scan.settings)
        diagnostics += own
    graph = _with_implied_always(graph)
    has_effect = any(document.always or document.has_checks for document in graph.index.values())
    if not (graph.entries or has_effect or has_errors(diagnostics)):
        diagnostics.append(nothing_to_deliver(graph))
    if not has_errors(diagnostics):  # else the document that requires a rule may be the broken one
        diagnostics += unsent_rules(graph)
    return graph, diagnostics


def _with_implied_always(linked: Graph) -> Graph:
    graph = with_implied_always(linked)

    def document(id: str) -> "Document":
        if id in graph.implied_always:
            return as_always(linked.documents[id])
        return linked.documents[id]

    return replace(graph, documents=OnDemand(graph.index, document))


def _document(source: Source) -> "Document":
    document = source.parsed[0]
    assert document, "the index holds only what can be parsed"
    return document
