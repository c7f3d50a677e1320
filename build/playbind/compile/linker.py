"""Link again only if something that linking reads has changed. Most edits are to a document's body."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from playbind.base.diagnostics import Diagnostic
from playbind.base.settings import Settings
from playbind.compile.graph import Graph, link
from playbind.compile.references import NO_PACKAGES, Packages
from playbind.format.info import DocumentInfo

if TYPE_CHECKING:
    from playbind.format.document import Document


class _Linked(NamedTuple):
    graph: Graph
    diagnostics: list[Diagnostic]
    rest: object  # its arguments, but for the documents


class Linker:
    """Where it reuses its last graph, the new one has the very same `requires` object."""

    def __init__(self) -> None:
        self._last: _Linked | None = None

    def link(
        self,
        index: Mapping[str, DocumentInfo],
        documents: Mapping[str, "Document"],
        unreadable: Collection[str],
        settings: Settings,
        packages: Packages = NO_PACKAGES,
    ) -> tuple[Graph, list[Diagnostic]]:
        """The same result as `link` gives."""
        rest = settings, packages, set(unreadable)
        if self._last and self._last.rest == rest and _differ_only_in_bodies(self._last.graph.index, index):
            graph, diagnostics, _ = self._last
            by_id = {id: index[id] for id in graph.index}
            entries = {key: index[entry.id] for key, entry in graph.entries.items()}
            graph = replace(graph, settings=settings, index=by_id, documents=documents, entries=entries)
        else:
            graph, diagnostics = link(index, documents, unreadable, settings, packages)
        self._last = _Linked(graph, diagnostics, rest)
        return graph, diagnostics


def _differ_only_in_bodies(old: Mapping[str, DocumentInfo], new: Mapping[str, DocumentInfo]) -> bool:
    return old.keys() == new.keys() and all(
        one is old[id] or _as_linked(one) == _as_linked(old[id]) for id, one in new.items()
    )


def _as_linked(document: DocumentInfo) -> tuple[object, ...]:
    """All that linking reads of a document."""
    return document.source, document.scope, document.name, document.front_matter, list(document.sections)
