"""What calls get and cost, from the code that answers `playbind get`, over bundles in memory."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import asdict
from functools import cache, lru_cache, partial
from typing import NamedTuple

from playbind.author.diff import Delivered, Passages
from playbind.author.drawing import DrawnStep, steps_of
from playbind.author.lint.tree import Tree
from playbind.base.diagnostics import PlaybindError
from playbind.base.files import Files
from playbind.base.globs import BadGlob, FileIndex
from playbind.base.repository import Ignored
from playbind.compile.encoding import Json
from playbind.compile.order import Inclusion, context_of, gather, inclusion_of, select_in
from playbind.compile.references import Requirement
from playbind.deliver.paths import Paths, read_paths, without_paths
from playbind.deliver.select import Choice, Context, PassageCache, Selection, select_text
from playbind.deliver.text import body, render
from playbind.deliver.tokens import estimate_tokens
from playbind.format import bundle as formats
from playbind.format.document import DocumentInfo
from playbind.format.models import from_json

# The id of the bundle that a call with no activity gets. No document can have it.
ALWAYS_ID = "/"


class _PlannedBundle(NamedTuple):
    fields: Json
    deliveries: list[Delivered]


class Calls:
    """It keeps nothing of the workspace, so any thread may ask it while the sources are read again."""

    def __init__(self, passages: Passages) -> None:
        graph = passages.bundler.graph
        self.settings = graph.settings
        self._plans = {"": _plan(passages, None)} | {
            name: _plan(passages, entry)
            for (kind, name), entry in graph.entries.items()
            if kind == "activity"
        }
        self._passages: PassageCache = {}
        self._document = cache(partial(from_json, formats.Document))
        self._bundle = cache(self._assemble)

    @property
    def activities(self) -> list[str]:
        """With "" for none."""
        return list(self._plans)

    def globs(self, activity: str) -> set[tuple[str, ...]]:
        """Each `applies_to` that decides what a call for this activity gets."""
        return {document.applies_to for document in self._bundle(activity).documents if document.applies_to}

    def paths(self, typed: Sequence[str]) -> Paths | None:
        if not typed:
            return without_paths(self.settings.scoped_rules)
        return read_paths(self.settings.root, typed, on_demand=self.settings.scoped_rules == "on-demand")

    def select(self, activity: str, paths: Paths | None, tool: str | None) -> Selection:
        return select_text([self._bundle(activity)], Context(paths=paths, tool=tool), self._passages)

    def reply(self, activity: str, paths: Paths | None, tool: str | None) -> Json:
        """`text` is cut before each document, so that a saved page can hold each piece once."""
        selection = self.select(activity, paths, tool)
        text = render(selection, self.settings.precedence)
        inclusions = [
            {
                "id": passage.id,
                "slugs": [part.slug for part in passage.parts if part.slug] if passage.excerpt else None,
                "tokens": estimate_tokens("".join(body(passage))),
                "prefix": passage.in_prefix,
            }
            for passage in selection.passages
        ]
        return {
            "text": list(filter(None, re.split(r"(?m)^(?==== )", text))),
            "tokens": estimate_tokens(text),
            "inclusions": inclusions,
            "left_out": self._left_out(activity, selection.choice),
        }

    def _left_out(self, activity: str, choice: Choice) -> list[Json]:
        rows = []
        for _, (id, slugs), tokens, _, _ in self._plan(activity).deliveries:
            if id not in choice.reasons:
                cause = choice.left_out.get(id, "requirer")
                rows.append({"id": id, "slugs": slugs, "tokens": tokens, "cause": cause})
        return rows

    def _plan(self, activity: str) -> _PlannedBundle:
        if activity not in self._plans:
            raise PlaybindError("unknown-activity", f'no activity is called "{activity}"', "choose another")
        return self._plans[activity]

    def _assemble(self, activity: str) -> formats.AlwaysBundle:
        plan = self._plan(activity)
        documents = tuple(self._document(delivered.json) for delivered in plan.deliveries)
        model = formats.Bundle if activity else formats.AlwaysBundle
        # Unchecked, since the page also shows content with errors.
        return model(**plan.fields, documents=documents)


def _plan(passages: Passages, entry: DocumentInfo | None) -> _PlannedBundle:
    bundler = passages.bundler
    return _PlannedBundle(bundler.fields(entry, bundler.plan(entry)), passages.of_bundle(entry))


def bundle_json(passages: Passages, entry: DocumentInfo | None) -> Json:
    """With no entry point, of the `always` documents."""
    bundler = passages.bundler
    if entry is None:
        about: Json = {"id": ALWAYS_ID, "kind": "always", "name": "No activity"}
    else:
        budget = entry.front_matter.values.get("budget")
        about = {"id": entry.id, "kind": entry.kind, "name": entry.name, "budget": budget}
    if entry and entry.kind == "workflow":
        steps = [_step(passages, entry, step) for step in steps_of(bundler.graph, entry)]
        return about | {"inclusions": _required(passages, entry, [Requirement(entry.id)]), "steps": steps}
    references = [entry.id] if entry else []
    return about | {"inclusions": _rows(passages, entry, bundler.plan(entry), references)}


def _step(passages: Passages, workflow: DocumentInfo, step: DrawnStep) -> Json:
    requirements = [
        requirement
        for requirement in passages.bundler.graph.requires[workflow.id]
        if requirement.pointer[0] != "steps" or requirement.pointer[1] == step.name
    ]
    inclusions = _required(passages, workflow, requirements) if step.type != "call" else []
    return asdict(step) | {"inclusions": inclusions}


def _required(passages: Passages, workflow: DocumentInfo, requirements: Sequence[Requirement]) -> list[Json]:
    """A workflow's steps get only the system rules and what they require."""
    system = select_in(passages.bundler.graph, Context(required_only=True, system_rules=True))
    requirements = [*(Requirement(id, slug) for id in system.rest for slug in system.rest[id]), *requirements]
    plan = gather(passages.bundler.graph, requirements)
    return _rows(passages, workflow, plan, map(str, requirements))


