"""Choose the files to import: those that the tools read, or those that the user names."""

import posixpath
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import PurePosixPath

from playbind.diagnostics import Diagnostic, Place, PlaybindError, error, warning
from playbind.files import Files
from playbind.importer.found import (
    SOURCES,
    Found,
    from_name,
    from_places,
    is_for_people,
    is_shared,
    is_text,
    plain,
)
from playbind.importer.outside import Named, is_within
from playbind.integrations.discovery import (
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
from playbind.integrations.tool_files import is_flattened_link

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
