"""A team's folder of instructions that the `scopes` setting leaves out, so that nothing in it is built."""

import posixpath
from collections.abc import Iterator
from unicodedata import normalize

from playbind.author.lint.project import Project
from playbind.base.diagnostics import Diagnostic, Place, warning
from playbind.base.settings import SETTINGS_FILE
from playbind.base.vocabulary import MARKDOWN_SUFFIXES, SCOPE_FOLDER


def check_project(project: Project) -> Iterator[Diagnostic]:
    settings, seen = project.graph.settings, set()
    built = tuple(normalize("NFC", f"{folder}/") for folder in project.workspace.scan.folders)
    for path in project.tree.files:
        if SCOPE_FOLDER not in path or path.startswith(built) or not path.lower().endswith(MARKDOWN_SUFFIXES):
            continue
        scope, found, _ = f"/{path}".partition(f"/{SCOPE_FOLDER}/")
        if not found or (scope := scope[1:]) in seen:
            continue
        seen.add(scope)
        from playbind.base.git import is_ignored  # slow to load, and seldom needed

        if not _is_another_project(project, scope) and not is_ignored(settings.root, path):
            folder = posixpath.join(scope, SCOPE_FOLDER)
            remedy = f'add "{scope}" to `scopes` in the settings, or move the files to {settings.content}/'
            yield warning(
                "stray-scope",
                Place(path, width=0),
                f"{folder}/ is in no scope, so no agent receives the documents in it",
                remedy if scope else f"move them to {settings.content}/",
            )


def _is_another_project(project: Project, folder: str) -> bool:
    while folder and SETTINGS_FILE not in project.tree.names(folder):
        folder = posixpath.dirname(folder)
    return bool(folder)
