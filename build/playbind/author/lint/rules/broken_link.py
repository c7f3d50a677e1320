"""A relative link or anchor that leads nowhere, or that works only where it was written."""

import posixpath
import re
from collections.abc import Callable, Collection, Iterator
from functools import cache, partial
from typing import NamedTuple
from unicodedata import normalize
from urllib.parse import quote, unquote

from playbind.author.lint.page import Page
from playbind.author.lint.project import Project
from playbind.base.diagnostics import Diagnostic, Place, PlaybindError, nearest, replacement, warning
from playbind.base.files import read_text
from playbind.base.fingerprint import digest
from playbind.base.lazy_pattern import lazy_pattern
from playbind.base.paths import relative_path
from playbind.base.vocabulary import MARKDOWN_SUFFIXES
from playbind.format.document import Document, linked_source
from playbind.format.markdown.nodes import Mark
from playbind.format.markdown.outline import own_anchors, slugify
from playbind.format.markdown.rewrite import link_path

# In a list, a quote or a tag, where the outline does not look.
_NESTED_HEADING = lazy_pattern(r"^[ \t>*+-]*+#{1,6} +(.+)", re.MULTILINE)
_BUILT_IN_ANCHOR = lazy_pattern(r"|top|L\d+(?:-L\d+)?")


def anchors_in(document: Document) -> list[str]:
    own = (name for name, _ in own_anchors(document.text))
    nested = (
        slugify(title.strip())
        for block in document.blocks
        if block.type in ("list", "quote", "html")
        for title in _NESTED_HEADING.findall(document.text, block.start, block.end)
    )
    return [*document.sections, *own, *nested]


def is_built_in(anchor: str) -> bool:
    return _BUILT_IN_ANCHOR.fullmatch(anchor) is not None


def anchor_problem(
    anchor: str, anchors: Collection[str], where: str, guess: Callable[[str, Collection[str]], str | None]
) -> tuple[str, str, str | None] | None:
    """A message, a remedy, and the anchor that was probably meant."""
    if anchor in anchors or is_built_in(anchor):
        return None
    if anchor.lower() in anchors:
        return f'"#{anchor}" works only where case is ignored', f'write "#{anchor.lower()}"', anchor.lower()
    near = slugify(anchor) if slugify(anchor) in anchors else guess(anchor, anchors)
    remedy = f'did you mean "#{near}"?' if near else "link to a heading that is there, or remove the link"
    return f'{where} has no heading for "#{anchor}"', remedy, near


# What a template holds in place of a real link.
_PLACEHOLDER = lazy_pattern(r"[{<]|\$[A-Z0-9(]|#[^#\[$]*+[\[$]|\A(?i:(?:url|link|\.\.\.|…)\Z|path/to/)")
# Web frameworks name folders [id] and files $id.tsx. Templates write their blanks in the same way.
_MAYBE_BLANK = lazy_pattern(r"[\[$]")
# A fuzzy search reads every name; after a folder is renamed there can be thousands of them to make.
_MAX_COMPARISONS = 20_000

# A message, a remedy, and what to write in place of the path or the anchor.
Problem = tuple[str, str, str | None]


class _Link(NamedTuple):
    place: Place  # of the target
    source: str  # the text there
    typed: str  # its path, decoded
    path: str  # from the root
    anchor: str


def _links(page: Page) -> list[_Link]:
    """Those that lead to another file."""
    return [_link(page, mark) for mark in _marks(page) if mark in page.document.file_links]


FACTS = (_links,)


def check_document(page: Page) -> Iterator[Diagnostic]:
    links = [_link(page, mark) for mark in _marks(page) if not link_path(mark)[0]]
    links = [link for link in links if link.anchor not in page.document.sections]
    anchors = set(anchors_in(page.document)) if links else set()
    for number, link in enumerate(links):
        guess = nearest if number * len(anchors) < _MAX_COMPARISONS else lambda word, names: None
        if problem := anchor_problem(link.anchor, anchors, "this document", guess):
            yield _diagnostic(link, problem, in_anchor=True)


def check_project(project: Project) -> Iterator[Diagnostic]:
    targets = _Targets(project)
    for id, links in project.facts(_links, project.graph.index).items():
        for link in map(_Link._make, links):
            here = posixpath.dirname(project.graph.index[id].source)
            if problem := targets.path_problem(here, link.typed, link.path):
                yield _diagnostic(link, problem, in_anchor=False)
            elif problem := targets.anchor_problem(link.path, link.anchor):
                yield _diagnostic(link, problem, in_anchor=True)


