"""What the steps of an export share: the files to write, where they may go, and what was written before."""

import posixpath
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import PurePosixPath
from typing import NamedTuple

from playbind.config import Settings
from playbind.config.paths import STATE_FOLDER
from playbind.config.settings import SETTINGS_FILE
from playbind.diagnostics import Diagnostic, Place, PlaybindError, error, warning
from playbind.files import Edits, Files, read_regular, read_text, real_path
from playbind.files.ignored import Ignored
from playbind.files.protocol import is_current
from playbind.globs import common_folder
from playbind.integrations.discovery import configured
from playbind.integrations.export.catalog import Catalog, Texts
from playbind.integrations.export.origin import originals
from playbind.integrations.tool_files import read_shared
from playbind.model.vocabulary import MARKDOWN_SUFFIXES, SCOPE_FOLDER
from playbind.tools import all_tools
from playbind.tools.adapter import SHARED_FILE, SHARED_FOLDER, SKILL_FILE, Tool
from playbind.tools.blocks import ATTRIBUTES_FILE, is_recorded, recorded_folders
from playbind.tools.syntax import generated_name

# Where tools share an entry file, it is written for the first of them. Those without path rules come first,
# since they have no other place for a document.
DISTINCT_TOOLS = tuple(sorted(all_tools(), key=lambda tool: tool.rules is not None))
# In an exported skill: the list of its other files that playbind wrote, which can hold no mark.
FILE_LIST = ".playbind-files"
# In these a new Markdown file would be taken for a rule, a command or a document, or would be git's own.
_RESERVED_NAMES = {".git", STATE_FOLDER, SCOPE_FOLDER, SHARED_FOLDER}
_TOOL_FOLDERS = tuple(
    f"/{folder}" for tool in all_tools() for folder in tool.reserved_folders or [tool.folder]
)
_UNPORTABLE_NAME = re.compile(r'[\x00-\x1f<>:"|?*\\]|[. ]$|^$')
_EXPORT_PART = "\n<!-- playbind:export"
RULE_PREFIX = "playbind-"


class File(NamedTuple):
    data: bytes
    executable: bool | None = None  # None leaves it as it is


class Overflow(NamedTuple):
    """A tool's entry files, from the root down, have more bytes than it reads."""

    tool: Tool
    limit: int
    size: int  # of the longest chain
    warnings: Sequence[Diagnostic]


