"""Choose the files to import: those that the tools read, or those that the user names."""

import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Literal, NamedTuple

from playbind.adopt.discovery import (
    Placed,
    Reached,
    broken_settings_files,
    files_below,
    has_own_text,
    instruction_files,
    is_foreign,
    project_folders,
    reach,
    shipped_by,
)
from playbind.adopt.tool_files import is_flattened_link
from playbind.base.diagnostics import Diagnostic, Place, PlaybindError, error, warning
from playbind.base.files import Disk, Files, Kind
from playbind.base.vocabulary import MARKDOWN_SUFFIXES
from playbind.tools import all_tools
from playbind.tools.adapter import SHARED_FILE, SKILL_FILE, Loading, Source

SOURCES = [one for tool in all_tools() for one in tool.sources if not one.unread]
# A tool's own endings count too, and a name such as ".rules" is all ending.
TEXT_SUFFIXES = (
    *MARKDOWN_SUFFIXES,
    *("." + source.pattern.rpartition(".")[2] for source in SOURCES if source.loading != "by-name"),
)
# In a file that lies where no tool looks, any tool's keys count, and so do playbind's.
ANY_KEYS = tuple(dict.fromkeys(("applies_to", "always", *(key for one in SOURCES for key in one.keys))))

_FOR_PEOPLE = ("readme", "license", "licence", "changelog", "contributing", "code_of_conduct")
# An AGENTS.md in such a folder may be data for the project's code.
_DATA_FOLDERS = {"fixtures", "__fixtures__", "testdata", "template", "templates"}


class Found(NamedTuple):
    path: str
    base: str  # nothing that this file points at may lie outside this folder
    # Beyond a tool's ways: named by the user, or reached only by an import.
    loading: Loading | Literal["named", "imported"]
    name: str
    scope: str = ""  # from `base`, the folder that it speaks for, if not the whole project
    skill_folder: str | None = None  # for a skill, where its own files are
    is_entry_file: bool = False
    keys: tuple[str, ...] = ANY_KEYS  # those that say what it is called or when it applies
    manual: bool = False  # by its place, only a person starts it
    places: tuple[Placed, ...] = ()

    @property
    def tools(self) -> tuple[str, ...]:
        """Those that read it as a file of their own."""
        read = (one for one in self.places if one.is_read and not one.source.borrowed)
        return tuple(sorted({one.tool.name for one in read}))

    @property
    def is_data(self) -> bool:
        return not _DATA_FOLDERS.isdisjoint(self.scope.split("/"))


def is_text(path: str) -> bool:
    return path.lower().endswith(TEXT_SUFFIXES)


def is_for_people(path: str) -> bool:
    return posixpath.basename(path).lower().partition(".")[0] in _FOR_PEOPLE


def is_shared(placed: Placed) -> bool:
    return placed.source.pattern.lower() == SHARED_FILE.lower()


def from_places(places: Sequence[Placed], base: str) -> Found:
    """`places` all lead to one file. A tool's name for it says more than that at the far end of a link."""
    first = min(places, key=lambda one: (not one.is_read, one.source.borrowed, _stem(one.file.path)))
    alike = [one for one in places if one.source.loading == first.source.loading]
    path, source = first.file.real or "", first.source
    # Linked from several folders, it speaks for them all.
    scope = posixpath.commonpath([one.scope.removeprefix(base).lstrip("/") for one in alike])
    found = Found(
        path,
        base,
        source.loading,
        _stem(first.file.path),
        scope,
        is_entry_file=source.is_entry_file,
        keys=tuple(key for one in alike for key in one.source.keys),
        manual=any(one.source.manual for one in alike),
        places=tuple(places),
    )
    if source.is_skill:
        folder = posixpath.dirname(path if posixpath.basename(path) == SKILL_FILE else first.file.path)
        return found._replace(name=PurePosixPath(first.file.path).parent.name, skill_folder=folder)
    return (
        found._replace(name=_command_name(first.file.path, source)) if source.loading == "by-name" else found
    )


