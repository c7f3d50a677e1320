"""A document's JSON, and the one way that a bundle becomes bytes.

Every text is a slice of the source, which upholds the mirror law. Each document is encoded apart, so that its
bytes can be reused.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from playbind.base.vocabulary import EVERY_FILE
from playbind.compile.links import link_edits
from playbind.compile.references import inheriting
from playbind.deliver.tokens import estimate_tokens
from playbind.format.checks import compiled_checks
from playbind.format.document import Document
from playbind.format.encoding import to_json
from playbind.format.front_matter.keys import bundle_fields
from playbind.format.markdown.nodes import SourceBlock
from playbind.format.markdown.rewrite import Edit, apply_edits

Json = dict[str, Any]


def document_json(
    document: Document,
    slugs: Sequence[str] | None,
    bundled_links: Sequence[str],
    moved_links: Sequence[tuple[str, str]] = (),
) -> Json:
    """The whole document, or with `slugs` an excerpt of those sections."""
    runs, spans = [document.blocks], None
    if slugs is not None:
        runs = [document.blocks[span.start : span.stop] for span in map(document.section, slugs)]
        spans = [range(run[0].start, run[-1].end) for run in runs]
    edits = link_edits(document, bundled_links, moved_links, spans)
    top, delivered = _tree(document.text, runs, edits)
    return {
        "id": document.id,
        "source": document.source,
        **({"scope": document.scope} if document.scope else {}),
        **({"package": document.package} if document.package else {}),
        **bundle_fields(document.front_matter.values, "document"),
        **({"checks": compiled_checks(document)} if document.has_checks and slugs is None else {}),
        "hash": document.hash,
        "tokens": estimate_tokens(delivered),
        "excerpt": slugs is not None,
        "front_matter": _front_matter(document),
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


def _front_matter(document: Document) -> Json:
    if document.send_when and not document.applies_to:
        return document.front_matter.values | {"applies_to": [EVERY_FILE]}
    return document.front_matter.values


# JSON has no line break inside a string, so a line's indent says exactly where in the bundle it stands.
_OPEN, _CLOSE, _DOCUMENT_END = b',\n  "documents": [\n', b"\n  ]\n}\n", b"\n    }"


class DocumentSpec(NamedTuple):
    """All that a document's JSON depends on, so equal specs give equal bytes."""

    id: str
    source: str
    hash: str
    slugs: tuple[str, ...] | None = None  # of an excerpt
    bundled_links: tuple[str, ...] = ()  # see `Links.bundled`
    moved_links: tuple[tuple[str, str], ...] = ()  # see `Links.moved`
    inherited: str = ""  # from a package's document that it replaces
    implied_always: bool = False
    layer: str = ""  # which changes when git starts to ignore the file


class EncodedDocument(NamedTuple):
    data: bytes
    tokens: int


def encode_document(document: Document, spec: DocumentSpec) -> EncodedDocument:
    if spec.inherited:
        document = inheriting(document, spec.inherited)
    if spec.implied_always:
        document = document.with_values({"always": True})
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
    return [
        EncodedDocument(piece + _DOCUMENT_END, count) for piece, count in zip(pieces, tokens, strict=True)
    ]
