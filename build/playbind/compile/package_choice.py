"""Which of the packages' documents a project has: `take`, `skip`, `replaces` and the system layer.

`package update` copies what this chooses, and every build chooses again from the copy. So a narrower `take`
needs no network, and a wider one is noticed.
"""

import json
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from playbind.base.diagnostics import Diagnostic, error, nearest, warning
from playbind.base.globs import BadGlob, id_matcher
from playbind.base.settings import Settings
from playbind.base.vocabulary import DEFAULT_KIND, ENTRY_FOLDERS, MARKDOWN_SUFFIXES
from playbind.compile.graph import activities_named, references
from playbind.compile.references import Packages, Resolver, without_suffix
from playbind.format.front_matter.keys import KEYS
from playbind.format.front_matter.values import name_from
from playbind.format.info import DocumentInfo

_RUN_CODE = ("task", "workflow")


class _SystemLayer(NamedTuple):
    """The packages' documents that a project must keep, so that their system rules arrive whole."""

    parts: Mapping[str, str]  # each system rule, and all that it requires, with the id of that rule
    brings: Mapping[str, set[str]]  # by id, the system rules that come only because something requires them
    requires: Mapping[str, set[str]]  # for every document, ids alone

    def why_kept(self, id: str) -> str:
        if id not in self.parts:
            return f'"{id}" brings in the system rule "{min(self.brings[id])}"'
        if self.parts[id] == id:
            return f'"{id}" is in the system layer'
        return f'the system rule "{self.parts[id]}" requires "{id}"'


def choose(
    index: Mapping[str, DocumentInfo],
    unreadable: Collection[str],
    not_copied: Mapping[str, str],
    settings: Settings,
) -> tuple[Packages, list[Diagnostic]]:
    """`index` holds every document. `not_copied` has the kind of each that its package's copy lacks."""
    kinds = {id: DEFAULT_KIND for id in unreadable if id.partition(":")[0] in settings.packages and ":" in id}
    every = {
        **not_copied,
        **kinds,
        **{id: document.kind for id, document in index.items() if document.package},
    }
    missing = not_copied.keys() - index.keys() - kinds.keys()
    diagnostics: list[Diagnostic] = []
    resolver = Resolver(index, {*unreadable, *missing}, settings.content)
    system = _system_layer(index, resolver)
    replaced = _replacements(index, every, settings, system, diagnostics)
    # The original of a replacement stays in the copy, so that an update shows how it has changed.
    taken, skipped = set(replaced), set[str]()
    for name in settings.packages:
        own = {id: kind for id, kind in every.items() if id.startswith(f"{name}:")}
        own_taken, own_skipped = _by_settings(name, own, index, settings, system, diagnostics)
        taken |= own_taken
        skipped |= own_skipped
    _add_requirements(taken, skipped, every, index, resolver)
    diagnostics += _not_copied(sorted(taken & missing), settings)

    left_out = every.keys() - taken
    inherited, activities = {}, {}
    originals = {ours: index[id] for id, ours in replaced.items() if id in index}
    for ours, original in originals.items():
        keys = _to_inherit(original, index[ours])
        if keys:
            inherited[ours] = keys
        if original.kind == "activity" and original.name:
            activities[original.name] = ours
    moved = {
        f"{settings.package_folder(id.replace(':', '/', 1))}{suffix}": ""
        for id in left_out
        for suffix in MARKDOWN_SUFFIXES
    }
    moved |= {original.source: index[ours].source for ours, original in originals.items()}
    packages = Packages(tuple(settings.packages), {}, left_out, replaced, inherited, moved, activities)
    return packages, diagnostics


def _system_layer(index: Mapping[str, DocumentInfo], resolver: Resolver) -> _SystemLayer:
    rules = [document for document in index.values() if document.package and document.layer == "system"]
    if not rules:
        return _SystemLayer({}, {}, {})
    requires: dict[str, set[str]] = defaultdict(set)
    required_by: dict[str, set[str]] = defaultdict(set)
    for document in index.values():
        for typed, _ in references(document):
            for id in resolver.ids_named(document, typed):
                # One section of a system rule does not stand in for all of it.
                if document.package or "#" not in typed:
                    requires[document.id].add(id)
                if document.package:
                    required_by[id].add(document.id)
    parts = {rule.id: rule.id for rule in rules}
    brings: dict[str, set[str]] = defaultdict(set)
    for rule in rules:
        for id in _reachable(rule.id, requires):
            parts.setdefault(id, rule.id)
        if not rule.always:
            for id in _reachable(rule.id, required_by):
                brings[id].add(rule.id)
    return _SystemLayer(parts, dict(brings), dict(requires))


