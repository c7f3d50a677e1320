"""Turn someone else's skills and rules into documents. Nothing is run, and nothing is written."""

from typing import NamedTuple

from playbind.diagnostics import Diagnostic, PlaybindError
from playbind.files import Edits, Files
from playbind.importer.arrange import Destination
from playbind.importer.draft import Conversion, write_draft
from playbind.importer.find import Finder
from playbind.importer.gather import gather
from playbind.importer.names import Names
from playbind.importer.outside import Named


class Converted(NamedTuple):
    edits: Edits  # the documents, and their skills' own files with their run bits
    changes: tuple[Conversion, ...]  # what became what
    diagnostics: tuple[Diagnostic, ...]  # at the originals; one with an error is left out


def convert(files: Files, folder: str = "", *, follow_links: bool = False) -> Converted:
    """All the skills, commands and rules in a folder of `files`, such as the `GitTree` of a repository.

    The paths in the result count from a content folder, as in `activities/tidy.md` and `rules/style.md`.
    Nothing outside `folder` is read. No document is limited to some tools, or lies in a scope.
    """
    real = files.resolve(folder)
    if real is None or files.kind(real) != "folder":
        raise PlaybindError("missing-file", f'there is no folder "{folder}"', "fix the path")
    finder = Finder(files)
    gathered = gather(finder, finder.find([Named(real, real)]), (), follow_links=follow_links)
    draft = write_draft(gathered, Destination(Names(None, "", ()), lambda _: False, ()))
    return Converted(
        draft.edits, tuple(draft.changes), (*finder.diagnostics, *gathered.diagnostics, *draft.diagnostics)
    )
