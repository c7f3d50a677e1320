"""A document's JSON, and the one way that a bundle becomes bytes.

Every text is a slice of the source, which upholds the mirror law. Each document is encoded apart, so that its
bytes can be reused.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

from playbind.base.vocabulary import EVERY_FILE
from playbind.compile.links import link_edits
from playbind.compile.references import inheriting
from playbind.deliver.tokens import estimate_tokens
from playbind.format.checks import compiled_checks
from playbind.format.document import Document
from playbind.format.encoding import to_json
from playbind.format.front_matter.keys import bundle_fields
from playbind.format.markdown.nodes import Block
from playbind.format.markdown.rewrite import apply_edits

Json = dict[str, Any]


def document_json(
    document: Document,
    slugs: Sequence[str] | None,
    bundled_links: Sequence[str],
    moved_links: Sequence[tuple[str, str]] = (),
) -> Json:
    """The whole document, or with `slugs` an excerpt of those sections."""
    text = document.text
    if slugs is None:
        runs, edits = [document.blocks], link_edits(document, bundled_links, moved_links)
    else:
        runs = [document.blocks[span.start : span.stop] for span in map(document.section, slugs)]
        edits = link_edits(
            document, bundled_links, moved_links, [range(run[0].start, run[-1].end) for run in runs]
        )
    delivered: list[str] = []

    def with_text(node: Json, start: int, end: int) -> Json:
        own = node["text"] = text[start:end]
        if edits and (edited := apply_edits(text, start, end, edits)) is not None and edited != own:
            own = node["agent_text"] = edited
        delivered.append(own)
        return node

    def block_json(block: Block) -> Json:
        if block.type == "list":
            bounds = zip(block.items, (*block.items[1:], block.end), strict=True)
            return {"type": "list", "items": [with_text({}, start, end) for start, end in bounds]}
        node = {"type": "code", "language": block.language} if block.type == "code" else {"type": block.type}
        return with_text(node, block.start, block.end)

    top: Json = {"level": 0, "blocks": [], "sections": []}
    line, counted_to = 1, 0
    for run in runs:
        open_sections = [top]
        for block in run:
            if block.type != "heading":
                open_sections[-1]["blocks"].append(block_json(block))
                continue
            line, counted_to = line + text.count("\n", counted_to, block.start), block.start
            heading: Json = {"title": block.title, "slug": block.slug, "level": block.level, "line": line}
            section: Json = with_text(heading, block.start, block.end) | {"blocks": [], "sections": []}
            while open_sections[-1]["level"] >= block.level:
                open_sections.pop()
            open_sections[-1]["sections"].append(section)
            open_sections.append(section)

    return {
        "id": document.id,
        "source": document.source,
        **({"scope": document.scope} if document.scope else {}),
        **({"package": document.package} if document.package else {}),
        **bundle_fields(document.front_matter.values, "document"),
        **({"checks": compiled_checks(document)} if document.has_checks and slugs is None else {}),
        "hash": document.hash,
        "tokens": estimate_tokens("".join(delivered)),
        "excerpt": slugs is not None,
        "front_matter": _front_matter(document),
        "front_matter_text": document.front_matter.text,
        "blocks": top["blocks"],
        "sections": top["sections"],
    }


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
