"""An instruction file that an agent tool reads, and that playbind neither wrote nor imported."""

from collections.abc import Iterator

from playbind.author.lint.project import Project
from playbind.base.diagnostics import Diagnostic, Place, warning


def check_project(project: Project) -> Iterator[Diagnostic]:
    for path, tools in project.unknown_files.items():
        yield warning(
            "unknown-instructions",
            Place(path, width=0),
            f"this file is read by {', '.join(tools)}, but playbind does not know it",
            "run `playbind import`, so that every tool gets it and budgets count it, or delete it",
        )
