"""Plan bundles: which documents each holds, and what it says besides."""

from collections.abc import Sequence
from functools import lru_cache

from playbind.compiler.calls import domain_diagnostics
from playbind.compiler.encoding import DocumentSpec
from playbind.compiler.graph import Graph
from playbind.compiler.links import Links
from playbind.compiler.order import Inclusion, plan_bundle, plan_head
from playbind.compiler.tree import Json, document_json
from playbind.config.fingerprint import digest
from playbind.diagnostics import Diagnostic
from playbind.model.vocabulary import ALWAYS_FILE, ENTRY_FOLDERS, FORMAT, GENERATOR
from playbind.source.info import DocumentInfo

# The fields that only a task or a workflow has, by the digest of all that they depend on.
Contracts = dict[str, tuple[Json, list[Diagnostic]]]


def bundle_path(entry: DocumentInfo | None) -> str:
    """Relative to the dist folder. With no entry point, that of the `always` documents."""
    return f"{ENTRY_FOLDERS[entry.kind]}/{entry.name}.json" if entry else ALWAYS_FILE


class Bundler:
    """Holds what the bundles of one graph share."""

    def __init__(self, graph: Graph, known: Contracts | None = None) -> None:
        """`known` are the `contracts` of an earlier bundler, under the same settings."""
        self.graph = graph
        self.head = plan_head(graph)
        self.contracts: Contracts = {}
        self._known = known or {}
        self._links = Links(graph, self.head)
        # Bounded, so that memory does not grow with documents that only one bundle holds.
        self.document = lru_cache(maxsize=len(self.head.prefix) + 256)(self._document)

    def plan(self, entry: DocumentInfo | None) -> tuple[Inclusion, ...]:
        return plan_bundle(self.graph, self.head, entry)

    def fields(self, entry: DocumentInfo | None, plan: Sequence[Inclusion]) -> tuple[Json, list[Diagnostic]]:
        """All of a bundle but its documents, and all of its diagnostics but the budget's."""
        fields: Json = {"generator": GENERATOR, "format": FORMAT}
        diagnostics: list[Diagnostic] = []
        if entry:
            contract, own = self.contract(entry)
            fields |= {"kind": entry.kind, "name": entry.name, "description": entry.description, **contract}
            diagnostics = [*own, *domain_diagnostics(self.graph, entry, plan)]
        requires = self.graph.requires
        fields["prefix"] = len(self.head.prefix)
        fields["requires"] = {
            id: list(dict.fromkeys(map(str, requires[id]))) for id, _ in plan if requires[id]
        }
        return fields, diagnostics

    def contract(self, entry: DocumentInfo) -> tuple[Json, list[Diagnostic]]:
        """A task's contract or a workflow's steps. The code that checks them is slow to import."""
        if entry.kind == "activity":
            return {}, []
        key = digest(ascii((entry.source, entry.hash, self.graph.requires[entry.id])).encode())
        if key not in self.contracts:
            self.contracts[key] = self._known.get(key) or self._compile_contract(entry)
        return self.contracts[key]

    def spec(self, inclusion: Inclusion) -> DocumentSpec:
        document = self.graph.index[inclusion.id]
        links = self._links.bundled(document) if document.linked_sources else ()
        moved = self._links.moved(document) if document.linked_sources else ()
        inherited = self.graph.packages.inherited.get(document.id, "")
        implied_always = document.id in self.graph.implied_always
        return DocumentSpec(
            document.id,
            document.source,
            document.hash,
            inclusion.slugs,
            links,
            moved,
            inherited,
            implied_always,
        )

    def tokens(self, inclusion: Inclusion) -> int:
        """The estimate that a bundle gives for it."""
        return int(self.document(inclusion)["tokens"])

    def _document(self, inclusion: Inclusion) -> Json:
        document = self.graph.documents[inclusion.id]
        return document_json(
            document, inclusion.slugs, self._links.bundled(document), self._links.moved(document)
        )

    def _compile_contract(self, entry: DocumentInfo) -> tuple[Json, list[Diagnostic]]:
        if entry.kind == "task":
            from playbind.compiler.tasks import task_fields

            return task_fields(self.graph, self.graph.documents[entry.id])
        from playbind.compiler.workflows import workflow_fields

        return workflow_fields(self.graph, self.graph.documents[entry.id])
