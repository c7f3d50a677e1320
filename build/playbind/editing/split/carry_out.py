"""Carry out a plan: the new documents, what is left of the old one, and the references and links to both."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from playbind.compiler.calls import facts_of, requirements_only
from playbind.compiler.graph import REQUIRED_BY, Graph
from playbind.diagnostics import PlaybindError
from playbind.editing.links import Destination, link_changes, linking_to
from playbind.editing.lists import yaml_lines
from playbind.editing.proof import Proven, parts_of, prove, require_sound
from playbind.editing.relocation import Relocation, Target
from playbind.editing.revision import Revision, line_end
from playbind.editing.split.audience import front_matter, in_every_call
from playbind.editing.split.homes import NewDocument, new_documents
from playbind.editing.split.plan import Plan
from playbind.editing.split.texts import Shares
from playbind.render.reach import reach
from playbind.source.document import Document
from playbind.source.markdown.rewrite import Edit
from playbind.source.markdown.slug import own_anchors
from playbind.workspace.workspace import Workspace


class Split(NamedTuple):
    proven: Proven
    documents: Sequence[NewDocument]


def split(workspace: Workspace, old: Document, plan: Plan, files: Sequence[str]) -> Split:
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
    relocation = Relocation(before, placed, _Follower(before, placed, old, documents, sections).follow)
    for new in documents if not old.is_entry else ():
        required = dict.fromkeys(Target(id, slug) for id, slug, _ in before.requires[old.id])
        if required:
            keys[new.id]["requires"] = [relocation.spell(placed.index[new.id], one) for one in required]

    anchors = {slug: Destination(placed.index[id].source, new or "") for slug, (id, new) in sections.items()}
    for name, offset in own_anchors(old.text, len(old.front_matter.text)):
        anchors.setdefault(name, Destination(shares.owner_at(offset), name))

    def follow_link(link: Destination) -> Destination:
        found = anchors.get(link.anchor) or anchors.get(link.anchor.lower())
        return found if found and found.path and link.path == old.source else link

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
    revision = Revision({id: sorted(changes[id]) for id in order if changes[id]}, created=created(links))
    for_some = {new.id for new in documents if new.asked.required_by}

    def follow_part(part: Target) -> Target | None:
        moved = sections[part.slug] if part.id == old.id and part.slug is not None else part
        return None if moved.id in for_some else moved

    proven = prove(workspace, revision, follow_part)
    notes = (
        f"A glob in the `requires` of {id} still matches {one.id}. To stop that, choose another id with `to`."
        for id, requirements in proven.after.graph.requires.items()
        for one in requirements
        if one.id in for_some and one.slug is None and one.pointer != REQUIRED_BY
    )
    return Split(proven._replace(notes=tuple(notes)), documents)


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
    ) -> None:
        self._before, self._placed, self._old, self._sections = before, placed, old, sections
        # A part for some activities comes to them by itself, and so does a part of an activity.
        self._with_whole = [] if old.is_entry else [new.id for new in documents if not new.asked.required_by]
        workflows = [entry.id for entry in before.entries.values() if entry.kind == "workflow"]
        facts = requirements_only(facts_of(before, before.index))
        self._in_workflows = reach(facts, workflows).ids

    def follow(self, origin: str, target: Target) -> list[Target]:
        if target.id != self._old.id:
            return [target]
        if target.slug is None:
            # Only a workflow's steps go without the `always` documents.
            needed = (
                id
                for id in self._with_whole
                if origin in self._in_workflows or not self._placed.index[id].always
            )
            return [target, *map(Target, needed)]
        found: list[Target] = []
        for _, slug in parts_of(self._before, target):
            moved = self._sections[slug or ""]
            if not any(moved in parts_of(self._placed, outer) for outer in found):
                found.append(moved)
        return found
