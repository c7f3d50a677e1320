"""The one way that a bundle becomes bytes. Each document is encoded apart, so that it can be reused."""

from collections.abc import Sequence
from typing import NamedTuple

from playbind.compile.tree import Json, document_json
from playbind.compile.unsent import as_always
from playbind.format.document import Document
from playbind.format.encoding import to_json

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
        from playbind.compile.package_choice import inheriting

        document = inheriting(document, spec.inherited)
    if spec.implied_always:
        document = as_always(document)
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