def _marks(page: Page) -> Iterator[Mark]:
    """A reference is judged once, at its definition."""
    marks = (mark for mark in page.document.marks if mark.kind not in ("comment", "reference"))
    return (mark for mark in marks if not _PLACEHOLDER.search(mark.target))


def _link(page: Page, mark: Mark) -> _Link:
    typed, tail = link_path(mark)
    typed = normalize("NFC", typed).replace("\\", "/")
    return _Link(
        page.place(mark.target_start, mark.target_end - mark.target_start),
        page.document.text[mark.target_start : mark.target_end],
        typed,
        posixpath.normpath(linked_source(page.document, mark) or typed.lstrip("/")),
        normalize("NFC", unquote(tail.partition("#")[2])),
    )


def _diagnostic(link: _Link, problem: Problem, *, in_anchor: bool) -> Diagnostic:
    (message, remedy, meant), place, fix = problem, Place(*link.place), None
    if meant and "&" not in link.source and not place.end_line:
        path_end = len(re.split("[?#]", link.source)[0])
        start, end = (link.source.index("#") + 1, place.width) if in_anchor else (0, path_end)
        url = re.sub(r"""[\s%#?&()<>"'\\]""", lambda found: quote(found[0]), meant)
        fix = replacement(Place(place.path, place.line, place.column + start, end - start), url)
    return warning("broken-link", place, message, remedy, fix)


class _Targets:
    """The project's files and their anchors, each looked up once."""

    def __init__(self, project: Project) -> None:
        self._project, self._tree = project, project.tree
        self._comparisons = 0
        self._anchors = cache(self._read_anchors)
        self.path_problem = cache(self._path_problem)

    def anchor_problem(self, path: str, anchor: str) -> Problem | None:
        document = self._project.by_source.get(path)
        if document and anchor in document.sections:
            return None
        if is_built_in(anchor) or (anchors := self._anchors(path)) is None:
            return None
        return anchor_problem(anchor, anchors, path, self._nearest)

    def _path_problem(self, here: str, typed: str, path: str) -> Problem | None:
        tree = self._tree
        if path in self._project.by_source:
            return None
        if not tree.is_inside(path):
            return (
                f'"{typed}" leads outside the project',
                "link to a file inside it, or give a full URL",
                None,
            )
        if (real := tree.spelling(path)) == path:
            return None
        if real:
            meant = relative_path(real, f"{here}/")
            return f'"{typed}" works only where case is ignored', f'write "{meant}"', meant
        if self._is_blank(here, typed):
            return None
        folder, name = posixpath.split(path)
        near = tree.spelling(posixpath.normpath(typed.lstrip("/"))) or tree.spelling(f"{path}.md")
        if not near and (name := self._nearest(name, tree.names(folder)) or ""):
            near = posixpath.join(folder, name)
        if not near:
            remedy = "write the path from this file's folder, give a full URL, or remove the link"
            return f'there is no "{path}"', remedy, None
        meant = relative_path(near, f"{here}/")
        return f'there is no "{path}"', f'did you mean "{meant}"?', meant

    def _is_blank(self, here: str, typed: str) -> bool:
        """`specs/[name].md` is a template's blank, unless that folder really holds names of this kind."""
        if typed.startswith(("./", "../", "/")) or not (mark := _MAYBE_BLANK.search(typed)):
            return False
        folder = posixpath.dirname(typed[: mark.start()])
        folders = (folder, posixpath.join(here, folder).rstrip("/"))
        return not any(mark[0] in name for one in folders for name in self._tree.names(one))

    def _read_anchors(self, path: str) -> frozenset[str] | None:
        """None where they cannot be known."""
        project = self._project
        if document := project.by_source.get(path):
            return frozenset(project.fact(_own_anchors, document.id))
        if not path.lower().endswith(MARKDOWN_SUFFIXES):
            return None
        try:
            data = read_text(project.workspace.files, self._tree.stored(path)).encode(errors="replace")
        except (PlaybindError, OSError):
            return None
        anchors = project.remember(("anchors", digest(data)), partial(_anchors_of_file, data))
        return None if anchors is None else frozenset(anchors)

    def _nearest(self, name: str, names: Collection[str]) -> str | None:
        self._comparisons += len(names)
        if not names or self._comparisons >= _MAX_COMPARISONS:
            return None
        return self._project.remember(
            ("nearest", name, "/".join(sorted(names))), partial(nearest, name, names)
        )


def _own_anchors(page: Page) -> list[str]:
    return anchors_in(page.document)


def _anchors_of_file(data: bytes) -> list[str] | None:
    from playbind.format.parse import parse_document

    document = parse_document("", "", data)[0]
    return anchors_in(document) if document else None
