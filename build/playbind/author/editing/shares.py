"""Cut a document's text into the share of each file, so that each share still reads as it did."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby, pairwise
from operator import itemgetter

from mistune.util import unikey

from playbind.author.editing.revision import apply_to_text
from playbind.author.editing.split_plan import Piece, Table, slug_of
from playbind.format.document import SourceDocument
from playbind.format.markdown.marks import code_ranges
from playbind.format.markdown.rewrite import Edit
from playbind.format.markdown.syntax import DEFINITION

_OPENING = re.compile(r"^[ \t>*+-]*+(?=\[(?P<label>[^\[\]]++)\]:)", re.MULTILINE)
_LABEL = re.compile(r"\[((?>[^\[\]\\]|\\.)++)\](?!\()")
# The paragraph that says what a list is, such as "Never do this:" or a line in bold.
_LEAD_IN = re.compile(r"(?s).*[:：][*_]*\s*|\s*(\*\*|__)[^\n]*\1\s*")


class Shares:
    """Each piece has one owner. What a piece cannot be read without is copied to wherever that goes."""

    def __init__(self, document: SourceDocument, pieces: Sequence[Piece], homes: Mapping[Table, str]) -> None:
        """`homes` gives the path of the file that each section and item goes to."""
        self._document, self._pieces = document, pieces
        self._owners = [homes[piece.table] for piece in pieces]
        self._holders = [{owner} for owner in self._owners]
        needs = [*self._introductions(), *self._definitions()]
        for _, needed in needs:
            if pieces[needed].block.type == "definition" or self._is_lead_in(needed):
                self._holders[needed].clear()  # it means nothing where nothing uses it
        is_complete = False
        while not is_complete:
            is_complete = all(self._holders[user] <= self._holders[needed] for user, needed in needs)
            for user, needed in needs:
                self._holders[needed] |= self._holders[user]
        # Definitions that only use each other stay where they are.
        self._holders = [held or {owner} for held, owner in zip(self._holders, self._owners, strict=True)]

    def owner_at(self, offset: int) -> str:
        return self._owners[bisect_right(self._pieces, offset, key=itemgetter(0)) - 1]

    def slugs(self, path: str) -> list[str]:
        """Of the headings in this file's share, as they were in the old document."""
        held = (piece for piece, holders in zip(self._pieces, self._holders, strict=True) if path in holders)
        return [piece.block.slug for piece in held if piece.block.type == "heading"]

    def changes(self, path: str, links: Sequence[Edit]) -> list[Edit]:
        """What turns the old document into this file's share. `links` are this file's changes to links."""
        text, pieces = self._document.text, self._pieces
        changes: list[Edit] = []
        for stays, run in groupby(range(len(pieces)), lambda index: path in self._holders[index]):
            indexes = list(run)
            first, last = indexes[0], indexes[-1]
            start, end = pieces[first].start, pieces[last].end
            if stays:
                changes += (edit for edit in links if start <= edit.start < end)
                continue
            # Without a blank line, two blocks might be read as one.
            parts_blocks = first > 0 and end < len(text) and pieces[first - 1].block != pieces[last + 1].block
            changes.append(Edit(start, end, "\n" * (parts_blocks and not text.endswith("\n\n", 0, start))))
        return sorted(changes)

    def body(self, path: str, links: Sequence[Edit]) -> str:
        front = Edit(0, len(self._document.front_matter.text), "")
        return apply_to_text(self._document.text, [front, *self.changes(path, links)]).rstrip("\n") + "\n"

    def _is_lead_in(self, index: int) -> bool:
        piece, *after = self._pieces[index : index + 2]
        is_before_list = piece.block.type == "paragraph" and any(other.block.items for other in after)
        return is_before_list and bool(_LEAD_IN.fullmatch(self._document.text, piece.start, piece.end))

    def _introductions(self) -> Iterator[tuple[int, int]]:
        """Each list item with its heading and its lead-in. Without "Never:", it would say the opposite."""
        heading = 0
        lead_in: list[int] = []
        for index, (before, piece) in enumerate(pairwise(self._pieces), 1):
            if before.block.type == "heading":
                heading = index - 1
            if before.block != piece.block:
                lead_in = [index - 1] if self._is_lead_in(index - 1) else []
            yield from ((index, needed) for needed in lead_in)
            if piece.block.items and slug_of(piece.table) is not None:
                yield index, heading

    def _definitions(self) -> Iterator[tuple[int, int]]:
        """Each piece that uses a link's label or a footnote, with the first piece that defines it."""
        text = self._document.text
        defined: dict[str, tuple[int, int]] = {}
        for index, opening in self._outside_code(_OPENING):
            may_define = self._pieces[index].block.type in ("definition", "list", "quote")
            if opening["label"].startswith("^") or (may_define and DEFINITION.match(text, opening.end())):
                defined.setdefault(unikey(opening["label"]), (index, opening.end()))
        for index, label in self._outside_code(_LABEL):
            needed, start = defined.get(unikey(label[1]), (0, label.start()))
            if start != label.start() and needed != index:
                yield index, needed

    def _outside_code(self, pattern: re.Pattern[str]) -> Iterator[tuple[int, re.Match[str]]]:
        code = code_ranges(self._document.text, self._document.blocks)
        for index, piece in enumerate(self._pieces):
            for match in pattern.finditer(self._document.text, piece.start, piece.end):
                before = bisect_right(code, match.start(), key=itemgetter(0))
                if not before or code[before - 1][1] <= match.end():
                    yield index, match
