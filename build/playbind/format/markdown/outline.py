"""A document's top-level blocks, with each heading's title and its anchor as GitHub makes it."""

import re
import unicodedata
from collections.abc import Iterator

from playbind.base.lazy_pattern import lazy_pattern
from playbind.format.markdown.blocks import read_blocks
from playbind.format.markdown.nodes import SourceBlock
from playbind.format.markdown.syntax import DEFINITION, label_key

_ASCII_DROPPED = bytes(byte for byte in range(128) if not (chr(byte).isalnum() or chr(byte) in "_ -"))
_MAYBE_DROPPED = lazy_pattern(r"[^a-z0-9_ -]")
_OWN_ANCHOR = lazy_pattern(r"""\s(?:id|name)=["']?([^\s"'>]+)|\{#([\w-]+)\}""")
_KEPT_CATEGORIES = ("L", "M", "Nd", "Nl", "Pc")


def slugify(title: str) -> str:
    """Lower the case, keep letters, marks, digits, `_` and `-`, and turn each space into a hyphen."""
    if title.isascii():
        kept = title.lower().encode().translate(None, _ASCII_DROPPED).decode()
    else:
        kept = _MAYBE_DROPPED.sub(_keep_word_character, unicodedata.normalize("NFC", title.lower()))
    return kept.replace(" ", "-")


def unique_slug(title: str, repeats: dict[str, int]) -> str:
    """A slug that is not yet in `repeats`, which records it: `use`, then `use-1`."""
    slug = base = slugify(title)
    while slug in repeats:
        repeats[base] += 1
        slug = f"{base}-{repeats[base]}"
    repeats[slug] = 0
    return slug


def _keep_word_character(match: re.Match[str]) -> str:
    return match[0] if unicodedata.category(match[0]).startswith(_KEPT_CATEGORIES) else ""


def own_anchors(text: str, start: int = 0) -> Iterator[tuple[str, int]]:
    """Each anchor that a writer has set, as with `<a id="x">` or `{#x}`, and where it stands."""
    return ((match[1] or match[2], match.start()) for match in _OWN_ANCHOR.finditer(text, start))


_MARKUP = lazy_pattern(r"[\\`*_\[<\n]|&\S")
_COMMON_MARKUP = lazy_pattern(r"[`*\n]|<!--[^<]*?-->")
# Words with code spans and bold text that can be read in only one way, which is most markup in headings.
_PLAIN = r"(?>[^\\`*_\[<\n&]|&(?= )|(?<=[A-Za-z0-9])_(?=[A-Za-z0-9]))"
_SIMPLE_TITLE = lazy_pattern(
    rf"(?>{_PLAIN}|`(?! )[^`*\n]++`(?!`)|(?<![^ ])\*\*(?=[^\s*]){_PLAIN}++(?<!\s)\*\*(?![^ ]))*+"
)
# mistune takes seconds for a megabyte of markup, so it gets only this much of one document's headings.
_MAX_MARKUP = 100_000


def outline(text: str, start: int = 0) -> list[SourceBlock]:
    """Blocks that tile `text[start:]`, a normal form's body. Raises `PastLimit`."""
    blocks = list(read_blocks(text, start))
    definitions = (DEFINITION.match(text, block.start) for block in blocks if block.type == "definition")
    references = {label_key(match["label"]): {"url": ""} for match in definitions if match}
    repeats: dict[str, int] = {}
    allowance = _MAX_MARKUP
    for index, block in enumerate(blocks):
        if block.type == "heading":
            title = block.title
            if _MARKUP.search(title):
                allowance -= len(title)
                if allowance >= 0:
                    title = _without_markup(title, references)
                else:
                    title = _COMMON_MARKUP.sub("", title).strip()
            slug = unique_slug(title, repeats)
            blocks[index] = SourceBlock("heading", block.start, block.end, block.level, title, slug)
    if blocks and blocks[0].start != start:
        items = blocks[0].items
        blocks[0] = blocks[0]._replace(start=start, items=items and (start, *items[1:]))
    return blocks


def _without_markup(title: str, references: dict[str, dict[str, str]]) -> str:
    if _SIMPLE_TITLE.fullmatch(title):
        return title.replace("`", "").replace("**", "").strip()
    from playbind.format.markdown.inline import plain_title  # mistune is slow to load

    return plain_title(title, references)
