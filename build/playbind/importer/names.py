"""Names for activities and places for documents, none of which is taken."""

import posixpath
import re
from collections.abc import Collection, Iterator
from itertools import count
from typing import NamedTuple
from unicodedata import normalize

from playbind.files import Files
from playbind.importer.applies import value_of
from playbind.importer.found import Found, is_shared
from playbind.model.vocabulary import MAX_NAME_LENGTH, SCOPE_FOLDER
from playbind.source.front_matter.data import FrontMatter
from playbind.source.front_matter.values import name_from
from playbind.source.info import DocumentInfo
from playbind.tools import all_tools
from playbind.tools.adapter import SKILL_FILE

_LOADED_NAMES = {SKILL_FILE.lower(), *(tool.entry_file.lower() for tool in all_tools())}
_ROOM_FOR_A_NUMBER = 8


class Home(NamedTuple):
    id: str
    path: str


class Names:
    def __init__(self, files: Files | None, content: str, documents: Collection[DocumentInfo]) -> None:
        """`files` are those among which the documents will lie."""
        self._files, self._content = files, content
        self._ids = {one.id.casefold() for one in documents}
        self._activities = {one.name for one in documents if one.kind == "activity"}

    def activity(self, wanted: str, found: Found, scope: str) -> tuple[str, Home]:
        name, home = next(
            (name, home)
            for name in _choices(wanted, found.scope)
            if name_from(name) and name not in self._activities
            if (home := self._take(scope, f"activities/{name}"))
        )
        self._activities.add(name)
        return name, home

    def rule(self, found: Found, scope: str) -> Home:
        """Its file never has a name such as agents.md, which tools would load where case is ignored."""
        stem = found.name
        if found.is_entry_file and scope:
            stem = "rules" if any(map(is_shared, found.places)) else f"{stem}-rules"
        elif found.is_entry_file:
            stem = f"{found.scope or 'project'}-{stem}"
        stem = (
            re.sub(r"[\W_]+", "-", _spelt_out(normalize("NFC", stem))).strip("-")[:MAX_NAME_LENGTH] or "rule"
        )
        if f"{stem}.md" in _LOADED_NAMES or (stem.isascii() and not name_from(stem)):
            stem += "-rule"
        choices = _choices(stem, posixpath.dirname(found.path))
        return next(
            home for name in choices if (home := self._take(scope, name if scope else f"rules/{name}"))
        )

    def _take(self, scope: str, name: str) -> Home | None:
        top = f"{scope}/{SCOPE_FOLDER}" if scope else self._content
        home = Home(f"{scope}:{name}" if scope else name, posixpath.join(top, f"{name}.md"))
        files, wanted = self._files, (home.path, skill_folder(home.path))
        if home.id.casefold() in self._ids or (files and any(map(files.kind, wanted))):
            return None
        self._ids.add(home.id.casefold())
        return home


def skill_folder(document: str) -> str:
    """Where a skill's own files go. A build does not look into a folder whose name starts with a dot."""
    folder, name = posixpath.split(document)
    return posixpath.join(folder, "." + name.removesuffix(".md"))


def wanted_name(found: Found, front_matter: FrontMatter) -> str:
    """Its own name, or the nearest that an activity may have."""
    typed = str(value_of(front_matter, "name") or "")
    # A `name` that is not one already is a title for people.
    choices = [typed] if name_from(typed) == typed and "name" in found.keys else [found.name, typed]
    return next(filter(None, (*map(name_from, choices[:1]), *map(_ascii_name, choices))), "activity")


def _choices(name: str, folder: str) -> Iterator[str]:
    yield name
    folder = posixpath.basename(folder)
    if folder not in ("rules", "instructions") and (group := _ascii_name(folder)) and group != name:
        yield f"{group}-{name}"
    short = name[: MAX_NAME_LENGTH - _ROOM_FOR_A_NUMBER].rstrip("-")
    yield from (f"{short}-{number}" for number in count(2))


def _spelt_out(text: str) -> str:
    return text.lower().replace("++", "pp").replace("#", "sharp")


def _ascii_name(text: str) -> str:
    letters = normalize("NFKD", _spelt_out(text)).encode("ascii", "ignore").decode()
    return re.sub(r"[^a-z0-9]+", "-", letters).strip("-")[:MAX_NAME_LENGTH].rstrip("-")