def _reachable(start: str, edges: Mapping[str, set[str]]) -> set[str]:
    reached: set[str] = set()
    pending = [start]
    while pending:
        new = edges.get(pending.pop(), set()) - reached
        reached |= new
        pending += new
    return reached


def _to_inherit(original: DocumentInfo, ours: DocumentInfo) -> str:
    """Who gets a document, and when. A key that the replacement has itself wins."""
    offered, own = dict(original.front_matter.values), ours.front_matter.values
    if original.on_request:
        offered["on_request"] = True
    values = {
        name: offered[name]
        for name, key in KEYS.items()
        if key.audience and ours.kind in key.kinds and name in offered and name not in own
    }
    name = "" if "name" in own else original.name
    return json.dumps([name, values]) if name or values else ""


def _by_settings(
    name: str,
    kinds: Mapping[str, str],
    index: Mapping[str, DocumentInfo],
    settings: Settings,
    system: _SystemLayer,
    diagnostics: list[Diagnostic],
) -> tuple[set[str], set[str]]:
    """The ids that are taken, and those that are skipped."""
    package = settings.packages[name]
    usual = {id for id, kind in kinds.items() if kind not in _RUN_CODE}
    # An entry point may go, since the work that its system rules are about goes with it.
    carriers = [index[id] for id in kinds if id in system.brings and not index[id].is_entry]
    kept = (kinds.keys() & system.parts.keys()) | {document.id for document in carriers}
    forced = {id for id in usual if system.parts.get(id) == id}
    forced |= {document.id for document in carriers if document.always or document.required_by}
    matches: dict[str, set[str]] = {"take": set(), "skip": set()}
    for key, patterns in (("take", package.take or ()), ("skip", package.skip)):
        place = settings.package_place(name, key)
        for pattern in patterns:
            try:
                ids = _matching(name, pattern, kinds)
            except BadGlob as problem:
                diagnostics.append(error("bad-glob", place, f'"{pattern}" {problem}', "write a simpler glob"))
                continue
            matches[key] |= ids
            if not ids and kinds:
                message = f'"{pattern}" in `{key}` matches no document of the package "{name}"'
                near = _meant(pattern, [id.partition(":")[2] for id in kinds])
                remedy = f'did you mean "{near}"?' if near else "remove it; * stops at /, and ** does not"
                report = error if key == "take" else warning
                diagnostics.append(report("unknown-reference", place, message, remedy))
            elif key == "skip" and ids and ids <= kept:
                message = f"{system.why_kept(min(ids))}, so it cannot be skipped"
                remedy = f'remove "{pattern}" from `skip`, or ask those who publish the package to change it'
                diagnostics.append(error("system-layer", place, message, remedy))
    wanted = usual if package.take is None else matches["take"]
    return (wanted - matches["skip"]) | forced, matches["skip"] - kept


def _matching(name: str, pattern: str, ids: Collection[str]) -> set[str]:
    """An id, a folder or a glob."""
    whole = f"{name}:{pattern}"
    if whole in ids:
        return {whole}
    matches = id_matcher(pattern, ignore_case=True)
    return {id for id in ids if id.startswith(f"{whole}/") or matches(id[len(name) + 1 :])}


def _meant(typed: str, ids: Collection[str]) -> str | None:
    stem = typed.rpartition("/")[2].rpartition(":")[2]
    return next((id for id in sorted(ids) if id.endswith(f"/{stem}")), None) or nearest(typed, ids)


