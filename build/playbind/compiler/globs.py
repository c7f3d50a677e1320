"""A document's globs over paths, and an error for each that cannot be matched as its writer meant."""

from collections.abc import Iterator

from playbind.compiler.references import Pointer
from playbind.diagnostics import Diagnostic, error
from playbind.globs import BadGlob, parse, unsupported, with_slashes
from playbind.source.info import DocumentInfo


def path_globs(document: DocumentInfo, key: str) -> Iterator[tuple[str, Pointer]]:
    """The globs of `applies_to`, `writable` or `read_only` that have an effect, and where each stands."""
    entries = document.front_matter.values.get(key, ())
    for index, entry in enumerate(entries):
        yield entry if isinstance(entry, str) else entry["path"], (key, index, "path")


def glob_diagnostics(document: DocumentInfo) -> Iterator[Diagnostic]:
    for key in ("applies_to", "writable", "read_only"):
        for glob, pointer in path_globs(document, key):
            # A task's own checks refuse "..".
            if (key == "applies_to" or "(" in glob) and (problem := unmatchable(glob)):
                yield error("unsupported-glob", document.front_matter.place(*pointer), *problem)


def unmatchable(glob: str) -> tuple[str, str] | None:
    """A message and a remedy. Braces are checked as the front matter is read."""
    if ".." in with_slashes(glob).removeprefix("!").split("/"):
        return (
            'a glob with ".." matches no file, so no agent gets this document for it',
            "write it from the project root, in a document that lies in the content folder",
        )
    if "(" not in glob:
        return None
    if syntax := unsupported(glob):
        return (
            f'playbind cannot match the extended glob "{syntax}"',
            'write "{a,b}" for a choice, or an entry such as "!docs/**" to leave paths out',
        )
    try:
        parse(glob.removeprefix("!"))
    except BadGlob as problem:
        return f'"{glob}" {problem}, so it cannot be matched', "write a simpler glob"
    return None
