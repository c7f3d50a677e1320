"""What a call gets, from the code that answers `playbind get`, over bundles that are held in memory."""

import re
from collections.abc import Sequence
from functools import cache, partial
from typing import NamedTuple

from playbind.compiler.tree import Json
from playbind.diagnostics import PlaybindError
from playbind.explain.passages import Delivered, Passages
from playbind.model import bundle as formats
from playbind.model.validation import from_json
from playbind.render.paths import Paths, read_paths, without_paths
from playbind.render.select import Choice, Context, PassageCache, Selection, select_text
from playbind.render.text import body, render
from playbind.render.tokens import estimate_tokens
from playbind.source.info import DocumentInfo


class _Plan(NamedTuple):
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

    def _plan(self, activity: str) -> _Plan:
        if activity not in self._plans:
            raise PlaybindError("unknown-activity", f'no activity is called "{activity}"', "choose another")
        return self._plans[activity]

    def _assemble(self, activity: str) -> formats.AlwaysBundle:
        plan = self._plan(activity)
        documents = tuple(self._document(delivered.json) for delivered in plan.deliveries)
        model = formats.Bundle if activity else formats.AlwaysBundle
        # Unchecked, since the page also shows content with errors.
        return model(**plan.fields, documents=documents)


def _plan(passages: Passages, entry: DocumentInfo | None) -> _Plan:
    bundler = passages.bundler
    return _Plan(bundler.fields(entry, bundler.plan(entry))[0], passages.of_bundle(entry))
