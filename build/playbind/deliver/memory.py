"""What one conversation holds, and so what a call has to send. No input or output happens here."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from playbind.base import fingerprint as fingerprints
from playbind.deliver import notices
from playbind.deliver.select import ALWAYS, CACHED_PASSAGES, Part, Passage, Selection
from playbind.format.record import read_record

# Paged replies that can be continued at once; the oldest starts over.
MAX_PLANS = 8
# A loop: one call gets everything again this many times, within this many minutes.
MAX_RESETS, RESET_MINUTES = 3, 5

# Given a bundle's key and an agent tool, all that the bundle now holds for it.
Offered = Callable[[str, str | None], Sequence[Passage]]


class SentDocument:
    """The latest version of a document that was sent, or that an unfinished reply began to send."""

    hash: str
    heading: str  # a digest of the line above it
    texts: dict[str, tuple[str, ...]]  # by part: digests of its text, and of which excerpt it was in, if any
    held: tuple[str, ...]  # the parts whose reply reached its last page
    outdated: bool = False  # the context may hold an older version that nothing has replaced in full
    source: str = ""  # empty where we do not know which bundle it came from, so that it is never withdrawn


class Plan:
    """What one reply leaves out or marks. It is kept so that every page is cut from the same text."""

    selection: str  # a digest
    skip: dict[str, tuple[str, ...]] = {}  # noqa: RUF012 (replaced, never changed)
    replacing: tuple[str, ...] = ()
    untold: tuple[str, ...] = ()  # the globs left out that no earlier reply has named
    withdrawn: dict[str, tuple[str, ...]] = {}  # noqa: RUF012
    withdrawn_names: tuple[str, ...] = ()


def plan_for(selection: Selection) -> Plan:
    """The plan that sends everything."""
    return read_record(Plan, {"selection": fingerprint(selection)})


class Memory:
    """Stored as JSON. Unknown fields are ignored and absent ones have defaults, so that versions can mix."""

    documents: dict[str, SentDocument]
    globs: tuple[str, ...] = ()  # named as left out
    plans: dict[str, Plan]
    plans_made: int = 0
    bundles: tuple[str, ...] = ()  # the keys of those that the documents came from
    resets: dict[str, tuple[int, ...]] = {}  # noqa: RUF012 (by the selection's digest, the recent times)

    def __init__(self) -> None:
        self.documents, self.plans = {}, {}

    def to_json(self) -> str:
        return json.dumps(self, default=vars, separators=(",", ":"))

    @classmethod
    def from_json(cls, text: str) -> "Memory | None":
        """None for a record that cannot be read."""
        try:
            return read_record(cls, json.loads(text))
        except (ValueError, RecursionError):
            return None

    def reset(self) -> None:
        self.documents, self.globs, self.plans, self.bundles = {}, (), {}, ()

    def allow_reset(self, selection: Selection, now: float) -> bool:
        """Count an agent's request for everything again, unless it is in a loop."""
        since, key = now - RESET_MINUTES * 60, fingerprint(selection)
        recent = {call: tuple(at for at in times if since < at <= now) for call, times in self.resets.items()}
        self.resets = {call: times for call, times in recent.items() if times}
        if len(self.resets.get(key, ())) >= MAX_RESETS:
            return False
        self.resets[key] = (*self.resets.get(key, ()), int(now))
        return True

    def doubt(self) -> None:
        """A reply went unrecorded, so the context may hold any version of a document, or none."""
        self.globs, self.plans = (), {}
        for sent in self.documents.values():
            sent.held, sent.outdated = (), True

    def start(self, selection: Selection, offered: Offered | None = None) -> Plan:
        """Plan a reply. What it sends does not count as held before `finish`."""
        plan, told = plan_for(selection), set(self.globs)
        plan.untold = tuple(glob for glob in selection.left_out if glob not in told)
        plan.skip, replacing = {}, []
        self.bundles = tuple(dict.fromkeys([ALWAYS, *self.bundles, *selection.bundles]))
        if offered:
            self._find_withdrawn(plan, selection, offered)
        for id, passages in _by_document(selection.passages).items():
            wanted = _describe(passages)
            if selection.bundles and passages[0].from_bundle:
                wanted.source = passages[0].source
            sent = self.documents.setdefault(id, wanted)
            if sent is wanted:
                continue
            if _was_edited(sent, wanted):
                sent = self.documents[id] = wanted
                sent.outdated = True
                self.plans = {}  # they may skip, or have sent, the other version
            sent.hash, sent.source, sent.texts = wanted.hash, wanted.source, sent.texts | wanted.texts
            if sent.outdated:
                replacing.append(id)
                if not all(passage.excerpt for passage in passages):
                    continue  # only the whole document can tell the agent that a section is gone
            held = set(sent.held)
            skip = tuple(key for key in wanted.texts if key in held)
            if skip:
                plan.skip[id] = skip
        plan.replacing = tuple(replacing)
        return plan

    def _find_withdrawn(self, plan: Plan, selection: Selection, offered: Offered) -> None:
        """What was sent and is now in none of the bundles that the conversation has drawn on."""
        asked = _by_document(selection.passages)
        whole = {passage.id for passage in selection.passages if not passage.excerpt}
        doubtful = {id: sent for id, sent in self.documents.items() if sent.source and id not in whole}
        if not doubtful:
            return
        now = _by_document(
            passage
            for key in self.bundles
            for passage in offered(key, selection.tool)
            if passage.id in doubtful
        )
        plan.withdrawn = {}
        for id, sent in doubtful.items():
            current = _describe(now[id]) if id in now else None
            if current is None or (id not in asked and _is_out_of_date(sent, current)):
                plan.withdrawn[id] = tuple(sent.texts)
                plan.withdrawn_names += (notices.edited(sent.source) if current else sent.source,)
                continue
            gone = tuple(key for key in sent.texts if key not in current.texts)
            if gone:
                plan.withdrawn[id] = gone
                sections = ", ".join(key or "the text before the first heading" for key in gone)
                plan.withdrawn_names += (f"{sent.source}, only: {sections}",)
        if plan.withdrawn:
            self.plans = {key: kept for key, kept in self.plans.items() if kept.withdrawn == plan.withdrawn}

    def finish(self, selection: Selection, plan: Plan) -> None:
        self.forget(plan.withdrawn)
        for passage in selection.passages:
            sent = self.documents[passage.id]
            sent.held = tuple(dict.fromkeys([*sent.held, *_summarise(passage).texts]))
            sent.outdated &= passage.excerpt
        self.globs = tuple(dict.fromkeys([*self.globs, *plan.untold]))

    def forget(self, withdrawn: Mapping[str, Iterable[str]]) -> None:
        for id in withdrawn.keys() & self.documents.keys():
            sent, gone = self.documents[id], set(withdrawn[id])
            sent.texts = {key: text for key, text in sent.texts.items() if key not in gone}
            sent.held = tuple(key for key in sent.held if key not in gone)
            if not sent.texts:
                del self.documents[id]

    def note_outdated(self, sources: Mapping[str, str]) -> None:
        """By id. The context has old versions from elsewhere, which must be replaced or withdrawn."""
        unknown = {"hash": "", "heading": "", "texts": {}, "held": [], "outdated": True}
        for id, source in sources.items():
            self.documents.setdefault(id, read_record(SentDocument, unknown | {"source": source}))

    def keep(self, plan: Plan) -> int:
        """The plan's number, from 1. Numbers are not reused, so no cursor outlives a reset."""
        for number, kept in self.plans.items():
            if vars(kept) == vars(plan):
                return int(number)
        self.plans_made += 1
        self.plans = dict([*self.plans.items(), (str(self.plans_made), plan)][-MAX_PLANS:])
        return self.plans_made


