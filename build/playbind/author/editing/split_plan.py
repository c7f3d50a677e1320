"""The plan of a split: proposed, written as TOML for a person to edit, and read back."""

import json
import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from playbind.author.editing.places import refuse_packaged
from playbind.author.editing.references import links_of
from playbind.base.diagnostics import Place, PlaybindError, nearest
from playbind.base.files import with_folders
from playbind.base.globs import BadGlob, common_folder, could_overlap, escape, path_matches, within
from playbind.base.settings_file import BadToml, key_lines, parse_toml
from playbind.compile.calls import select_in
from playbind.compile.graph import Graph
from playbind.deliver.select import Context
from playbind.deliver.tokens import estimate_tokens
from playbind.format.document import Document
from playbind.format.front_matter.data import as_list

_HOME_KEYS = ("applies_to", "required_by", "to", "stay")
_FOR_READING = ("title", "tokens", "paths")
_BARE_KEY = re.compile(r"[A-Za-z0-9_-]+")
_FINGERPRINT_LENGTH = 12

_GUIDE = """\
# Edit this plan, then run: playbind split {id} --plan FILE
#
# To move a section into a document of its own, give it one or more of these keys:
#   applies_to = ["api/**"]    only for these files; globs count from the project root
#   required_by = ["review"]   only for these activities
#   to = "rules/api"           the new document's id; sections with the same id share it
# A section without them goes where the section around it goes, unless it has `stay = true`.
# `title`, `tokens` and `paths` are there to help you choose. They leave out subsections.
"""
_URL = re.compile(r"\b[a-z]+://\S+")
_WORD = re.compile(r"[\w.*/\[\]@+-]+")
_BY_EXTENSION = re.compile(r"(?:\*\*/)?(\*[\w.]*\.\w+)")
# A section that names files more rarely than this gives them as examples, and is not about them alone.
_TOKENS_PER_MENTION = 30
_PROSE = (".md", ".mdx", ".rst", ".txt")
_MOST_PATHS_SHOWN = 12
# Sections that are for all work, whatever they name: a test command matters most to one who edits no test.
_GENERAL = re.compile(
    r"\b(?:security|safety|secrets?|commands?|build|overview|architecture|structure|layout|set ?up|never"
    r"|before|critical|important|quick|getting started|conventions?|style|principles)\b",
    re.IGNORECASE,
)
_ENDING = re.compile(r"(?<=\w{3})(?:ing|ed|es|e|s)$")


@dataclass(frozen=True)
class Placement:
    """Where a section goes. With nothing set, it stays."""

    applies_to: tuple[str, ...] = ()
    required_by: tuple[str, ...] = ()
    to: str = ""


class Proposal(NamedTuple):
    slug: str
    title: str  # with its hashes
    tokens: int
    paths: Sequence[str]
    home: Placement | None = None  # None to go with the section around it
    reason: str = ""


@dataclass(frozen=True)
class SplitPlan:
    file: str
    homes: Mapping[str, Placement]  # by slug, for the sections that were given one
    lines: Mapping[tuple[str, ...], int]

    def place(self, *keys: str) -> Place:
        """Of a key such as ("section", "tests", "to"), or else of the nearest table around it."""
        lines = (self.lines.get(keys[:end]) for end in range(len(keys), 0, -1))
        return Place(self.file, next(filter(None, lines), 1))

    def mistake(self, keys: Sequence[str], message: str, remedy: str) -> PlaybindError:
        return PlaybindError("bad-plan", message, remedy, self.place(*keys))


def write_plan(document: Document, proposals: Sequence[Proposal]) -> str:
    lines = [
        _GUIDE.format(id=document.id),
        f"document = {_toml(document.id)}",
        f"fingerprint = {_toml(_fingerprint(document))}",
    ]
    for slug, title, tokens, paths, home, reason in proposals:
        lines += ["", f"[section.{slug if _BARE_KEY.fullmatch(slug) else _toml(slug)}]"]
        lines += [f"title = {_toml(title)}", f"tokens = {tokens}", f"paths = {_toml(list(paths))}"]
        if home:
            keys = {key: value for key, value in vars(home).items() if value} or {"stay": True}
            lines += [f"# Proposed because {reason}.", *(f"{key} = {_toml(keys[key])}" for key in keys)]
    return "\n".join(lines) + "\n"


