"""Sections that no call can get, since their document is only ever required by other sections."""

from collections.abc import Iterator

from playbind.author.lint.page import Page
from playbind.author.lint.project import Project
from playbind.base.diagnostics import Diagnostic, warning

_MOST_NAMED = 8


def check_project(project: Project) -> Iterator[Diagnostic]:
    for id, slugs in project.reached.items():
        if None not in slugs:
            yield from project.fact(_left_out, id, sorted(filter(None, slugs)))


def _left_out(page: Page, delivered: list[str]) -> list[Diagnostic]:
    """The title and the introduction above a delivered section are for readers, and do not count."""
    document = page.document
    inside = {index for slug in delivered for index in document.section(slug)}
    lost, end = [], 0
    for slug, span in document.sections.items():
        if span.start < end or not inside.isdisjoint(span):
            continue
        end = span.stop
        blocks = (document.blocks[index] for index in span)
        if any(one.type != "heading" and page.uncommented[one.start : one.end].strip() for one in blocks):
            lost.append(slug)
    if not lost:
        return []
    named = ", ".join(f"#{slug}" for slug in lost[:_MOST_NAMED])
    more = f" and {len(lost) - _MOST_NAMED:,} more" if len(lost) > _MOST_NAMED else ""
    message = f'no call gets {named}{more}, since only other sections of "{document.id}" are required'
    remedy = (
        f'require "{document.id}#{lost[0]}" or the whole document; '
        "if the rest is for people, write <!-- playbind-disable unreachable-section -->"
    )
    return [warning("unreachable-section", page.block_place(document.headings[lost[0]]), message, remedy)]
