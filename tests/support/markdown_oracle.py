"""What markdown-it-py and playbind each see in a text, in terms that can be compared."""

import re
from bisect import bisect_right
from collections import Counter
from functools import cache

from markdown_it import MarkdownIt

from playbind.format.markdown.marks import find_marks
from playbind.format.markdown.outline import outline
from support.corpus import CORPUS, markdown_files

ORACLE = MarkdownIt("commonmark", {"inline_definitions": True, "maxNesting": 200}).enable("table")
ORACLE.normalizeLink = lambda url: url
ORACLE.validateLink = lambda url: True

TYPES = {
    "bullet_list": "list",
    "ordered_list": "list",
    "list_item": "item",
    "blockquote": "quote",
    "fence": "code",
    "code_block": "code",
    "html_block": "html",
    "hr": "rule",
}


def corpus_bodies():
    """Each corpus file's name, with its text after any front matter."""
    bodies = {}
    for path in markdown_files():
        text = path.read_text(encoding="utf-8-sig")
        body = re.sub(r"\A(?:---[ \t]*\n(?:.*\n)*?---[ \t]*(?:\n|\Z))?(?:[ \t]*\n)*", "", text)
        bodies[path.relative_to(CORPUS).as_posix()] = body + "\n" if body[-1:] not in ("", "\n") else body
    return bodies


def spec_examples():
    """The Markdown of each CommonMark example, by its number."""
    spec = (CORPUS / "commonmark" / "spec.txt").read_text(encoding="utf-8")
    examples = re.findall(r"^`{32} example\n(.*?)^\.\n", spec, re.M | re.S)
    return {number: example.replace("→", "\t") for number, example in enumerate(examples, 1)}


def our_starts(text):
    """The type and line of each top-level block and item."""
    newlines = [match.end() for match in re.finditer("\n", text)]
    starts = []
    for block in outline(text, re.match(r"(?:[ \t]*\n)*", text).end()):
        name = f"h{block.level}" if block.type == "heading" else block.type
        starts.append((name, bisect_right(newlines, block.start)))
        starts += [("item", bisect_right(newlines, item)) for item in block.items]
    return starts


def oracle_starts(text):
    starts = []
    for token in _parse(text):
        if token.nesting >= 0 and token.level == (token.type == "list_item_open"):
            name = token.type.removesuffix("_open")
            starts.append((token.tag if name == "heading" else TYPES.get(name, name), token.map[0]))
    return starts


def our_links(text):
    """How often each relative destination is linked to in Markdown's own syntax."""
    marks = find_marks(text, outline(text))
    return Counter(mark.target for mark in marks if text[mark.start] != "<" and mark.kind != "definition")


def oracle_links(text):
    urls = [token.attrs.get("href", token.attrs.get("src")) for token in _walk(_parse(text))]
    return Counter(url for url in urls if url and not re.match(r"[A-Za-z][A-Za-z0-9+.-]*:|//", url))


def our_comments(text):
    return [_words(text[m.start : m.end]) for m in find_marks(text, outline(text)) if m.kind == "comment"]


def oracle_comments(text):
    html = [token.content for token in _walk(_parse(text)) if token.type.startswith("html_")]
    return [_words(comment) for part in html for comment in re.findall(r"<!(?=--).*?-->", part, re.S)]


@cache
def _parse(text):
    return ORACLE.parse(text)


def _words(comment):
    return re.findall(r"\w+", comment)


def _walk(tokens):
    for token in tokens:
        yield token
        yield from _walk(token.children or [])
