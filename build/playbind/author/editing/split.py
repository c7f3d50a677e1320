"""Carry out the plan of a split: the new documents, the rest of the old one, and references to both."""

import posixpath
import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple

from mistune.util import unikey

from playbind.author.editing.move import from_scope
from playbind.author.editing.places import (
    check_free,
    check_names,
    document_folders,
    is_document_path,
    locate_new,
    path_of,
)
from playbind.author.editing.references import (
    LinkTarget,
    Relocation,
    Target,
    activities_of,
    link_changes,
    linking_to,
    yaml_lines,
)
from playbind.author.editing.revision import (
    CallTokens,
    Proven,
    Revision,
    apply_to_text,
    line_end,
    parts_chosen,
    parts_of,
    prove,
    require_sound,
)
from playbind.author.editing.split_plan import Placement, SplitPlan, narrowed, parts
from playbind.base.diagnostics import PlaybindError, nearest
from playbind.base.globs import BadGlob, path_matches, within
from playbind.base.vocabulary import AGENT_TOOLS
from playbind.compile.calls import select_in
from playbind.compile.graph import REQUIRED_BY, Graph
from playbind.compile.references import without_suffix
from playbind.compile.workspace import Workspace
from playbind.deliver.paths import Paths
from playbind.deliver.select import Context
from playbind.format.document import Document
from playbind.format.front_matter.keys import KEYS, canonical
from playbind.format.front_matter.values import glob_problem
from playbind.format.info import DocumentInfo
from playbind.format.markdown.marks import code_ranges, unclosed_fences
from playbind.format.markdown.outline import own_anchors
from playbind.format.markdown.rewrite import Edit
from playbind.format.markdown.syntax import DEFINITION

_LONGEST_SLUG = 40  # in a file's name
# Worked out afresh for a new document, or true of the old one alone.
_NOT_COPIED = ("always", "applies_to", "required_by", "requires", "description", "name", "replaces")
_OPENING = re.compile(r"^[ \t>*+-]*+(?=\[[^\[\]]++\]:)", re.MULTILINE)
_FOOTNOTE = re.compile(r"\[(?P<label>\^[^\]]++)\]:.*+\n(?>(?!\[\^|\n).++\n|\n++(?= {4}|\t))*+")
_LABEL = re.compile(r"\[((?>[^\[\]\\]|\\.)++)\](?!\()")


@dataclass
class NewDocument:
    id: str
    path: str
    scope: str
    asked: Placement
    globs: tuple[str, ...]  # from the root, within the old document's
    slugs: list[str] = field(default_factory=list)  # of its sections, as they were in the old document


def new_documents(
    workspace: Workspace, document: Document, plan: SplitPlan, files: Sequence[str]
) -> list[NewDocument]:
    """`files` are all of the project's."""
    made: dict[str, NewDocument] = {}  # by id, case folded
    goes: dict[str | None, NewDocument | None] = {None: None}
    for slug, parent, _ in parts(document):
        home = plan.homes.get(slug)
        if home is None or home == Placement():
            goes[slug] = None if home else goes[parent]
        else:
            goes[slug] = _new_document(workspace, document, plan, slug, made)
        new = goes[slug]
        if new:
            new.slugs.append(slug)
    for slug, home in plan.homes.items():
        # A slip here would take the section from every agent.
        for glob in home.applies_to:
            if not glob.startswith("!") and not any(path_matches([glob], file) for file in files):
                remedy = (
                    "write it from the project root; for files that are still to come, add it after the split"
                )
                raise plan.mistake(("section", slug, "applies_to"), f'"{glob}" matches no file', remedy)
    if not made:
        remedy = "give a section `applies_to`, `required_by` or `to`"
        raise plan.mistake(["section"], "this plan moves no section, so there is nothing to do", remedy)
    return list(made.values())


