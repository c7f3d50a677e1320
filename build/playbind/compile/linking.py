"""From one scan of the sources to their graph."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from playbind.base.diagnostics import Diagnostic, Place, PlaybindError, error, has_errors, warning
from playbind.compile.bundler import nothing_to_deliver
from playbind.compile.bundles import index_sources
from playbind.compile.graph import Graph
from playbind.compile.linker import Linker
from playbind.compile.report import Progress
from playbind.compile.scan import OnDemand, Scan, Source
from playbind.compile.unsent import as_always, unsent_rules, with_implied_always
from playbind.format.info import DocumentInfo
from playbind.format.json_schema import TOO_SLOW, schema_problems, violations

if TYPE_CHECKING:
    from playbind.format.document import Document


def team_schema_diagnostics(path: str, text: str, documents: Iterable[DocumentInfo]) -> Iterator[Diagnostic]:
    """`text` is what the file at `path` holds."""
    schema = _read_schema(path, text)
    remedy = 'change the front matter, or the schema that the "front_matter_schema" setting names'
    for document in documents:
        values = document.front_matter.values
        found = list(violations(schema, values, formats=True))
        # JSON Schema leaves `format` unchecked by default, so a value that breaks only that still builds.
        errors = list(violations(schema, values)) if found else []
        for pointer, message in (*errors, *(one for one in found if one not in errors)):
            report = error if (pointer, message) in errors else warning
            subject = f'"{".".join(map(str, pointer))}"' if pointer else "the front matter"
            place = document.front_matter.place(*pointer)
            yield report(
                "front-matter-schema", place, f"{subject} breaks the project's schema: {message}", remedy
            )
            if message.endswith(TOO_SLOW):  # it would be as slow for every document
                return


def _read_schema(path: str, text: str) -> Any:
    remedy = "fix the file that the front_matter_schema setting names"
    try:
        schema = json.loads(text)
    except (ValueError, RecursionError) as problem:
        place = Place(path, getattr(problem, "lineno", 1), getattr(problem, "colno", 1), width=0)
        raise PlaybindError("bad-schema", f"{path} is not valid JSON: {problem}", remedy, place) from None
    for pointer, message in schema_problems(schema):
        where = "/".join(map(str, ("#", *pointer)))
        raise PlaybindError("bad-schema", f"{where} in {path}: {message}", remedy, Place(path, width=0))
    return schema


def link_scan(scan: Scan, linker: Linker, progress: Progress) -> tuple[Graph, list[Diagnostic]]:
    """With the diagnostics of reading and of linking."""
    index_sources(scan.sources.values(), progress, encode=False)
    index, unreadable, diagnostics = {}, set(scan.unreadable), list(scan.diagnostics)
    for id, source in scan.sources.items():
        entry, own = source.indexed
        diagnostics += own
        if entry:
            index[id] = entry
        else:
            unreadable.add(id)
    if path := scan.settings.front_matter_schema:
        ours = (one for one in index.values() if not one.package)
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
