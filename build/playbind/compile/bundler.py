"""Plan bundles: which documents each holds, and playbook.json, which names the bundles."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from unicodedata import normalize

from playbind.base.diagnostics import Diagnostic, Place, error, warning
from playbind.base.fingerprint import digest
from playbind.base.globs import BadGlob, path_matches
from playbind.base.vocabulary import ALWAYS_FILE, ENTRY_FOLDERS, FORMAT, GENERATOR
from playbind.compile.calls import domain_diagnostics
from playbind.compile.encoding import DocumentSpec
from playbind.compile.graph import Graph
from playbind.compile.links import Links
from playbind.compile.order import Inclusion, plan_bundle, plan_head
from playbind.compile.tree import Json, document_json
from playbind.format.document import Document
from playbind.format.front_matter.keys import bundle_fields
from playbind.format.info import DocumentInfo
from playbind.format.markdown.outline import slugify

DEFAULT_RETRIES = 2
DEFAULT_CHECK_TIMEOUT = 600

_LEAVES_ROOT = re.compile(r"^!?(?:~|[A-Za-z]:)[/\\]|(?:^!?|[/\\{,])\.\.(?:$|[/\\},])")


def task_fields(graph: Graph, task: Document) -> tuple[Json, list[Diagnostic]]:
    values = task.front_matter.values
    scope = {key: [_entry(typed) for typed in values.get(key, ())] for key in ("writable", "read_only")}
    fields: Json = {
        "contract": {
            **scope,
            "checks": values.get("checks", []),
            "retries": values.get("retries", DEFAULT_RETRIES),
            "check_timeout": values.get("check_timeout", DEFAULT_CHECK_TIMEOUT),
        }
    }
    slug = slugify(graph.settings.task_heading("escalation"))
    if slug in task.headings:
        fields["escalation"] = slug
    return fields, [problem for key, entries in scope.items() for problem in _glob_errors(task, key, entries)]


def _entry(typed: str | Json) -> Json:
    entry = {"path": typed} if isinstance(typed, str) else typed
    return entry | {"path": normalize("NFC", entry["path"])}


def _glob_errors(task: Document, key: str, entries: list[Json]) -> Iterator[Diagnostic]:
    for index, entry in enumerate(entries):
        glob, place = entry["path"], task.front_matter.place(key, index, "path")
        if _LEAVES_ROOT.search(glob):
            remedy = 'write it from the project root, without ".."; nothing outside the root may change'
            yield error("unsafe-path", place, f'"{glob}" is not a path inside the project', remedy)
        try:
            path_matches([glob], "any", anchored=True)
        except BadGlob as problem:
            yield error("bad-glob", place, f'"{glob}" {problem}', "write a simpler glob")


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
            document.layer,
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
            return task_fields(self.graph, self.graph.documents[entry.id])
        from playbind.compile.workflows import workflow_fields

        return workflow_fields(self.graph, self.graph.documents[entry.id])


_RUNTIME_SETTINGS = (
    "dist",
    "precedence",
    "project",
    "reply_limit",
    "conversation_days",
    "run_days",
    "router_limit",
)


def manifest_json(graph: Graph) -> Json:
    routes: dict[str, list[Json]] = {folder: [] for folder in ENTRY_FOLDERS.values()}
    for (kind, name), entry in graph.entries.items():
        route: Json = {"name": name, "description": entry.description, "path": bundle_path(entry)}
        route |= bundle_fields(entry.front_matter.values | {"on_request": entry.on_request}, "route")
        routes[ENTRY_FOLDERS[kind]].append(route)
    settings = {
        key: value for key in _RUNTIME_SETTINGS if (value := getattr(graph.settings, key)) is not None
    }
    if graph.settings.scoped_rules != "all":
        settings["scoped_rules"] = graph.settings.scoped_rules
    always = (
        {"always": ALWAYS_FILE}
        if any(document.always or document.has_checks for document in graph.index.values())
        else {}
    )
    return {"generator": GENERATOR, "format": FORMAT, **routes, **always, "settings": settings}


def nothing_to_deliver(graph: Graph) -> Diagnostic:
    return warning(
        "no-activities",
        Place(graph.settings.content, width=0),
        "no document is an activity or `always`, so an agent would receive nothing",
        "put `always: true`, or `kind: activity` and a `description`, in the front matter of one",
    )
