"""Decide what each relative link becomes once documents are merged into one text."""

import re
from collections.abc import Collection, Sequence
from functools import cached_property
from urllib.parse import quote

from playbind.compile.graph import Graph
from playbind.compile.order import Head
from playbind.compile.references import Requirement
from playbind.format.document import Document, linked_source
from playbind.format.info import DocumentInfo
from playbind.format.markdown.nodes import Mark
from playbind.format.markdown.rewrite import UNLINK, Edit, Unlink, edits_for, link_path

# A path that starts at a root or a home folder. A URL is no mark, so it never comes here.
_ABSOLUTE = r"(?:~[^/\\]*)?[/\\]"


def link_edits(
    document: Document,
    bundled: Collection[str],
    moved: Sequence[tuple[str, str]],
    spans: Sequence[range] | None = None,
) -> list[Edit]:
    """`bundled` and `moved` are what `Links` gives, and `spans` are the stretches of text in an excerpt."""
    text, unlinked, homes = document.text, set(bundled), dict(moved)
    # By where their targets stand, so that such a link keeps its definition too.
    kept = {mark.target_start for mark in document.marks if _has_no_plain_text(text, mark)}

    def decide(mark: Mark) -> str | Unlink | None:
        if document.package and re.match(_ABSOLUTE, link_path(mark)[0]):
            return UNLINK
        source = linked_source(document, mark)
        needed = mark.target_start in kept if mark.kind == "definition" else _has_no_plain_text(text, mark)
        if (source in unlinked and not needed) or (source and homes.get(source) == ""):
            return UNLINK
        # A reference works through its definition, unless an excerpt leaves that behind.
        if mark.kind == "reference" and (spans is None or any(mark.target_start in s for s in spans)):
            return None
        if source is None:
            return mark.target if mark.kind == "reference" else None
        return _as_url(homes.get(source, source)) + link_path(mark)[1]

    return edits_for(text, document.marks, decide) if document.marks else []


def _has_no_plain_text(text: str, mark: Mark) -> bool:
    """An image in any syntax, or a link with no label."""
    is_image = mark.kind == "image" or text[mark.start] == "!"
    return is_image or not text[mark.label_start : mark.label_end].strip()


class Links:
    """A document's edits depend on no bundle, so its JSON is the same in all that hold it whole."""

    def __init__(self, graph: Graph, head: Head) -> None:
        self._graph = graph
        self._in_prefix = {inclusion.id for inclusion in head.prefix if inclusion.slugs is None}
        # What reaches the prefix only by way of a document for some tools does not arrive for the others.
        if any(graph.index[inclusion.id].agent_tools for inclusion in head.prefix):
            self._in_prefix &= _whole_for_every_tool(graph, head)

    def bundled(self, document: DocumentInfo) -> tuple[str, ...]:
        """Of the sources that a document links to, those that arrive whole whenever it does."""
        return tuple(source for source in document.linked_sources if self._arrives(document, source))

    def moved(self, document: DocumentInfo) -> tuple[tuple[str, str], ...]:
        """The sources that it links to in vain, each with the one to link to instead, or "" for none."""
        if not self._graph.packages.names:
            return ()
        moved = self._graph.packages.moved
        # A stranger's link must not send an agent to the project's own files, such as ../../../.env.
        own = f"{self._graph.settings.package_folder(document.package)}/" if document.package else ""
        return tuple(
            (source, moved.get(source, "") if source.startswith(own) else "")
            for source in document.linked_sources
            if (source in moved and moved[source] != document.source) or not source.startswith(own)
        )

    def _arrives(self, document: DocumentInfo, source: str) -> bool:
        id = self._ids.get(self._graph.packages.moved.get(source, source))
        if id is None:
            return False
        return id in self._in_prefix or bool(self._brings[document.id] & self._bits[id])

    @cached_property
    def _ids(self) -> dict[str, str]:
        return {document.source: id for id, document in self._graph.index.items()}

    @cached_property
    def _bits(self) -> dict[str, int]:
        """One bit for each document that a link leads to."""
        documents = self._graph.index.values()
        moved = self._graph.packages.moved
        sources = {moved.get(source, source) for document in documents for source in document.linked_sources}
        return {
            id: 1 << n for n, id in enumerate(id for source, id in self._ids.items() if source in sources)
        }

    @cached_property
    def _brings(self) -> dict[str, int]:
        """For each document, the bits of those that arrive whole whenever it does."""
        brings: dict[str, int] = {}
        for id in self._graph.requirements_first:
            bits = 0
            for requirement in self._graph.requires[id]:
                # What one step of a workflow requires does not reach the other steps.
                target = self._graph.index[requirement.id]
                if not (target.applies_to or target.agent_tools) and requirement.pointer[0] != "steps":
                    bits |= brings.get(requirement.id, 0)
                    bits |= self._bits.get(requirement.id, 0) if requirement.slug is None else 0
            brings[id] = bits
        return brings


def _whole_for_every_tool(graph: Graph, head: Head) -> set[str]:
    documents = (graph.index[inclusion.id] for inclusion in head.prefix)
    queue = [Requirement(document.id) for document in documents if document.in_every_call]
    seen, whole = set(), set()
    for id, slug, _ in queue:
        if graph.index[id].agent_tools:
            continue
        if slug is None:
            whole.add(id)
        if id not in seen:
            seen.add(id)
            queue += graph.requires[id]
    return whole


def _as_url(path: str) -> str:
    """Escape only what would change the link's meaning: an agent reads "é" better than "%C3%A9"."""
    return "".join(quote(character) if character in " %#?" else character for character in path)
