"""Find the folders of code that the `scopes` setting names."""

import posixpath
from collections.abc import Iterator
from contextlib import suppress
from unicodedata import normalize

from playbind.config import Settings
from playbind.config.paths import INSTALLED_FOLDERS
from playbind.diagnostics import Diagnostic, PlaybindError, error
from playbind.files import Files


def find_scopes(files: Files, settings: Settings) -> tuple[list[str], list[Diagnostic]]:
    """Sorted, and spelt as the file system spells them."""
    if not settings.scopes:
        return [], []
    from playbind.globs import BadGlob, alternatives  # a build with no scopes does not load it

    scopes: set[str] = set()
    diagnostics = []
    place = settings.place("scopes")
    for glob in settings.scopes:
        try:
            patterns = alternatives(glob)
        except BadGlob as problem:
            raise PlaybindError(
                "bad-settings", f'"{glob}" {problem}', "write a simpler glob", place
            ) from None
        matches = {pattern: set(_matches(files, "", pattern.split("/"))) - {""} for pattern in patterns}
        scopes = scopes.union(*matches.values())
        # Each choice must match, or a slip in one would drop a team's rules.
        for pattern in matches:
            if not matches[pattern]:
                message = f'the scope "{pattern}" matches no folder'
                remedy = 'name a folder from the project root, such as "web" or "packages/*", or remove it'
                diagnostics.append(error("unknown-scope", place, message, remedy))
    return sorted(scopes), diagnostics


def _matches(files: Files, folder: str, steps: list[str]) -> Iterator[str]:
    """Links are not followed, since git and CODEOWNERS know a folder by its real path."""
    from playbind.globs import id_matcher

    if not steps:
        yield folder
        return
    step, names = normalize("NFC", steps[0]), {}
    with suppress(OSError):
        names = {
            normalize("NFC", name): name for name, kind in files.list(folder).items() if kind == "folder"
        }
    if step in names:  # so that a folder called [slug] needs no escape
        matching = [step]
    else:
        visible = (name for name in names if not name.startswith(".") and name not in INSTALLED_FOLDERS)
        matching = list(filter(id_matcher(step), visible))
    if step == "**":
        yield from _matches(files, folder, steps[1:])
    for name in matching:
        yield from _matches(files, posixpath.join(folder, names[name]), steps[step != "**" :])
