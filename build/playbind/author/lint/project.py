"""What a rule about the whole project is given, and the cache behind it.

A cached value is made of JSON's types and diagnostics. Tuples come back from the disk as lists.
"""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

from playbind.author.lint.history import GitHistory
from playbind.author.lint.page import Page
from playbind.author.lint.tree import Tree
from playbind.base.diagnostics import Diagnostic, from_cache, to_cache
from playbind.base.settings import Settings
from playbind.compile.cache import read_cache_file, write_cache_file
from playbind.compile.encoding import document_json
from playbind.compile.graph import Graph
from playbind.compile.order import Head, Inclusion, select_in
from playbind.compile.scan import Source
from playbind.compile.workers import map_sources
from playbind.compile.workspace import Workspace
from playbind.deliver.select import Context
from playbind.format.document import DocumentInfo

_NAME = "lint"
# No id or name is empty, so an object with this key stands for a diagnostic.
_TAG = ""


class PageRecord(NamedTuple):
    """All that lint knows of one version of one document."""

    source: str
    digest: str
    is_readable: bool
    diagnostics: list[Diagnostic]
    silenced: list[str]  # the rules that say nothing of it
    example_lines: list[int]  # those that show what its checks forbid, of which no rule speaks
    facts: dict[str, Any]


@dataclass
class LintCache:
    """It holds for one set of settings."""

    records: dict[str, PageRecord] = field(default_factory=dict)  # by id
    states: dict[str, Any] = field(default_factory=dict)  # by rule, for one that updates its last answer
    unsaved: dict[str, Any] = field(default_factory=dict)  # what is quicker to make than to load
    news: int = 0  # how much has been worked out since it was loaded or saved

    @classmethod
    def load(cls, settings: Settings) -> "LintCache":
        body = read_cache_file(settings, _NAME)
        if body is None:
            return cls()
        records, states = json.loads(body, object_hook=_revive)
        return cls({id: PageRecord._make(row) for id, row in records.items()}, states)

    def save(self, settings: Settings) -> None:
        body = json.dumps(
            [self.records, self.states], default=lambda diagnostic: {_TAG: to_cache(diagnostic)}
        )
        write_cache_file(settings, _NAME, body.encode())
        self.news = 0


def _revive(value: dict[str, Any]) -> object:
    if _TAG in value:
        return from_cache(value[_TAG])
    return value


Value = TypeVar("Value")


@dataclass(frozen=True)
class Project:
    """Its graph may have errors, so a rule counts on nothing that they break.

    Where there is no playbook, `sources` are the agent tools' own files alone, and there is no graph.
    """

    workspace: Workspace
    settings: Settings
    sources: Mapping[str, Source]  # by id, those that can be parsed
    tree: Tree
    history: GitHistory
    cache: LintCache
    today: date
    stale_days: int
    unknown_files: Mapping[str, Sequence[str]]  # by path, the tools that read it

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
    def reached(self) -> dict[str, set[str | None]]:
        """All that any call can get: one may name every path, and come from a tool that gets everything."""
        roots = [info.id for info in self.documents if info.is_entry or info.always or info.has_checks]
        # Most edits change no requirement.
        inputs, wanted = self.cache.unsaved.get("reached", (None, {}))
        if inputs != (roots, self.graph.requires):
            choice = select_in(self.graph, Context(roots, any_moment=True))
            wanted = {id: choice.slugs(id) for id in choice.reasons}
            self.cache.unsaved["reached"] = (roots, self.graph.requires), wanted
        return dict(wanted)

    def facts(self, fact: Callable[..., Value], ids: Iterable[str], *arguments: object) -> dict[str, Value]:
        """By id, `fact(page, *arguments)`. Each is cached with its document, and must depend on no other."""
        name = fact_name(fact, *arguments)
        known = {id: self.cache.records[id].facts for id in ids}
        missing = [id for id, facts in known.items() if name not in facts]
        if missing:
            jobs = [(self.sources[id], (fact, arguments)) for id in missing]
            values = map_sources(_work_out, jobs, "Linting", self.workspace.progress)
            for id, value in zip(missing, values, strict=True):
                known[id][name] = value
            self.cache.news += len(missing)
        return {id: facts[name] for id, facts in known.items()}

    def fact(self, fact: Callable[..., Value], id: str, *arguments: object) -> Value:
        return self.facts(fact, [id], *arguments)[id]

    def tokens(self, inclusion: Inclusion) -> int:
        """The estimate that a bundle gives for it."""
        spec = self.workspace.bundler.spec(inclusion)
        return self.fact(_tokens, spec.id, spec.slugs, spec.bundled_links)


def fact_name(fact: Callable[..., object], *arguments: object) -> str:
    return f"{fact.__module__.rpartition('.')[2]}.{fact.__name__}{arguments!a}"


def _work_out(source: Source, job: tuple[Callable[..., Value], tuple[object, ...]]) -> Value:
    (fact, arguments), document = job, source.parsed[0]
    assert document, "the index holds only what can be parsed"
    return fact(Page(document), *arguments)


def _tokens(page: Page, slugs: Sequence[str] | None, bundled_links: Sequence[str]) -> int:
    return int(document_json(page.document, slugs, bundled_links)["tokens"])
