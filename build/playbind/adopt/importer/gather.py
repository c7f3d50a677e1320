"""Read everything that was found, and everything that it imports."""

import posixpath
import re
from collections import deque
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from playbind.adopt.discovery import origins
from playbind.adopt.importer.find import Finder, Found, is_text, not_imported
from playbind.adopt.importer.original import Original, Pointer, find_pointers, read_bytes, read_original
from playbind.base.diagnostics import Diagnostic, Place, error, has_errors, warning
from playbind.base.vocabulary import MAX_FILE_BYTES
from playbind.format.info import DocumentInfo

_BAD_NAME = re.compile("[\x00-\x1f\ud800-\udfff]")


class SkillFile(NamedTuple):
    """A script, a template or the like, which is copied and never parsed."""

    name: str  # from the skill's folder
    path: str  # the real one, which a link may put elsewhere
    links: tuple[str, ...]
    data: bytes
    is_executable: bool


@dataclass
class Gathered:
    """All by path."""

    originals: dict[str, Original] = field(default_factory=dict)
    pointers: dict[str, list[Pointer]] = field(default_factory=dict)
    requires: dict[str, list[str]] = field(default_factory=dict)
    skill_files: dict[str, list[SkillFile]] = field(default_factory=dict)
    # What the project holds already: by a document's own path, and by that of its original.
    present: dict[str, DocumentInfo] = field(default_factory=dict)
    changed: set[str] = field(default_factory=set)  # since they were imported
    broken: set[str] = field(default_factory=set)
    diagnostics: list[Diagnostic] = field(default_factory=list)


def gather(
    finder: Finder,
    start: Sequence[Found],
    documents: Collection[DocumentInfo],
    refused: Iterable[str] = (),
    *,
    follow_links: bool = False,
) -> Gathered:
    """`documents` are the project's. `refused` are paths already known not to compile."""
    result = Gathered(broken=set(refused))
    digests: dict[str, object] = {}
    for document in documents:
        own = origins(document.front_matter.values)
        result.present |= dict.fromkeys([document.source, *own], document)
        digests |= own
    queue = deque(found for found in start if found.loading != "imported")
    seen = {found.path for found in queue} | {document.source for document in documents}
    while queue:
        found = queue.popleft()
        path = found.path
        if path in result.broken or not (original := _read(finder, found, result)):
            continue
        pointers, diagnostics = find_pointers(original, finder.files)
        files = list(_skill_files(finder, found, diagnostics))
        if has_errors(diagnostics):
            result.diagnostics += diagnostics
            result.broken.add(path)
            continue
        result.originals[path], result.pointers[path], result.skill_files[path] = original, pointers, files
        result.requires[path] = _required(finder, found, pointers, diagnostics, follow_links)
        if path not in result.present:
            result.diagnostics += diagnostics
        elif path in digests and str(digests[path]) != original.document.hash:
            result.changed.add(path)
            result.diagnostics.append(_changed(path, result.present[path].source))
        for target in result.requires[path]:
            if target not in seen:
                seen.add(target)
                queue.append(finder.reached(target, found.base))
    _keep_late_arrivals(result)
    cause = "no agent tool loads this file, and none imports it"
    result.diagnostics += [not_imported(found.path, cause) for found in start if found.path not in seen]
    return result


def _read(finder: Finder, found: Found, result: Gathered) -> Original | None:
    original, diagnostics = read_original(finder.files, found)
    if _BAD_NAME.search(found.path):
        original, diagnostics = None, [_bad_name(found.path)]
    # What was said when it was imported need not be said again.
    if original is None or found.path not in result.present:
        result.diagnostics += diagnostics
    if has_errors(diagnostics):
        result.broken.add(found.path)
    return original


def _skill_files(finder: Finder, skill: Found, diagnostics: list[Diagnostic]) -> Iterator[SkillFile]:
    for seen, real, links in finder.skill_files(skill):
        path = real or seen
        data = _bad_name(seen) if _BAD_NAME.search(seen) else read_bytes(finder.files, path)
        if isinstance(data, Diagnostic):
            diagnostics.append(data)
        elif len(data) > MAX_FILE_BYTES:
            message = f"this file of a skill is over {MAX_FILE_BYTES // 2**20} MB, so it was not copied"
            diagnostics.append(warning("not-imported", Place(seen, width=0), message, "leave it where it is"))
        else:
            name = seen.removeprefix(posixpath.join(skill.skill_folder or "", ""))
            yield SkillFile(name, path, links, data, finder.files.is_executable(path))


def _required(
    finder: Finder,
    found: Found,
    pointers: Sequence[Pointer],
    diagnostics: list[Diagnostic],
    follow_links: bool,
) -> list[str]:
    required: dict[str, None] = {}
    for pointer in pointers:
        is_import, target = pointer.kind in ("import", "key"), pointer.target
        if not is_text(target) or finder.files.kind(target) != "file":
            reason = "is not Markdown"
        elif target in finder.ignored and found.path not in finder.ignored:
            reason = "is ignored by git, and may be personal"
        else:
            if target != found.path and (is_import or follow_links):
                required[target] = None
            continue
        if is_import:
            message = f"{target} {reason}, so playbind gives agents its path and not its text"
            remedy = "if they always need it, put the text in a document, and require that"
            diagnostics.append(warning("unresolved-import", pointer.place, message, remedy))
    return list(required)


def _keep_late_arrivals(result: Gathered) -> None:
    """An import never edits an earlier one's documents, so what only those point at needs a way in."""
    for path, targets in result.requires.items():
        for target in targets if path in result.present else ():
            if (late := result.originals.get(target)) and late.found.loading == "imported":
                result.originals[target] = replace(late, use="plain")


def _changed(path: str, source: str) -> Diagnostic:
    return warning(
        "changed-since-import",
        Place(path, width=0),
        f"this file has changed since it became {source}, which is never overwritten",
        f"copy the new text into {source}, and then remove it from this file",
    )


def _bad_name(path: str) -> Diagnostic:
    message = "this name holds a control character, or is not UTF-8"
    return error(
        "bad-file-name", Place(path.encode(errors="replace").decode(), width=0), message, "rename it"
    )
