"""What git leaves out of a commit."""

import os
from collections.abc import Collection
from functools import cached_property
from pathlib import Path

from playbind.config.git import run_git
from playbind.diagnostics import PlaybindError


class Ignored:
    """`path in ignored`, for the files on the disk. Nothing is, outside a repository or without git."""

    def __init__(self, root: Path) -> None:
        self._root = root

    def __contains__(self, path: object) -> bool:
        folder = str(path)
        while folder and folder not in self._listed:
            folder = folder.rpartition("/")[0]
        return bool(folder)

    def among(self, paths: Collection[str]) -> set[str]:
        """Those of some real paths that are ignored, or would be once they are written."""
        if not paths:
            return set()
        # A leading "./" keeps a name that starts with ":" from being read as a pathspec.
        request = b"".join(b"./" + os.fsencode(path) + b"\0" for path in paths)
        ignored = self._git("check-ignore", "-z", "--stdin", stdin=request)
        return {path.removeprefix("./") for path in ignored}

    def after_writing(self, paths: Collection[str]) -> "Ignored":
        later = Ignored(self._root)
        later._listed = self._listed | self.among(paths)
        return later

    @cached_property
    def _listed(self) -> set[str]:
        # "." means that the whole project is ignored by a repository around it.
        return self._git("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory") - {
            "."
        }

    def _git(self, *arguments: str, stdin: bytes = b"") -> set[str]:
        try:
            listed = run_git(self._root, *arguments, stdin=stdin).stdout
        except PlaybindError:
            return set()
        return {os.fsdecode(path).rstrip("/") for path in listed.split(b"\0")} - {""}
