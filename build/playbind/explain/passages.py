"""What an agent receives of each inclusion, worked out once however many bundles hold it."""

from typing import NamedTuple

import pydantic_core

from playbind.compiler.bundle import Bundler
from playbind.compiler.encoding import DocumentSpec
from playbind.compiler.order import Inclusion
from playbind.model import bundle as formats
from playbind.model.validation import from_json
from playbind.render.select import Passage, continuation, passage_of
from playbind.source.info import DocumentInfo


class Delivered(NamedTuple):
    specs: tuple[DocumentSpec, ...]  # all that the rest depends on
    inclusion: Inclusion
    tokens: int
    json: bytes
    passage: Passage | None  # None where nothing is left to read


class Passages:
    def __init__(self, bundler: Bundler, earlier: "Passages | None" = None) -> None:
        """What has not changed since `earlier`, which may be of another graph, is taken from there."""
        self.bundler = bundler
        self._prefix = {inclusion.id: inclusion for inclusion in bundler.head.prefix}
        self._earlier = earlier._known if earlier else {}
        self._known: dict[tuple[DocumentSpec, ...], Delivered] = {}

    def of_bundle(self, entry: DocumentInfo | None) -> list[Delivered]:
        """One for each entry of the bundle, in reading order."""
        plan = self.bundler.plan(entry)
        return [self.of(*dict.fromkeys((self._prefix.get(one.id, one), one))) for one in plan]

    def of(self, *inclusions: Inclusion) -> Delivered:
        """The last of `inclusions`. One before it is the excerpt of that document in the prefix."""
        specs = tuple(map(self.bundler.spec, inclusions))
        if specs not in self._known:
            self._known[specs] = self._earlier.get(specs) or self._deliver(specs, inclusions)
        return self._known[specs]

    def _deliver(self, specs: tuple[DocumentSpec, ...], inclusions: tuple[Inclusion, ...]) -> Delivered:
        encoded = [pydantic_core.to_json(self.bundler.document(inclusion)) for inclusion in inclusions]
        documents = tuple(from_json(formats.Document, data) for data in encoded)
        passage = passage_of(documents[-1], {None}, in_prefix=False)
        if len(documents) > 1:
            passage = continuation(passage, passage_of(documents[0], {None}, in_prefix=True))
        return Delivered(
            specs, inclusions[-1], documents[-1].tokens, encoded[-1], passage if passage.has_text else None
        )