def read_plan(text: str, file: str, document: Document) -> SplitPlan:
    try:
        data = parse_toml(text, file)
    except BadToml as problem:
        remedy = 'write each key once, as key = ["value"], with straight quotes, and / in paths'
        raise PlaybindError(
            "bad-plan", f"the plan is not valid TOML: {problem}", remedy, problem.place
        ) from None
    homes: dict[str, Placement] = {}
    plan = SplitPlan(file, homes, key_lines(text))
    _check_keys(plan, (), data, ("document", "fingerprint", "section"))
    again = f"`playbind split {document.id}`"
    if "document" not in data or "fingerprint" not in data:
        raise plan.mistake(
            (), "this plan has no `document` or no `fingerprint`", f"start from what {again} prints"
        )
    if data["document"] != document.id:
        message = f'this is the plan for "{data["document"]}", and not for "{document.id}"'
        raise plan.mistake(["document"], message, f"name that document, or make a plan with {again}")
    now = _fingerprint(document)
    if data["fingerprint"] != now:
        message = f"{document.source} has changed since this plan was made"
        remedy = f'make a new plan with {again}; or, if this one still fits, write fingerprint = "{now}"'
        raise PlaybindError("stale-plan", message, remedy, plan.place("fingerprint"))
    sections = data.get("section", {})
    for slug, table in sections.items() if isinstance(sections, dict) else [("", None)]:
        if not isinstance(table, dict):
            remedy = "start each section with a line such as [section.testing]"
            raise plan.mistake(["section", slug], "this is not the table of a section", remedy)
        if slug not in document.headings:
            near = nearest(slug, document.headings)
            remedy = (
                f'did you mean the section "{near}"?'
                if near
                else f"remove it, or make a new plan with {again}"
            )
            raise plan.mistake(["section", slug], f'"{document.id}" has no section "{slug}"', remedy)
        home = _home(plan, slug, table)
        if home:
            homes[slug] = home
    return plan


def _home(plan: SplitPlan, slug: str, table: dict[str, Any]) -> Placement | None:
    at = ("section", slug)
    _check_keys(plan, at, table, (*_HOME_KEYS, *_FOR_READING))
    lists = {}
    for key, example in (("applies_to", "api/**"), ("required_by", "review")):
        value = table.get(key, [])
        if not all(isinstance(item, str) for item in (value if isinstance(value, list) else [value])):
            raise plan.mistake([*at, key], f'"{key}" takes a list of text', f'write {key} = ["{example}"]')
        lists[key] = tuple(as_list(value))
    to = table.get("to", "")
    if not isinstance(to, str):
        raise plan.mistake([*at, "to"], '"to" takes the id of one document', 'write to = "rules/api"')
    stay = table.get("stay", False)
    if not isinstance(stay, bool):
        raise plan.mistake([*at, "stay"], '"stay" takes true or false', "write stay = true, without quotes")
    home = Placement(lists["applies_to"], lists["required_by"], to.strip())
    if stay and home != Placement():
        remedy = "remove `stay`, or remove `applies_to`, `required_by` and `to`"
        raise plan.mistake([*at, "stay"], "this section is told both to stay and to move", remedy)
    return home if stay or home != Placement() else None


def _check_keys(
    plan: SplitPlan, at: Sequence[str], table: Mapping[str, object], known: Sequence[str]
) -> None:
    for key in table:
        if key not in known:
            near = nearest(key.lower(), known)
            remedy = f'did you mean "{near}"?' if near else f"the keys here are {', '.join(known)}"
            raise plan.mistake([*at, key], f'a plan has no key "{key}" here', remedy)


def _fingerprint(document: Document) -> str:
    return document.hash[:_FINGERPRINT_LENGTH]


def _toml(value: object) -> str:
    """For text, numbers and lists, TOML is JSON that also escapes the delete character."""
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


class OwnText(NamedTuple):
    slug: str
    parent: str | None  # the slug of the section around it
    blocks: range


def parts(document: Document) -> list[OwnText]:
    """Raises if this document cannot be split. The text above the first heading is in no part."""
    refuse_packaged(document.source)
    place = Place(document.source, width=0)
    if document.kind in ("task", "workflow"):
        message = f"a {document.kind} cannot be split, since playbind finds its sections by their titles"
        raise PlaybindError("cannot-split", message, "move shared text into a rule, and require that", place)
    if not document.headings:
        remedy = "put a heading such as `## Testing` above each subject"
        raise PlaybindError("cannot-split", f'"{document.id}" has no sections to split it by', remedy, place)
    starts = [*document.headings.values(), len(document.blocks)]
    result, around = [], list[str]()
    for slug, start, end in zip(document.headings, starts, starts[1:], strict=False):
        while around and start not in document.section(around[-1]):
            around.pop()
        result.append(OwnText(slug, around[-1] if around else None, range(start, end)))
        around.append(slug)
    return result


