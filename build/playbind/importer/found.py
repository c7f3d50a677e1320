"""A file to import, with what its name and place say about it."""

import posixpath
import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import PurePosixPath
from typing import Literal, NamedTuple

from playbind.integrations.discovery import Placed
from playbind.model.vocabulary import MARKDOWN_SUFFIXES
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
