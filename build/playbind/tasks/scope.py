"""What a contract allows, for paths that count from the top of the repository."""

import posixpath
import re
from dataclasses import dataclass
from itertools import takewhile
from typing import TYPE_CHECKING, Literal
from unicodedata import normalize

from playbind.globs import escape, path_matches, with_slashes

if TYPE_CHECKING:
    from playbind.model.task import Contract

Breach = Literal["read-only", "not writable"]

_ANY_NAME = "\x01"


@dataclass(frozen=True)
class Scope:
    writable: tuple[str, ...]
    read_only: tuple[str, ...]
    folder: str  # the project's, in the repository: empty, or ending in "/"

    @classmethod
    def of(cls, contract: "Contract", folder: str) -> "Scope":
        writable = tuple(entry.path for entry in contract.writable)
        return cls(writable, tuple(entry.path for entry in contract.read_only), folder)

    def breach(self, path: str) -> Breach | None:
        """Why `path` may not change, if it may not."""
        if self.is_read_only(path):
            return "read-only"
        return None if self._matches(self.writable, path) else "not writable"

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
        from playbind.globs import could_overlap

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