@dataclass
class Plan:
    """All its paths are real ones."""

    settings: Settings
    project: Files
    catalog: Catalog
    tools: Sequence[Tool]
    ours: set[str]  # the files now in the project that playbind wrote whole
    files: dict[str, File] = field(default_factory=dict)
    shared: set[str] = field(default_factory=set)  # those of `files` that hold a team's own text too
    diagnostics: list[Diagnostic] = field(default_factory=list)
    # Limits of a tool that a team may choose to live with. `export` says them, and no build fails for them.
    advice: list[Diagnostic] = field(default_factory=list)
    overflows: list[Overflow] = field(default_factory=list)

    @cached_property
    def texts(self) -> Texts:
        return Texts(self.catalog)

    @cached_property
    def guests(self) -> tuple[Tool, ...]:
        """The tools that will read the exported AGENTS.md files too, and so get no copy of them."""
        if not self.catalog.on_demand or all(tool.entry_file != SHARED_FILE for tool in self.tools):
            return ()
        tools = [tool for tool in self.tools if tool.relies_on_shared_files or tool.fallback_file]
        if not tools or SHARED_FILE in (
            ignored := self.ignored([SHARED_FILE, *(one.entry_file for one in tools)])
        ):
            return ()

        def has_no_entry_file(tool: Tool) -> bool:
            """In a fresh checkout."""
            hiders = {name for one in tool.sources for name in one.hidden_by_root} - {tool.entry_file}
            return tool.entry_file in ignored and not any(map(self.project.kind, hiders))

        return tuple(tool for tool in tools if tool.relies_on_shared_files or has_no_entry_file(tool))

    def ignored(self, paths: Collection[str]) -> set[str]:
        """Those that git will not commit."""
        # A build exports again only if something that we have read changes.
        for file in {str(folder / ".gitignore") for path in paths for folder in PurePosixPath(path).parents}:
            read_regular(self.project, file)
        return Ignored(self.project.root).among(paths)

    def reader(self, tool: Tool) -> Tool:
        """What the tool reads under the project's own settings."""
        return self._readers[tool.name]

    def claim(self, path: str) -> bool:
        """Whether playbind may write this file whole. If not, that is reported."""
        if self.leads_into_content(path):
            return False
        if path in self.ours or not self.project.kind(path):
            return True
        place, message = Place(path, width=0), f"playbind did not write {path}, so it will not overwrite it"
        # Halfway through a migration the tool still has the same skill, in its original.
        if path in self._originals:
            found = warning("export-blocked", place, message, "it was imported: run `playbind import --move`")
        else:
            found = error(
                "export-blocked", place, message, "rename it or the activity, or import it with --move"
            )
        self.diagnostics.append(found)
        return False

    def leads_into_content(self, path: str) -> bool:
        if found := path.startswith(f"{self._content}/"):
            message = f"a link leads to {path}, so the export would become a source"
            self.diagnostics.append(
                error("export-blocked", Place(path, width=0), message, "delete the symbolic link")
            )
        return found

    def write(self, path: str, text: str) -> None:
        """Where git has checked the file out with CRLF, writing it again would show as a change."""
        data, found = text.encode(), self.project.read(path) if path in self.ours else None
        self.files[path] = File(found if found and is_current(found, data) else data)

    @property
    def edits(self) -> Edits:
        return Edits(
            {path: file.data for path, file in self.files.items()},
            tuple(sorted(self.ours - self.files.keys())),
            {path: file.executable for path, file in self.files.items() if file.executable is not None},
        )

    @cached_property
    def _readers(self) -> Mapping[str, Tool]:
        return {tool.name: configured(self.project, tool) for tool in self.tools}

    @cached_property
    def _content(self) -> str | None:
        return self.project.resolve(self.settings.content)

    @cached_property
    def _originals(self) -> set[str | None]:
        documents = self.catalog.documents.values()
        return {self.project.resolve(path) for document in documents for path in originals(document)}


class Folders:
    def __init__(self, project: Files, settings: Settings) -> None:
        self._project = project
        self._reserved = {settings.content, settings.dist, *_submodules(project)}
        self._usable = {"": True}

    def home(self, globs: Sequence[str], tool: Tool) -> str:
        """The deepest folder that holds all the matches and can take an entry file; "" is the root.

        The folder need not exist, or the export would differ between a clean checkout and a used one.
        """
        folder = common_folder(globs)
        while folder and not self.entry_file(folder, tool):
            folder = posixpath.dirname(folder)
        return folder

    def entry_file(self, folder: str, tool: Tool) -> str | None:
        """Its real path, unless playbind must not write there or a link leads to another folder."""
        if not self.is_usable(folder):
            return None
        path = posixpath.join(folder, tool.entry_file)
        real = self._project.resolve(path) if self._project.kind(path) == "link" else path
        is_beside = real and posixpath.dirname(real) == folder and real.lower().endswith(MARKDOWN_SUFFIXES)
        return real if is_beside else None

    def is_usable(self, folder: str) -> bool:
        """Whether it is a plain folder of this project's code, or would be once it is made."""
        if folder not in self._usable:
            above, name = posixpath.split(folder)
            self._usable[folder] = (
                above != folder
                and self.is_usable(above)
                and folder not in self._reserved
                and not _is_reserved(above, name)
                and self._project.kind(folder) in (None, "folder")
                and not self._project.kind(f"{folder}/{SETTINGS_FILE}")  # another project
            )
        return self._usable[folder]


def _is_reserved(above: str, name: str) -> bool:
    is_tools = f"/{above}/{name}".lower().endswith(_TOOL_FOLDERS)
    return is_tools or name.lower() in _RESERVED_NAMES or bool(_UNPORTABLE_NAME.search(name))


def _submodules(project: Files) -> list[str]:
    with suppress(PlaybindError):
        return re.findall(r'(?m)^\s*path\s*=\s*"?(.*?)/?"?\s*$', read_text(project, ".gitmodules"))
    return []


