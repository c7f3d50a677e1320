"""The files of a git commit, read from git's objects, so that nothing is checked out."""

import os
import posixpath
from collections.abc import Callable, Mapping
from pathlib import Path

from playbind.base.diagnostics import PlaybindError
from playbind.base.files import Kind, add_to_listings, follow_links, not_found
from playbind.base.paths import confine
from playbind.base.repository import (
    EXECUTABLE_MODE,
    FOLDER_MODE,
    LINK_MODE,
    SUBMODULE_MODE,
    Repository,
    TreeEntry,
)
from playbind.base.vocabulary import MAX_FILE_BYTES


class GitTree:
    """`root` may lie anywhere in the work tree. A submodule is read from its own checkout, on first use."""

    def __init__(
        self, root: Path, commit: str, check: Callable[[str, TreeEntry], None] | None = None
    ) -> None:
        self.root = root
        self._check = check  # see `Repository.entries`
        self._objects: dict[str, tuple[Repository, TreeEntry]] = {}
        self._folders: dict[str, dict[str, Kind]] = {"": {}}
        self._submodules: dict[str, str] = {}  # those not yet opened, with their commits
        self._blobs: dict[str, bytes] = {}
        self._add_tree("", Repository(root), commit)

    def resolve(self, path: str) -> str | None:
        return follow_links(self, path)

    def kind(self, path: str) -> Kind | None:
        if not path:
            return "folder"
        folder, _, name = path.rpartition("/")
        return (self._listing(folder) or {}).get(name)

    def list(self, folder: str) -> Mapping[str, Kind]:
        names = self._listing(folder)
        if names is None:
            raise not_found(folder)
        return names

    def read(self, path: str, limit: int | None = None) -> bytes:
        if self.kind(path) != "file":
            raise not_found(path)
        return self._blob(path)[:limit]

    def link_target(self, path: str) -> str:
        return os.fsdecode(self._blob(path))

    def is_executable(self, path: str) -> bool:
        return self.kind(path) == "file" and self._objects[path][1].mode == EXECUTABLE_MODE

    def stamp(self, path: str) -> str | None:
        if self.kind(path) != "file":
            return None
        return self._objects[path][1].name

    def _listing(self, folder: str) -> dict[str, Kind] | None:
        if folder not in self._folders and folder:
            self._listing(folder.rpartition("/")[0])  # it may lie in a submodule
        commit = self._submodules.get(folder)
        if commit:
            confine(self.root, folder)
            checkout = Repository(self.root).nested(folder)
            if not checkout or not checkout.commit(commit):
                message = f"{folder} was a submodule at commit {commit[:12]}, which this checkout lacks"
                remedy = "run `git submodule update --init`, and fetch in it"
                raise PlaybindError("unknown-revision", message, remedy)
            del self._submodules[folder]
            self._add_tree(folder, checkout, commit)
        return self._folders.get(folder)

    def _add_tree(self, at: str, repository: Repository, commit: str) -> None:
        for name, entry in repository.entries(commit, "-r", "-t", "--long", check=self._check).items():
            path = posixpath.join(at, name)
            if entry.mode == SUBMODULE_MODE:
                add_to_listings(self._folders, path, "folder")
                self._submodules[path], self._folders[path] = entry.name, {}
            elif entry.mode != FOLDER_MODE:
                add_to_listings(self._folders, path, "link" if entry.mode == LINK_MODE else "file")
                self._objects[path] = repository, entry

    def _blob(self, path: str) -> bytes:
        repository, wanted = self._objects[path]
        if wanted.name not in self._blobs:
            # A process for each file would be slow, so files like it in the same top folder come along.
            top, suffix = _top_folder(path), posixpath.splitext(path)[1]
            names = [wanted.name] + [
                other.name
                for name, (holder, other) in self._objects.items()
                if suffix and name.endswith(suffix) and _top_folder(name) == top
                if other.size <= MAX_FILE_BYTES and holder is repository
            ]
            self._blobs |= repository.blobs(set(names))
        return self._blobs[wanted.name]


def _top_folder(path: str) -> str:
    return path[: path.find("/") + 1]
