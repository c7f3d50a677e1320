"""Text that sends the agent to fetch another document, which it may skip. English only."""

import posixpath
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from playbind.author.lint.page import Page
from playbind.author.lint.project import Project
from playbind.base.diagnostics import Diagnostic, Place, warning
from playbind.base.lazy_pattern import lazy_pattern
from playbind.compile.order import Inclusion, gather
from playbind.compile.references import Requirement, without_suffix
from playbind.format.document import linked_source
from playbind.format.info import DocumentInfo

_FILE = lazy_pattern(r"(?<![\w./@:-])@?[\w./-]+?\.(?:md|markdown)(?![\w/-])")
_ID = lazy_pattern(r"(?<![\w./@:-])[\w-]++/[\w/-]++(?!\.\w)")
_ID_IN_BACKTICKS = lazy_pattern(r"`([\w-]++/[\w/-]++)`")
_LAST_NAME = lazy_pattern(r"/([\w-]++)(?!/|\.\w)")
_SUFFIX = lazy_pattern(r"\.(?i:md|markdown)\b")
_SEPARATOR = lazy_pattern(r"[^\w.-]")
_ORDER = lazy_pattern(
    r"(?:^[\W\d_]*|[,:;(—][\s*_]*|\b(?:and|then|first|also|always|must|should|please|to|now|go|you)[\s*_]+)"
    r"(?:(?:re-?)?read|load|open|follow|execute|apply|obey|consult|refer\s+to|adhere\s+to|comply\s+with)\b"
    r"[\s:*_]+(?:\S+\s+){0,7}\S*$"
)
_GLANCE = lazy_pattern(r"\b(?:see|check|review|use|look at|go to)\b[\s:*_]+(?:\S+\s+){0,5}\S*$")
# Right before a bare path these are enough: a link is how optional reading is offered.
_POINTER = lazy_pattern(
    r"\b(?:see|(?:have|(?:if|when) .*) read|check|review|study|consult|refer to|look (?:at|in)|go to)"
    r"(?: also| the(?: file)?)?[\s:*_`\"']+$"
)
_DUTY = lazy_pattern(r"\A[\s*_`]*(?:(?:must|should) be (?:read|followed)|is (?:required|mandatory) reading)")
_URGENT = lazy_pattern(r"\b(?:must|always|first|before|required|mandatory)\b")
_WAIVED = lazy_pattern(
    r"\b(?:optional\w*|if you (?:want|wish|like)|curious|further reading|worked example"
    r"|for (?:background|history|research|examples)"
    r"|(?:do not|don['’]t|never|no need to) (?:re-?read|read|load|open|follow))\b"
)
_OFFERED = lazy_pattern(r"\b(?:for|read) (?:more|further|background|details|history|examples)\b")


class _Order(NamedTuple):
    """An order to fetch what may be a document."""

    place: Place
    form: str  # "link", "file" or "id"
    path: str  # of a link, from the root; else as typed


def _stems(page: Page) -> list[str]:
    """The last name of each path in the text. Only a document that names another needs a closer look."""
    text = page.document.text
    before = (text[max(0, found.start() - 100) : found.start()] for found in _SUFFIX.finditer(text))
    return sorted({*_LAST_NAME.findall(text), *(_SEPARATOR.split(one)[-1] for one in before)})


FACTS = (_stems,)


