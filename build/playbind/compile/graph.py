"""The requirement graph: every reference resolved, every entry point named, and every cycle reported."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from playbind.base.diagnostics import Diagnostic, error, nearest, warning
from playbind.base.globs import BadGlob, id_matcher, parse, unsupported, with_slashes
from playbind.base.settings import Settings
from playbind.base.vocabulary import PERSONAL
from playbind.compile.references import NO_PACKAGES, Packages, Pointer, Requirement, Resolver, without_suffix
from playbind.format.front_matter.data import as_list
from playbind.format.front_matter.keys import canonical
from playbind.format.front_matter.values import name_from
from playbind.format.info import DocumentInfo

if TYPE_CHECKING:
    from playbind.format.document import Document

_LONGEST_CHAIN_SHOWN = 30


def show_chain(ids: Sequence[str]) -> str:
    if len(ids) > _LONGEST_CHAIN_SHOWN:
        ids = [*ids[:10], f"({len(ids) - 20} more)", *ids[-10:]]
    return " -> ".join(ids)


def sort_requirements_first(
    documents: Mapping[str, DocumentInfo], requires: Mapping[str, Sequence[Requirement]]
) -> tuple[tuple[str, ...], list[Diagnostic]]:
    """A loop and a stack in place of recursion, since a chain may be thousands long."""
    done: dict[str, None] = {}
    diagnostics = []
    # Files that glob each other close a cycle with every pair; one report per file is enough.
    reported: set[str] = set()
    for start in documents:
        if start in done:
            continue
        path = {start: iter(requires[start])}
        while path:
            id = next(reversed(path))
            requirement = next(path[id], None)
            if requirement is None:
                done[path.popitem()[0]] = None
            elif requirement.id in path:
                if id not in reported:
                    reported.add(id)
                    ids = list(path)
                    diagnostics.append(_cycle(documents[id], requirement, ids[ids.index(requirement.id) :]))
            elif not requires[requirement.id]:
                done[requirement.id] = None
            elif requirement.id not in done:
                path[requirement.id] = iter(requires[requirement.id])
    return tuple(done), diagnostics


def _cycle(document: DocumentInfo, closing: Requirement, rest: list[str]) -> Diagnostic:
    return error(
        "cycle",
        document.front_matter.place(*closing.pointer),
        f"these documents require each other: {show_chain([document.id, *rest])}",
        "remove one of these references, or move what they share into a document of its own",
    )


def path_globs(document: DocumentInfo, key: str) -> Iterator[tuple[str, Pointer]]:
    """The globs of `applies_to`, `writable` or `read_only` that have an effect, and where each stands."""
    entries = document.front_matter.values.get(key, ())
    for index, entry in enumerate(entries):
        yield entry if isinstance(entry, str) else entry["path"], (key, index, "path")


def glob_diagnostics(document: DocumentInfo) -> Iterator[Diagnostic]:
    for key in ("applies_to", "writable", "read_only"):
        for glob, pointer in path_globs(document, key):
            # A task's own checks refuse "..".
            problem = (key == "applies_to" or "(" in glob) and unmatchable(glob)
            if problem:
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
    syntax = unsupported(glob)
    if syntax:
        return (
            f'playbind cannot match the extended glob "{syntax}"',
            'write "{a,b}" for a choice, or an entry such as "!docs/**" to leave paths out',
        )
    try:
        parse(glob.removeprefix("!"))
    except BadGlob as problem:
        return f'"{glob}" {problem}, so it cannot be matched', "write a simpler glob"
    return None


# The pointer of a requirement that stands in the required document, and not in the activity.
REQUIRED_BY: Pointer = ("required_by",)


@dataclass(frozen=True)
class Graph:
    """With errors it still holds all that did resolve, and may hold cycles."""

    settings: Settings
    index: Mapping[str, DocumentInfo]  # by id, in id order
    documents: Mapping[str, "Document"]  # the same with their text, each parsed when it is first asked for
    requires: Mapping[str, tuple[Requirement, ...]]  # for every id, in the order written
    entries: Mapping[tuple[str, str], DocumentInfo]  # by (kind, name), in that order
    requirements_first: tuple[str, ...]
    packages: Packages = NO_PACKAGES
    implied_always: frozenset[str] = frozenset()  # `always` in the index, though not in their text


def link(
    index: Mapping[str, DocumentInfo],
    documents: Mapping[str, "Document"],
    unreadable: Collection[str],
    settings: Settings,
    packages: Packages = NO_PACKAGES,
) -> tuple[Graph, list[Diagnostic]]:
    """`unreadable` are the ids of files that have an error of their own, to which a reference adds none."""
    by_id = {id: index[id] for id in sorted(index)}
    entries, diagnostics = _name_entries(by_id.values())
    resolver = Resolver(by_id, unreadable, settings.content, packages)
    requires: dict[str, tuple[Requirement, ...]] = {}
    for id, document in by_id.items():
        front_matter = document.front_matter
        if "(" in front_matter.text or ".." in front_matter.text:
            diagnostics += glob_diagnostics(document)
        if "replaces" in front_matter.values and not document.package:
            diagnostics += _without_package(document, settings)
        if not (document.is_entry or front_matter.near_requires or "requires" in front_matter.values):
            requires[id] = ()  # most documents
            continue
        required = []
        if document.kind == "task":
            required = _task_activities(document, entries, resolver, diagnostics)
        for typed, pointer in references(document):
            resolved, problems = resolver.resolve(document, typed, pointer)
            diagnostics += problems
            for requirement in resolved:
                problem = _entry_error(document, by_id[requirement.id], pointer)
                if problem:
                    diagnostics.append(problem)
                else:
                    required.append(requirement)
        requires[id] = tuple(required)
        diagnostics += _misspelt_requires(document, resolver)
    activities = {name: entry.id for (kind, name), entry in entries.items() if kind == "activity"}
    activities = {**packages.activities, **activities}
    for id, added in _required_by(by_id.values(), activities, bool(unreadable), diagnostics).items():
        requires[id] += tuple(added)
    order, cycles = sort_requirements_first(by_id, requires)
    return Graph(settings, by_id, documents, requires, entries, order, packages), diagnostics + cycles


def references(document: DocumentInfo) -> Iterator[tuple[str, Pointer]]:
    values = document.front_matter.values
    for index, typed in enumerate(values.get("requires", ())):
        yield typed, ("requires", index)
    if document.kind == "workflow":
        for name, step in values.get("steps", {}).items():
            for key in step if isinstance(step, dict) else ():
                for index, typed in enumerate(as_list(step[key]) if canonical(key) == "requires" else ()):
                    yield typed, ("steps", name, key, index)


def _name_entries(
    documents: Iterable[DocumentInfo],
) -> tuple[dict[tuple[str, str], DocumentInfo], list[Diagnostic]]:
    entries: dict[tuple[str, str], DocumentInfo] = {}
    problems = []
    # Where a personal document takes a name of the team's, the error is its own.
    for document in sorted(documents, key=lambda document: document.layer == "user"):
        if not document.name:
            continue
        first = entries.setdefault((document.kind, document.name), document)
        if first is not document:
            place = document.front_matter.place("name" if "name" in document.front_matter.values else "kind")
            message = f'the {document.kind} name "{document.name}" is taken by {first.source}'
            remedy = "rename one file, or give it another `name`"
            if document.package or first.package:
                ours, theirs = (first, document) if document.package else (document, first)
                name, _, inside = theirs.id.partition(":")
                remedy = f'skip "{inside}" in the package "{name}" (`skip` in the settings, or --skip)'
                if not ours.package:
                    remedy += f"; or in {ours.source}, write another `name`, or `replaces: {theirs.id}`"
            problems.append(error("duplicate-name", place, message, remedy))
    return dict(sorted(entries.items())), problems


def _without_package(document: DocumentInfo, settings: Settings) -> Iterator[Diagnostic]:
    name = document.front_matter.values["replaces"].partition(":")[0]
    if name not in settings.packages:
        message = f'this project has no package "{name}"'
        near = nearest(name, settings.packages)
        remedy = (
            f'did you mean "{near}"?' if near else "add it with `playbind package add`, or remove this key"
        )
        yield error("unknown-package", document.front_matter.place("replaces"), message, remedy)


def _task_activities(
    task: DocumentInfo,
    entries: Mapping[tuple[str, str], DocumentInfo],
    resolver: Resolver,
    problems: list[Diagnostic],
) -> list[Requirement]:
    """Each is a name, spelt as a file's stem may be, or else a reference to the activity's file."""
    required = []
    for index, typed in enumerate(task.front_matter.values.get("activities", ())):
        named = resolver.document_at(task, typed)
        stem = name_from(without_suffix(typed)) or ""
        activity = entries.get(("activity", stem)) or named
        if activity and activity.kind == "activity":
            required.append(Requirement(activity.id, None, ("activities", index)))
        elif not resolver.unreadable:  # else the activity may be in a file that could not be read
            names = [known for kind, known in entries if kind == "activity"]
            place, fix = task.front_matter.place("activities", index), None
            near = nearest(without_suffix(typed).rpartition("/")[2].lower(), names)
            if named and not named.is_entry:
                remedy = f'"{named.id}" is of the kind "{named.kind}": list it under `requires`'
            elif near:
                remedy, fix = f'did you mean "{near}"?', task.front_matter.respell(place, typed, near)
            else:
                remedy = f"the activities are: {', '.join(names)}" if names else "write that activity first"
            problems.append(error("unknown-activity", place, f'no activity is called "{typed}"', remedy, fix))
    return required


def _required_by(
    documents: Iterable[DocumentInfo],
    activities: Mapping[str, str],
    incomplete: bool,
    diagnostics: list[Diagnostic],
) -> dict[str, list[Requirement]]:
    """By the activity's id, what other documents add to it. `incomplete`: a file could not be read."""
    added: dict[str, list[Requirement]] = {}
    for document in documents:
        ids: dict[str, None] = {}
        for index, typed in enumerate(document.required_by):
            names = activities_named(typed, activities)
            ids |= {activities[name]: None for name in names}
            if not names and not incomplete:
                near = nearest(typed.lower(), activities)
                remedy = f'did you mean "{near}"?' if near else "name an activity, or write `always: true`"
                place = document.front_matter.place("required_by", index)
                message = f'no activity is called "{typed}"'
                fix = document.front_matter.respell(place, typed, near) if near else None
                # A package, or a person's playbook, cannot know which activities a project has.
                report = warning if document.package or document.id.startswith(f"{PERSONAL}:") else error
                diagnostics.append(report("unknown-activity", place, message, remedy, fix))
        for id in ids:
            added.setdefault(id, []).append(Requirement(document.id, None, REQUIRED_BY))
    return added