def tools_to_export(project: Files, named: Collection[str]) -> list[Tool]:
    """Those named and those exported before, so that no file is left stale, and what shares their files."""
    entries = {tool: project.resolve(tool.entry_file) for tool in DISTINCT_TOOLS}
    exported = {entries[tool] for tool in entries if _was_exported(project, tool)}
    wanted = exported | {entries[tool] for tool in entries if tool.name in named}

    def is_wanted(tool: Tool) -> bool:
        if tool.name in named or entries[tool] not in wanted - {None}:
            return tool.name in named
        # A tool whose entry file is a link to another's may have nothing else, or files of its own.
        first = next(other for other in entries if entries[other] == entries[tool])
        return tool is first or not tool.rules or _has_files(project, tool, first)

    return list(filter(is_wanted, DISTINCT_TOOLS))


def generated_files(project: Files, tool: Tool, homes: Collection[str] = ()) -> Iterator[str]:
    """The real paths of this tool's files that playbind wrote whole. `homes` may have skills of their own."""
    for home in ("", *homes):
        for name, folder in skill_folders(project, posixpath.join(home, tool.skills_folder)).items():
            if folder is not None:
                yield from _skill_files(project, name, folder)
    yield from _rules_and_commands(project, tool)


def skill_folders(project: Files, skills: str) -> dict[str, str | None]:
    """By name, where each folder in `skills` really is; None if that is outside the project."""
    top = project.resolve(skills)
    if top is None or project.kind(top) != "folder":
        return {}
    return {
        name: project.resolve(f"{top}/{name}") if kind == "link" else f"{top}/{name}"
        for name, kind in project.list(top).items()
    }


def _was_exported(project: Files, tool: Tool) -> bool:
    """A skill alone is no sign of that: it may be a copy from another project."""
    with suppress(PlaybindError):
        has_part = _EXPORT_PART in (read_shared(project, tool.entry_file)[1] or "")
        return has_part or any(_rules_and_commands(project, tool)) or _has_recorded_skill(project, tool)
    return False


def _has_recorded_skill(project: Files, tool: Tool) -> bool:
    """A tool that falls back on another's entry files may have been given nothing else."""
    if not tool.fallback_file:
        return False
    attributes = read_shared(project, ATTRIBUTES_FILE)[1] or ""
    return any(
        is_recorded(attributes, path) and f"/{tool.skills_folder}/" in f"/{path}"
        for path in (generated_files(project, tool, recorded_folders(attributes)) if attributes else ())
    )


def _has_files(project: Files, tool: Tool, other: Tool) -> bool:
    with suppress(PlaybindError):
        return bool(set(generated_files(project, tool)).difference(generated_files(project, other)))
    return False


def _skill_files(project: Files, name: str, folder: str) -> Iterator[str]:
    if _is_marked(project, f"{folder}/{SKILL_FILE}", name):
        yield f"{folder}/{SKILL_FILE}"
    elif project.kind(f"{folder}/{SKILL_FILE}"):
        return  # someone has made this skill their own
    if _is_marked(project, listing := f"{folder}/{FILE_LIST}", name):
        yield listing
        for line in project.read(listing).decode(errors="replace").replace("\r\n", "\n").split("\n")[1:]:
            # Anyone can edit the list, so it counts only for plain files inside the folder.
            if project.kind(path := f"{folder}/{line}") == "file" and project.resolve(path) == path:
                yield path


def _rules_and_commands(project: Files, tool: Tool) -> Iterator[str]:
    for place, start in ((tool.rules, RULE_PREFIX), (tool.commands, "")):
        if place and project.kind(folder := real_path(project, place.folder)) == "folder":
            for name in project.list(folder):
                path = posixpath.join(folder, name)
                is_named_so = name.startswith(start) and name.endswith(place.suffix)
                if is_named_so and _is_marked(project, path, name.removesuffix(place.suffix)):
                    yield path


def _is_marked(project: Files, path: str, name: str) -> bool:
    return (
        project.kind(path) == "file" and generated_name(project.read(path).decode(errors="replace")) == name
    )
