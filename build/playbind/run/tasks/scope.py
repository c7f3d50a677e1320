"""What a task's contract allows, for paths that count from the top of the repository."""

import os
import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING, Literal
from unicodedata import normalize

from playbind.base.diagnostics import PlaybindError
from playbind.base.globs import could_overlap, escape, path_matches, with_slashes
from playbind.base.paths import STATE_FOLDER, locate_work_tree, resolved

if TYPE_CHECKING:
    from playbind.format.models import Contract

Breach = Literal["read-only", "not writable"]

# Folders that playbind and a project's tests make, whether or not the project ignores them.
ALWAYS_IGNORED = (STATE_FOLDER, "__pycache__", ".hypothesis")
NEVER_WATCHED = (".git", *ALWAYS_IGNORED)
# Files by which a cache or a virtual environment marks its folder.
CACHE_MARKS = ("CACHEDIR.TAG", "pyvenv.cfg")
MAX_LINKED_FILES = 100_000

_ANY_NAME = "\x01"


@dataclass(frozen=True)
class TaskScope:
    writable: tuple[str, ...]
    read_only: tuple[str, ...]
    folder: str  # the project's, in the repository: empty, or ending in "/"

    @classmethod
    def of(cls, contract: "Contract", folder: str) -> "TaskScope":
        writable = tuple(entry.path for entry in contract.writable)
        return cls(writable, tuple(entry.path for entry in contract.read_only), folder)

    def breach(self, path: str) -> Breach | None:
        """Why `path` may not change, if it may not."""
        if self.is_read_only(path):
            return "read-only"
        if self._matches(self.writable, path):
            return None
        return "not writable"

    def is_read_only(self, path: str) -> bool:
        return self._matches(self.read_only, path)

    @property
    def read_only_bases(self) -> set[str]:
        """What each read-only glob spells out before its first wildcard. All its matches are in there."""
        globs = [with_slashes(glob).strip() for glob in self.read_only if not glob.startswith("!")]
        bases = set()
        for glob in globs:
            names = takewhile(lambda name: not re.search(r"[*?\[{\\]", name), glob.split("/"))
            literal = [name for name in (*self.folder.split("/"), *names) if name not in ("", ".")]
            bases.add(normalize("NFC", "/".join(literal)))
        return bases

    def may_hold_read_only(self, folder: str) -> bool:
        inside = f"{folder}/"
        if not inside.startswith(self.folder):
            return self.folder.startswith(inside)
        below = f"/{escape(normalize('NFC', inside.removeprefix(self.folder)))}**"
        return could_overlap([below], self.read_only, anchored=True, trust_extensions=True)

    def singles_out(self, path: str) -> bool:
        """Whether `read_only` names this file or folder/, and not merely a folder around it."""
        if self.is_read_only(posixpath.join(posixpath.dirname(path.rstrip("/")), _ANY_NAME)):
            return False
        if not path.endswith("/"):
            return self.is_read_only(path)
        starts = (glob.removeprefix("./").lstrip("/") for glob in self.read_only)
        inside = f"{self.from_root(path)}/"
        return self.is_read_only(path + _ANY_NAME) or any(start.startswith(inside) for start in starts)

    def from_root(self, path: str) -> str:
        return normalize("NFC", posixpath.relpath(f"/{path}", f"/{self.folder}"))

    def _matches(self, globs: tuple[str, ...], path: str) -> bool:
        return path.startswith(self.folder) and path_matches(globs, self.from_root(path), anchored=True)


def edit_breach(
    root: Path, writable: tuple[str, ...], read_only: tuple[str, ...], file: Path
) -> tuple[str, Breach] | None:
    """Judge a write beforehand, as `task verify` would afterwards: the path that is out of scope, and why."""
    top, folder = locate_work_tree(root) or (root, "")
    scope = TaskScope(writable, read_only, folder)
    real = resolved(file)
    names = [Path(os.path.normpath(file)), real]
    # A read-only link protects the files that it leads to, by whichever name they are written.
    for base in scope.read_only_bases:
        target = os.path.realpath(top / base)
        if real.is_relative_to(target):
            names.append(top / base / real.relative_to(target))
    for path in (name.relative_to(top).as_posix() for name in names if name.is_relative_to(top)):
        if scope.is_read_only(path):
            return scope.from_root(path), "read-only"
    if not real.is_relative_to(top):
        return None
    path = real.relative_to(top).as_posix()
    if real.is_relative_to(root / STATE_FOLDER):
        return scope.from_root(path), "not writable"
    if scope.breach(path) and not _is_unwatched(top, path):
        return scope.from_root(path), "not writable"
    return None


def _is_unwatched(top: Path, path: str) -> bool:
    """A file that git tracks is watched whatever the ignore rules say."""
    from playbind.base.git import is_ignored, run_git  # only a refusal needs git

    return is_ignored(top, f"./{path}") and not run_git(top, "ls-files", "--", f":(literal){path}").stdout


def ignored_read_only(top: Path, path: str, scope: TaskScope) -> Iterator[str]:
    """The read-only files at or below an ignored path, and the links there that lead to more."""
    if any(name in NEVER_WATCHED for name in path.split("/")):
        return
    if (top / path).is_symlink():
        if scope.is_read_only(path) or any(linked_read_only(top, path, scope)):
            yield path
    elif os.path.isdir(top / path):  # noqa: PTH112 (Path.is_dir raises where it may not look)
        for inner in _entries(top, path, scope):
            yield from ignored_read_only(top, inner, scope)
    elif scope.is_read_only(path):
        yield path


def linked_read_only(top: Path, link: str, scope: TaskScope) -> Iterator[str]:
    """The read-only files behind a link, by way of it. Each ends in "/.", which tells it from the link."""
    waiting: list[tuple[str, frozenset[str]]] = [(link, frozenset())]
    for _ in range(MAX_LINKED_FILES):
        if not waiting:
            return
        path, above = waiting.pop()
        real = os.path.realpath(top / path)
        if not os.path.isdir(real):  # noqa: PTH112
            if scope.is_read_only(path):
                yield f"{path}/."
        elif real not in above:  # or the links go round in a circle
            below = above | {real}
            waiting += ((inner, below) for inner in _entries(top, path, scope))
    name = scope.from_root(link)
    raise PlaybindError(
        "too-many-files",
        f'the link "{name}" leads to more than {MAX_LINKED_FILES:,} files that may be read-only',
        f'name fewer in `read_only`, or leave the link out with "!{name}"',
    )


def _entries(top: Path, folder: str, scope: TaskScope) -> list[str]:
    """Nothing if no read-only file can be in there."""
    if scope.may_hold_read_only(folder) and (
        not _belongs_to_a_tool(top / folder) or scope.singles_out(f"{folder}/")
    ):
        with suppress(OSError):
            return [
                f"{folder}/{entry.name}"
                for entry in (top / folder).iterdir()
                if entry.name not in NEVER_WATCHED
            ]
    return []


def _belongs_to_a_tool(folder: Path) -> bool:
    """`src/**` or `**/*.md` does not mean what a package manager or a cache keeps there."""
    return folder.name == "node_modules" or any(os.path.lexists(folder / mark) for mark in CACHE_MARKS)
