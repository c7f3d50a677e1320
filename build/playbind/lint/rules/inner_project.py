"""A project inside this one, whose rules this project does not deliver."""

import posixpath
from collections.abc import Iterator

from playbind.config.load import SETTINGS_FILES, has_settings
from playbind.diagnostics import Diagnostic, Place, warning
from playbind.lint.project import Project


def check_project(project: Project) -> Iterator[Diagnostic]:
    root = project.graph.settings.root
    # Rules that teams share as a submodule of the content folder may have settings, and they are built.
    built = tuple(f"{folder}/" for folder in project.workspace.scan.folders)
    paths = [path for path in project.tree.files if path.endswith(SETTINGS_FILES)]
    folders = {posixpath.dirname(path) for path in paths if not path.startswith(built)}
    for folder in sorted(folders - {""}):
        if has_settings(root / project.tree.stored(folder)):
            from playbind.config.git import is_ignored  # slow to load, and seldom needed

            if not is_ignored(root, folder):
                message = f"{folder}/ is a playbind project of its own, so this one gives none of its rules"
                remedy = "start agents in that folder, or move its rules into a scope of this project"
                yield warning("inner-project", Place(folder, width=0), message, remedy)
