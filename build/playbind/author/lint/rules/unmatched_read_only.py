"""A task's read-only path that matches nothing, and so protects nothing that is there."""

from collections.abc import Iterator

from playbind.author.lint.project import Project
from playbind.base.diagnostics import Diagnostic, warning
from playbind.compile.graph import path_globs


def check_project(project: Project) -> Iterator[Diagnostic]:
    for task in project.of_kind("task"):
        for glob, pointer in path_globs(task, "read_only"):
            if not glob.startswith("!") and not project.tree.has_match(glob, anchored=True):
                yield warning(
                    "unmatched-read-only",
                    task.front_matter.place(*pointer),
                    f'"{glob}" matches no file, so it protects nothing that is there',
                    "write it from the project root, in the same case as the files, or remove it",
                )
