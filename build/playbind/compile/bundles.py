"""Plan every bundle, and encode those that the dist folder lacks. A cold build finds none there.

No record of dependencies is stored: each process plans every bundle. What is reused is a document's JSON,
under the digest of all that it depends on. It is cut from a bundle that is still intact.
"""

from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from typing import NamedTuple

from playbind.base.diagnostics import Diagnostic
from playbind.base.fingerprint import digest
from playbind.base.vocabulary import PLAYBOOK_FILE
from playbind.compile.bundler import Bundler, bundle_path, manifest_json
from playbind.compile.cache import Built
from playbind.compile.encoding import (
    DocumentSpec,
    EncodedDocument,
    encode_document,
    encode_fields,
    join_bundle,
    split_bundle,
)
from playbind.compile.graph import Graph
from playbind.compile.report import Progress
from playbind.compile.scan import Source, write_entry
from playbind.compile.workers import map_sources
from playbind.format.encoding import to_json
from playbind.format.info import DocumentInfo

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
        if (path := bundle_path(entry)) in untouched:
            plans[path] = untouched[path]
        elif inclusions := bundler.plan(entry):
            fields, found = bundler.fields(entry, inclusions)
            start = encode_fields(fields)
            specs = {_key(spec): spec for spec in map(bundler.spec, inclusions)}
            plans[path] = Plan(entry, start, specs, digest(start + "".join(specs).encode()), found)
    return plans


def _untouched(graph: Graph, earlier: Graph, plans: Mapping[str, Plan]) -> dict[str, Plan]:
    """After edits to bodies alone, the activities that hold none of those documents."""
    if graph.requires is not earlier.requires:
        return {}
    edited = {id for id, one in graph.index.items() if one.hash != earlier.index[id].hash}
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
    return {
        key: one for made in map_sources(_encode, jobs, "Compiling", progress) for key, one in made.items()
    }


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
                plan.key, digest(fresh[path]), list(plan.specs), [one.tokens for one in own]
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
def _key(spec: DocumentSpec) -> str:
    return digest(ascii(tuple(spec)).encode())[:32]


def _index(source: Source, encode: bool) -> tuple[bytes, Encoded]:
    """Most documents are delivered whole, with every link kept. Encoding that now saves a second parse."""
    document = source.parsed[0]
    specs = (
        [DocumentSpec(document.id, document.source, document.hash, layer=document.layer)]
        if document and encode
        else []
    )
    return write_entry(*source.parsed), _encode(source, {_key(spec): spec for spec in specs})


def _encode(source: Source, specs: Mapping[str, DocumentSpec]) -> Encoded:
    document = source.parsed[0]
    return {key: encode_document(document, spec) for key, spec in specs.items()} if document else {}
