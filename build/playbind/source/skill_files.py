"""Where an activity keeps the files of its skill, such as scripts and templates."""

import posixpath
from collections.abc import Mapping


def named_folder(source: str, front_matter: Mapping[str, object]) -> str | None:
    """The folder that the document at `source` names, from the root. It may lie anywhere."""
    typed = front_matter.get("skill_files")
    if not isinstance(typed, str):
        return None
    return posixpath.normpath(posixpath.join(posixpath.dirname(source), typed.replace("\\", "/")))
