"""A document as HTML that is safe to put in the page: it runs nothing, and loads nothing."""

import posixpath
from collections.abc import Iterator, Mapping
from html import escape
from typing import Any
from unicodedata import normalize
from urllib.parse import quote, unquote

import mistune
from mistune.util import safe_entity

from playbind.format.bundle import Document, leaves, walk

# Characters. mistune takes about a second for this many.
LONGEST = 1_000_000
_OUTSIDE = ("http://", "https://", "mailto:")


class _Renderer(mistune.HTMLRenderer):
    def __init__(self, source: str, ids: Mapping[str, str]) -> None:
        super().__init__(escape=True)
        self._source, self._ids = source, ids

    def text(self, text: str) -> str:
        """When it escapes HTML, mistune would show `&amp;` as it is typed."""
        return safe_entity(text)

    def link(self, text: str, url: str, title: str | None = None) -> str:
        """Only the web and other documents are links. Any other target would lead nowhere from the page."""
        if url.lower().startswith(_OUTSIDE):
            return f'<a href="{self.safe_url(url)}" target="_blank" rel="noreferrer">{text}</a>'
        path, _, anchor = (normalize("NFC", unquote(part)) for part in url.partition("#"))
        source = posixpath.normpath(posixpath.join(posixpath.dirname(self._source), path)).lstrip("/")
        if id := self._ids.get(source if path else self._source):
            address = "/".join(quote(part, safe="") for part in (id, anchor) if part)
            return f'<a href="#/document/{address}">{text}</a>'
        return f'<span class="unlinked" title="{escape(unquote(url))}">{text}</span>'

    def image(self, text: str, url: str, title: str | None = None) -> str:
        return f'<span class="image" title="{escape(unquote(url))}">{text}</span>'

    def heading(self, text: str, level: int, **attrs: Any) -> str:
        """The page has the first two levels."""
        return super().heading(text, min(level + 2, 6))

    def block_html(self, html: str) -> str:
        return f'<pre class="html">{escape(html.strip())}</pre>\n'

    def table(self, text: str) -> str:
        return f'<div class="table" tabindex="0"><table>{text}</table></div>\n'

    def table_cell(self, text: str, align: str | None = None, head: bool = False) -> str:
        """mistune's own has a `style`, which the page's policy refuses."""
        tag = "th" if head else "td"
        return f'<{tag} class="{align or "left"}">{text}</{tag}>'


def rendered(document: Document, ids: Mapping[str, str]) -> list[tuple[str | None, str]]:
    """The slug and the HTML of each section. `ids` has the id of each document, by its source."""
    sections = list(_sections(document))
    whole = "".join(text for _, text in sections)
    if len(whole) > LONGEST:
        return [(None, f"<p>This document is not rendered, as it has over {LONGEST:,} characters.</p>")]
    markdown = mistune.create_markdown(
        renderer=_Renderer(document.source, ids), plugins=["table", "strikethrough", "task_lists"]
    )
    # A link may be defined in another section.
    definitions = markdown.block.state_cls()
    if "]:" in whole:
        definitions.process(whole)
        markdown.block.parse(definitions)

    def html(text: str) -> str:
        state = markdown.block.state_cls()
        state.env["ref_links"] = definitions.env["ref_links"]
        return str(markdown.parse(text, state)[0])

    return [(slug, html(text)) for slug, text in sections if text]


def _sections(document: Document) -> Iterator[tuple[str | None, str]]:
    yield None, "".join(node.text for node in leaves(document.blocks))
    for section in walk(document.sections):
        yield section.slug, "".join(node.text for node in (section, *leaves(section.blocks)))
