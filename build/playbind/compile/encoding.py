"""A document's JSON, and the one way that a bundle becomes bytes.

Every text is a slice of the source, which upholds the mirror law. Each document is encoded apart, so that its
bytes can be reused.
"""

import re
from collections.abc import Collection, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple
from urllib.parse import quote

import orjson

from playbind.base.vocabulary import EVERY_FILE
from playbind.compile.graph import Graph
from playbind.deliver.tokens import estimate_tokens
from playbind.format.bundle import reachable
from playbind.format.document import DocumentInfo, SourceDocument, compiled_checks, linked_source
from playbind.format.front_matter.keys import bundle_fields
from playbind.format.markdown.rewrite import UNLINK, Edit, Unlink, apply_edits, edits_for, link_path
from playbind.format.markdown.syntax import Mark, SourceBlock

Json = dict[str, Any]


def to_json(value: object) -> bytes:
    """UTF-8 unescaped, two-space indent, LF, a final newline."""
    # json.dumps has no C path when it indents, and pydantic-core takes ten times as long to import.
    return orjson.dumps(value, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE)


def document_json(
    document: SourceDocument,
    slugs: Sequence[str] | None,
    bundled_links: Sequence[str],
    moved_links: Sequence[tuple[str, str]] = (),
) -> Json:
    """The whole document, or with `slugs` an excerpt of those sections."""
    runs, spans = [document.blocks], None
    if slugs is not None:
        runs = [document.blocks[span.start : span.stop] for span in map(document.section, slugs)]
        spans = [range(run[0].start, run[-1].end) for run in runs]
    edits = _link_edits(document, bundled_links, moved_links, spans)
    top, delivered = _tree(document.text, runs, edits)
    optional: Json = {"scope": document.scope, "package": document.package}
    optional |= bundle_fields(document.front_matter.values, "document")
    if slugs is None:
        optional["checks"] = compiled_checks(document)
    front_matter = document.front_matter.values
    if document.send_when and not document.applies_to:
        front_matter = front_matter | {"applies_to": [EVERY_FILE]}
    return {
        "id": document.id,
        "source": document.source,
        **{name: value for name, value in optional.items() if value},
        "hash": document.hash,
        "tokens": estimate_tokens(delivered),
        "excerpt": slugs is not None,
        "front_matter": front_matter,
        "front_matter_text": document.front_matter.text,
        "blocks": top["blocks"],
        "sections": top["sections"],
    }


def _tree(text: str, runs: Sequence[Sequence[SourceBlock]], edits: list[Edit]) -> tuple[Json, str]:
    """The blocks and sections, and all the text that an agent receives of them. Most texts have no edits."""
    delivered: list[str] = []
    if not edits:
        delivered = [text[run[0].start : run[-1].end] for run in runs if run]

    def edit(node: Json, start: int, end: int) -> None:
        edited = apply_edits(text, start, end, edits)
        if edited is None or edited == node["text"]:
            delivered.append(node["text"])
        else:
            node["agent_text"] = edited
            delivered.append(edited)

    top: Json = {"level": 0, "blocks": [], "sections": []}
    node: Json
    line, counted_to = 1, 0
    for run in runs:
        open_sections = [top]
        for type, start, end, level, title, slug, language, items in run:
            if type == "list":
                bounds = list(pairwise((*items, end)))
                node = {"type": type, "items": [{"text": text[first:last]} for first, last in bounds]}
                if edits:
                    for item, (first, last) in zip(node["items"], bounds, strict=True):
                        edit(item, first, last)
            elif type == "heading":
                line, counted_to = line + text.count("\n", counted_to, start), start
                node = {"title": title, "slug": slug, "level": level, "line": line, "text": text[start:end]}
            elif type == "code":
                node = {"type": type, "language": language, "text": text[start:end]}
            else:
                node = {"type": type, "text": text[start:end]}
            if edits and type != "list":
                edit(node, start, end)
            if type != "heading":
                open_sections[-1]["blocks"].append(node)
                continue
            node["blocks"], node["sections"] = [], []
            while open_sections[-1]["level"] >= level:
                open_sections.pop()
            open_sections[-1]["sections"].append(node)
            open_sections.append(node)
    return top, "".join(delivered)


# JSON has no line break inside a string, so a line's indent says exactly where in the bundle it stands.
_OPEN, _CLOSE, _DOCUMENT_END = b',\n  "documents": [\n', b"\n  ]\n}\n", b"\n    }"


