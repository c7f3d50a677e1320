"""The names of a project's files, for the rules that look beyond its documents."""

import posixpath
from collections.abc import Iterator, Mapping
from functools import cached_property
from unicodedata import normalize

from playbind.config.paths import INSTALLED_FOLDERS, STATE_FOLDER, is_git_folder
from playbind.files import Files
from playbind.globs import BadGlob, Pattern, parse, path_matches


class Tree:
    """Each folder is listed once. Paths are in NFC."""

    def __init__(self, files: Files) -> None:
        self._files = files
        self._names: dict[str, Mapping[str, str]] = {}
        self._matched: dict[tuple[str, bool], bool] = {}
        self._folded: dict[str, dict[str, str]] = {}
        self._counts: dict[str, int] = {}
        self._inside: dict[str, bool] = {}

    @property
    def files(self) -> list[str]:
        """The files and symbolic links, sorted."""
        return self._walk[0]

    def is_inside(self, path: str) -> bool:
        if path not in self._inside:
            self._inside[path] = path.split("/")[0] != ".." and self._files.resolve(path) is not None
        return self._inside[path]

    def names(self, folder: str) -> Mapping[str, str]:
        """Each name in a folder, with the file system's own spelling of it."""
        if folder not in self._names:
            try:
                real = self._files.resolve(self.stored(folder))
                listed = {} if real is None else self._files.list(real)
            except OSError:
                listed = {}
            self._names[folder] = {normalize("NFC", name): name for name in sorted(listed)}
        return self._names[folder]

    def stored(self, path: str) -> str:
        """The path as the file system spells its accents."""
        folder, name = posixpath.split(path)
        if path.isascii() or not name:
            return path
        return posixpath.join(self.stored(folder), self.names(folder).get(name, name))

    def spelling(self, path: str) -> str | None:
        """The path in its true case. Asking whether it exists would ignore case on Windows and macOS."""
        real = ""
        for part in path.split("/") if path != "." else ():
            names = self.names(real)
            if part not in names and real not in self._folded:
                self._folded[real] = {name.lower(): name for name in reversed(list(names))}
            name = part if part in names else self._folded[real].get(part.lower())
            if name is None:
                return None
            real = posixpath.join(real, name)
        return real or "."

    def has_match(self, glob: str, *, anchored: bool) -> bool:
        """False only if it is sure that the glob matches no file or folder."""
        if (glob, anchored) not in self._matched:
            try:
                patterns = parse(normalize("NFC", glob), anchored)
                found = any(segment.head in self._walk[2] for one in patterns for segment in one) or any(
                    path_matches([normalize("NFC", glob)], path, anchored=anchored)
                    for one in patterns
                    for path in self._candidates(one)
                )
            except BadGlob:
                found = True  # the compiler reports it
            self._matched[glob, anchored] = found
        return self._matched[glob, anchored]

    def _candidates(self, pattern: Pattern) -> Iterator[str]:
        """The paths that hold the pattern's rarest plain text, so that a glob is not tried on every path."""
        words = [word for segment in pattern for word in (segment.head, segment.tail) if word]
        if any(not segment.middle and segment.head not in self._all_names for segment in pattern):
            return
        text, end = self._text, 0
        word = min(words, key=self._count, default="")
        while end < len(text) and (at := text.find(word, end)) >= 0:
            start, end = text.rfind("\0", 0, at) + 1, text.index("\0", at) + 1
            yield text[start : end - 1]

    def _count(self, word: str) -> int:
        if word not in self._counts:
            self._counts[word] = self._text.count(word)
        return self._counts[word]

    @cached_property
    def _text(self) -> str:
        return "".join(f"{path}\0" for paths in self._walk[:2] for path in paths)

    @cached_property
    def _all_names(self) -> set[str]:
        return set(self._text.replace("\0", "/").split("/"))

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
            start = f"{folder}/" if folder else ""
            for name, kind in listed.items():
                if kind == "link" or name in INSTALLED_FOLDERS:
                    closed.add(normalize("NFC", name))
                if kind != "folder":
                    files.append(normalize("NFC", start + name))
                elif name not in (*INSTALLED_FOLDERS, STATE_FOLDER) and not is_git_folder(name):
                    folders.append(start + name)
        return sorted(files), [normalize("NFC", folder) for folder in folders[1:]], closed - {""}
