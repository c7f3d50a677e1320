"""The files of a project, as lint looks them up."""

import posixpath
from collections.abc import Mapping
from contextlib import suppress
from functools import cache, cached_property
from unicodedata import normalize

from playbind.base.files import Files
from playbind.base.globs import BadGlob, FileIndex, parse, path_matches
from playbind.base.paths import INSTALLED_FOLDERS, STATE_FOLDER, is_git_folder


class Tree:
    """Each folder is listed once. Paths are in NFC."""

    def __init__(self, files: Files) -> None:
        self._files = files
        self.names = cache(self._names)
        self.spelling = cache(self._spelling)
        self.has_match = cache(self._has_match)
        self.resolve = cache(files.resolve)

    @property
    def files(self) -> list[str]:
        """The files and symbolic links, sorted."""
        return self._walk[0]

    def stored(self, path: str) -> str:
        """The path as the file system spells its accents."""
        folder, name = posixpath.split(path)
        if path.isascii() or not name:
            return path
        return posixpath.join(self.stored(folder), self.names(folder).get(name, name))

    def _names(self, folder: str) -> Mapping[str, str]:
        """Each name in a folder, with the file system's own spelling of it."""
        with suppress(OSError):
            real = self.resolve(self.stored(folder))
            if real is not None:
                return {normalize("NFC", name): name for name in sorted(self._files.list(real))}
        return {}

    def _spelling(self, path: str) -> str | None:
        """The path in its true case. Asking whether it exists would ignore case on Windows and macOS."""
        if path == ".":
            return path
        real = ""
        for name in path.split("/"):
            names = self.names(real)
            if name not in names:
                name = dict(zip(map(str.lower, names), names, strict=True)).get(name.lower(), "")
            if not name:
                return None
            real = posixpath.join(real, name)
        return real

    def _has_match(self, glob: str, *, anchored: bool) -> bool:
        """False only if it is sure that the glob matches no file or folder."""
        glob = normalize("NFC", glob)
        try:
            if any(segment.head in self._walk[2] for pattern in parse(glob) for segment in pattern):
                return True
            return any(path_matches([glob], path, anchored=anchored) for path in self._index.matching([glob]))
        except BadGlob:
            return True  # the compiler reports it

    @cached_property
    def _index(self) -> FileIndex:
        return FileIndex(self._walk[0] + self._walk[1])

    @cached_property
    def _walk(self) -> tuple[list[str], list[str], set[str]]:
        """The files, the folders, and the names of the links and folders that were not entered."""
        files, folders, closed = [], [""], set()
        for folder in folders:
            try:
                listed = self._files.list(folder)
            except OSError:
                listed = None
            if listed is None or (folder and "pyvenv.cfg" in listed):
                closed.add(posixpath.basename(folder))
                continue
            start = posixpath.join(folder, "")
            for name, kind in listed.items():
                if kind == "link" or name in INSTALLED_FOLDERS:
                    closed.add(normalize("NFC", name))
                if kind != "folder":
                    files.append(normalize("NFC", start + name))
                elif name not in (*INSTALLED_FOLDERS, STATE_FOLDER) and not is_git_folder(name):
                    folders.append(start + name)
        return sorted(files), [normalize("NFC", folder) for folder in folders[1:]], closed - {""}
