"""How agents choose activities and how rules reach them, from the guard's record of its replies."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import product
from typing import Any

from playbind.base.store import Store
from playbind.deliver.guard import GUARD
from playbind.format.bundle import Manifest

# An agent that asks for another activity this soon has probably chosen wrongly, not finished.
QUICK_SECONDS = 120
# How a rule can come: the model calls for it, a hook gives it at one of four moments, or the tool loads it.
WAYS = ("call", "start", "read", "edit", "stop", "export")


@dataclass(frozen=True)
class Switch:
    first: str
    then: str
    count: int


@dataclass(frozen=True)
class Stats:
    calls: int  # a reply in several pages is one call
    conversations: int
    activities: dict[str, int]  # calls, the most first
    tasks: dict[str, int]
    never_chosen: list[str]
    quick_switches: list[Switch]
    repeats_stopped: int
    resets: int
    estimated_tokens_sent: int
    estimated_tokens_spared: int
    rules: dict[str, dict[str, int]]  # by id, the deliveries by each way; the most first
    edits_refused: int  # tried before their rules, which came as the reason
    stops_sent_back: int  # for files that had been changed without their rules


def read_stats(store: Store, manifest: Manifest, since: float, rules: Iterable[str] = ()) -> Stats:
    """The ids in `rules` are listed even if they were never delivered."""
    project = store.scope(manifest.settings.project)
    with store.transaction(GUARD) as sql:
        rows = sql(
            "SELECT conversation, sent_at, kind, names, outcome, tokens_sent, tokens_spared, documents"
            " FROM guard_replies WHERE project = ? AND sent_at >= ? ORDER BY sent_at",
            *(project, since),
        )
    replies = [row for row in rows if row[2] != "hook"]
    hooks = Counter(way for _, _, kind, way, *_ in rows if kind == "hook")
    sent = [tokens for _, _, kind, way, _, tokens, *_ in rows if (kind, way) != ("hook", "export")]
    chosen: dict[str, Counter[str]] = {"activity": Counter(), "task": Counter()}
    outcomes: Counter[str] = Counter()
    switches: Counter[tuple[str, str]] = Counter()
    latest: dict[str, tuple[float, list[str]]] = {}
    for conversation, at, kind, text, outcome, *_ in replies:
        names = text.split()
        outcomes[outcome] += 1
        chosen.setdefault(kind, Counter()).update(names)
        if kind == "activity":
            then, before = latest.get(conversation, (at, []))
            if at - then <= QUICK_SECONDS and outcome != "reset":
                switches.update(product(before, [name for name in names if name not in before]))
            latest[conversation] = (at, names)
    return Stats(
        calls=outcomes.total(),
        conversations=len({row[0] for row in rows}),
        activities=dict(chosen["activity"].most_common()),
        tasks=dict(chosen["task"].most_common()),
        never_chosen=[route.name for route in manifest.activities if route.name not in chosen["activity"]],
        quick_switches=[Switch(*pair, count) for pair, count in switches.most_common()],
        repeats_stopped=outcomes["repeat"],
        resets=outcomes["reset"],
        estimated_tokens_sent=sum(sent),
        estimated_tokens_spared=sum(spared for *_, spared, _ in replies),
        rules=_deliveries(rows, rules),
        edits_refused=hooks["edit"],
        stops_sent_back=hooks["stop"],
    )


def _deliveries(rows: Iterable[tuple[Any, ...]], rules: Iterable[str]) -> dict[str, dict[str, int]]:
    counts = defaultdict(Counter[str], {id: Counter[str]() for id in rules})
    begun = set()
    for conversation, _, kind, way, *_, documents in rows:
        for id in filter(None, documents.split("\n")):
            if kind != "hook":
                counts[id]["call"] += 1
            elif (conversation, id) not in begun:  # a long rule comes in parts
                begun.add((conversation, id))
                counts[id][way] += 1
    ordered = sorted(counts, key=lambda id: (-counts[id].total(), id))
    return {id: {way: counts[id][way] for way in WAYS} for id in ordered}