def activities_named(typed: str, names: Collection[str]) -> list[str]:
    """A name may be spelt as its file's stem or path may be."""
    if not any(character in typed for character in "*?[{"):
        name = name_from(without_suffix(typed).rpartition("/")[2])
        return [name] if name and name in names else []
    try:
        return list(filter(id_matcher(typed, ignore_case=True), names))
    except BadGlob:
        return []


def _entry_error(origin: DocumentInfo, target: DocumentInfo, pointer: Pointer) -> Diagnostic | None:
    if not target.is_entry or origin.kind == target.kind == "activity":
        return None
    if (origin.kind, target.kind) == ("task", "activity"):
        remedy = f"write `activities: [{target.name}]`"
    else:
        remedy = "move the shared text into a rule, and require that from both"
    message = f'the {origin.kind} "{origin.id}" cannot require the {target.kind} "{target.id}"'
    return error("requires-entry-point", origin.front_matter.place(*pointer), message, remedy)


def _misspelt_requires(document: DocumentInfo, resolver: Resolver) -> Iterator[Diagnostic]:
    """A key near `requires` that names documents is an error: a typo must not drop instructions."""
    for key in document.front_matter.near_requires:
        place = document.front_matter.key_place(key)
        typed = as_list(document.front_matter.values.get(key) or [])
        is_free = "requires" not in document.front_matter.values
        fix = document.front_matter.respell(place, key, "requires") if is_free else None
        if any(resolver.names_documents(document, name) for name in typed):
            message = f'"{key}" is not a key, so the documents that it names would be left out'
            yield error("misspelt-requires", place, message, 'write "requires"', fix)
        else:
            yield warning(
                "unknown-key", place, f'"{key}" is not a key of playbind', 'did you mean "requires"?', fix
            )


