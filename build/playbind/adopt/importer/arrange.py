"""Decide what each original becomes, where it goes, and what it requires."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count
from pathlib import PurePosixPath
from typing import Literal, NamedTuple
from unicodedata import normalize

from playbind.adopt.importer.find import Found, is_shared, is_within
from playbind.adopt.importer.gather import Gathered, SkillFile
from playbind.adopt.importer.original import MANUAL_KEY, Original, is_on, value_of
from playbind.base.diagnostics import Diagnostic, Place, warning
from playbind.base.files import Files
from playbind.base.text import normal_form
from playbind.base.vocabulary import MAX_NAME_LENGTH, SCOPE_FOLDER
from playbind.compile.references import without_suffix
from playbind.format.front_matter.data import FrontMatter, named_folder
from playbind.format.front_matter.mapping import read_mapping
from playbind.format.front_matter.values import name_from
from playbind.format.info import DocumentInfo
from playbind.tools import all_tools
from playbind.tools.adapter import SHARED_FILE, SKILL_FILE, Tool

_POLICY_FILES = {tool.policy_file for tool in all_tools()}


def group_copies(gathered: Gathered) -> list[list[Original]]:
    """The originals that are new, with the copies of one text together. The first has all their keys."""
    groups: list[list[Original]] = []
    alike: dict[object, list[list[Original]]] = defaultdict(list)
    for path, original in gathered.originals.items():
        if path in gathered.present:
            continue
        candidates = alike[path if original.use == "part" else _identity(original, gathered)]
        if group := next((one for one in candidates if _has_keys_of(one[0], original)), None):
            group.append(original)
        elif group := next((one for one in candidates if _has_keys_of(original, one[0])), None):
            group.insert(0, original)
        else:
            candidates.append([original])
            groups.append(candidates[-1])
    return groups


def _identity(original: Original, gathered: Gathered) -> object:
    """One tool's copy of a skill may have keys, or a policy file, that mean nothing to the others."""
    found, document = original.found, original.document
    name = None if original.use == "always" else (found.scope, found.name)
    text = (
        document.text[len(document.front_matter.text) :].strip()
        if original.use == "activity"
        else document.hash
    )
    own = gathered.skill_files[original.path]
    files = frozenset((one.name, one.data) for one in own if one.name not in _POLICY_FILES)
    return original.use, original.globs, name, text, files


def _has_keys_of(original: Original, other: Original) -> bool:
    return other.document.front_matter.values.items() <= original.document.front_matter.values.items()


Edges = Mapping[str, Sequence[str]]


def reach(edges: Edges, starts: Iterable[str]) -> dict[str, None]:
    """The starts and all that they lead to, depth first."""
    reached: dict[str, None] = {}
    stack = list(starts)[::-1]
    while stack:
        if (node := stack.pop()) not in reached:
            reached[node] = None
            stack += reversed(edges.get(node, ()))
    return reached


def break_cycles(
    edges: Edges, always: Sequence[str], starts: Sequence[str]
) -> tuple[dict[str, list[str]], list[tuple[str, str]]]:
    """The new edges, and those dropped. Every bundle holds `always`; none of `starts` lies on a cycle."""
    kept: dict[str, list[str]] = {}
    dropped = []
    for first in (*always, *starts, *edges):
        path = {} if first in kept else {first: iter(edges.get(first, ()))}
        while path:
            node = next(reversed(path))
            kept.setdefault(node, [])
            target = next(path[node], None)
            if target is None:
                path.popitem()
            elif target in path:
                dropped.append((node, target))
            else:
                kept[node].append(target)
                if target not in kept:
                    path[target] = iter(edges.get(target, ()))
    everywhere = reach(kept, always)
    for start in starts if dropped else ():
        reached = everywhere | reach(kept, [start])
        for node in reach(edges, [start]):
            if node not in reached:
                kept[start].append(node)
                reached |= reach(kept, [node])
    return kept, dropped


def agent_tools(copies: Sequence[Original], has_shared_file: bool) -> tuple[str, ...]:
    """The tools that get a rule, or nothing if all do.

    A team with a root AGENTS.md has a place for what every tool must know, so its other files are deliberate.
    """
    places = [one for original in copies for one in original.found.places]
    tools = {tool for original in copies for tool in original.found.tools}
    if shared := [one for one in places if is_shared(one)]:
        # An override replaces it for one tool. A tool that merely prefers a file of its own may have it too.
        overridden = {one.tool.name for one in shared if one.hidden_by and not one.source.guest} - tools
        return tuple(tool.name for tool in all_tools() if tool.name not in overridden) if overridden else ()
    return tuple(sorted(tools)) if has_shared_file else ()


def has_shared_file(original: Original, gathered: Gathered, shared_files: Sequence[str]) -> bool:
    """Whether an AGENTS.md lies in the root, or beside this file."""
    paths = {SHARED_FILE, posixpath.join(original.found.scope, SHARED_FILE)}
    return SHARED_FILE in gathered.present or not paths.isdisjoint(shared_files)


def is_manual(original: Original, gathered: Gathered) -> bool:
    """Whether its author, in any tool's spelling, left it to a person to start."""
    if original.use == "chosen":
        return original.found.loading == "by-keys" and not original.value("description")
    files = {one.name: one.data for one in gathered.skill_files[original.path]}
    by_policy = any(policy_is_manual(tool, files) for tool in all_tools())
    return original.found.manual or is_on(original.value(MANUAL_KEY)) or by_policy


def policy_is_manual(tool: Tool, skill_files: Mapping[str, bytes]) -> bool:
    return _policy(skill_files.get(tool.policy_file, b""), tool.policy_key) is False


def policy_diagnostics(files: Sequence[SkillFile]) -> Iterator[Diagnostic]:
    """A slip there leaves the skill automatic, in its own tool too, which its author cannot have meant."""
    keys = {tool.policy_file: tool.policy_key for tool in all_tools()}
    for file in files:
        key = keys.get(file.name)
        if key and key.encode() in file.data and _policy(file.data, key) is None:
            message = f"policy.{key} cannot be read as true or false, so a model may start this skill"
            remedy = "fix the YAML; if only a person should start it, add `on_request: true` to the activity"
            yield warning("invalid-value", Place(file.path, width=0), message, remedy)


def _policy(data: bytes, key: str) -> bool | None:
    text = normal_form(data, "")
    if not isinstance(text, str) or not text:
        return None
    mapping = read_mapping("---\n" + text.removeprefix("---\n") + "---\n", "")[0]
    policy = mapping.values.get("policy") if mapping else None
    value = str(policy.get(key)).lower() if isinstance(policy, dict) else ""
    return False if value in ("false", "no", "off") else is_on(value) or None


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
