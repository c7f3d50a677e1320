"""What a document's front matter says of the agent tool that it came from."""

import posixpath
from typing import Any

from playbind.model.bundle import Document
from playbind.source.front_matter.keys import key_name
from playbind.tools import all_tools
from playbind.tools.adapter import SKILL_FILE

_RENAMED = "original_"  # before a key to which playbind gives another meaning
_CALLED_BY_NAME = {"skills", "commands", "prompts"}


def originals(document: Document) -> list[str]:
    """The paths that it was imported from."""
    found = document.front_matter.get("imported_from")
    return list(found) if isinstance(found, dict) else []


def written_for(document: Document, *, as_skill: bool = False) -> set[str]:
    """The tools whose syntax its author meant. A tool fills in more in a skill than in its other files."""
    if "written_for" in document.front_matter:
        return set(document.front_matter["written_for"])
    paths = [path.split("/") for path in originals(document)]
    return {
        tool.name
        for tool in all_tools()
        for names in paths
        if tool.folder in names or names[-1] == tool.entry_file
        if not as_skill or not _CALLED_BY_NAME.isdisjoint(names)
    }


def own_keys(activity: Document) -> dict[str, Any]:
    """The keys that are not playbind's, as the tool spells them."""
    return {
        key.removeprefix(_RENAMED): value
        for key, value in activity.front_matter.items()
        if key_name(key) is None
    }


def usual_files_folder(activity: Document) -> str | None:
    """Where an imported skill's own files lie if its import wrote neither of the keys that say more."""
    if "written_for" in activity.front_matter:
        return None
    was_skill = any(posixpath.basename(path) == SKILL_FILE for path in originals(activity))
    return posixpath.splitext(activity.source)[0] if was_skill else None