def _add_requirements(
    taken: set[str],
    skipped: Collection[str],
    kinds: Mapping[str, str],
    index: Mapping[str, DocumentInfo],
    resolver: Resolver,
) -> None:
    activities = {(other.package, other.name): id for id, other in index.items() if other.kind == "activity"}
    joining = [other for other in index.values() if other.package and other.required_by]
    pending = [index[id] for id in taken if id in index]
    while pending:
        document = pending.pop()
        needed = [id for typed, _ in references(document) for id in resolver.ids_named(document, typed)]
        # A glob skips entry points, and only the lock knows which of the missing documents are such.
        needed = [id for id in needed if id in index or kinds.get(id) not in ENTRY_FOLDERS]
        if document.kind == "task":
            for typed in document.front_matter.values.get("activities", ()):
                named = activities.get((document.package, name_from(without_suffix(typed)) or ""))
                needed += [named] if named else resolver.ids_named(document, typed)
        if document.kind == "activity" and document.name:
            needed += (
                other.id
                for other in joining
                if other.package == document.package
                and any(activities_named(typed, [document.name]) for typed in other.required_by)
            )
        for id in needed:
            if id in kinds and id not in taken and id not in skipped:
                taken.add(id)
                if id in index:
                    pending.append(index[id])


def _not_copied(ids: list[str], settings: Settings) -> Iterator[Diagnostic]:
    for name in settings.packages:
        own = [id for id in ids if id.startswith(f"{name}:")]
        if own:
            more = f" and {len(own) - 1:,} more" if own[1:] else ""
            message = f'the project now needs "{own[0]}"{more}, which the copy of "{name}" lacks'
            remedy = f"run `playbind package update {name}`; with --locked it stays at the same commit"
            yield error("stale-lock", settings.package_place(name, "take"), message, remedy)


def _replacements(
    index: Mapping[str, DocumentInfo],
    ids: Collection[str],
    settings: Settings,
    system: _SystemLayer,
    diagnostics: list[Diagnostic],
) -> dict[str, str]:
    replaced: dict[str, str] = {}
    for ours in index.values():
        typed = "" if ours.package else ours.front_matter.values.get("replaces", "")
        name = typed.partition(":")[0]
        if name not in settings.packages:
            continue
        id = typed if typed in ids else without_suffix(typed.replace("\\", "/"))
        place = ours.front_matter.place("replaces")
        problem = id in index and _cannot_replace(ours, index[id], system)
        if id not in ids:
            near = _meant(id, [other for other in ids if other.startswith(f"{name}:")])
            remedy = (
                f'did you mean "{near}"?' if near else "remove `replaces`, to keep this document as your own"
            )
            fix = ours.front_matter.respell(place, typed, near) if near else None
            message = f'the package "{name}" has no document "{typed}" to replace'
            diagnostics.append(error("unknown-reference", place, message, remedy, fix))
        elif id in replaced:
            message = f'{index[replaced[id]].source} replaces "{id}" already'
            diagnostics.append(error("bad-replacement", place, message, "merge the two documents"))
        elif problem:
            diagnostics.append(problem)
        else:
            replaced[id] = ours.id
    return replaced


def _cannot_replace(ours: DocumentInfo, original: DocumentInfo, system: _SystemLayer) -> Diagnostic | None:
    place = ours.front_matter.place("replaces")
    if original.id in system.parts:
        message = f"{system.why_kept(original.id)}, so it cannot be replaced"
        remedy = "remove `replaces`, or ask those who publish the package to change it"
        return error("system-layer", place, message, remedy)
    if original.id in system.brings:
        dropped = sorted(system.brings[original.id] - system.requires.get(ours.id, set()))
        if dropped:
            message = f'"{original.id}" brings in the system rule "{dropped[0]}", and this document does not'
            return error("system-layer", place, message, f"add {', '.join(dropped)} to its `requires`")
        own, theirs = ours.front_matter.values, original.front_matter.values
        for name, key in KEYS.items():
            if key.audience and name != "layer" and name in own and own[name] != theirs.get(name):
                message = f"{system.why_kept(original.id)}, so its replacement must reach the same agents"
                return error("system-layer", ours.front_matter.place(name), message, f"remove `{name}`")
    if ours.scope:
        message = f"this document applies only below {ours.scope}/, so all other code would lose the rule"
        return error("bad-replacement", place, message, "move it to the content folder, or remove `replaces`")
    if (ours.is_entry or original.is_entry) and ours.kind != original.kind:
        message = f'"{original.id}" is of the kind "{original.kind}", and this document is not'
        return error("bad-replacement", place, message, f"write `kind: {original.kind}`")
    return None
