"""A document that nobody has confirmed for too long."""

from collections.abc import Iterator
from datetime import date

from playbind.author.lint.project import Project
from playbind.base.diagnostics import Diagnostic, warning


def check_project(project: Project) -> Iterator[Diagnostic]:
    for document in project.documents:
        if reviewed := document.front_matter.values.get("reviewed"):
            age = (project.today - date.fromisoformat(reviewed)).days
            place = document.front_matter.place("reviewed")
            if age > project.stale_days:
                message = f"this was last reviewed {age:,} days ago, and the limit is {project.stale_days:,}"
                yield warning(
                    "stale", place, message, f"check that it still holds, then write {project.today}"
                )
            elif age < -1:  # it is already tomorrow in some time zones
                message = "this date is in the future, which puts off the next review"
                yield warning("stale", place, message, "write the day of the last review, as year-month-day")