def _new_document(
    workspace: Workspace, old: Document, plan: SplitPlan, slug: str, made: dict[str, NewDocument]
) -> NewDocument:
    home, at = plan.homes[slug], ("section", slug)
    audience = _audience(home)
    if not home.to:
        for other in made.values():
            if not other.asked.to and _audience(other.asked) == audience:
                return other
    place = plan.place(*at, "to")
    path = path_of(workspace, home.to) if home.to else _default_path(old, slug)
    path += ".md" * (without_suffix(path) == path)
    scope, inside = locate_new(document_folders(workspace), path, place)
    id = (f"{scope}:" if scope else "") + without_suffix(inside)
    shared = made.get(id.casefold())
    if shared:
        if any(audience) and audience != _audience(shared.asked):
            message = (
                f'the section "{shared.slugs[0]}" also goes to "{id}", but for other files or activities'
            )
            raise plan.mistake([*at, "to"], message, "give both the same keys, or give each its own `to`")
        return shared
    taken = next(
        (other_id for other_id in workspace.graph.index if other_id.casefold() == id.casefold()), None
    )
    if taken:
        remedy = "write `stay = true`" if taken == old.id else "give the section another id with `to`"
        raise plan.mistake([*at, "to"], f'there is already a document "{taken}"', remedy)
    known = old.source.split("/")
    check_names("/".join(name for name in inside.split("/") if name not in known), place)
    check_free(workspace, path, place)
    _check_activities(workspace, plan, slug)
    made[id.casefold()] = NewDocument(id, path, scope, home, _globs(old, plan, slug, scope))
    return made[id.casefold()]


def _audience(home: Placement) -> tuple[set[str], set[str]]:
    return set(home.applies_to), set(home.required_by)


def _default_path(old: Document, slug: str) -> str:
    """Beside the old document, so that relative links stay as they are."""
    stem = without_suffix(old.source)
    name = f"{posixpath.basename(stem)}-{slug[:_LONGEST_SLUG].strip('-') or 'part'}"
    return posixpath.join(posixpath.dirname(stem), f"{name}.md")


def _globs(old: Document, plan: SplitPlan, slug: str, scope: str) -> tuple[str, ...]:
    at, globs = ("section", slug, "applies_to"), plan.homes[slug].applies_to
    for glob in globs:
        problem = glob_problem(glob)
        if problem:
            raise plan.mistake(at, f'the glob "{glob}" cannot be used: {problem[0]}', problem[1])
        if ".." in glob.replace("\\", "/").split("/"):
            raise plan.mistake(at, f'"{glob}" leaves the project', "write it from the project root")
        try:
            path_matches([glob], glob)
        except BadGlob as bad:
            raise plan.mistake(at, f'"{glob}" {bad}', "write a simpler glob") from None
    try:
        globs = narrowed(old.applies_to, globs)
    except ValueError as reason:
        remedy = "write a glob from the project root that lies inside the document's own"
        raise plan.mistake(at, str(reason), remedy) from None
    try:
        return narrowed(within(scope, ()), globs) if scope else globs
    except ValueError:
        message = f"a document of the scope {scope} applies only below that folder, and this section does not"
        raise plan.mistake(("section", slug, "to"), message, "choose an id outside that scope") from None


def _check_activities(workspace: Workspace, plan: SplitPlan, slug: str) -> None:
    names = [name for kind, name in workspace.graph.entries if kind == "activity"]
    for typed in plan.homes[slug].required_by:
        if not activities_of(workspace.graph, typed):
            near = nearest(typed.lower(), names)
            remedy = f'did you mean "{near}"?' if near else "make it first, with `playbind new activity`"
            raise plan.mistake(("section", slug, "required_by"), f'no activity is called "{typed}"', remedy)


def in_every_call(graph: Graph, document: Document) -> bool:
    """Whether it is `always`, or is required by the prefix of each of its tools."""
    if document.always or document.is_entry:
        return document.always
    prefixes = (select_in(graph, Context(tool=tool)).prefix for tool in document.agent_tools or AGENT_TOOLS)
    return not document.applies_to and all(None in prefix.get(document.id, ()) for prefix in prefixes)


def front_matter(
    old: Document,
    *,
    title: str,
    scope: str,
    always: bool,
    globs: Sequence[str],
    required_by: Sequence[str],
    has_schema: bool,
) -> dict[str, Any]:
    """Of a new document, without its `requires`. `globs` count from the root."""
    typed = old.front_matter.values
    keys: dict[str, Any] = {"description": title} if "description" in typed else {}
    # Without `always: false`, globs alone would send the part of a draft.
    if always != bool(scope and not required_by) or (globs and typed.get("always") is False):
        keys["always"] = always
    own = [from_scope(glob, scope) or glob for glob in globs]
    if own and not (scope and own == ["**"]):
        keys["applies_to"] = own
    if required_by:
        keys["required_by"] = list(required_by)
    for key, value in typed.items():
        name = canonical(key)
        # A rule has no use for an activity's other keys, unless the team's schema asks for them.
        for_schema = has_schema and name not in KEYS
        if name not in _NOT_COPIED and (not old.is_entry or name in ("layer", "reviewed") or for_schema):
            keys[key] = value
    return keys


