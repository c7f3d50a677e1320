"""How two states of a playbook differ, in what their agents receive."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from playbind.compiler.bundle import Bundler
from playbind.compiler.calls import budgeted
from playbind.compiler.graph import Graph
from playbind.compiler.references import Origin
from playbind.explain.conditions import Conditions, conditions
from playbind.explain.passages import Passages
from playbind.render.text import body, heading_line
from playbind.source.info import DocumentInfo

Status = Literal["added", "removed", "changed"]

# These show as documents that come and go, or reach no agent.
_UNREPORTED_KEYS = {"kind", "name", "requires", "reviewed", "layer"}


@dataclass(frozen=True)
class DocumentChange:
    """`before` and `after` are estimated tokens, and 0 where the bundle lacks the document."""

    id: str
    status: Status
    before: int
    after: int
    package: str | None = None  # that it came from
    replaces: str | None = None  # the package's document in whose place it stands


@dataclass(frozen=True)
class BundleChange:
    kind: str
    name: str
    status: Status
    before: int
    after: int
    budget: int | None
    documents: tuple[DocumentChange, ...]
    also: tuple[str, ...]  # the entry point's changed keys, "reading order" and "precedence"
    over_budget: int = 0  # as a build counts it, which may leave out the rules for some paths


@dataclass(frozen=True)
class PackageChange:
    name: str
    before: Origin | None
    after: Origin | None


@dataclass(frozen=True)
class Difference:
    changes: tuple[BundleChange, ...]
    unchanged: int
    packages: tuple[PackageChange, ...] = ()


class _Held(NamedTuple):
    tokens: int = 0
    text: tuple[str, ...] = ()
    when: Conditions = frozenset()
    origin: tuple[str | None, str | None] = (None, None)  # as in a `DocumentChange`


class _State(NamedTuple):
    documents: dict[str, _Held]  # in reading order
    keys: dict[str, Any]
    precedence: tuple[str, ...]
    over_budget: int = 0


_ALWAYS = ("always", "documents")
_ABSENT = _State({}, {}, ())


def compare(before: Graph | None, after: Graph) -> Difference:
    """`before` is None where there was no project."""
    passages = Passages(Bundler(after))
    alone = not all(any(kind == "activity" for kind, _ in one.entries) for one in (before, after) if one)
    new = dict(_states(passages, alone))
    old = dict(_states(Passages(Bundler(before), passages), alone)) if before else {}
    names = sorted(old.keys() | new.keys())
    changes = [_change(*name, old.get(name, _ABSENT), new.get(name, _ABSENT)) for name in names]
    changed = tuple(change for change in changes if change.documents or change.also)
    was, now = before.packages.origins if before else {}, after.packages.origins
    packages = (PackageChange(name, was.get(name), now.get(name)) for name in sorted({*was, *now}))
    return Difference(
        changed, len(changes) - len(changed), tuple(one for one in packages if one.before != one.after)
    )


def _states(passages: Passages, always_alone: bool) -> Iterator[tuple[tuple[str, str], _State]]:
    graph = passages.bundler.graph
    # Every activity holds the `always` documents, so they need a row of their own only where there is none.
    alone = always_alone and passages.bundler.plan(None)
    entries: dict[tuple[str, str], DocumentInfo | None] = {_ALWAYS: None} if alone else {}
    for name, entry in (entries | dict(graph.entries)).items():
        documents: dict[str, _Held] = {}
        layers, sizes = set(), {}
        when = conditions(passages.bundler, entry)
        for _, inclusion, tokens, _, passage in passages.of_bundle(entry):
            sizes[inclusion] = tokens
            held = documents.get(inclusion.id, _Held())
            text: tuple[str, ...] = (
                (heading_line(passage), "".join(body(passage)).strip("\n")) if passage else ()
            )
            text += graph.index[inclusion.id].agent_tools
            origin = graph.index[inclusion.id].package or None, graph.packages.original_of(inclusion.id)
            documents[inclusion.id] = _Held(
                held.tokens + tokens, held.text + text, when.get(inclusion.id, held.when), origin
            )
            layers |= {passage.layer} if passage else set()
        values = entry.front_matter.values if entry else {}
        keys = {key: value for key, value in values.items() if key not in _UNREPORTED_KEYS}
        precedence = tuple(layer for layer in graph.settings.precedence if layer in layers)
        over = 0
        if entry and (budget := values.get("budget")):
            over = sum(budgeted(graph, entry, sizes, passages.bundler.tokens).values()) - budget
        yield name, _State(documents, keys, precedence, max(over, 0))


def _change(kind: str, name: str, old: _State, new: _State) -> BundleChange:
    documents = [
        DocumentChange(
            id,
            _status(was, now),
            was.tokens if was else 0,
            now.tokens if now else 0,
            *(now or was or _Held()).origin,
        )
        for id in sorted(old.documents.keys() | new.documents.keys())
        for was, now in [(old.documents.get(id), new.documents.get(id))]
        if not was or not now or (was.text, was.when) != (now.text, now.when)
    ]
    status = _status(old.documents, new.documents)
    also = []
    if status == "changed":
        # By repr, since the order of a workflow's steps matters.
        also = [key for key in old.keys | new.keys if repr(old.keys.get(key)) != repr(new.keys.get(key))]
        also += ["reading order"] * _reordered(list(old.documents), list(new.documents))
        also += ["precedence"] * _reordered(list(old.precedence), list(new.precedence))
    before, after = (sum(held.tokens for held in state.documents.values()) for state in (old, new))
    budget = new.keys.get("budget")
    return BundleChange(
        kind, name, status, before, after, budget, tuple(documents), tuple(also), new.over_budget
    )


def _status(was: object, now: object) -> Status:
    return "changed" if was and now else "added" if now else "removed"


def _reordered(old: list[str], new: list[str]) -> bool:
    shared = set(old) & set(new)
    return [item for item in old if item in shared] != [item for item in new if item in shared]
