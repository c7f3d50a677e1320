"""Plan every bundle, and encode those that the dist folder lacks.

No record of dependencies is stored: each process plans every bundle. What is reused is a document's JSON,
under the digest of all that it depends on. It is cut from a bundle that is still intact.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple
from unicodedata import normalize

from playbind.base.diagnostics import Diagnostic, error
from playbind.base.fingerprint import digest
from playbind.base.globs import BadGlob, path_matches
from playbind.base.vocabulary import ALWAYS_FILE, ENTRY_FOLDERS, FORMAT, GENERATOR, PLAYBOOK_FILE
from playbind.compile.cache import Built
from playbind.compile.encoding import (
    DocumentSpec,
    EncodedDocument,
    Json,
    document_json,
    encode_document,
    encode_fields,
    join_bundle,
    split_bundle,
)
from playbind.compile.graph import Graph
from playbind.compile.index import write_entry
from playbind.compile.links import Links
from playbind.compile.order import Inclusion, domain_diagnostics, plan_bundle, plan_head
from playbind.compile.report import Progress
from playbind.compile.scan import Source
from playbind.compile.workers import map_sources
from playbind.format.document import Document
from playbind.format.encoding import to_json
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
Contracts = Mapping[str, tuple[Json, list[Diagnostic]]]


def bundle_path(entry: DocumentInfo | None) -> str:
    """Relative to the dist folder. With no entry point, that of the `always` documents."""
    return f"{ENTRY_FOLDERS[entry.kind]}/{entry.name}.json" if entry else ALWAYS_FILE


class Bundler:
    """Holds what the bundles of one graph share."""

    def __init__(self, graph: Graph, known: Contracts | None = None) -> None:
        """`known` are the `contracts` of an earlier bundler, under the same settings."""
        self.graph = graph
        self.head = plan_head(graph)
        self.contracts: dict[str, tuple[Json, list[Diagnostic]]] = {}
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
        key: getattr(graph.settings, key)
        for key in _RUNTIME_SETTINGS
        if getattr(graph.settings, key) is not None
    }
    if graph.settings.scoped_rules != "all":
        settings["scoped_rules"] = graph.settings.scoped_rules
    manifest: Json = {"generator": GENERATOR, "format": FORMAT, **routes}
    if any(document.always or document.has_checks for document in graph.index.values()):
        manifest["always"] = ALWAYS_FILE
    return manifest | {"settings": settings}


Encoded = dict[str, EncodedDocument]  # by the key of its spec


class Plan(NamedTuple):
    entry: DocumentInfo | None  # None for the file of the `always` documents
    fields: bytes
    specs: dict[str, DocumentSpec]  # by key, in the bundle's order
    key: str
    diagnostics: list[Diagnostic]


class Bundles(NamedTuple):
    """Paths are relative to the dist folder. The playbook is last, as it must be when publishing."""

    outputs: dict[str, Built]
    fresh: dict[str, bytes]  # of the outputs that were not intact and current


Planned = tuple[Graph, Mapping[str, Plan]]


def plan_bundles(bundler: Bundler, earlier: Planned | None, *, checked_only: bool = False) -> dict[str, Plan]:
    """With `checked_only`, just the bundles that can have a diagnostic, which is all that an editor needs."""
    plans, untouched = {}, _untouched(bundler.graph, *earlier) if earlier else {}
    for entry in (*bundler.graph.entries.values(), None):
        if checked_only and not _is_checked(entry):
            continue
        path = bundle_path(entry)
        if path in untouched:
            plans[path] = untouched[path]
            continue
        inclusions = bundler.plan(entry)
        if inclusions:
            fields, diagnostics = bundler.fields(entry, inclusions)
            start = encode_fields(fields)
            specs = {spec_key(spec): spec for spec in map(bundler.spec, inclusions)}
            plans[path] = Plan(entry, start, specs, digest(start + "".join(specs).encode()), diagnostics)
    return plans


def _untouched(graph: Graph, earlier: Graph, plans: Mapping[str, Plan]) -> dict[str, Plan]:
    """After edits to bodies alone, the activities that hold none of those documents."""
    if graph.requires is not earlier.requires:
        return {}
    edited = {id for id, document in graph.index.items() if document.hash != earlier.index[id].hash}
    return {
        path: plan
        for path, plan in plans.items()
        if plan.entry and plan.entry.kind == "activity"
        if edited.isdisjoint([spec.id for spec in plan.specs.values()])
    }


def _is_checked(entry: DocumentInfo | None) -> bool:
    if entry is None:
        return False
    return entry.kind != "activity" or not {"budget", "domains"}.isdisjoint(entry.front_matter.values)


def index_sources(sources: Iterable[Source], progress: Progress, *, encode: bool) -> Encoded:
    """Gives an index line to each source that lacks one. With `encode`, returns the JSON made on the way."""
    jobs = [(source, encode) for source in sources if not source.index_line]
    encoded: Encoded = {}
    for (source, _), (line, made) in zip(jobs, map_sources(_index, jobs, "Parsing", progress), strict=True):
        source.index_line = line
        encoded |= made
    return encoded


def encode_specs(
    sources: Mapping[str, Source], specs: Mapping[str, DocumentSpec], progress: Progress
) -> Encoded:
    by_id: dict[str, dict[str, DocumentSpec]] = {}
    for key, spec in specs.items():
        by_id.setdefault(spec.id, {})[key] = spec
    jobs = [(sources[id], own) for id, own in by_id.items()]
    encoded: Encoded = {}
    for documents in map_sources(_encode, jobs, "Compiling", progress):
        encoded |= documents
    return encoded


def encode_bundles(
    bundler: Bundler,
    plans: Mapping[str, Plan],
    intact: Mapping[str, Built],
    encoded: Encoded,
    read: Callable[[str, Built], bytes],
    encode: Callable[[Mapping[str, DocumentSpec]], Encoded],
) -> Bundles:
    """`read` gives the bytes of an `intact` file. `encoded` is used up."""
    stale = {path: plan for path, plan in plans.items() if path not in intact or intact[path].key != plan.key}
    needed = {key: spec for plan in stale.values() for key, spec in plan.specs.items()}
    wanted = needed.keys() - encoded.keys()
    for path, built in intact.items():
        if wanted and not wanted.isdisjoint(built.documents):
            encoded.update(zip(built.documents, split_bundle(read(path, built), built.tokens), strict=True))
            wanted.difference_update(built.documents)
    encoded |= encode({key: spec for key, spec in needed.items() if key in wanted})

    outputs, fresh = {}, {}
    last_use = {key: path for path, plan in stale.items() for key in plan.specs}
    for path, plan in plans.items():
        if path in stale:
            # Letting each document go after its last use keeps one copy of the output in memory, not two.
            own = [encoded.pop(key) if last_use[key] == path else encoded[key] for key in plan.specs]
            fresh[path] = join_bundle(plan.fields, own)
            outputs[path] = Built(
                plan.key, digest(fresh[path]), list(plan.specs), [document.tokens for document in own]
            )
        else:
            outputs[path] = intact[path]
    encoded.clear()

    playbook = to_json(manifest_json(bundler.graph))
    old = intact.get(PLAYBOOK_FILE)
    if old and old.digest == digest(playbook):
        outputs[PLAYBOOK_FILE] = old
    else:
        fresh[PLAYBOOK_FILE], outputs[PLAYBOOK_FILE] = playbook, Built("", digest(playbook), [], [])
    return Bundles(outputs, fresh)


@lru_cache(maxsize=50_000)  # `watch` plans every bundle after a change to any front matter
def spec_key(spec: DocumentSpec) -> str:
    return digest(ascii(tuple(spec)).encode())[:32]


def _index(source: Source, encode: bool) -> tuple[bytes, Encoded]:
    """Most documents are delivered whole, with every link kept. Encoding that now saves a second parse."""
    document = source.parsed[0]
    specs = (
        [DocumentSpec(document.id, document.source, document.hash, layer=document.layer)]
        if document and encode
        else []
    )
    return write_entry(*source.parsed), _encode(source, {spec_key(spec): spec for spec in specs})


def _encode(source: Source, specs: Mapping[str, DocumentSpec]) -> Encoded:
    document = source.parsed[0]
    return {key: encode_document(document, spec) for key, spec in specs.items()} if document else {}