class Definition(NamedTuple):
    start: int
    end: int
    block: int  # the index of the block that holds it
    can_move: bool  # it is a block of its own, and so no part of a list or a quote
    users: list[int]  # the indexes of the blocks that use it


def definitions(document: Document) -> list[Definition]:
    """The first of each name, which is the one that counts."""
    text, by_label = document.text, dict[str, Definition]()
    code = code_ranges(text, document.blocks)

    def outside_code(pattern: re.Pattern[str]) -> Iterator[tuple[int, re.Match[str]]]:
        for index, block in enumerate(document.blocks):
            for match in pattern.finditer(text, block.start, block.end):
                before = bisect_right(code, match.start(), key=itemgetter(0))
                if not before or code[before - 1][1] <= match.end():
                    yield index, match

    for index, opening in outside_code(_OPENING):
        kind, start = document.blocks[index].type, opening.end()
        match = DEFINITION.match(text, start) if kind in ("definition", "list", "quote") else None
        match = match or _FOOTNOTE.match(text, start)
        if match:
            definition = Definition(start, match.end(), index, kind == "definition", [])
            by_label.setdefault(unikey(match["label"]), definition)
    notes, within_notes = [note for note in by_label.values() if text.startswith("[^", note.start)], []
    for index, label in outside_code(_LABEL):
        used = by_label.get(unikey(label[1]))
        if used and label.start() != used.start:
            used.users.append(index)
            within_notes += [(used, note) for note in notes if note.start < label.start() < note.end]
    # Wherever a footnote is copied, what it uses must go too.
    has_grown = True
    while has_grown:
        has_grown = False
        for used, note in within_notes:
            more = set(note.users) - set(used.users)
            used.users.extend(sorted(more))
            has_grown |= bool(more)
    return list(by_label.values())


class Shares:
    def __init__(self, document: Document, homes: Mapping[str, str]) -> None:
        """`homes` gives, by its slug, the path of the file that a section goes to."""
        self._document = document
        self._owners = [document.source] * len(document.blocks)
        for slug, _, blocks in parts(document):
            self._owners[blocks.start : blocks.stop] = [homes.get(slug, document.source)] * len(blocks)
        # A definition goes to the end of each file that uses it and lacks it. It leaves one that does not.
        self._added: dict[str, list[Definition]] = {}
        for definition in definitions(document):
            users = dict.fromkeys(self._owners[block] for block in definition.users)
            for path in users:
                if path != self._owners[definition.block]:
                    self._added.setdefault(path, []).append(definition)
            if users and definition.can_move and self._owners[definition.block] not in users:
                self._owners[definition.block] = ""

    def owner_at(self, offset: int) -> str:
        blocks = enumerate(self._document.blocks)
        return next(self._owners[index] for index, block in blocks if offset < block.end)

    def changes(self, path: str, links: Sequence[Edit]) -> list[Edit]:
        """What turns the old document into this file's share. `links` are this file's changes to links."""
        text, blocks = self._document.text, self._document.blocks
        changes, kept = list[Edit](), []
        for stays, run in groupby(range(len(blocks)), lambda index: self._owners[index] == path):
            indexes = list(run)
            start, end = blocks[indexes[0]].start, blocks[indexes[-1]].end
            if stays:
                kept.append((start, end))
                changes += (edit for edit in links if start <= edit.start < end)
            else:
                # Without a blank line, an underlined heading would take in the paragraph above it.
                gap = bool(kept) and end < len(text) and not text.endswith("\n\n", 0, start)
                changes.append(Edit(start, end, "\n" * gap))
        added = "".join(self._definition(definition, links) for definition in self._added.get(path, ()))
        if added:
            at = kept[-1][1]
            if any(blocks[-1].start <= fence < at for fence in unclosed_fences(text, blocks)):
                at, added = blocks[-1].start, f"{added}\n"
            changes.append(Edit(at, at, "\n" * (not text.endswith("\n\n", 0, at)) + added))
        return sorted(changes)

    def body(self, path: str, links: Sequence[Edit] = ()) -> str:
        front = Edit(0, len(self._document.front_matter.text), "")
        return apply_to_text(self._document.text, [front, *self.changes(path, links)]).rstrip("\n") + "\n"

    def _definition(self, definition: Definition, links: Sequence[Edit]) -> str:
        own = (edit for edit in links if definition.start <= edit.start < definition.end)
        inside = [Edit(start - definition.start, end - definition.start, new) for start, end, new in own]
        return (
            apply_to_text(self._document.text[definition.start : definition.end], inside).rstrip("\n") + "\n"
        )


