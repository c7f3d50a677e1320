"""Front matter's values as they were typed, each with its place, and their conversion to JSON data."""

import json
from bisect import bisect_right
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

from playbind.base.diagnostics import Fix, Place, replacement
from playbind.base.lazy_pattern import lazy_pattern
from playbind.format.front_matter.data import Span, Spots, respelling

_WORDS: dict[str, bool | None] = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
}
_NUMBER = lazy_pattern(r"-?[0-9]{1,16}(\.[0-9]{1,20})?")
# JavaScript, which reads the bundles too, rounds larger integers.
_MAX_EXACT_INTEGER = 2**53 - 1


class YamlBlock:
    """The text between the two `---`, which turns offsets into places in the file."""

    def __init__(self, path: str, text: str, first_line: int) -> None:
        self.path = path
        self.text = text
        self.first_line = first_line
        self.line_starts = list(accumulate((len(line) + 1 for line in text.split("\n")), initial=0))

    def span(self, start: int, end: int) -> Span:
        index = bisect_right(self.line_starts, start) - 1
        line_end = self.line_starts[index + 1] - 1
        span = (
            self.first_line + index,
            start - self.line_starts[index] + 1,
            max(min(end, line_end) - start, 1),
        )
        # To YAML, a block ends where the next one starts.
        while end > line_end and self.text[end - 1] in " \n":
            end -= 1
        if end <= line_end:
            return span
        last = bisect_right(self.line_starts, end) - 1
        return *span, self.first_line + last, end - self.line_starts[last] + 1

    def place(self, start: int, end: int) -> Place:
        return Place(self.path, *self.span(start, end))

    def respell(self, node: "Node", typed: str, meant: str) -> Fix | None:
        """The fix that writes `meant` over `typed`, which is all or part of a key or value."""
        place = self.place(node.start, node.end)
        return respelling(place, self.text[node.start : node.start + place.width], typed, meant)

    def quote(self, start: int, end: int, text: str) -> Fix:
        """The fix that writes `text` in quotes over `start:end`."""
        # Only double quotes can hold an escape.
        quoted = single_quoted(text) if text.isprintable() else json.dumps(text, ensure_ascii=False)
        return replacement(self.place(start, end), quoted, "Put quotes around the value")


def single_quoted(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


@dataclass(slots=True)
class Scalar:
    """`start` and `end` are offsets into the block. Only a `plain` scalar can be other than text."""

    start: int
    end: int
    text: str
    plain: bool = False


@dataclass(slots=True)
class Sequence:
    start: int
    end: int
    items: list["Node"]


@dataclass(slots=True)
class Mapping:
    start: int
    end: int
    pairs: dict[str, tuple["Node", "Node"]]


Node = Scalar | Sequence | Mapping


def scalar_value(node: Scalar) -> str | float | bool | None:
    """YAML 1.2's reading, except that a number stays text unless it prints back as typed."""
    text = node.text
    if not node.plain:
        return text
    if text in _WORDS:
        return _WORDS[text]
    match = _NUMBER.fullmatch(text)
    if match:
        number = float(text) if match[1] else int(text)
        if repr(number) == text and abs(number) <= _MAX_EXACT_INTEGER:
            return number
    return text


def value_of(node: Node) -> Any:
    if isinstance(node, Scalar):
        return scalar_value(node)
    if isinstance(node, Sequence):
        return [value_of(item) for item in node.items]
    return {name: value_of(value) for name, (_, value) in node.pairs.items()}


def spots_of(node: Node, block: YamlBlock) -> Spots:
    spots: Spots = {}
    if isinstance(node, Sequence):
        for index, item in enumerate(node.items):
            span = block.span(item.start, item.end)
            spots[index] = span, span, spots_of(item, block)
    elif isinstance(node, Mapping):
        for name, (key, value) in node.pairs.items():
            spots[name] = (
                block.span(key.start, key.end),
                block.span(value.start, value.end),
                spots_of(value, block),
            )
    return spots
