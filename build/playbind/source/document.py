"""One Markdown file as data."""

import posixpath
from dataclasses import dataclass
from functools import cached_property
from unicodedata import normalize

from playbind.config.credentials import find_secrets
from playbind.diagnostics import Diagnostic, Place, error, place_at
from playbind.source.info import DocumentInfo
from playbind.source.markdown.lookalikes import file_links
from playbind.source.markdown.nodes import Block, Mark
from playbind.source.markdown.rewrite import link_path


@dataclass(frozen=True, kw_only=True)
class Document(DocumentInfo):
    text: str  # the normal form, which every offset counts into
    blocks: tuple[Block, ...]
    marks: tuple[Mark, ...]

    @cached_property
    def sections(self) -> dict[str, range]:
        sections: dict[str, range] = {}
        unclosed: list[Block] = []
        for index, block in enumerate(self.blocks):
            if block.type == "heading":
                while unclosed and unclosed[-1].level >= block.level:
                    slug = unclosed.pop().slug
                    sections[slug] = range(sections[slug].start, index)
                unclosed.append(block)
                sections[block.slug] = range(index, len(self.blocks))
        return sections

    @cached_property
    def linked_sources(self) -> tuple[str, ...]:
        sources = {linked_source(self, mark) for mark in self.marks}
        return tuple(sorted(filter(None, sources)))

    @cached_property
    def file_links(self) -> frozenset[Mark]:
        return frozenset(file_links(self.text, self.marks))

    def place(self, offset: int, length: int = 1) -> Place:
        return place_at(self.source, self.text, offset, length)


# No document where the file cannot be read as one.
Parsed = tuple[Document | None, list[Diagnostic]]


def linked_source(document: Document, mark: Mark) -> str | None:
    """The path from the root that a link leads to; None for an anchor, a placeholder or a leading "/"."""
    path = link_path(mark)[0].replace("\\", "/")
    if mark not in document.file_links or path.startswith("/"):
        return None
    joined = posixpath.normpath(posixpath.join(posixpath.dirname(document.source), normalize("NFC", path)))
    return joined + "/" if path.endswith("/") else joined


REMEDY = (
    "revoke it, and name the environment variable that holds it instead; "
    "if it is only an example, put EXAMPLE or xxxx at the start of its random part"
)


def secret_diagnostics(document: Document) -> list[Diagnostic]:
    text, diagnostics = document.text, []
    line, counted_to = 1, 0
    for start, _, kind, certain in find_secrets(text):
        line, counted_to = line + text.count("\n", counted_to, start), start
        if certain:
            place = Place(document.source, line, start - text.rfind("\n", 0, start), width=0)
            diagnostics.append(error("secret", place, f"this is {kind}, and a bundle would carry it", REMEDY))
    return diagnostics
