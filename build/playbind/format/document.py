"""One Markdown file as data."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from unicodedata import normalize

from playbind.base.credentials import find_secrets
from playbind.base.diagnostics import Diagnostic, Place, error, place_at
from playbind.base.lazy_pattern import lazy_pattern
from playbind.format.info import DocumentInfo
from playbind.format.markdown.nodes import Mark, SourceBlock
from playbind.format.markdown.rewrite import link_path

# `{{url}}`, `${BASE}/a.md`, `out/$NAME.md`, `%URL%`, `<owner>`; not `routes/$id.tsx` or `%D0%BA`.
_VARIABLE = lazy_pattern(r"[{<]|\$[A-Z0-9(]|\A\$\w++(?:/|\Z)|\A%(?![0-9A-Fa-f]{2}%)\w++%")
_STAND_IN = lazy_pattern(r"\[[^/]*\]|\.\.\.|…|(?:[a-z]++[_-])*(?:url|uri|link)", re.IGNORECASE)
# A home folder, a bundler's alias, or an address without its scheme.
_ELSEWHERE = lazy_pattern(r"[~@]/|www\.|[\w.@+-]+\.(?:com\Z|com/|org/)")
_WORD = lazy_pattern(r"[^./\\]++\.*")
_END_OF_A_NAME = lazy_pattern(r"[A-Za-z0-9_)\]]")


def file_links(text: str, marks: Sequence[Mark]) -> Iterator[Mark]:
    """The marks that may lead to a file."""
    used = {mark.target_start for mark in marks if mark.kind == "reference"}
    for mark in marks:
        path = link_path(mark)[0]
        if mark.kind == "comment" or not path or _is_placeholder(mark.target):
            continue
        is_note = mark.kind == "definition" and mark.target_start not in used  # `[TODO]: fix`
        is_call = mark.kind == "link" and _follows_a_name(text, mark.start)  # `handlers[0](event)`
        is_blank = text[mark.target_start - 1] == "<"  # `[x](<the address>)`
        if not ((is_note or is_call or is_blank) and _WORD.fullmatch(path)):
            yield mark


def _is_placeholder(target: str) -> bool:
    if target.startswith(("./", "../")):
        return False
    path = target.partition("?")[0].partition("#")[0]
    return bool(_VARIABLE.search(path) or _STAND_IN.fullmatch(path) or _ELSEWHERE.match(path))


def _follows_a_name(text: str, start: int) -> bool:
    return start > 0 and text[start] == "[" and bool(_END_OF_A_NAME.match(text, start - 1))


@dataclass(frozen=True, kw_only=True)
class Document(DocumentInfo):
    text: str  # the normal form, which every offset counts into
    blocks: tuple[SourceBlock, ...]
    marks: tuple[Mark, ...]

    @cached_property
    def sections(self) -> dict[str, range]:
        sections: dict[str, range] = {}
        unclosed: list[SourceBlock] = []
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
            diagnostics.append(error("secret", place, f"this is {kind}, and agents would receive it", REMEDY))
    return diagnostics
