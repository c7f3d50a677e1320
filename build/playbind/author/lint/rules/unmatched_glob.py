"""A glob in `applies_to` that matches no file, as after a folder was renamed."""

from collections.abc import Iterator

from playbind.author.lint.project import Project
from playbind.base.diagnostics import Diagnostic, warning
from playbind.base.vocabulary import MARKDOWN_SUFFIXES
from playbind.compile.graph import path_globs, unmatchable


def check_project(project: Project) -> Iterator[Diagnostic]:
    if not _has_code(project):
        return
    for document in project.documents:
        start = f"{document.scope}/" if document.scope else "the project root"
        for glob, pointer in path_globs(document, "applies_to"):
            if not (
                glob.startswith("!") or unmatchable(glob) or project.tree.has_match(glob, anchored=False)
            ):
                yield warning(
                    "unmatched-glob",
                    document.front_matter.place(*pointer),
                    f'"{glob}" matches no file',
                    f"write it from {start}, in the same case as the files, or remove it",
                )


def _has_code(project: Project) -> bool:
    """In a repository of nothing but instructions, the globs are about other repositories' files."""
    settings = project.graph.settings
    ours = (".", f"{settings.content}/", f"{settings.dist}/")
    return any(
        not (path.startswith(ours) or path == settings.file or path.lower().endswith(MARKDOWN_SUFFIXES))
        for path in project.tree.files
    )