class Split(NamedTuple):
    proven: Proven
    documents: Sequence[NewDocument]


def split(workspace: Workspace, old: Document, plan: SplitPlan, files: Sequence[str]) -> Split:
    """`files` are all of the project's."""
    require_sound(workspace)
    before, documents = workspace.graph, new_documents(workspace, old, plan, files)
    shares = Shares(old, {slug: new.path for new in documents for slug in new.slugs})
    keys = {new.id: _keys(before, old, new) for new in documents}
    ending = line_end(workspace.scan.sources[old.id].data)

    def created(links: Mapping[str, Sequence[Edit]]) -> dict[str, bytes]:
        texts = {new.path: _front(keys[new.id]) + shares.body(new.path, links[new.path]) for new in documents}
        return {path: text.replace("\n", ending).encode() for path, text in texts.items()}

    # First with no link or reference mended, to learn the new slugs and what each glob now matches.
    draft = Revision({old.id: shares.changes(old.source, ())}, created=created(defaultdict(list)))
    placed = workspace.with_edits(draft.edits(workspace)).graph
    sections = _sections(old, documents, placed)
    # By their keys, since a document with globs that nothing requires yet counts as `always` in the draft.
    always = {
        new.id for new in documents if keys[new.id].get("always", new.scope and not new.asked.required_by)
    }
    follower = _Follower(before, placed, old, documents, sections, always)
    relocation = Relocation(before, placed, follower.follow)
    if not old.is_entry:
        for new in documents:
            required = dict.fromkeys(Target(id, slug) for id, slug, _ in before.requires[old.id])
            if required:
                keys[new.id]["requires"] = [
                    relocation.spell(placed.index[new.id], target) for target in required
                ]

    anchors = {slug: LinkTarget(placed.index[id].source, new or "") for slug, (id, new) in sections.items()}
    for name, offset in own_anchors(old.text, len(old.front_matter.text)):
        anchors.setdefault(name, LinkTarget(shares.owner_at(offset), name))

    def follow_link(link: LinkTarget) -> LinkTarget:
        moved = anchors.get(link.anchor) or anchors.get(link.anchor.lower())
        if moved and moved.path and link.path == old.source:
            return moved
        return link

    links = {
        path: link_changes(old, path, follow_link) for path in (old.source, *(new.path for new in documents))
    }
    changes: dict[str, list[Edit]] = defaultdict(list, relocation.reference_changes())
    changes[old.id] += shares.changes(old.source, links[old.source])
    for other in linking_to(workspace, [old.source]):
        if other.id != old.id:
            changes[other.id] += link_changes(other, other.source, follow_link)
    # The old document is written last: until then it holds all the text, and every reference still works.
    order = sorted(changes, key=lambda id: id == old.id)
    ordered = {id: sorted(changes[id]) for id in order if changes[id]}
    revision = Revision(ordered, created=created(links), created_from=old.source)
    for_some = {new.id for new in documents if new.asked.required_by}

    def follow_part(part: Target) -> Target | None:
        moved = sections[part.slug] if part.id == old.id and part.slug is not None else part
        return None if moved.id in for_some else moved

    proven = prove(workspace, revision, follow_part)
    for new in documents:
        _require_reachable(before, proven.after.graph, old, new, plan, files)
    notes = []
    advice = "To stop that, choose another id with `to`."
    for id, requirements in proven.after.graph.requires.items():
        for target, slug, pointer in requirements:
            if target in for_some and slug is None and pointer != REQUIRED_BY:
                notes.append(f"A glob in the `requires` of {id} still matches {target}. {advice}")
    return Split(proven._replace(notes=tuple(notes)), documents)


def _require_reachable(
    before: Graph, after: Graph, old: Document, new: NewDocument, plan: SplitPlan, files: Sequence[str]
) -> None:
    """Some call must get the new document, for files that exist. Unless no call got its text before."""
    entries = [entry.id for entry in before.entries.values()]
    sent = set(parts_chosen(before, select_in(before, Context(entries))))
    if sent.isdisjoint(Target(old.id, slug) for slug in new.slugs):
        return
    paths = None
    if new.globs != old.applies_to:
        paths = Paths(files=tuple(file for file in files if path_matches(new.globs, file)))
    if new.id not in select_in(after, Context(entries, paths)).ids:
        message = f'nothing was changed, since no call would get the section "{new.slugs[0]}"'
        if new.globs:
            message += f", which would apply to {', '.join(new.globs)}"
        remedy = f'give it files for which agents get "{old.id}" today, or let it stay'
        raise plan.mistake(("section", new.slugs[0], "applies_to"), message, remedy)


