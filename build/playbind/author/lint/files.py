"""The rules that compare the playbook with the files around it."""

import posixpath
from collections.abc import Iterator
from unicodedata import normalize

from playbind.author.lint.project import Project
from playbind.base.diagnostics import Diagnostic, Place, warning
from playbind.base.git import is_ignored
from playbind.base.settings import SETTINGS_FILE
from playbind.base.settings_file import SETTINGS_FILES, inner_projects
from playbind.base.vocabulary import MARKDOWN_SUFFIXES, PLAYBOOK_FILE, SCOPE_FOLDER
from playbind.compile.index import path_globs, unmatchable


def unmatched_glob(project: Project) -> Iterator[Diagnostic]:
    if not _has_code(project):
        return
    for document in project.documents:
        for glob, pointer in path_globs(document, "applies_to"):
            if glob.startswith("!") or unmatchable(glob) or project.tree.has_match(glob, anchored=False):
                continue
            start = f"{document.scope}/" if document.scope else "the project root"
            place = document.front_matter.place(*pointer)
            remedy = f"write it from {start}, in the same case as the files, or remove it"
            yield warning("unmatched-glob", place, f'"{glob}" matches no file', remedy)


def _has_code(project: Project) -> bool:
    """In a repository of nothing but instructions, the globs are about other repositories' files."""
    settings = project.settings
    ours = (".", f"{settings.content}/", f"{settings.dist}/")
    return any(
        not (path.startswith(ours) or path == settings.file or path.lower().endswith(MARKDOWN_SUFFIXES))
        for path in project.tree.files
    )


def unmatched_read_only(project: Project) -> Iterator[Diagnostic]:
    for task in project.of_kind("task"):
        for glob, pointer in path_globs(task, "read_only"):
            if not glob.startswith("!") and not project.tree.has_match(glob, anchored=True):
                message = f'"{glob}" matches no file, so it protects nothing that is there'
                remedy = "write it from the project root, in the same case as the files, or remove it"
                yield warning("unmatched-read-only", task.front_matter.place(*pointer), message, remedy)


def unknown_instructions(project: Project) -> Iterator[Diagnostic]:
    for path, tools in project.unknown_files.items():
        message = f"this file is read by {', '.join(tools)}, but playbind does not know it"
        remedy = "run `playbind import`, so that every tool gets it and budgets count it, or delete it"
        yield warning("unknown-instructions", Place(path, width=0), message, remedy)


def inner_project(project: Project) -> Iterator[Diagnostic]:
    settings, built = project.settings, _built_folders(project)
    # Rules that teams share as a submodule of the content folder may have settings, and they are built.
    signs = (*SETTINGS_FILES, PLAYBOOK_FILE)
    paths = [path for path in project.tree.files if path.endswith(signs) and not path.startswith(built)]
    for folder in inner_projects(settings.root, settings.dist, map(project.tree.stored, paths)):
        if not is_ignored(settings.root, folder):
            message = f"{folder}/ is a playbind project of its own, so this one gives none of its rules"
            remedy = "start agents in that folder, or move its rules into a scope of this project"
            yield warning("inner-project", Place(folder, width=0), message, remedy)


def stray_scope(project: Project) -> Iterator[Diagnostic]:
    settings, built = project.settings, _built_folders(project)
    first_files: dict[str, str] = {}  # by the folder that could be a scope
    for path in project.tree.files:
        if SCOPE_FOLDER in path and not path.startswith(built) and path.lower().endswith(MARKDOWN_SUFFIXES):
            scope, separator, _ = f"/{path}".partition(f"/{SCOPE_FOLDER}/")
            if separator:
                first_files.setdefault(scope[1:], path)
    for scope, path in first_files.items():
        if _is_another_project(project, scope) or is_ignored(settings.root, path):
            continue
        folder = posixpath.join(scope, SCOPE_FOLDER)
        message = f"{folder}/ is in no scope, so no agent receives the documents in it"
        remedy = f"move the files to {settings.content}/"
        if scope:
            remedy = f'add "{scope}" to `scopes` in the settings, or {remedy}'
        yield warning("stray-scope", Place(path, width=0), message, remedy)


def _built_folders(project: Project) -> tuple[str, ...]:
    return tuple(normalize("NFC", f"{folder}/") for folder in project.workspace.scan.folders)


def _is_another_project(project: Project, folder: str) -> bool:
    while folder and SETTINGS_FILE not in project.tree.names(folder):
        folder = posixpath.dirname(folder)
    return bool(folder)
