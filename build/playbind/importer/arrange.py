"""Decide what each original becomes, where it goes, and what it requires."""

import posixpath
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Literal, NamedTuple

from playbind.compiler.references import without_suffix
from playbind.diagnostics import Diagnostic, Place, warning
from playbind.importer.audience import agent_tools, has_shared_file, is_manual, policy_diagnostics
from playbind.importer.copies import group_copies
from playbind.importer.cycles import break_cycles, reach
from playbind.importer.found import Found
from playbind.importer.gather import Gathered
from playbind.importer.names import Names, skill_folder, wanted_name
from playbind.importer.original import Original
from playbind.importer.outside import is_within
from playbind.source.front_matter.data import named_folder

Role = Literal["always", "activity", "rule"]


class Destination(NamedTuple):
    """What the documents are going into."""

    names: Names
    can_be_scope: Callable[[Found], bool]  # whether its folder may hold its documents
    shared_files: Sequence[str]  # where an AGENTS.md lies


@dataclass
class Planned:
    """A document to write. A `front` has no text: it gives a role to the rule that holds the text."""

    originals: list[Original]  # several where they are copies of each other
    role: Role
    agent_tools: tuple[str, ...] = ()  # for the role "always"
    front: bool = False
    id: str = ""
    path: str = ""
    scope: str = ""
    name: str = ""
    on_request: bool = False
    requires: list[str] = field(default_factory=list)
    required_by_key: int = 0  # how many entries of the original's own `requires` name a file
    skill_files: str = ""  # their folder

    @property
    def is_unconditional(self) -> bool:
        return not (self.originals[0].globs or self.agent_tools)


class Arrangement(NamedTuple):
    documents: list[Planned]
    homes: dict[str, str]  # the new path of each original, and of each file and folder of a skill
    skill_folders: dict[str, str]  # by original, the new place of its own files
    diagnostics: list[Diagnostic]


def arrange(gathered: Gathered, destination: Destination) -> Arrangement:
    bodies = {group[0].path: Planned(group, "rule") for group in group_copies(gathered)}
    for body in bodies.values():
        if (first := body.originals[0]).use == "always":
            is_split = has_shared_file(first, gathered, destination.shared_files)
            body.agent_tools = agent_tools(body.originals, is_split)
    leader = {one.path: path for path, body in bodies.items() for one in body.originals}
    diagnostics: list[Diagnostic] = []
    edges = {path: _targets(body, gathered, leader, diagnostics) for path, body in bodies.items()}
    fronts = _give_roles(bodies, edges, gathered, leader, diagnostics)
    # No path holds a NUL, so a front's key is no file's.
    planned = bodies | {f"\0{path}": front for path, front in fronts.items()}
    edges |= {f"\0{path}": [path] for path in fronts}
    homes, folders = _give_places(list(planned.values()), gathered, destination, diagnostics)

    always = [key for key, one in planned.items() if one.role == "always" and one.is_unconditional]
    starts = [key for key, one in planned.items() if one.role != "rule" and key not in always]
    edges, dropped = break_cycles(edges, always, starts)
    for key, one in planned.items():
        one.requires = [(planned.get(target) or gathered.present[target]).id for target in edges[key]]
        one.required_by_key = sum(
            pointer.kind == "key" for pointer in gathered.pointers[one.originals[0].path]
        )
    for path, target in dropped:
        message = f"this file and {target} import each other, so {planned[path].id} does not require it"
        remedy = "nothing is lost: whatever reached both files before still gets both"
        diagnostics.append(warning("import-cycle", _place_of(gathered, path, target), message, remedy))
    return Arrangement(list(planned.values()), homes, folders, diagnostics)


def _targets(
    body: Planned, gathered: Gathered, leader: dict[str, str], diagnostics: list[Diagnostic]
) -> list[str]:
    targets: dict[str, None] = {}
    for original in body.originals:
        for target in gathered.requires[original.path]:
            present = gathered.present.get(target)
            if target in leader or (present and not present.is_entry):
                targets[leader.get(target, target)] = None
            elif present or target in gathered.broken:
                reason = (
                    f"is the {present.kind} {present.name} already" if present else "could not be imported"
                )
                message = f"{target} {reason}, so agents get a link to it and not its text"
                remedy = "once its text is in a rule, add that rule to `requires`"
                diagnostics.append(
                    warning("unresolved-import", _place_of(gathered, original.path, target), message, remedy)
                )
    return [target for target in targets if target != body.originals[0].path]