def text_of(document: Document, blocks: range) -> str:
    return document.text[document.blocks[blocks[0]].start : document.blocks[blocks[-1]].end]


class Mentions:
    """A path may count from `base` or from the root, or be the end of just one path."""

    def __init__(self, files: Sequence[str], base: str) -> None:
        self._files, self._base = files, base

    def paths_in(self, text: str) -> Iterator[str]:
        """Once for each time that it is named. A folder ends with "/", and a kind of file is like `*.sql`."""
        text = _URL.sub(" ", text)
        for match in _WORD.finditer(text):
            word = match[0].rstrip(".")
            if word.startswith("**") and word.endswith("**"):
                word = word.strip("*")
            if word.startswith("[") and word.endswith("]"):
                continue  # a link's label; its target follows
            kind = _BY_EXTENSION.fullmatch(word)
            if kind:
                if self._has_kind(kind[1]):
                    yield kind[1]
            elif "/" in word or "." in word:
                yield from filter(None, [self._find(word)])
            elif word[:1].isupper() and text[match.start() - 1 : match.end() + 1] == f"`{match[0]}`":
                yield from filter(None, [self._from_base(word)])  # as Makefile

    def _find(self, word: str) -> str | None:
        path = word.partition("*")[0].rpartition("/")[0] if "*" in word else word
        path = posixpath.normpath(path.lstrip("@/") or ".")
        known = self._from_base(path)
        if known:
            return known
        ends = self._by_name.get(posixpath.basename(path), [])
        ends = [
            end for end in ends if f"/{end.rstrip('/')}".endswith(f"/{path}") and end.startswith(self._base)
        ]
        return ends[0] if len(ends) == 1 else None

    def _from_base(self, path: str) -> str | None:
        for candidate in (posixpath.normpath(posixpath.join(self._base, path)), path):
            for known in self._by_name.get(posixpath.basename(candidate), ()):
                if known.rstrip("/") == candidate:
                    return known
        return None

    def _has_kind(self, glob: str) -> bool:
        try:
            return any(path_matches([glob], file) for file in self._files)
        except BadGlob:
            return False

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        parents = {posixpath.dirname(path) for path in self._files}
        folders = {f"{folder}/" for parent in parents for folder in with_folders(parent)}
        by_name: dict[str, list[str]] = {}
        for path in (*self._files, *sorted(folders)):
            by_name.setdefault(posixpath.basename(path.rstrip("/")), []).append(path)
        return by_name


class _Signs(NamedTuple):
    tokens: int
    paths: list[str]


def propose(graph: Graph, document: Document, files: Sequence[str]) -> list[Proposal]:
    """`files` are all of the project's."""
    mentions = Mentions(files, document.scope or common_folder(document.applies_to))
    all_parts = parts(document)
    signs = {part.slug: _signs(document, part, mentions) for part in all_parts}
    activities = _activities(graph, document)
    goes: dict[str | None, Placement] = {None: Placement()}
    proposals = []
    for part in all_parts:
        heading, span = document.blocks[part.blocks[0]], document.section(part.slug)
        inside = [signs[inner.slug] for inner in all_parts if inner.blocks[0] in span]
        whole = _Signs(
            sum(inner.tokens for inner in inside), [path for inner in inside for path in inner.paths]
        )
        home, reason = None, ""
        is_title = len(inside) == len(all_parts)
        if not (is_title or _GENERAL.search(heading.title)) and goes[part.parent] == Placement():
            home, reason = (
                _by_title(heading.title, activities)
                or _by_paths(document, heading.title, whole, files)
                or (None, "")
            )
        goes[part.slug] = home or goes[part.parent]
        tokens, paths = signs[part.slug]
        title = f"{'#' * heading.level} {heading.title}"
        shown = list(dict.fromkeys(paths))[:_MOST_PATHS_SHOWN]
        proposals.append(Proposal(part.slug, title, tokens, shown, home, reason))
    return proposals


def _signs(document: Document, part: OwnText, mentions: Mentions) -> _Signs:
    start, text = document.blocks[part.blocks[0]].start, text_of(document, part.blocks)
    tokens = estimate_tokens(text)
    # A link counts from the document's folder, so it is replaced by its path from the root.
    for mark, link in sorted(links_of(document), key=lambda pair: -pair[0].target_start):
        if mark.kind != "reference" and 0 <= mark.target_start - start < len(text):
            path = "" if link.path == document.source else link.path
            text = text[: mark.target_start - start] + path + text[mark.target_end - start :]
    return _Signs(tokens, list(mentions.paths_in(text)))


