"""A task that nothing can prove finished."""

from collections.abc import Iterator

from playbind.author.lint.page import Page
from playbind.base.diagnostics import Diagnostic, warning


def check_document(page: Page) -> Iterator[Diagnostic]:
    task = page.document
    if task.kind == "task" and not task.front_matter.values.get("checks"):
        yield warning(
            "no-checks",
            task.front_matter.place("kind"),
            "this task has no checks, so `task verify` cannot tell whether the work is right",
            "list the commands that must pass, as in `checks: [make test]`",
        )