def from_name(seen: str, path: str, base: str, root_name: str) -> Found | None:
    """For a file that the user named, whose name may be all that there is to go by."""
    file = PurePosixPath(seen)
    if file.name == SKILL_FILE:
        return Found(
            path, base, "by-name", file.parent.name or root_name, skill_folder=posixpath.dirname(path)
        )
    for source in SOURCES:
        pattern = posixpath.basename(source.pattern)
        is_telling = pattern not in ("*.md", "*.toml") or f"/{source.folder}/" in f"/{seen}"
        if is_telling and fnmatchcase(file.name, pattern):
            name = _command_name(seen, source) if source.loading == "by-name" else _stem(seen)
            return Found(path, base, source.loading, name, manual=source.manual)
    if not is_text(file.name):
        return None
    is_command = file.parent.name in ("commands", "prompts") and not is_for_people(seen)
    return plain(seen, path, base)._replace(loading="by-name" if is_command else "named")


def plain(seen: str, path: str, base: str) -> Found:
    return Found(path, base, "named", _stem(seen))


def _command_name(path: str, source: Source) -> str:
    """Commands are grouped in folders, and db/apply.md is called as /db:apply."""
    _, found, inside = f"/{path}".rpartition(f"/{source.folder}/")
    return "-".join([*(inside.split("/")[:-1] if found else ()), _stem(path)])


def _stem(path: str) -> str:
    file = PurePosixPath(path)
    stem = file.parent.name if file.stem == "RULE" else file.stem.lstrip(".")
    return re.sub(r"\.(?:instructions|prompt)$", "", stem)


class Named(NamedTuple):
    path: str
    base: str = ""  # nothing that a file points at may lie outside this folder; "" is the project


class Beside:
    """A project's files, and some folders outside it under paths such as `../kit`."""

    def __init__(self, project: Files, outside: Mapping[str, Files]) -> None:
        self.root = project.root
        self._folders = [*sorted(outside.items(), key=lambda item: -len(item[0])), ("", project)]

    def resolve(self, path: str) -> str | None:
        base, files, inside = self._at(path)
        real = files.resolve(inside)
        return None if real is None else posixpath.join(base, real).rstrip("/")

    def kind(self, path: str) -> Kind | None:
        _, files, inside = self._at(path)
        return files.kind(inside)

    def list(self, folder: str) -> Mapping[str, Kind]:
        _, files, inside = self._at(folder)
        return files.list(inside)

    def read(self, path: str, limit: int | None = None) -> bytes:
        _, files, inside = self._at(path)
        return files.read(inside, limit)

    def link_target(self, path: str) -> str:
        _, files, inside = self._at(path)
        return files.link_target(inside)

    def is_executable(self, path: str) -> bool:
        _, files, inside = self._at(path)
        return files.is_executable(inside)

    def stamp(self, path: str) -> str | None:
        _, files, inside = self._at(path)
        return files.stamp(inside)

    def _at(self, path: str) -> tuple[str, Files, str]:
        base, files = next(one for one in self._folders if not one[0] or is_within(path, one[0]))
        return base, files, path.removeprefix(base).lstrip("/") if base else path


def open_named(project: Files, paths: Sequence[Path]) -> tuple[Files, list[Named]]:
    """Each path from the root, and the files among which they all lie."""
    root, outside, named = project.root, dict[str, Files](), []
    for typed in paths:
        path = Path(os.path.normpath(typed.absolute()))
        # The root itself may be reached through a link, as /tmp is on macOS.
        if top := next((one for one in reversed((path, *path.parents)) if one.resolve() == root), None):
            named.append(Named("/".join(path.relative_to(top).parts)))
            continue
        real = path.resolve()
        folder = real if real.is_dir() else real.parent
        outside[_from_root(root, folder)] = Disk(folder)
        named.append(Named(_from_root(root, real), _from_root(root, folder)))
    return Beside(project, outside) if outside else project, named


def is_within(path: str, folder: str) -> bool:
    """A folder lies within itself. Nothing outside the project lies within ""."""
    inside = f"{path}/".removeprefix(posixpath.join(folder, ""))
    is_below = not folder or inside != f"{path}/"
    return is_below and not inside.startswith("../") and not (path and Path(inside).anchor)


def _from_root(root: Path, real: Path) -> str:
    with suppress(ValueError):  # another drive
        real = Path(os.path.relpath(real, root))
    return real.as_posix()


_TOOL_FOLDERS = {source.folder.partition("/")[0] for source in SOURCES} - {""}


def not_imported(path: str, cause: str) -> Diagnostic:
    remedy = "to import it, name it: playbind import PATH"
    return warning("not-imported", Place(path, width=0), f"{cause}, so it was not imported", remedy)


