"""What linking needs of each document, as one line of the cache. With it a build need not parse the file."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from playbind.base.diagnostics import Diagnostic, from_cache, to_cache
from playbind.compile.discover import SourceFile
from playbind.format.front_matter.data import FrontMatter, Spots
from playbind.format.info import DocumentInfo


@dataclass(frozen=True, kw_only=True)
class IndexEntry(DocumentInfo):
    links: tuple[str, ...]
    # Most of an entry and seldom needed, so it stays text until then: each slug with its two bounds.
    outline: str

    @cached_property
    def sections(self) -> Mapping[str, range]:
        words = self.outline.split(" ") if self.outline else []
        return {words[at]: range(int(words[at + 1]), int(words[at + 2])) for at in range(0, len(words), 3)}

    @property
    def linked_sources(self) -> tuple[str, ...]:
        return self.links


def write_entry(document: DocumentInfo | None, diagnostics: list[Diagnostic]) -> bytes:
    """There is no document where the file cannot be read as one."""
    row: list[Any] = [list(map(to_cache, diagnostics))]
    if document:
        front = document.front_matter
        outline = " ".join(f"{slug} {span.start} {span.stop}" for slug, span in document.sections.items())
        row += [document.hash, document.name, document.linked_sources, outline]
        row += [front.text, front.values, _rows(front.spots), front.near_requires]
    return json.dumps(row, separators=(",", ":")).encode()


def read_entry(file: SourceFile, line: bytes) -> tuple[IndexEntry | None, list[Diagnostic]]:
    rows, *rest = json.loads(line)
    diagnostics = list(map(from_cache, rows))
    if not rest:
        return None, diagnostics
    hash, name, links, outline, text, values, spots, near_requires = rest
    entry = IndexEntry(
        id=file.id,
        source=file.source,
        scope=file.scope,
        hash=hash,
        name=name,
        front_matter=FrontMatter(text, values, file.source, _spots(spots), tuple(near_requires)),
        links=tuple(links),
        outline=outline,
    )
    return entry, diagnostics


def _rows(spots: Spots) -> list[Any]:
    """A JSON object could not keep a list's indexes as numbers."""
    return [(step, key, value, _rows(inner)) for step, (key, value, inner) in spots.items()]


def _spots(rows: list[Any]) -> Spots:
    return {step: (tuple(key), tuple(value), _spots(inner)) for step, key, value, inner in rows}
