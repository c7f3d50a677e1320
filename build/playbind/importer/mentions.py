"""Find who else needs an original: a manual that links to it, a hook that runs a skill's script."""

import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from playbind.config import Settings
from playbind.config.git import run_git
from playbind.diagnostics import Diagnostic, Place, place_at
from playbind.files import Files
from playbind.importer.found import Found
from playbind.integrations.discovery import own_text
from playbind.model.vocabulary import SCOPE_FOLDER


class Mention(NamedTuple):
    place: Place
    target: str
    is_use: bool  # a tool's own file is only spoken of; any other may be needed where it is


class OldNames:
    """The names by which text may point at some originals. `skill_files` are by the path of their skill."""

    def __init__(self, originals: Sequence[Found], skill_files: Mapping[str, Sequence[str]]) -> None:
        self.targets: dict[str, list[tuple[str, bool]]] = defaultdict(list)
        self.folders: dict[str, list[str]] = defaultdict(list)
        for found in originals:
            is_use = found.loading in ("imported", "named")
            self.targets[posixpath.basename(found.path) if is_use else found.path].append(
                (found.path, is_use)
            )
            folders = {posixpath.dirname(one) for one in (found.path, *(at.file.path for at in found.places))}
            for folder in folders if skill_files[found.path] else ():
                name = folder if "/" in folder else f"{folder}/"  # one word alone would match prose
                self.targets[name] += [(path, True) for path in skill_files[found.path]]
                self.folders[name] += skill_files[found.path]

    def in_project(self, files: Files, settings: Settings) -> Iterator[Mention]:
        """The first of each in every file that git does not ignore, but for the playbook and the exports."""
        for user, text in _files_holding(files, settings, list(self.targets)) if self.targets else ():
            for name, targets in self.targets.items():
                if at := _search(name, text):
                    place = place_at(user, text, at.start(), len(name))
                    yield from (Mention(place, path, is_use) for path, is_use in targets if path != user)

    def by_old_folder(self, text: str) -> Iterator[str]:
        """The files of each skill whose old folder this text names."""
        return (path for name, paths in self.folders.items() if _search(name, text) for path in paths)


def _search(name: str, text: str) -> re.Match[str] | None:
    """As a whole name: style.md is not in code-style.md."""
    if name not in text:
        return None
    end = "" if name.endswith("/") else r"(?![\w-])"
    return re.search(rf"(?<![\w-]){re.escape(name)}{end}", text, re.ASCII)


def _files_holding(files: Files, settings: Settings, names: Sequence[str]) -> Iterator[tuple[str, str]]:
    own = [f":(exclude,literal){folder}" for folder in (settings.content, settings.dist)]
    own += [f":(exclude,glob)**/{name}" for name in (f"{SCOPE_FOLDER}/**", ".gitattributes", ".gitignore")]
    command = ("grep", "-IlzF", "--no-recurse-submodules", "--no-color", "--no-full-name", "-f", "-")
    patterns = os.fsencode("\n".join(names))
    # With --untracked, git passes over a tracked file that an ignore rule matches.
    listed = b"".join(
        run_git(files.root, *command, *more, "--", ".", *own, stdin=patterns).stdout
        for more in ((), ("--untracked",))
    )
    for path in sorted(set(map(os.fsdecode, listed.split(b"\0")[:-1]))):
        if files.resolve(path) == path and files.kind(path) == "file":
            text = own_text(data := files.read(path), path)
            yield path, data.decode(errors="replace") if isinstance(text, Diagnostic) else text
