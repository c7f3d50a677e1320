"""Try a revision over an overlay, and refuse it unless the project still builds and agents lose nothing."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import NamedTuple

from playbind.compiler.calls import facts_of, requirements_only
from playbind.compiler.graph import Graph
from playbind.diagnostics import Diagnostic, Place, PlaybindError
from playbind.editing.relocation import Target
from playbind.editing.revision import Revision
from playbind.files import Edits
from playbind.render.reach import Reach, reach
from playbind.workspace.workspace import Workspace


class Proven(NamedTuple):
    revision: Revision
    edits: Edits
    after: Workspace
    notes: tuple[str, ...] = ()  # what changes for agents, in sentences


def require_sound(workspace: Workspace) -> None:
    """A reference in a file that cannot be read could not be made to follow."""
    for found in _errors(workspace.graph_diagnostics):
        message = f"the project has an error, so nothing was changed: {found.message}"
        place = Place(found.path, found.line, found.column, found.width)
        raise PlaybindError(found.code, message, found.help, place)


def refuse_new_errors(before: Iterable[Diagnostic], after: Iterable[Diagnostic]) -> None:
    known = Counter(found.code for found in _errors(before))
    errors = _errors(after)
    for code in Counter(found.code for found in errors) - known:
        found = next(one for one in errors if one.code == code)
        message = f"nothing was changed, since {found.path or 'the project'} would then have an error: "
        raise PlaybindError(code, message + found.message, found.help)


def prove(
    workspace: Workspace,
    revision: Revision,
    follow: Callable[[Target], Target | None],
    ids: Mapping[str, str] | None = None,
) -> Proven:
    """`follow` says where a section's own text goes, or the text above the headings (whose slug is None).

    It gives None for text that is meant to reach fewer activities. `ids` are of the documents that move.
    """
    edits = revision.edits(workspace)
    after = workspace.with_edits(edits)
    refuse_new_errors(workspace.diagnostics, after.diagnostics)
    had, has = _delivered(workspace.graph), _delivered(after.graph)
    for id, parts in had.items():
        own = has.get((ids or {}).get(id, id), set())
        for part in parts:
            if (moved := follow(part)) and moved not in own and moved not in has[""]:
                who = f'"{id}"' if id else "a call by paths alone"
                message = f'nothing was changed, since {who} would no longer get "{part}"'
                raise PlaybindError("would-lose-text", message, "make this change by hand")
    return Proven(revision, edits, after)


def _delivered(graph: Graph) -> dict[str, set[Target]]:
    """What every call can get, under "", and what each entry point requires, by its id."""
    facts = facts_of(graph, graph.index)
    delivered = {"": set(_parts(graph, reach(facts)))}
    facts = requirements_only(facts)
    return delivered | {one.id: set(_parts(graph, reach(facts, [one.id]))) for one in graph.entries.values()}


def _parts(graph: Graph, found: Reach) -> Iterator[Target]:
    for id, slugs in (*found.prefix.items(), *found.rest.items()):
        for slug in slugs:
            yield from parts_of(graph, Target(id, slug))


def parts_of(graph: Graph, target: Target) -> list[Target]:
    """Each section that a reference brings, and for a whole document the text above its headings."""
    document = graph.index[target.id]
    if target.slug is None:
        return [target, *(Target(target.id, slug) for slug in document.headings)]
    span = document.section(target.slug)
    return [Target(target.id, slug) for slug, block in document.headings.items() if block in span]


def _errors(diagnostics: Iterable[Diagnostic]) -> list[Diagnostic]:
    return sorted(found for found in diagnostics if found.severity == "error")
