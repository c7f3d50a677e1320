"""A selection as the Markdown that an agent reads. Whatever varies from call to call comes last."""

import re
from collections.abc import Iterable, Sequence
from unicodedata import category, normalize

from playbind.deliver import notices
from playbind.deliver.select import ALWAYS, Passage, Selection

# The list of globs left out may be this share of a reply's length, or this many characters.
_GLOBS_SHARE, _LEAST_GLOBS_LENGTH = 0.07, 300
# In a line that starts with "==": a document's layer, or the name of one of a workflow's blocks.
_HEADER = r"(?i)\( ?\w+ layer\b|^=+ ?(?:status ?=|state ?\()"
# Most lines start with one of these, and need no closer look.
_HARMLESS_STARTS = {"", *map(chr, range(128))} - {
    opening[0] for opening in (*notices.OPENINGS, "=", "conversation")
}


def render(selection: Selection, precedence: Sequence[str]) -> str:
    pieces = map(passage_text, selection.passages)
    return join([*pieces, *closing_notes(selection, precedence)]) or nothing(selection)


def nothing(selection: Selection) -> str:
    """What to say in place of no passages."""
    if selection.bundles in ((), (ALWAYS,)):
        return "No instructions apply to this call.\n"
    return "These activities hold no instructions.\n"


def as_text(text: str) -> str:
    """With a backslash before each line that could pass for playbind's own. Other lines stay as they are."""
    return "".join(f"\\{line}" if _is_control(line) else line for line in text.splitlines(keepends=True))


def _is_control(line: str) -> bool:
    if line.lstrip()[:1].lower() in _HARMLESS_STARTS:
        return False
    if not line.isascii():
        # A reader sees neither a zero-width character, nor that a sign is a full-width one.
        line = "".join(char for char in normalize("NFKC", line) if category(char) not in ("Cf", "Mn"))
    words = " ".join(line.split())
    if words.startswith("=="):
        return bool(re.search(_HEADER, words))
    return words.lower().startswith(notices.OPENINGS) or (
        line.startswith("conversation:") and words.count(" ") < 2
    )


def join(pieces: Iterable[str]) -> str:
    """One blank line between pieces."""
    return "\n".join(map(trimmed, pieces))


def trimmed(text: str) -> str:
    """With a final newline, and no blank line after it. A line of spaces is blank too."""
    end = text.find("\n", len(text.rstrip(" \t\n")))
    return text[: end + 1] if end >= 0 else f"{text}\n"


def passage_text(passage: Passage) -> str:
    return f"{heading_line(passage)}\n\n{''.join(body(passage))}"


def heading_line(passage: Passage, *remarks: str) -> str:
    notes = [f"{passage.layer} layer"]
    if passage.continued:
        notes.append("continued")
    elif passage.excerpt:
        notes.append("excerpt")
    if passage.replaces:
        notes.append(f"replaces any earlier version of {passage.replaces}")
    if passage.applies_to:
        notes.append(f"applies to {', '.join(passage.applies_to)}")
    label = f"{' '.join(passage.source.splitlines())} ({notices.one_line('; '.join([*notes, *remarks]))})"
    # A file's name or a glob must not end the header early.
    return "=== " + label.replace("===", r"=\=\=") + " ==="


def body(passage: Passage) -> list[str]:
    """The text of each heading, block and item, with a blank line where sections were skipped."""
    texts: list[str] = []
    previous = None
    for part in passage.parts:
        skipped = previous and previous.slug is not None and previous.lines.stop != part.lines.start
        if skipped and texts and trimmed(texts[-1]) == texts[-1]:
            texts[-1] += "\n"
        texts += map(as_text, part.texts)
        previous = part
    return texts


def closing_notes(selection: Selection, precedence: Sequence[str]) -> list[str]:
    notes = []
    present = {passage.layer for passage in selection.passages}
    if len(present) > 1:
        order = " > ".join(layer for layer in precedence if layer in present)
        notes.append(f"Precedence: where instructions conflict, the earlier layer wins: {order}.")
    return notes + omissions(selection)


def omissions(selection: Selection) -> list[str]:
    """The notes on what a call did not get."""
    notes = []
    if selection.other_tools:
        notes.append(notices.other_tools(selection.other_tools))
    if selection.outside:
        notes.append(notices.outside(selection.outside))
    if selection.inner_projects:
        notes.append(notices.inner_projects(selection.inner_projects))
    if selection.other_moments:
        notes.append(notices.other_moments(selection.other_moments))
    if selection.other_files:
        parts = (part for passage in selection.passages for part in passage.parts)
        size = sum(len(text) for part in parts for text in part.texts)
        notes.append(
            notices.left_out(selection.other_files, max(_LEAST_GLOBS_LENGTH, int(size * _GLOBS_SHARE)))
        )
    return notes