def check_project(project: Project) -> Iterator[Diagnostic]:
    by_stem = defaultdict(list)
    for document in project.documents:
        by_stem[document.id.rpartition("/")[2].removeprefix(f"{document.scope}:")].append(document)
    index, stems, sources = project.graph.index, set(by_stem), set(project.by_source)
    naming = (
        id
        for id, own in project.facts(_stems, index).items()
        if not stems.isdisjoint(own) or not sources.isdisjoint(index[id].linked_sources)
    )
    for id, orders in project.facts(_orders, naming).items():
        origin, reported = index[id], {id}
        for place, form, path in orders:
            target = project.by_source.get(path) if form == "link" else _named(origin, form, path, by_stem)
            if target is None or target.id in reported:
                continue
            message = f'this sends the agent to fetch "{target.id}", '
            if not _arrives(project, origin, target):
                message += "and it may skip that"
                remedy = f"{_how_to_require(origin, target)}; if it is optional reading, offer it as a link"
            elif form == "link":
                continue
            else:
                is_sure = not (target.applies_to or target.agent_tools)
                message += "which it already holds" if is_sure else "which comes by itself where it applies"
                remedy = (
                    "delete this, or make it a Markdown link" + ", which is delivered as plain text" * is_sure
                )
            reported.add(target.id)
            yield warning("routing-prose", Place(*place), message, remedy)


def _orders(page: Page) -> list[_Order]:
    origin, mentions = page.document, []
    linked: set[int] = set()
    for mark in origin.marks:
        if mark.kind != "comment":
            linked.update(range(mark.start, mark.end))
        if mark.kind in ("link", "reference") and (source := linked_source(origin, mark)):
            mentions.append((mark.start, mark.end, "link", source))
    for form, matches in (
        ("file", page.search(_FILE, (".md", ".markdown"))),
        ("id", (*page.search(_ID, "/"), *_ID_IN_BACKTICKS.finditer(origin.text))),
    ):
        for start, end in (found.span(found.lastindex or 0) for found in matches):
            if start not in linked and not page.prose[start].isspace():
                mentions.append((start, end, form, origin.text[start:end].lstrip("@")))
    return [
        _Order(page.place(start, end - start), form, path)
        for start, end, form, path in mentions
        if _is_order(page, start, end, form == "link")
    ]


def _named(
    origin: DocumentInfo, form: str, path: str, by_stem: Mapping[str, list[DocumentInfo]]
) -> DocumentInfo | None:
    """People write a path from their own file, from the root, or from where the files used to be."""
    path = without_suffix(path)
    beside = posixpath.normpath(posixpath.join(posixpath.dirname(origin.source), path))
    # "unit/testing" is more likely two words than a path to the document "testing".
    namesakes = [one for one in by_stem.get(posixpath.basename(path), ()) if form == "file" or "/" in one.id]
    matches = (
        [one for one in namesakes if without_suffix(one.source) in (beside, path)]
        or [one for one in namesakes if one.id == f"{origin.scope}:{path}"]
        or [one for one in namesakes if f"/{path}".endswith(f"/{one.id}")]
        or [one for one in namesakes if one.id.endswith(f"/{path}")]
    )
    return matches[0] if len(matches) == 1 else None


def _arrives(project: Project, origin: DocumentInfo, target: DocumentInfo) -> bool:
    """Whether the agent gets all of `target` with `origin`, for the paths and tools that it is for."""
    whole = Inclusion(target.id)
    if target.always or whole in project.head.prefix:
        return True
    return whole in gather(project.graph, [Requirement(origin.id)])


def _how_to_require(origin: DocumentInfo, target: DocumentInfo) -> str:
    if not target.is_entry or origin.kind == target.kind == "activity":
        return f'add "{target.id}" to `requires`'
    if (origin.kind, target.kind) == ("task", "activity"):
        return f'add "{target.name}" to `activities`'
    return "move the shared text into a rule, and require that from both"


def _is_order(page: Page, start: int, end: int, is_link: bool) -> bool:
    before, after = page.sentence(start, end)
    if _WAIVED.search(f"{before} {after}"):
        return False
    if is_link and _OFFERED.search(f"{before} {after}"):
        return False
    if _DUTY.search(after) or (not is_link and _POINTER.search(before)):
        return True
    # "@path" is how several agent tools spell an import.
    if page.prose[start] == "@" and not page.in_span(start):
        return True
    return bool(_ORDER.search(before) or (_GLANCE.search(before) and _URGENT.search(f"{before} {after}")))