class Finder:
    def __init__(self, files: Files, ignored: Container[str] = (), own_folders: Sequence[str] = ()) -> None:
        """`own_folders` are playbind's. Without any, the files are a collection and not a project."""
        self.files = files
        self.ignored = ignored
        self.diagnostics: list[Diagnostic] = []
        self._own_folders = own_folders

    @cached_property
    def folders(self) -> list[str]:
        return project_folders(self.files, self.ignored, self._own_folders)

    @cached_property
    def places(self) -> list[Placed]:
        """All that lies where a tool looks in this project."""
        return instruction_files(self.files, self.folders, self.ignored)

    def find(self, named: Sequence[Named]) -> list[Found]:
        """With none named, what the tools read in this project. Each real file comes once."""
        found = [one for path in named for one in self._named(path)]
        if not named:
            self.diagnostics += map(_broken_settings, broken_settings_files(self.files))
            found = [one for one in self._placed(self.places, "") if self._is_wanted(one, "")]
        # What lies in a skill's folder comes with the skill, whatever its name.
        skills = {one.path: folder for one in found if (folder := self._skill_folder(one)) is not None}
        unique: dict[str, Found] = {}
        for one in sorted(found, key=lambda one: (one.loading == "imported", one.loading == "named")):
            around = (skill for skill, folder in skills.items() if is_within(one.path, folder))
            if (one.places and one.path in skills) or all(skill == one.path for skill in around):
                unique.setdefault(one.path, one)
        return sorted(unique.values(), key=lambda one: (one.path.count("/"), one.path))

    def reached(self, path: str, base: str) -> Found:
        """A file that another one imports."""
        near = self._places_near(posixpath.dirname(path), base) if base else self.places
        places = [one for one in near if one.file.real == path and one.is_read]
        return from_places(places, base) if places else plain(path, path, base)._replace(loading="imported")

    def skill_files(self, skill: Found) -> Iterator[Reached]:
        if (folder := self._skill_folder(skill)) is None:
            return
        for file in files_below(self.files, folder):
            is_private = file.real in self.ignored and skill.path not in self.ignored
            if file.real == skill.path or is_private:
                continue
            # A link must not bring a key or the like out of the place that keeps it from agents.
            if file.real and (not file.links or is_within(file.real, folder) or self._is_markdown(file)):
                yield file
            else:
                self._refuse(file, is_error=False)

    def _skill_folder(self, found: Found) -> str | None:
        """A SKILL.md in the root of a project does not make the whole project its own."""
        return None if found.skill_folder == "" and self._own_folders else found.skill_folder

    def _placed(self, places: Iterable[Placed], base: str) -> Iterator[Found]:
        by_file = defaultdict(list)
        for one in places:
            by_file[one.file.real if self._can_follow(one.file) else one.file].append(one)
        for key, group in by_file.items():
            if isinstance(key, Reached):
                self._refuse(key, is_error=True)
            elif not self._is_own(key or ""):
                yield from_places(group, base)

    def _is_wanted(self, found: Found, named: str) -> bool:
        """`named` is the folder that the user asked for."""
        between = [
            str(one) for one in PurePosixPath(found.path).parents[:-1] if not is_within(named, str(one))
        ]
        path, first = found.path, found.places[0] if found.places else None
        if path in self.ignored and named not in self.ignored:
            cause = "git ignores this file, and it may be personal"
        elif foreign := next((one for one in between if is_foreign(self.files, one)), None):
            path, cause = foreign, "this is a repository of its own"
        elif is_flattened_link(self.files, path):
            cause = "this is a symbolic link that git has checked out as text"
        elif first and not any(one.is_read or is_shared(one) for one in found.places):
            why = first.source.unread or f"it reads {first.hidden_by} instead"
            cause = f"{first.tool.name} does not read this file ({why})"
        elif first and not named and (package := shipped_by(self.files, first)):
            cause = f"the package in {package}/ ships this skill to its own users"
        else:
            return True
        if has_own_text(self.files, found.path):
            self.diagnostics.append(not_imported(path, cause))
        return False

    def _named(self, named: Named) -> list[Found]:
        path, base = named
        if self._is_own(path):
            message = f"{path} is part of the playbook already"
            raise PlaybindError("bad-import", message, "name files outside the content and dist folders")
        file = reach(self.files, path)
        if file.real is not None and self.files.kind(file.real) == "folder":
            return self._in_folder(path, file.real, base)
        if not file.real or not self._can_follow(file):
            self._refuse(file, is_error=True)
            return []
        places = [
            one for one in self._places_near(posixpath.dirname(path), base) if one.file.real == file.real
        ]
        if any(one.is_read or is_shared(one) for one in places):
            return [from_places(places, base)]
        found = from_name(path, file.real, base, self.files.root.name)
        if found is None and PurePosixPath(path).suffix.lower() not in ("", ".txt"):
            raise PlaybindError("bad-import", f"{path} is not Markdown", "name a Markdown file or a folder")
        return [found or plain(path, file.real, base)]

    def _in_folder(self, folder: str, real: str, base: str) -> list[Found]:
        folders = project_folders(
            self.files, () if real in self.ignored else self.ignored, self._own_folders, real
        )
        near = self._places_near(real, base, folders)
        inside = {one.file.real for one in near if is_within(one.file.path, folder)}
        places = (one for one in near if one.file.real in inside or is_within(one.file.real or "..", real))
        found = list(self._placed(places, base))
        # Beside a tool's own files, other Markdown is more likely a manual or a template.
        is_project = folder == "" and bool(self._own_folders)
        mixed = is_project or bool(found) or posixpath.basename(folder) in _TOOL_FOLDERS
        taken = {one.path for one in found}
        for file in self._files_in(folders):
            one = from_name(file.path, file.real or "", base, self.files.root.name)
            if one and not self._can_follow(file):
                self._refuse(file, is_error=True)
            elif one and one.path not in taken and not self._is_own(one.path):
                is_aside = one.loading == "named" and (mixed or is_for_people(one.path))
                found.append(one._replace(loading="imported") if is_aside else one)
        return [one for one in found if self._is_wanted(one, real)]

    def _files_in(self, folders: Sequence[str]) -> Iterator[Reached]:
        for folder in folders:
            try:
                listing = sorted(self.files.list(folder).items())
            except OSError as problem:
                place, message = Place(folder, width=0), f"cannot list this: {problem.strerror}"
                self.diagnostics.append(warning("unreadable", place, message, "check its permissions"))
                continue
            for name, kind in listing:
                path = posixpath.join(folder, name)
                if kind == "file":
                    yield Reached(path, path, ())
                elif kind == "link":
                    yield from list(files_below(self.files, path)) or [reach(self.files, path)]
                elif path.endswith(tuple(f"/{one.folder}" for one in SOURCES if not one.is_entry_file)):
                    yield from files_below(self.files, path)

    def _places_near(self, folder: str, base: str, below: Sequence[str] = ()) -> list[Placed]:
        """The user may name a place that a search of the project skips."""
        above = ["/".join(parts[:end]) for parts in [folder.split("/")] for end in range(1, len(parts) + 1)]
        known = [base] if base else self.folders
        folders = list(dict.fromkeys([*known, *(one for one in above if is_within(one, base)), *below]))
        is_usual = not base and len(folders) == len(known)
        return self.places if is_usual else instruction_files(self.files, folders, self.ignored)

    def _is_own(self, path: str) -> bool:
        return any(is_within(path, own) for own in self._own_folders)

    def _can_follow(self, file: Reached) -> bool:
        if not file.real or self.files.kind(file.real) != "file":
            return False
        same_kind = PurePosixPath(file.real).suffix == PurePosixPath(file.path).suffix
        return same_kind or self._is_markdown(file) or _is_bare(file.real)

    def _is_markdown(self, file: Reached) -> bool:
        return bool(file.real and is_text(file.real) and self.files.kind(file.real) == "file")

    def _refuse(self, file: Reached, *, is_error: bool) -> None:
        message = "this does not lead to Markdown inside the project, so it was not imported"
        found = (error if is_error else warning)(
            "unsafe-path", Place(file.path, width=0), message, "put a copy in its place"
        )
        self.diagnostics += [] if found in self.diagnostics else [found]


def _broken_settings(path: str) -> Diagnostic:
    message = "these settings cannot be read, so any instruction files that they name were not found"
    return warning("bad-config", Place(path, width=0), message, "fix the file's syntax, and import again")


def _is_bare(path: str) -> bool:
    """Some tools' files have no extension, such as .rules. A .env file holds credentials."""
    file = PurePosixPath(path)
    return not file.suffix and not file.name.startswith(".env")
