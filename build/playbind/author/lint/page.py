"""A document as rules read it. Each view is made on first use, since most documents never need it."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

from playbind.base.credentials import lower_case
from playbind.base.diagnostics import Place, spanning
from playbind.base.lazy_pattern import lazy_pattern
from playbind.format.document import SourceDocument
from playbind.format.markdown.marks import code_ranges

# A stop, a blank line, a table's cell, or a line that starts an item, a heading, a tag or a "LABEL:".
_SENTENCE_END = lazy_pattern(
    r"(?<!e\.g)(?<!i\.e)[.!?][*_]*\s|\||\n(?=[ \t>]*+(?:[-+*#<\n]|\d+[.)]|[A-Z_]+:))"
)
_LONGEST_SENTENCE = 300


@dataclass(frozen=True)
class Page:
    document: SourceDocument

    def place(self, offset: int, length: int = 1) -> Place:
        """Like `Document.place`, but at no greater cost for the ten thousandth place than for the first."""
        line = bisect_right(self._line_starts, offset)
        start = Place(self.document.source, line, offset - self._line_starts[line - 1] + 1)
        return spanning(start, self.document.text[offset : offset + length])

    def block_place(self, index: int) -> Place:
        block = self.document.blocks[index]
        return self.place(block.start, block.end - block.start)

    def search(self, pattern: re.Pattern[str], clues: Iterable[str]) -> Iterator[re.Match[str]]:
        """The matches of a lower-case pattern outside front matter, comments and code blocks, in any case.

        Only a line that holds one of `clues` is searched, with the lines on either side: that is far quicker.
        """
        searched_to = len(self.document.front_matter.text)
        for start, end in sorted(self._around(clues)):
            for match in pattern.finditer(self.lower, max(start, searched_to), end):
                searched_to = match.end()
                if not self.prose[match.start()].isspace():
                    yield match

    def sentence(self, start: int, end: int) -> tuple[str, str]:
        """The prose of a sentence before `start` and after `end`, in lower case."""
        before = self.prose[max(0, start - _LONGEST_SENTENCE) : start]
        after = self.prose[end : end + _LONGEST_SENTENCE]
        return _SENTENCE_END.split(before)[-1].lower(), _SENTENCE_END.split(after, 1)[0].lower()

    def in_code(self, offset: int) -> bool:
        return self.code_start(offset) is not None

    def code_start(self, offset: int) -> int | None:
        """Where the code span or code block that holds `offset` starts."""
        index = bisect_right(self._code, (offset, len(self.document.text)))
        if index and offset < self._code[index - 1][1]:
            return self._code[index - 1][0]
        return None

    def _around(self, clues: Iterable[str]) -> Iterator[tuple[int, int]]:
        text = self.lower
        for clue in clues:
            at = text.find(clue)
            while at >= 0:
                start, end = text.rfind("\n", 0, at), text.index("\n", at) + 1
                yield text.rfind("\n", 0, max(start, 0)) + 1, text.find("\n", end) + 1 or end
                at = text.find(clue, end)

    @cached_property
    def lower(self) -> str:
        return lower_case(self.document.text)

    @cached_property
    def uncommented(self) -> str:
        """The text with spaces in place of its front matter and comments."""
        comments = [(mark.start, mark.end) for mark in self.document.marks if mark.kind == "comment"]
        return _blanked(self.document.text, [(0, len(self.document.front_matter.text)), *comments])

    @cached_property
    def prose(self) -> str:
        """Likewise without its code blocks. Inline code stays."""
        text = self.document.text
        return _blanked(self.uncommented, (span for span in self._code if text[span[1] - 1] != "`"))

    @cached_property
    def _code(self) -> list[tuple[int, int]]:
        return code_ranges(self.document.text, self.document.blocks)

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *accumulate([len(line) + 1 for line in self.document.text.split("\n")[:-1]])]


def _blanked(text: str, spans: Iterable[tuple[int, int]]) -> str:
    parts, position = [], 0
    for start, end in spans:
        start = max(start, position)
        if end > start:
            parts.append(text[position:start])
            parts.append("\n".join(" " * len(line) for line in text[start:end].split("\n")))
            position = end
    return "".join([*parts, text[position:]])
