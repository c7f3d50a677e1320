"""The mirror law: the texts in a document's JSON, joined, are its Markdown."""

import os
from collections.abc import Iterator
from typing import Any, AnyStr


def first_difference(document: dict[str, Any], source: str) -> int | None:
    """The line of the source's normal form at which a document's JSON stops mirroring it, if it does."""
    # Each run of text must stand at its line; in a whole document they must also join up.
    excerpt = document["excerpt"]
    offset, line = 0, 1
    for start, text in text_runs(document):
        while excerpt and line < start and offset < len(source):
            offset, line = source.index("\n", offset) + 1, line + 1
        if line != start:
            return line
        if not source.startswith(text, offset):
            return line + equal_lines(text, source[offset : offset + len(text)])
        offset, line = offset + len(text), line + text.count("\n")
    return None if excerpt or offset == len(source) else line


def text_runs(document: dict[str, Any]) -> Iterator[tuple[int, str]]:
    """The line and the text of what stands before the first heading, and then of each section's own text."""
    return _runs(document | {"line": 1, "text": document["front_matter_text"]})


def _runs(section: dict[str, Any]) -> Iterator[tuple[int, str]]:
    leaves = [leaf["text"] for block in section["blocks"] for leaf in block.get("items") or (block,)]
    yield section["line"], section["text"] + "".join(leaves)
    for inner in section["sections"]:
        yield from _runs(inner)


def equal_lines(text: AnyStr, other: AnyStr) -> int:
    """How many whole lines two texts start with in common."""
    common = os.path.commonprefix([text, other])  # noqa: RUF071 (these are not paths)
    return common.count("\n") if isinstance(common, str) else common.count(b"\n")