def apply(plan: Plan, selection: Selection) -> tuple[list[Passage], list[Passage]]:
    """The passages to send, and those to skip. A passage may be split between the two."""
    whole = {passage.id for passage in selection.passages if not passage.excerpt}
    replacing = set(plan.replacing)
    sent, skipped = [], []
    for passage in selection.passages:
        skip = set(plan.skip.get(passage.id, ()))
        if skip.issuperset(_summarise(passage).texts):
            skipped.append(passage)
            continue
        held = tuple(part for part in passage.parts if skip and _key(part) in skip)
        if held:
            skipped.append(replace(passage, parts=held))
            rest = tuple(part for part in passage.parts if _key(part) not in skip)
            passage = replace(passage, parts=rest, continued=True)
        if passage.id in replacing:
            passage = replace(passage, replaces="this document" if passage.id in whole else "these sections")
            if passage.id in whole:
                replacing.remove(passage.id)  # a second passage continues the first
        sent.append(passage)
    return sent, skipped


def fingerprint(selection: Selection) -> str:
    return digest(_summarise(passage).everything for passage in selection.passages)


def digest(texts: Iterable[str]) -> str:
    return fingerprints.digest("\0".join(texts).encode("utf-8", "surrogatepass"))[:24]


def _key(part: Part) -> str:
    return "" if part.slug is None else f"#{part.slug}"


def _by_document(passages: Iterable[Passage]) -> dict[str, list[Passage]]:
    """A document has two passages where the prefix holds an excerpt of it."""
    documents: dict[str, list[Passage]] = {}
    for passage in passages:
        documents.setdefault(passage.id, []).append(passage)
    return documents


class _Summary(NamedTuple):
    heading: str
    texts: Mapping[str, tuple[str, str]]
    everything: str


@lru_cache(maxsize=CACHED_PASSAGES)
def _summarise(passage: Passage) -> _Summary:
    heading = digest([passage.source, passage.layer, *passage.applies_to])
    excerpt = digest(map(_key, passage.parts)) if passage.excerpt else ""
    texts = {_key(part): (digest(["".join(part.texts).rstrip("\n")]), excerpt) for part in passage.parts}
    return _Summary(heading, texts, digest([passage.id, passage.hash, heading, repr(texts)]))


def _describe(passages: Sequence[Passage]) -> SentDocument:
    sent, first = SentDocument(), passages[0]
    sent.hash, sent.heading, sent.held = first.hash, _summarise(first).heading, ()
    sent.texts = {key: text for passage in passages for key, text in _summarise(passage).texts.items()}
    return sent


def _is_out_of_date(sent: SentDocument, current: SentDocument) -> bool:
    """Whether the line above what the agent holds, or the text of a part of it, is no longer true."""
    return sent.heading != current.heading or (sent.hash != current.hash and _a_part_differs(sent, current))


def _was_edited(sent: SentDocument, wanted: SentDocument) -> bool:
    if sent.heading != wanted.heading:
        return True
    if sent.hash != wanted.hash:
        # An edit that the agent cannot see, as to a comment, is none.
        return list(sent.texts.items()) != list(wanted.texts.items())
    # The same source reads differently once a linked document stops arriving with it.
    return _a_part_differs(sent, wanted)


def _a_part_differs(sent: SentDocument, wanted: SentDocument) -> bool:
    """Different excerpts cannot be compared: one may spell out a link whose definition another holds."""
    return sent.texts != wanted.texts and any(
        excerpt == sent.texts[key][1] and text != sent.texts[key][0]
        for key, (text, excerpt) in wanted.texts.items()
        if key in sent.texts
    )