def _rows(
    passages: Passages,
    entry: DocumentInfo | None,
    plan: Sequence[Inclusion],
    references: Iterable[str],
) -> list[Json]:
    """`comes` is false for a document that only a call with matching paths gets."""
    graph = passages.bundler.graph
    context = context_of(graph, entry)._replace(required=list(references))
    choice = select_in(graph, context, (id for id, _ in plan))
    prefix = 0 if context.required_only else len(passages.bundler.head.prefix)
    rows, counted = [], dict[str, int]()
    for at, inclusion in enumerate(plan):
        id = inclusion.id
        comes = at < prefix or id in choice.rest
        if comes and at >= prefix:  # a rule for other paths may require more of it
            inclusion = inclusion_of(graph.index[id], choice.slugs(id))
        tokens = passages.of(inclusion).tokens
        if comes:  # a second row counts only what it adds to the first
            tokens -= counted.get(id, 0)
            counted[id] = tokens
        rows.append({**inclusion._asdict(), "tokens": tokens, "prefix": at < prefix, "comes": comes})
    return rows


def repository_files(files: Files) -> tuple[str, ...]:
    """Sorted, without links, what git ignores, and names that cannot be shown."""
    tree, ignored = Tree(files), Ignored(files.root)
    return tuple(
        path
        for path in tree.files
        if path.isprintable() and path not in ignored and files.kind(tree.stored(path)) == "file"
    )


def group_by_rules(paths: Sequence[str], globs: Iterable[tuple[str, ...]]) -> list[list[str]]:
    """The files of a group match the same lists of globs, and get the same reply. `paths` are sorted."""
    return _groups(tuple(paths), frozenset(globs))


@lru_cache(maxsize=4)  # most saves change neither
def _groups(paths: tuple[str, ...], globs: frozenset[tuple[str, ...]]) -> list[list[str]]:
    matched: dict[str, list[int]] = {path: [] for path in paths}
    index = FileIndex(paths)
    for number, applies_to in enumerate(globs):
        with suppress(BadGlob):  # such a document comes for every file, so it tells none apart
            for path in index.matching(applies_to):
                matched[path].append(number)
    groups = defaultdict(list)
    for path, numbers in matched.items():
        groups[tuple(numbers)].append(path)
    return list(groups.values())