def _keys(graph: Graph, old: Document, new: NewDocument) -> dict[str, Any]:
    return front_matter(
        old,
        title=old.blocks[old.headings[new.slugs[0]]].title,
        scope=new.scope,
        always=not new.asked.required_by and in_every_call(graph, old),
        globs=new.globs,
        has_schema=bool(graph.settings.front_matter_schema),
        required_by=new.asked.required_by or ([old.name] if old.is_entry else old.required_by),
    )


def _front(keys: Mapping[str, Any]) -> str:
    return f"---\n{yaml_lines(keys)}---\n" if keys else ""


def _sections(old: Document, documents: Sequence[NewDocument], placed: Graph) -> dict[str, Target]:
    """By its old slug, where each section is now. Repeated titles are numbered, so slugs may change."""
    moved = {slug for new in documents for slug in new.slugs}
    by_id = {old.id: [slug for slug in old.headings if slug not in moved]} | {
        new.id: new.slugs for new in documents
    }
    sections: dict[str, Target] = {}
    for id, slugs in by_id.items():
        if id not in placed.index or len(placed.index[id].headings) != len(slugs):
            message = f'nothing was changed, since the sections would not be read in the same way in "{id}"'
            raise PlaybindError(
                "cannot-split", message, "start each heading with #, at the start of its line"
            )
        sections |= {
            slug: Target(id, new) for slug, new in zip(slugs, placed.index[id].headings, strict=True)
        }
    return sections


class _Follower:
    """Says what takes the place of a reference to the old document, or to one of its sections."""

    def __init__(
        self,
        before: Graph,
        placed: Graph,
        old: Document,
        documents: Sequence[NewDocument],
        sections: Mapping[str, Target],
        always: Collection[str],
    ) -> None:
        self._always = always
        self._before, self._placed, self._old, self._sections = before, placed, old, sections
        # A part for some activities comes to them by itself, and so does a part of an activity.
        self._with_whole = [] if old.is_entry else [new.id for new in documents if not new.asked.required_by]
        workflows = [entry.id for entry in before.entries.values() if entry.kind == "workflow"]
        self._in_workflows = select_in(before, Context(workflows, required_only=True)).ids

    def follow(self, origin: str, target: Target) -> list[Target]:
        if target.id != self._old.id:
            return [target]
        if target.slug is None:
            # Only a workflow's steps go without the `always` documents.
            needed = (id for id in self._with_whole if origin in self._in_workflows or id not in self._always)
            return [target, *map(Target, needed)]
        targets: list[Target] = []
        for _, slug in parts_of(self._before, target):
            moved = self._sections[slug or ""]
            if not any(moved in parts_of(self._placed, outer) for outer in targets):
                targets.append(moved)
        return targets


class Call(NamedTuple):
    activity: str | None
    path: str | None
    before: int
    after: int


def compare(workspace: Workspace, old: DocumentInfo, done: Split, files: Sequence[str]) -> Iterator[Call]:
    """By paths alone, for one file of each new document and one of none. Then each activity."""
    before, after = CallTokens(workspace), CallTokens(done.proven.after)
    own = [new.globs for new in done.documents if new.globs and new.globs != old.applies_to]
    code = (file for file in files if not is_document_path(workspace.settings, file))
    # A maintainer knows a file of code better than any other, and a near one better than a deep one.
    ranked = sorted(code, key=lambda file: (file.endswith(".md"), "/." in f"/{file}", file.count("/"), file))
    covered = [file for file in ranked if not old.applies_to or path_matches(old.applies_to, file)]
    elsewhere = next((file for file in covered if not any(path_matches(globs, file) for globs in own)), None)
    samples = [next((file for file in covered if path_matches(globs, file)), None) for globs in own]
    for path in dict.fromkeys([None, elsewhere, *samples]):
        yield Call(None, path, before.of(None, path), after.of(None, path))
    # With no paths, a call shows the saving only on demand, and only if it got the old document.
    path = elsewhere if old.applies_to or workspace.settings.scoped_rules == "all" else None
    for (kind, name), entry in workspace.graph.entries.items():
        if kind == "activity":
            yield Call(name, path, before.of(entry.id, path), after.of(entry.id, path))
