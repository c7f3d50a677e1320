"""The files that an import would write, in memory."""

from dataclasses import dataclass
from graphlib import TopologicalSorter
from typing import NamedTuple

from playbind.diagnostics import Diagnostic
from playbind.files import Edits
from playbind.importer.arrange import Destination, Planned, arrange
from playbind.importer.body import converted_body
from playbind.importer.found import is_text
from playbind.importer.front_matter import front_matter_text
from playbind.importer.gather import Gathered
from playbind.importer.original import Original


class Conversion(NamedTuple):
    source: str
    document: str
    role: str  # "always", "activity", "rule", or "companion" for a skill's own file
    name: str = ""
    applies_to: tuple[str, ...] = ()
    agent_tools: tuple[str, ...] = ()
    on_request: bool = False


class Candidate(NamedTuple):
    """A link that could be a requirement."""

    path: str
    line: int
    target: str


@dataclass(frozen=True)
class Draft:
    edits: Edits
    scopes: list[str]
    homes: dict[str, str]  # the new path of each original, and of each file of a skill
    skill_folders: dict[str, str]  # by original, the new place of its own files
    bodies: dict[str, str]  # the new text of each original
    changes: list[Conversion]
    candidates: list[Candidate]
    diagnostics: list[Diagnostic]


def write_draft(gathered: Gathered, destination: Destination) -> Draft:
    planned, homes, folders, diagnostics = arrange(gathered, destination)
    bodies = {path: _body(original, gathered, homes) for path, original in gathered.originals.items()}
    files, executable, texts = dict[str, bytes](), dict[str, bool](), {}
    changes, candidates = list[Conversion](), list[Candidate]()
    for one in planned:
        first = one.originals[0]
        front_matter, found = front_matter_text(one, bodies[first.path])
        texts[one.id] = (
            one.path,
            front_matter.rstrip() + "\n" if one.front else front_matter + bodies[first.path],
        )
        diagnostics += found
        changes += [_change(one, original) for original in one.originals]
        if one.front:
            continue
        candidates += _candidates(first, gathered)
        for file in (file for original in one.originals for file in gathered.skill_files[original.path]):
            copy = f"{one.skill_files}/{file.name}"
            files[copy], executable[copy] = file.data, file.is_executable
            changes.append(Conversion(file.path, copy, "companion"))
    # A document follows all that it needs, so that a run which is cut short leaves a project that builds.
    for id in TopologicalSorter({one.id: one.requires for one in planned}).static_order():
        if id in texts:
            files[texts[id][0]] = texts[id][1].encode()
    scopes = sorted({one.scope for one in planned} - {""})
    origins = {change.document: change.source for change in changes}
    return Draft(
        Edits(files, (), executable, origins),
        scopes,
        homes,
        folders,
        bodies,
        changes,
        candidates,
        diagnostics,
    )


def _body(original: Original, gathered: Gathered, homes: dict[str, str]) -> str:
    delivered = [
        target
        for target in gathered.requires[original.path]
        if target in homes and not (target in gathered.present and gathered.present[target].is_entry)
    ]
    return converted_body(original, gathered.pointers[original.path], delivered, homes)


def _change(planned: Planned, original: Original) -> Conversion:
    change = Conversion(
        original.path, planned.path, planned.role, planned.name, on_request=planned.on_request
    )
    if planned.role != "always":
        return change
    return change._replace(applies_to=original.globs, agent_tools=planned.agent_tools)


def _candidates(original: Original, gathered: Gathered) -> list[Candidate]:
    """Each Markdown file that is only linked to, once. A skill's own files are meant to be read on demand."""
    path, lines = original.path, dict[str, int]()
    for pointer in gathered.pointers[path]:
        if pointer.kind in ("link", "code") and is_text(pointer.target):
            lines.setdefault(pointer.target, pointer.place.line)
    settled = {path, *gathered.requires[path], *(file.path for file in gathered.skill_files[path])}
    return [Candidate(path, line, target) for target, line in lines.items() if target not in settled]
