"""A task that does not say what it may change."""

from collections.abc import Iterator

from playbind.author.lint.page import Page
from playbind.base.diagnostics import Diagnostic, warning


def check_document(page: Page) -> Iterator[Diagnostic]:
    task = page.document
    if task.kind == "task" and not task.front_matter.values.get("writable"):
        yield warning(
            "no-writable",
            task.front_matter.place("kind"),
            "this task does not say which paths it may change",
            "list them, as in `writable: [src/report/**, tests/**]`",
        )