def _activities(graph: Graph, document: Document) -> list[str]:
    """The names of those that get the document today."""
    if document.is_entry:
        return []
    activities = [entry for entry in graph.entries.values() if entry.kind == "activity"]
    return [
        activity.name
        for activity in activities
        if document.always or document.id in select_in(graph, Context([activity.id])).ids
    ]


def _by_title(title: str, activities: Sequence[str]) -> tuple[Placement, str] | None:
    words = _stems(title)
    # "Releasing" is about `release`. "Notes on what a release holds" may not be.
    named = [name for name in activities if _stems(name) <= words and len(words - _stems(name)) <= 1]
    if named:
        return (Placement(required_by=tuple(named)), "its title names that activity")
    return None


def _stems(text: str) -> set[str]:
    return {_ENDING.sub("", word) for word in re.findall(r"[^\W_]+", text.lower())}


def _by_paths(
    document: Document, title: str, signs: _Signs, files: Sequence[str]
) -> tuple[Placement, str] | None:
    shared = _shared_by(title, signs)
    if not shared:
        return None
    globs, reason = shared
    try:
        narrowed(document.applies_to, globs)
    except ValueError:
        return None
    today = (file for file in files if not document.applies_to or path_matches(document.applies_to, file))
    if any(not path_matches(globs, file) for file in today):
        return (Placement(applies_to=globs), reason)
    return None


def _shared_by(title: str, signs: _Signs) -> tuple[tuple[str, ...], str] | None:
    """The globs that a section seems to be about, and why."""
    # A page of prose is named as something to read, and not as something to change.
    paths = [path for path in signs.paths if not path.endswith(_PROSE)]
    folders = [posixpath.dirname(path) for path in paths if not path.startswith("*")]
    above = {str(up) for other in folders for up in (PurePosixPath(other), *PurePosixPath(other).parents)}
    for folder in sorted(above, key=lambda other: (-other.count("/"), other)):
        name = _stems(posixpath.basename(folder))
        elsewhere = (
            other
            for other in folders
            if not (f"{other}/".startswith(f"{folder}/") or f"{folder}/".startswith(f"{other}/"))
        )
        if name and name <= _stems(title) and not any(elsewhere):
            return (f"{escape(folder)}/**",), "its title and its paths name that folder"
    if not paths or len(paths) * _TOKENS_PER_MENTION < signs.tokens:
        return None
    if not folders:
        return tuple(dict.fromkeys(paths)), "it names only files of that kind"
    folder = posixpath.commonpath(folders)
    if folder:
        return ((f"{escape(folder)}/**",), "every path that it names lies there")
    return None


def narrowed(old: Sequence[str], new: Sequence[str]) -> tuple[str, ...]:
    """Globs for the files that both lists match. Raises `ValueError`, with the reason, if none do."""
    if not old or not new:
        return tuple(old or new)
    excluded = [glob for glob in (*old, *new) if glob.startswith("!")]
    ours, theirs = ([glob for glob in globs if not glob.startswith("!")] for globs in (old, new))
    if not ours or not theirs:
        return tuple(dict.fromkeys((*ours, *theirs, *excluded)))
    both = []
    for glob in theirs:
        if _covers(ours, glob):
            both.append(glob)
            continue
        shared = [common for own in ours for common in _both(own, glob)]
        if not shared:
            raise ValueError(f'"{glob}" matches no file to which the document applies ({", ".join(old)})')
        both += shared
    return tuple(dict.fromkeys((*both, *excluded)))


def _covers(globs: Sequence[str], glob: str) -> bool:
    return not could_overlap([glob, *(f"!{outer}" for outer in globs)], ["**"])


def _both(own: str, other: str) -> Sequence[str]:
    if not could_overlap([own], [other], trust_extensions=True):
        return []
    for outer, inner in ((own, other), (other, own)):
        if _covers([outer], inner):
            return [inner]
    for outer, inner in ((own, other), (other, own)):
        # A whole folder, and a glob that matches at any depth from above that folder.
        folder, above = common_folder([f"{outer.rstrip('/*')}/**"]), common_folder([inner])
        rest = inner.removeprefix(f"{escape(above)}/") if above else inner
        anywhere = rest.startswith("**/") or "/" not in inner
        whole = folder and _covers([outer], f"{escape(folder)}/**")
        if whole and anywhere and f"{folder}/".startswith(f"{above}/" if above else ""):
            return within(folder, [rest])
    raise ValueError(f'no one glob says what both "{other}" and the document\'s own "{own}" match')
