"""Rules that say where they apply, but that nothing sends. In other tools, the globs alone are enough."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TypeVar

from playbind.base.diagnostics import Diagnostic, Fix, Place, TextEdit, warning
from playbind.compile.graph import Graph
from playbind.format.info import DocumentInfo

Info = TypeVar("Info", bound=DocumentInfo)

_OTHER_TOOLS_KEYS = ("globs", "paths", "applyTo", "alwaysApply")


def with_implied_always(graph: Graph) -> Graph:
    """A document with `applies_to` and no way to arrive becomes `always`, for every later stage."""
    reached: set[str] = set()
    implied = set()
    for id in reversed(graph.requirements_first):
        document = graph.index[id]
        if id not in reached and not (document.is_entry or document.always):
            if not document.applies_to or _says_how_it_comes(document):
                continue
            implied.add(id)
        reached.update(requirement.id for requirement in graph.requires[id])
    if not implied:
        return graph
    index = dict(graph.index) | {id: as_always(graph.index[id]) for id in implied}
    return replace(graph, index=index, implied_always=frozenset(implied))


def as_always(document: Info) -> Info:
    front_matter = document.front_matter
    values = front_matter.values | {"always": True}
    return replace(document, front_matter=replace(front_matter, values=values))


def unsent_rules(graph: Graph) -> Iterator[Diagnostic]:
    required = {requirement.id for requirements in graph.requires.values() for requirement in requirements}
    for id, document in graph.index.items():
        if id in graph.implied_always and not document.package:
            yield _missing_always(document)
        elif id not in required:
            diagnostic = looks_sent(document)
            if diagnostic:
                yield diagnostic


def looks_sent(document: DocumentInfo) -> Diagnostic | None:
    """For a document that nothing reaches: a warning, if its keys suggest that its writer thinks it does."""
    if document.is_entry or document.package or _says_how_it_comes(document):
        return None
    for key in _OTHER_TOOLS_KEYS:
        if document.front_matter.values.get(key):
            message = f"no agent receives this document: `{key}` alone does not send it"
            remedy = "write `always: true`, and put any globs under `applies_to`"
            return warning("unused", Place(document.source), message, remedy)
    return None


def _says_how_it_comes(document: DocumentInfo) -> bool:
    return bool(document.required_by) or "always" in document.front_matter.values


def _missing_always(document: DocumentInfo) -> Diagnostic:
    place = document.front_matter.key_place("applies_to")
    lines = document.front_matter.text.split("\n")
    fix = None
    # An inherited key has no line, and a mapping between braces has another syntax.
    if place.line > 1 and not any(line.lstrip().startswith("{") for line in lines[: place.line]):
        text = "always: true\n" + " " * (place.column - 1)
        fix = Fix(
            "Write `always: true`", (TextEdit(place.line, place.column, place.line, place.column, text),)
        )
    message = "nothing requires this document, so it is sent for its `applies_to`, as an `always` one is"
    remedy = (
        "write `always: true`, so that it still is once something requires it; or `always: false` in a draft"
    )
    return warning("missing-always", place, message, remedy, fix)
