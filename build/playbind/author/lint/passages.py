"""A document's paragraphs and items as words and numbers, for comparing passages in any script.

A passage has five keys: the hash of all its words, and its four smallest three-word hashes. Changing one word
spoils three of those, so two passages that are nearly the same have a key in common.
"""

from array import array
from collections.abc import Iterator, Sequence
from itertools import pairwise
from string import ascii_lowercase, digits
from typing import NamedTuple
from zlib import crc32

from playbind.author.lint.page import Page
from playbind.base.lazy_pattern import lazy_pattern

# Chinese, Japanese and Thai have no spaces, so there each character counts as a word.
_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"
_WORD = lazy_pattern(rf"[{_UNSPACED}]|(?:[^\W_{_UNSPACED}]++|[\u0300-\u036f\u0900-\u0963\u0966-\u0dff])+")
_ASCII_WORDS = bytes(byte if chr(byte) in ascii_lowercase + digits else ord(" ") for byte in range(256))


def words(text: str) -> list[bytes]:
    """In lower case, without punctuation or markup. As bytes, which split and hash several times faster."""
    if text.isascii():
        return text.lower().encode().translate(_ASCII_WORDS).split()
    return " ".join(_WORD.findall(text.casefold())).encode().split()


def length(passage: list[bytes]) -> int:
    """In words as English would count them: it takes about two unspaced characters to make one."""
    return len(passage) - sum(len(word) == 3 and word[0] >= 0xE0 for word in passage) // 2


MIN_WORDS = 7
# A shorter passage must be the same word for word: in it, one word may be the whole point.
MIN_WORDS_IF_CHANGED = 10
# Up to this length, a passage may be no more than a lead-in, or a formula with one name changed.
FEW_WORDS = 40
KEYS = 5

_SPAN = 5  # the numbers of a `Place`
_NOT_PROSE = lazy_pattern(r"\A\s*\d+[.)]|\]\([^()\s]*+\)|https?://\S++")


class Passage(NamedTuple):
    id: str  # of its document
    keys: Sequence[int]
    span: Sequence[int]
    words: Sequence[int]


def packed_passages(page: Page) -> bytes:
    """Their number, all their keys, and then the span, length and words of each.

    They are in the order of their words, so that moving one within its document changes only spans.
    """
    spans: dict[tuple[int, ...], tuple[int, int]] = {}
    for start, end, found in _passages(page):
        # Unlike the hash of a string, that of numbers is the same in every run.
        spans.setdefault(tuple(map(crc32, found)), (start, end - start))
    keys = [len(spans)]
    rest: list[int] = []
    for own in sorted(spans):
        hashes = [hash(own)]
        if len(own) >= MIN_WORDS_IF_CHANGED:
            hashes += sorted(map(hash, zip(own, own[1:], own[2:], strict=False)))[: KEYS - 1]
        keys += [one & 0xFFFFFFFF for one in hashes] * (KEYS // len(hashes))
        rest += (*page.place(*spans[own])[1:], len(own), *own)
    return array("I", keys + rest).tobytes()


def keys_in(packed: bytes) -> Sequence[int]:
    numbers = memoryview(packed).cast("I")
    return numbers[1 : 1 + numbers[0] * KEYS]


def unpacked(id: str, packed: bytes) -> Iterator[Passage]:
    numbers = tuple(memoryview(packed).cast("I"))
    at = 1 + numbers[0] * KEYS
    for first_key in range(1, at, KEYS):
        start = at + _SPAN + 1
        end = start + numbers[start - 1]
        yield Passage(id, numbers[first_key : first_key + KEYS], numbers[at : start - 1], numbers[start:end])
        at = end


def _passages(page: Page) -> Iterator[tuple[int, int, list[bytes]]]:
    text = page.uncommented
    for block in page.document.blocks:
        if block.type not in ("paragraph", "list", "quote"):
            continue
        for start, end in pairwise((*(block.items or (block.start,)), block.end)):
            passage = text[start:end]
            if passage[0].isdigit() or "/" in passage:
                passage = _NOT_PROSE.sub(" ", passage)
            found = words(passage)
            if len(found) < FEW_WORDS and passage.rstrip("* \n").endswith((":", "：")):
                continue
            if len(found) >= MIN_WORDS and (passage.isascii() or length(found) >= MIN_WORDS):
                yield start, end, found
