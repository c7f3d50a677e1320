"""One folder of a fetched commit, as `Files`. It is the root of those, so no link can lead out of it."""

import posixpath
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from playbind.config.paths import is_git_folder
from playbind.config.text import encodable
from playbind.diagnostics import PlaybindError
from playbind.files import Edits, Files
from playbind.files.git_tree import GitTree
from playbind.files.overlay import Overlay
from playbind.files.repository import FOLDER_MODE, SUBMODULE_MODE, Repository, TreeEntry
from playbind.model.vocabulary import MAX_FILE_BYTES, MAX_NESTING
from playbind.packages.remote import PackageLimits, check_size

NARROW = "name the folder that holds the rules, with --path or `path` in the settings"


class PackageFolder(NamedTuple):
    files: Files  # without the submodules
    sizes: Mapping[str, int]  # of each file and link
    submodules: tuple[str, ...]


class Commit(NamedTuple):
    package: str
    repository: Path
    name: str
    limits: PackageLimits

    def has_folder(self, path: str) -> bool:
        return Repository(self.repository).lookup("cat-file", "-t", f"{self.name}:{path}") == "tree"

    def read(self, folder: str, name: str) -> bytes | None:
        """A small file, wherever it lies. A link is not followed: its text is the path that it holds."""
        folder, name = posixpath.split(posixpath.join(folder, name))
        entry = self._entries(folder).get(name)
        if not entry or entry.mode in (FOLDER_MODE, SUBMODULE_MODE) or entry.size > MAX_FILE_BYTES:
            return None
        return Repository(self.repository).blobs([entry.name])[entry.name]

    def names_in(self, folder: str) -> list[str]:
        return list(map(encodable, self._entries(folder)))

    def tree(self, folder: str) -> PackageFolder:
        """It is measured while it is listed, since a small download can unpack to any number of files."""
        sizes: dict[str, int] = {}
        submodules: list[str] = []
        rows, total = 0, 0

        def measure(path: str, entry: TreeEntry) -> None:
            nonlocal rows, total
            self._check_path(path)
            if entry.mode == SUBMODULE_MODE:
                submodules.append(path)
            elif entry.mode != FOLDER_MODE:
                sizes[path] = entry.size
            rows, total = rows + 1, total + entry.size
            count = (max(len(sizes), rows // 2), self.limits.folder_files)  # empty folders cost time too
            check_size(self.package, "its folder", count, (total, self.limits.folder_bytes), NARROW)

        tree = GitTree(self.repository, f"{self.name}:{folder}", measure)
        files = Overlay(tree, Edits(removed=tuple(submodules)))
        return PackageFolder(files, sizes, tuple(submodules))

    def _check_path(self, path: str) -> None:
        names = path.split("/")
        if len(names) > MAX_NESTING or any(name in ("", ".", "..") or is_git_folder(name) for name in names):
            message = f'the package "{self.package}" holds a path that cannot be checked out: {path[:200]!a}'
            raise PlaybindError("unsafe-path", message, "do not use it, and tell those who publish it")

    def _entries(self, folder: str) -> dict[str, TreeEntry]:
        try:
            return Repository(self.repository).entries(f"{self.name}:{folder}", "--long")
        except PlaybindError:  # there is no such folder
            return {}
