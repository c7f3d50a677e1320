"""The bundles of one build, cut into the pieces that a tool keeps in separate files."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from playbind.integrations.export.origin import written_for
from playbind.model.bundle import AlwaysBundle, Document, Manifest, Route, make_bundle
from playbind.model.record import read_record
from playbind.model.validation import from_json
from playbind.model.vocabulary import PLAYBOOK_FILE
from playbind.render.paths import Paths
from playbind.render.select import Context, Part, Passage, select_text, split_reference
from playbind.render.text import body, heading_line, trimmed
from playbind.tools.adapter import Tool
from playbind.tools.syntax import Escape

# By id, the slugs of the sections that an agent has from another file.
Held = Mapping[str, frozenset[str | None]]
FROM_THE_ROOT = "Paths and links below count from the project root."


class Contents:
    """One bundle, indexed so that taking a piece of it costs no more than the piece."""

    def __init__(self, documents: Sequence[Document], requires: dict[str, tuple[str, ...]]) -> None:
        self.documents, self._requires = documents, requires
        # A document stands twice if the prefix has only some of its sections.
        self._places: dict[str, list[int]] = defaultdict(list)
        for place, document in enumerate(documents):
            self._places[document.id].append(place)

    def document(self, id: str) -> Document:
        return self.documents[self._places[id][-1]]

    def bundle(self, places: Iterable[int], prefix: int = 0) -> AlwaysBundle:
        documents = tuple(self.documents[place] for place in places)
        return make_bundle(prefix=prefix, requires=self._requires, documents=documents)

    def passages(self, starts: Sequence[str], tool: str, elsewhere: Collection[str]) -> Sequence[Passage]:
        """`starts` and what they require, short of the documents that are `elsewhere`."""
        reached, queue = set(starts), list(starts)
        while queue:
            for reference in self._requires.get(queue.pop(), ()):
                id = split_reference(reference, self._places)[0]
                if id in self._places and id not in reached and id not in elsewhere:
                    reached.add(id)
                    queue.append(id)
        piece = self.bundle(sorted(place for id in reached for place in self._places[id]))
        return select_text([piece], Context(starts, tool=tool, required_only=True)).passages

    def merged(self, passages: Iterable[Passage]) -> list[Passage]:
        """One passage for each document, in reading order."""
        found: dict[str, Passage] = {}
        for passage in passages:
            if (other := found.setdefault(passage.id, passage)) is not passage:
                parts = {part.slug: part for part in (*other.parts, *passage.parts)}
                ordered = tuple(sorted(parts.values(), key=lambda part: part.lines.start))
                found[passage.id] = replace(other if passage.excerpt else passage, parts=ordered)
        return sorted(found.values(), key=lambda one: self._places[one.id][0 if one.in_prefix else -1])


class Activity(NamedTuple):
    route: Route
    contents: Contents

    @property
    def name(self) -> str:
        return self.route.name

    @property
    def entry(self) -> Document:
        return self.contents.documents[-1]

    @property
    def description(self) -> str:
        return " ".join(self.route.description.split())


class _Share(NamedTuple):
    """What one tool gets of the `always` documents."""

    prefix: Sequence[Passage]
    held: Held
    scoped: Mapping[str, tuple[str, ...]]  # the globs of those that are not in the prefix
    ends: Collection[str]  # the scoped ones, and those that the prefix holds whole


class Catalog:
    def __init__(self, dist_files: Mapping[str, bytes]) -> None:
        """`dist_files` is keyed by path from the dist folder."""
        manifest = from_json(Manifest, dist_files[PLAYBOOK_FILE])
        self.settings = manifest.settings
        self._whole: dict[str, Document] = {}
        always = json.loads(dist_files[manifest.always]) if manifest.always else {}
        self.always, self._prefix_length = self._contents(always), always.get("prefix", 0)
        self.activities = [
            Activity(route, self._contents(json.loads(dist_files[route.path])))
            for route in manifest.activities
        ]
        everything = (self.always, *(activity.contents for activity in self.activities))
        self.documents = {one.id: one for contents in everything for one in contents.documents}
        self._tools_differ = any(one.agent_tools for one in self.documents.values())
        self._shares: dict[str, _Share] = {}
        self._pieces: dict[tuple[str, str], Sequence[Passage]] = {}

    @property
    def on_demand(self) -> bool:
        return self.settings.scoped_rules == "on-demand"

    def prefix(self, tool: str) -> Sequence[Passage]:
        return self._share(tool).prefix

    def scoped(self, tool: str) -> Mapping[str, tuple[str, ...]]:
        """The globs of each `always` document that this tool gets only for some paths."""
        return self._share(tool).scoped

    def rule(self, id: str, tool: str) -> Sequence[Passage]:
        """A scoped document, with what it requires."""
        return self._piece(self.always, id, tool)

    def own(self, activity: Activity, tool: str) -> Sequence[Passage]:
        """What an activity adds to the prefix and the scoped documents."""
        return self._piece(activity.contents, activity.entry.id, tool)

    def _piece(self, contents: Contents, id: str, tool: str) -> Sequence[Passage]:
        tool = tool if self._tools_differ else ""
        if (id, tool) not in self._pieces:
            share = self._share(tool)
            self._pieces[id, tool] = without(contents.passages([id], tool, share.ends), share.held)
        return self._pieces[id, tool]

    def _share(self, tool: str) -> _Share:
        tool = tool if self._tools_differ else ""
        if tool not in self._shares:
            bundle = self.always.bundle(range(len(self.always.documents)), self._prefix_length)
            prefix = [
                one
                for one in select_text([bundle], Context(paths=Paths(), tool=tool)).passages
                if one.in_prefix
            ]
            whole = {passage.id for passage in prefix if not passage.excerpt}
            scoped = {
                one.id: one.applies_to
                for one in bundle.documents
                if one.always and one.applies_to and one.id not in whole and is_for(one, tool)
            }
            self._shares[tool] = _Share(prefix, held_by(prefix), scoped, {*whole, *scoped})
        return self._shares[tool]

    def _contents(self, bundle: dict[str, Any]) -> Contents:
        requires = {id: tuple(references) for id, references in bundle.get("requires", {}).items()}
        return Contents([self._document(one) for one in bundle.get("documents", ())], requires)

    def _document(self, data: dict[str, Any]) -> Document:
        """A whole document is the same in every bundle, and is held once: hundreds may be `always`."""
        if data["excerpt"]:
            return read_record(Document, data)
        if data["id"] not in self._whole:
            self._whole[data["id"]] = read_record(Document, data)
        return self._whole[data["id"]]


def is_for(document: Document, tool: str) -> bool:
    return not document.agent_tools or tool in document.agent_tools


def held_by(passages: Iterable[Passage]) -> Held:
    held: dict[str, frozenset[str | None]] = {}
    for passage in passages:
        held[passage.id] = held.get(passage.id, frozenset()) | {part.slug for part in passage.parts}
    return held


def without(passages: Iterable[Passage], held: Held) -> list[Passage]:
    rest = []
    for passage in passages:
        if passage.id not in held:
            rest.append(passage)
        elif parts := tuple(part for part in passage.parts if part.slug not in held[passage.id]):
            rest.append(replace(passage, parts=parts, continued=True))
    return rest


class Readers(NamedTuple):
    """The tools that read one file, by its name or through a link."""

    served: tuple[Tool, ...]  # those that are exported to, which must find all their text in it
    all: tuple[Tool, ...]


class Texts:
    """Passages as Markdown. One may go into hundreds of skills, so each is worked out once."""

    def __init__(self, catalog: Catalog) -> None:
        self.catalog = catalog
        self._bodies: dict[tuple[Part, ...], str] = {}
        self._made: dict[tuple[Passage, tuple[str, ...], tuple[Escape, ...]], str] = {}

    def in_entry(self, passages: Iterable[Passage], tools: Sequence[Tool]) -> list[str]:
        return [self.text(one, tools, self._entry_escapes(one, tools)) for one in passages]

    def text(self, passage: Passage, tools: Sequence[Tool], escapes: Iterable[Escape]) -> str:
        """Where `tools` share the file and the document is not for all of them, its first line says so."""
        document = self.catalog.documents[passage.id]
        only = () if all(is_for(document, tool.name) for tool in tools) else document.agent_tools
        key = passage, only, tuple(dict.fromkeys(escapes))
        if (text := self._made.get(key)) is None:
            remarks = [f"only for {', '.join(only)}"] if only else []
            if (lines := self._bodies.get(passage.parts)) is None:
                self._bodies[passage.parts] = lines = "".join(body(passage))
            text = trimmed(f"{heading_line(passage, *remarks)}\n\n{lines}")
            self._made[key] = text = escaped(text, key[2])
        return text

    def _entry_escapes(self, passage: Passage, tools: Sequence[Tool]) -> list[Escape]:
        meant = written_for(self.catalog.documents[passage.id])
        return [one for tool in tools if tool.name not in meant for one in tool.entry_escapes]


def escaped(text: str, escapes: Iterable[Escape]) -> str:
    for one in escapes:
        text = one.apply(text)
    return text