def _give_roles(
    bodies: dict[str, Planned],
    edges: dict[str, list[str]],
    gathered: Gathered,
    leader: dict[str, str],
    diagnostics: list[Diagnostic],
) -> dict[str, Planned]:
    """Returns the fronts: an imported file stays a plain rule, which its importers get whatever its role."""
    first = {path: body.originals[0] for path, body in bodies.items()}
    importers = defaultdict(list)
    for path, targets in edges.items():
        for target in targets:
            importers[target].append(path)
    mentions = {path: [leader.get(one.target, "") for one in gathered.pointers[path]] for path in bodies}
    pointed_at = {target for path, targets in mentions.items() for target in targets if target != path}
    fronts: dict[str, Planned] = {}
    required: set[str] = set()
    mentioned: set[str] = set()

    def is_alike(importer: str, path: str) -> bool:
        """Whether all who get the importer would get this file anyway."""
        tools, others = bodies[path].agent_tools, bodies[importer].agent_tools
        for_same_tools = not tools or (others and set(others) <= set(tools))
        return bool(for_same_tools) and first[importer].globs == first[path].globs and not importers[importer]

    def give(path: str, role: Role) -> None:
        body, alike = bodies[path], all(is_alike(one, path) for one in importers[path])
        if not importers[path] or (role == "always" and (body.is_unconditional or alike)):
            body.role = role
        else:
            fronts[path] = Planned(body.originals, role, body.agent_tools, front=True)
        required.update(reach(edges, [path]))
        mentioned.update(reach(mentions, [path]))

    for path, original in first.items():
        if original.use == "always":
            give(path, "always")
        elif original.use == "activity" or (original.use == "chosen" and not importers[path]):
            give(path, "activity")
    # The tops of chains come first, and bring the rest with them.
    for path in sorted(first, key=lambda path: (bool(importers[path]), path in pointed_at)):
        if first[path].use == "chosen" and path not in required:
            give(path, "activity")
        elif first[path].use == "plain" and path not in mentioned:
            give(path, "always")
            message = "nothing says when this file applies, so it now applies always"
            remedy = "if only some activities need it, remove `always` and add it to their `requires`"
            diagnostics.append(warning("made-always", Place(path, width=0), message, remedy))
    return fronts


def _give_places(
    planned: list[Planned], gathered: Gathered, destination: Destination, diagnostics: list[Diagnostic]
) -> tuple[dict[str, str], dict[str, str]]:
    homes = {path: document.source for path, document in gathered.present.items()}
    folders = {}  # of each skill's own files
    for path, document in gathered.present.items():
        named = named_folder(document.source, document.front_matter.values)
        folders[path] = named or without_suffix(document.source)
    # Skills and commands first: people call them by name.
    for one in sorted(planned, key=lambda one: one.originals[0].use != "activity"):
        first = one.originals[0]
        one.scope = first.found.scope if one.role != "rule" and destination.can_be_scope(first.found) else ""
        if one.role == "activity":
            _name_activity(one, destination.names, diagnostics)
            one.on_request = any(is_manual(original, gathered) for original in one.originals)
            for original in one.originals:
                diagnostics += policy_diagnostics(gathered.skill_files[original.path])
            folders |= {original.path: skill_folder(one.path) for original in one.originals}
        else:
            one.id, one.path = destination.names.rule(first.found, one.scope)
        if not one.front:
            homes |= {original.path: one.path for original in one.originals}
    for one in planned:
        if any(gathered.skill_files[original.path] for original in one.originals):
            one.skill_files = folders[one.originals[0].path]
    for path, files in gathered.skill_files.items():
        old = gathered.originals[path].found.skill_folder or ""
        for file in files:
            for name in (file.name, *map(str, PurePosixPath(file.name).parents)):
                moved = posixpath.normpath(posixpath.join(folders[path], name))
                homes.setdefault(posixpath.normpath(posixpath.join(old, name)), moved)
            if is_within(file.path, old):
                homes.setdefault(file.path, f"{folders[path]}/{file.name}")
    return homes, folders


def _name_activity(planned: Planned, names: Names, diagnostics: list[Diagnostic]) -> None:
    first = planned.originals[0]
    wanted = wanted_name(first.found, first.document.front_matter)
    planned.name, (planned.id, planned.path) = names.activity(wanted, first.found, planned.scope)
    if planned.name != wanted or wanted == "activity" != first.found.name:
        cause = f'the name "{wanted}" is taken' if planned.name != wanted else "its name is not in ASCII"
        message = f'{cause}, so this activity is called "{planned.name}"'
        diagnostics.append(
            warning("renamed", Place(first.path, width=0), message, "change its `name` if you like")
        )


def _place_of(gathered: Gathered, path: str, target: str) -> Place:
    return next((one.place for one in gathered.pointers[path] if one.target == target), Place(path, width=0))
