"""What the reader finds, as plain data. Offsets count characters in a document's whole normal form."""

from typing import NamedTuple


class SourceBlock(NamedTuple):
    """A top-level block, with the blank lines after it."""

    type: str  # a vocabulary.BlockType, or "heading"
    start: int
    end: int
    level: int = 0
    title: str = ""
    slug: str = ""
    language: str = ""
    items: tuple[int, ...] = ()  # where each item of a list starts


class Mark(NamedTuple):
    """A comment or a relative link: a place where the agent's text may differ from the writer's."""

    kind: str  # "comment", "link", "image", "reference" or "definition"
    start: int
    end: int
    label_start: int
    label_end: int
    target_start: int  # inside any <> or quotes; a reference's target lies in its definition
    target_end: int
    target: str  # with escapes and entities resolved, but still percent-encoded
    title: str = ""  # of a reference: its definition's title, with the quotes
    # Where a comment or definition opens a top-level block: the type of the block before, or "start".
    follows: str = ""


def span(kind: str, start: int, end: int) -> Mark:
    """A mark with no label or target."""
    return Mark(kind, start, end, start, start, start, start, "")


class PastLimit(Exception):
    """At `offset`, the text goes past what the reader accepts."""

    def __init__(self, offset: int) -> None:
        super().__init__(offset)
        self.offset = offset


class TooDeep(PastLimit):
    """Lists and quotes nest too deep."""


class TooManyBlocks(PastLimit):
    """There are too many top-level blocks and items."""
