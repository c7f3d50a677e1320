"""A heading's title without its markup, as mistune reads it."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from mistune import InlineParser, InlineState
from mistune.util import unescape

from playbind.base.lazy_pattern import lazy_pattern
from playbind.format.markdown.syntax import TAG


class _TitleParser(InlineParser):
    def parse_inline_html(self, m: re.Match[str], state: InlineState) -> int | None:
        """mistune's pattern for a tag backtracks without end on tabs between attributes."""
        if m[0] in ("<!", "<?"):
            return super().parse_inline_html(m, state)
        tag = _TAG.match(state.src, m.start())
        if tag is None:
            return None
        state.append_token({"type": "inline_html", "raw": tag[0]})
        return tag.end()


_TAG = lazy_pattern(TAG)
_INLINE = _TitleParser()


def plain_title(title: str, references: Mapping[str, object]) -> str:
    """`references` has the key of each of the document's definitions."""
    return "".join(_plain_text(_INLINE(title, {"ref_links": references}))).strip()


def _plain_text(tokens: list[dict[str, Any]]) -> Iterator[str]:
    """What a browser shows of inline tokens: no tags, comments or images."""
    for token in tokens:
        if token["type"] == "text":
            yield unescape(token["raw"])
        elif token["type"] == "codespan":
            yield token["raw"]
        elif token["type"] in ("softbreak", "linebreak"):
            yield " "
        elif token["type"] != "image":
            yield from _plain_text(token.get("children", []))
