"""A code fence that is never closed, and so takes in the instructions after it."""

from collections.abc import Iterator

from playbind.author.lint.page import Page
from playbind.base.diagnostics import Diagnostic, warning
from playbind.base.lazy_pattern import lazy_pattern

_TWO_OPENERS = lazy_pattern(r"(`{3,}+|~{3,}+).*+\n(?:.*+\n)*?(?P<second>\1)[ \t]*+\w[^`\n]*+\n")
_SHOW_FENCES = ("markdown", "md", "mdx")


def check_document(page: Page) -> Iterator[Diagnostic]:
    text, after_opener = page.document.text, False
    if "```" not in text and "~~~" not in text:
        return
    from playbind.format.markdown.marks import unclosed_fences  # a lint with nothing new needs no parser

    yield from _closed_by_the_next(page)
    for offset in unclosed_fences(text, page.document.blocks):
        is_bare = not text[offset : text.index("\n", offset)].strip("`~ \t")
        # A closer at the wrong indent opens a fence of its own, but it is the same mistake.
        is_stray_closer, after_opener = is_bare and after_opener, not is_bare
        if is_stray_closer:
            continue
        yield warning(
            "unclosed-fence",
            page.place(offset, 3),
            "this code fence is never closed, so what follows it reads as code",
            "close it, at the same indent; if it was meant to close a block that shows other fences, "
            "open and close that block with four backticks",
        )


def _closed_by_the_next(page: Page) -> Iterator[Diagnostic]:
    """A forgotten closer shows nowhere else if a later block lends its own."""
    text, after_tag = page.document.text, False
    for block in page.document.blocks:
        # After a tag such as <Good>, CommonMark misses an opener and takes its closer for one.
        is_opener = block.type == "code" and bool(block.language or not after_tag)
        after_tag = after_tag or block.type == "html"
        if (
            is_opener
            and block.language.lower() not in _SHOW_FENCES
            and (found := _TWO_OPENERS.match(text, block.start, block.end))
        ):
            line = page.place(found.start("second")).line
            yield warning(
                "unclosed-fence",
                page.place(block.start, 3),
                f"this code fence is still open where another opens, at line {line}",
                "close it before that line; if it is meant to show that fence, give it more marks",
            )
