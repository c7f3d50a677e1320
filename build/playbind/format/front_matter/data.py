"""Front matter as plain data that can be cached, and the splitting of comma strings."""

import posixpath
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from playbind.base.diagnostics import Fix, Place, replacement
from playbind.base.lazy_pattern import lazy_pattern

# A `Place` without its path.
Span: TypeAlias = tuple[int, ...]
# By key or index: where the key is, where the value is, and the same for what the value holds.
Spots: TypeAlias = dict[str | int, tuple[Span, Span, "Spots"]]

_QUOTED = lazy_pattern(r"""["“”„«]([^"“”„«»]*)["“”»]|['‘’]([^'‘’]*)['‘’]|`([^`]*)`""")
# What means the same with quotes of either kind around it, and with none.
_NEEDS_NO_QUOTES = r"[\w./#][\w./#*+@:-]*+(?<!:)"
_LIST_MARKS = lazy_pattern(r"""\\[{}]|[{},，\n]""")


@dataclass(frozen=True)
class FrontMatter:
    """`text` is the exact start of the source, up to the body; `values` is JSON data, in the order typed."""

    text: str = ""
    values: dict[str, Any] = field(default_factory=dict)
    path: str = ""
    spots: Spots = field(default_factory=dict, repr=False)
    # Keys, as typed, one slip away from `requires`. Only the compiler can tell if they name documents.
    near_requires: tuple[str, ...] = ()

    def place(self, *pointer: str | int) -> Place:
        """Where the value at `pointer` is, or else its nearest parent, or else line 1."""
        return Place(self.path, *self._spans(pointer)[1])

    def key_place(self, *pointer: str | int) -> Place:
        """Where the key at `pointer` is, with the same fallbacks. A list's entry is its own key."""
        return Place(self.path, *self._spans(pointer)[0])

    def respell(self, place: Place, typed: str, meant: str) -> Fix | None:
        """The fix that writes `meant` over `typed`, which is all or part of the key or value at `place`."""
        line = "".join(self.text.split("\n", place.line)[place.line - 1 : place.line])
        return respelling(place, line[place.column - 1 :][: place.width], typed, meant)

    def _spans(self, pointer: tuple[str | int, ...]) -> tuple[Span, Span]:
        key: Span = (1, 1, 1)
        value = key
        spots = self.spots
        for step in pointer:
            if step not in spots:
                break
            key, value, spots = spots[step]
        return key, value


def respelling(place: Place, source: str, typed: str, meant: str) -> Fix | None:
    """`source` is the text at `place`, whose quotes stay. None where YAML's syntax leaves any doubt."""
    if not typed or source.count(typed) != 1 or not re.fullmatch(_NEEDS_NO_QUOTES, meant):
        return None
    return replacement(Place(place.path, place.line, place.column + source.index(typed), len(typed)), meant)


def as_list(value: object) -> list[str]:
    """The entries of a list or a comma string, as text. Empty entries and nested collections are left out."""
    if isinstance(value, str):
        entries = _split_commas(value)
    else:
        items = value if isinstance(value, list) else [value]
        entries = [_as_text(item) for item in items if isinstance(item, str | int | float)]
    return [text for text in map(unquoted, entries) if text]


def unquoted(text: str) -> str:
    """`text` without the space around it, or quotes that YAML left on, such as curly ones."""
    text = text.strip()
    quoted = _QUOTED.fullmatch(text)
    return quoted[quoted.lastindex or 0].strip() if quoted else text


def shortened(typed: str) -> str:
    """A value for a message to quote."""
    from playbind.base.credentials import redacted

    line = typed.partition("\n")[0]
    # Before the cut, which could take away what shows a credential to be one.
    return typed if len(typed) <= 60 and line == typed else redacted(line[:1024])[:60] + "…"


def _as_text(value: str | float) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def _split_commas(text: str) -> list[str]:
    entries, start, depth = [], 0, 0
    for mark in _LIST_MARKS.finditer(text):
        if mark[0] == "{":
            depth += 1
        elif mark[0] == "}":
            depth = max(depth - 1, 0)
        elif not depth and len(mark[0]) == 1:
            entries.append(text[start : mark.start()])
            start = mark.end()
    return [*entries, text[start:]]


def named_folder(source: str, front_matter: Mapping[str, object]) -> str | None:
    """The folder that the document at `source` names, from the root. It may lie anywhere."""
    typed = front_matter.get("skill_files")
    if not isinstance(typed, str):
        return None
    return posixpath.normpath(posixpath.join(posixpath.dirname(source), typed.replace("\\", "/")))