class DocumentSpec(NamedTuple):
    """All that a document's JSON depends on, so equal specs give equal bytes."""

    id: str
    source: str
    hash: str
    front_matter: bytes  # as JSON, since where a document lies, and linking, may add to its keys
    slugs: tuple[str, ...] | None = None  # of an excerpt
    bundled_links: tuple[str, ...] = ()  # see `Links.bundled`
    moved_links: tuple[tuple[str, str], ...] = ()  # see `Links.moved`

    @staticmethod
    def of(document: DocumentInfo, slugs: tuple[str, ...] | None) -> "DocumentSpec":
        """With every link kept."""
        front_matter = orjson.dumps(document.front_matter.values)
        return DocumentSpec(document.id, document.source, document.hash, front_matter, slugs)


class EncodedDocument(NamedTuple):
    data: bytes
    tokens: int


def encode_document(document: SourceDocument, spec: DocumentSpec) -> EncodedDocument:
    document = document.with_values(orjson.loads(spec.front_matter))
    value = document_json(document, spec.slugs, spec.bundled_links, spec.moved_links)
    # Two lists around it give the indent that it has in a bundle.
    return EncodedDocument(to_json([[value]])[len(b"[\n  [\n") : -len(b"\n  ]\n]\n")], value["tokens"])


def encode_fields(fields: Json) -> bytes:
    """A bundle up to its first document."""
    return to_json(fields).removesuffix(b"\n}\n") + _OPEN


def join_bundle(fields: bytes, documents: Sequence[EncodedDocument]) -> bytes:
    """The same bytes as `to_json` gives for the whole bundle."""
    return b"".join((fields, b",\n".join(document.data for document in documents), _CLOSE))


def split_bundle(bundle: bytes, tokens: Sequence[int]) -> list[EncodedDocument]:
    """The reverse of `join_bundle`."""
    documents = bundle[bundle.index(_OPEN) + len(_OPEN) : -len(_DOCUMENT_END + _CLOSE)]
    pieces = documents.split(_DOCUMENT_END + b",\n")
    return list(map(EncodedDocument, [piece + _DOCUMENT_END for piece in pieces], tokens))


# What each relative link becomes once documents are merged into one text

# A path that starts at a root or a home folder. A URL is no mark, so it never comes here.
_ABSOLUTE = r"(?:~[^/\\]*)?[/\\]"


def _link_edits(
    document: SourceDocument,
    bundled: Collection[str],
    moved: Sequence[tuple[str, str]],
    spans: Sequence[range] | None,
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

    def __init__(self, graph: Graph) -> None:
        self._graph = graph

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
        source = self._graph.packages.moved.get(source, source)
        if source not in self._numbers:
            return False
        return source in self._in_prefix or bool(self._brings[document.id] >> self._numbers[source] & 1)

    @cached_property
    def _in_prefix(self) -> set[str]:
        """The sources that are whole there. What comes by way of a document for some tools does not count."""
        index, requires = self._graph.index, self._graph.requires
        roots = [id for id, document in index.items() if document.in_every_call and not document.agent_tools]
        reached = reachable(
            roots, lambda id: [own.id for own in requires[id] if not index[own.id].agent_tools]
        )
        whole = {own.id for id in reached for own in requires[id] if own.slug is None}
        return {index[id].source for id in whole.intersection(reached).union(roots)}

    @cached_property
    def _numbers(self) -> dict[str, int]:
        """A number for the source of each document that a link leads to."""
        documents, moved = self._graph.index.values(), self._graph.packages.moved
        linked = {moved.get(source, source) for document in documents for source in document.linked_sources}
        sources = [document.source for document in documents if document.source in linked]
        return {source: number for number, source in enumerate(sources)}

    @cached_property
    def _brings(self) -> dict[str, int]:
        """For each document, a bit for the number of each that arrives whole whenever it does."""
        brings: dict[str, int] = {}
        for id in self._graph.requirements_first:
            bits = 0
            for required, slug, pointer in self._graph.requires[id]:
                target = self._graph.index[required]
                # What one step of a workflow requires does not reach the other steps.
                if target.applies_to or target.agent_tools or pointer[0] == "steps":
                    continue
                bits |= brings.get(required, 0)
                if slug is None and target.source in self._numbers:
                    bits |= 1 << self._numbers[target.source]
            brings[id] = bits
        return brings


def _as_url(path: str) -> str:
    """Escape only what would change the link's meaning: an agent reads "é" better than "%C3%A9"."""
    return "".join(quote(character) if character in " %#?" else character for character in path)
