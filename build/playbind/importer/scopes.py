"""Add folders to the `scopes` setting, and keep the rest of the settings file as its writer laid it out."""

import codecs
from collections.abc import MutableMapping, Sequence
from typing import Any

import tomlkit
from tomlkit.items import Array

from playbind.config import Settings
from playbind.files import Edits, Files, read_text, real_path
from playbind.workspace.discover import find_scopes

_MOST_ON_ONE_LINE = 3


def add_scopes(files: Files, settings: Settings, folders: Sequence[str]) -> Edits:
    """A folder that a pattern there matches already is not added."""
    if not (new := sorted(set(folders) - set(find_scopes(files, settings)[0]))):
        return Edits()
    path = real_path(files, settings.file)
    document = tomlkit.parse(read_text(files, path))
    table: MutableMapping[str, Any] = document.get("tool", {}).get("playbind", document)
    key = next((key for key in table if key.lower() == "scopes"), "scopes")
    if isinstance(scopes := table.get(key), Array):
        scopes.extend(new)
    else:
        scopes = tomlkit.array()
        scopes.extend([*settings.scopes, *new])
        table[key] = scopes.multiline(len(scopes) > _MOST_ON_ONE_LINE)
    old, text = files.read(path), tomlkit.dumps(document)
    text = text.replace("\n", "\r\n") if b"\r\n" in old else text
    return Edits({path: codecs.BOM_UTF8 * old.startswith(codecs.BOM_UTF8) + text.encode()})