class Linker:
    """Links again only if something that linking reads has changed. Most edits are to a document's body."""

    def __init__(self) -> None:
        self._last: tuple[Graph, list[Diagnostic]] | None = None
        self._last_arguments: object = None

    def link(
        self,
        index: Mapping[str, DocumentInfo],
        documents: Mapping[str, "Document"],
        unreadable: Collection[str],
        settings: Settings,
        packages: Packages = NO_PACKAGES,
    ) -> tuple[Graph, list[Diagnostic]]:
        """The same result as `link` gives. A graph that is reused has the very same `requires` object."""
        arguments = settings, packages, set(unreadable)
        if self._last and self._last_arguments == arguments and _differ_only_in_bodies(self._last[0], index):
            graph, diagnostics = self._last
            by_id = {id: index[id] for id in graph.index}
            entries = {key: index[entry.id] for key, entry in graph.entries.items()}
            graph = replace(graph, settings=settings, index=by_id, documents=documents, entries=entries)
        else:
            graph, diagnostics = link(index, documents, unreadable, settings, packages)
        self._last, self._last_arguments = (graph, diagnostics), arguments
        return graph, diagnostics


def _differ_only_in_bodies(old: Graph, new: Mapping[str, DocumentInfo]) -> bool:
    def as_linked(document: DocumentInfo) -> tuple[object, ...]:
        return document.source, document.scope, document.name, document.front_matter, list(document.sections)

    return old.index.keys() == new.keys() and all(
        document is new[id] or as_linked(document) == as_linked(new[id]) for id, document in old.index.items()
    )
