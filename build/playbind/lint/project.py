"""What a rule about the whole project is given."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from typing import Any, TypeVar

from playbind.compiler.calls import select_in
from playbind.compiler.graph import Graph
from playbind.compiler.order import Head, Inclusion
from playbind.compiler.tree import document_json
from playbind.config import Settings
from playbind.config.fingerprint import digest
from playbind.lint.cache import LintCache
from playbind.lint.page import Page
from playbind.lint.tree import Tree
from playbind.render.select import Context
from playbind.source.info import DocumentInfo
from playbind.workspace.scan import Source
from playbind.workspace.workers import map_sources
from playbind.workspace.workspace import Workspace

Value = TypeVar("Value")


@dataclass(frozen=True)
class Project:
    """Its graph may have errors, so a rule counts on nothing that they break."""

    workspace: Workspace
    tree: Tree
    cache: LintCache
    today: date
    stale_days: int
    unknown_files: Mapping[str, Sequence[str]]  # by path, the tools that read it
    results: dict[str, Any] = field(default_factory=dict)  # those that this run has used

    @cached_property
    def graph(self) -> Graph:
        return self.workspace.graph

    @property
    def head(self) -> Head:
        return self.workspace.bundler.head

    @property
    def documents(self) -> Iterable[DocumentInfo]:
        return self.graph.index.values()

    def of_kind(self, kind: str) -> Iterator[DocumentInfo]:
        return (document for document in self.documents if document.kind == kind)

    @cached_property
    def by_source(self) -> dict[str, DocumentInfo]:
        return {document.source: document for document in self.documents}

    @cached_property
    def reached(self) -> dict[str, set[str | None]]:
        """All that any call can get: one may name every path, and come from a tool that gets everything."""
        roots = [document.id for document in self.documents if document.is_entry or document.always]
        # Most edits change no requirement.
        inputs, wanted = self.cache.unsaved.get("reached", (None, {}))
        if inputs != (roots, self.graph.requires):
            choice = select_in(self.graph, Context(roots))
            wanted = {id: choice.slugs(id) for id in choice.reasons}
            self.cache.unsaved["reached"] = (roots, self.graph.requires), wanted
        return dict(wanted)

    def facts(self, fact: Callable[..., Value], ids: Iterable[str], *arguments: object) -> dict[str, Value]:
        """By id, `fact(page, *arguments)`. Each is cached with its document, and must depend on no other."""
        name, records, sources = fact_name(fact, *arguments), self.cache.records, self.workspace.scan.sources
        known = {id: records[id].facts for id in ids}
        if missing := [id for id, facts in known.items() if name not in facts]:
            jobs = [(sources[id], (fact, self.graph.settings, arguments)) for id in missing]
            values = map_sources(_work_out, jobs, "Linting", self.workspace.progress)
            for id, value in zip(missing, values, strict=True):
                known[id][name] = value
            self.cache.news += len(missing)
        return {id: facts[name] for id, facts in known.items()}

    def fact(self, fact: Callable[..., Value], id: str, *arguments: object) -> Value:
        return self.facts(fact, [id], *arguments)[id]

    def remember(self, inputs: object, work: Callable[[], Value]) -> Value:
        """What `work` gave in the last run. `inputs` are a name for it, and all that it depends on."""
        key = digest(ascii(inputs).encode())[:32]
        if key not in self.cache.results:
            self.cache.results[key] = work()
            self.cache.news += 1
        value: Value = self.results.setdefault(key, self.cache.results[key])
        return value

    def tokens(self, inclusion: Inclusion) -> int:
        """The estimate that a bundle gives for it."""
        spec = self.workspace.bundler.spec(inclusion)
        return self.fact(_tokens, spec.id, spec.slugs, spec.bundled_links)


def fact_name(fact: Callable[..., object], *arguments: object) -> str:
    return f"{fact.__module__.rpartition('.')[2]}.{fact.__name__}{ascii(arguments) if arguments else ''}"


def _work_out(source: Source, job: tuple[Callable[..., Value], Settings, tuple[object, ...]]) -> Value:
    (fact, settings, arguments), document = job, source.parsed[0]
    assert document, "the index holds only what can be parsed"
    return fact(Page(document, settings), *arguments)


def _tokens(page: Page, slugs: Sequence[str] | None, bundled_links: Sequence[str]) -> int:
    return int(document_json(page.document, slugs, bundled_links)["tokens"])
