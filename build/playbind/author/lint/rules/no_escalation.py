"""A task that does not say when to stop and ask."""

from collections.abc import Iterator

from playbind.author.lint.page import Page
from playbind.base.diagnostics import Diagnostic, warning
from playbind.format.markdown.outline import slugify


def check_document(page: Page) -> Iterator[Diagnostic]:
    task = page.document
    if task.kind != "task":
        return
    title = page.settings.task_heading("escalation")
    slug = slugify(title)
    place = task.front_matter.place("kind")
    if slug not in task.headings:
        message = f'this task has no "{title}" section, so the agent is not told when to stop and ask'
        yield warning("no-escalation", place, message, f'add "## {title}", and under it what needs a person')
        return
    span = task.section(slug)
    heading = task.blocks[span.start]
    if not page.uncommented[heading.end : task.blocks[span[-1]].end].strip():
        yield warning(
            "no-escalation", page.block_place(span.start), "this section is empty", "list what needs a person"
        )
