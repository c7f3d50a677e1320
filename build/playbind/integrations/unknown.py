"""The instruction files that agent tools read behind playbind's back."""

from collections.abc import Container, Iterable, Mapping
from contextlib import suppress
from typing import Any

from playbind.agents.block import read_entry
from playbind.agents.generated import PROVENANCE_KEY, generated_name
from playbind.config import Settings
from playbind.diagnostics import Diagnostic, PlaybindError
from playbind.files import Files, read_text
from playbind.files.ignored import Ignored
from playbind.integrations.discovery import instruction_files, project_folders
from playbind.integrations.shipped import shipped_by
from playbind.source.text import normal_form
from playbind.workspace.workspace import Workspace


def unknown_files(
    files: Files, settings: Settings, front_matters: Iterable[Mapping[str, Any]], ignored: Container[str]
) -> dict[str, list[str]]:
    """By real path, the tools that read a file which playbind neither wrote nor imported.

    `front_matters` are those of the project's documents. What git ignores is personal, and is left out.
    """
    imported = {path for values in front_matters for path in origins(values)}
    own = (settings.content, settings.dist)
    readers: dict[str, dict[str, None]] = {}
    for one in instruction_files(files, project_folders(files, ignored, own), ignored):
        real = one.file.real
        if (
            real
            and one.is_read
            and real not in imported
            and real not in ignored
            and not shipped_by(files, one)
        ):
            readers.setdefault(real, {})[one.reader.name] = None
    return {
        path: list(tools)
        for path, tools in sorted(readers.items())
        if not path.startswith(f"{settings.content}/") and has_own_text(files, path)
    }


def find_unknown(workspace: Workspace) -> dict[str, list[str]]:
    """`unknown_files` for a whole project."""
    documents = workspace.graph.index.values()
    front_matters = (document.front_matter.values for document in documents)
    return unknown_files(workspace.files, workspace.settings, front_matters, Ignored(workspace.files.root))


def origins(front_matter: Mapping[str, Any]) -> Mapping[str, object]:
    """The path of each file that became this document, with its digest at the time."""
    found = front_matter.get(PROVENANCE_KEY)
    return found if isinstance(found, dict) else {}


def own_text(data: bytes, path: str) -> str | Diagnostic:
    """The normal form, without anything that playbind wrote. Lines keep their numbers."""
    text = normal_form(data, path)
    if isinstance(text, Diagnostic):
        return text
    if generated_name(text):
        return ""
    try:
        entry = read_entry(text, path)
    except PlaybindError as problem:
        return problem.diagnostic
    if not entry.parts:
        return text
    gap = "\n" * text.count("\n", len(entry.before), len(text) - len(entry.after))
    own = (entry.before + gap + entry.after).rstrip()
    return own + "\n" if own else ""


def has_own_text(files: Files, path: str) -> bool:
    from playbind.source.front_matter.mapping import read_mapping  # YAML is slow to import

    with suppress(PlaybindError, OSError):
        if isinstance(text := own_text(read_text(files, path).encode(), path), str):
            front_matter = read_mapping(text, path)[0]
            return bool(text[len(front_matter.text) if front_matter else 0 :].strip())
    return files.kind(path) == "file"
