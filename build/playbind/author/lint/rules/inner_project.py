"""A project inside this one, whose rules this project does not deliver."""

from collections.abc import Iterator

from playbind.author.lint.project import Project
from playbind.base.diagnostics import Diagnostic, Place, warning
from playbind.base.settings_file import SETTINGS_FILES, inner_projects
from playbind.base.vocabulary import PLAYBOOK_FILE


def check_project(project: Project) -> Iterator[Diagnostic]:
    settings = project.graph.settings
    # Rules that teams share as a submodule of the content folder may have settings, and they are built.
    built = tuple(f"{folder}/" for folder in project.workspace.scan.folders)
    marks = (*SETTINGS_FILES, PLAYBOOK_FILE)
    paths = [path for path in project.tree.files if path.endswith(marks) and not path.startswith(built)]
    for folder in inner_projects(settings.root, settings.dist, map(project.tree.stored, paths)):
        from playbind.base.git import is_ignored  # slow to load, and seldom needed

        if not is_ignored(settings.root, folder):
            message = f"{folder}/ is a playbind project of its own, so this one gives none of its rules"
            remedy = "start agents in that folder, or move its rules into a scope of this project"
            yield warning("inner-project", Place(folder, width=0), message, remedy)
