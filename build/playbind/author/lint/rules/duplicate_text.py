"""The same, or nearly the same, paragraph or item in two documents.

A passage is compared only with the first few, in earlier documents, that have one of its keys. So the time is
linear, and an edit can change the answer only for the documents that share a key with what was edited.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple
from zlib import crc32

from playbind.author.lint.passages import FEW_WORDS, Passage, keys_in, packed_passages, unpacked, words
from playbind.author.lint.project import Project
from playbind.base.diagnostics import Diagnostic, Place, warning

# The share of neighbouring word pairs that two passages must have in common.
MIN_LIKENESS = 0.7

FACTS = (packed_passages,)

_PASSAGES_PER_KEY = 4


class _Copy(NamedTuple):
    """A diagnostic, and the passage that it names."""

    diagnostic: Diagnostic
    id: str
    key: int
    line: int


# By id: the document's path, its passages, and its copies.
_State = dict[str, tuple[str, bytes, list[_Copy]]]
_KeysOf = Callable[[str], frozenset[int]]


def check_project(project: Project) -> Iterator[Diagnostic]:
    # A copy is reported in the later document. So a package's ids get a prefix that sorts them first.
    index = dict(sorted((" " * bool(one.package) + one.id, one) for one in project.documents))
    facts = project.facts(packed_passages, project.graph.index)
    packed = {id: facts[document.id] for id, document in index.items()}
    sources = {id: document.source for id, document in index.items()}
    before: _State = project.cache.states.get("duplicate-text", {})
    changed = before.keys() - packed.keys()
    changed.update(
        id for id in packed if id not in before or before[id][0] != sources[id] or before[id][1] != packed[id]
    )
    key_sets: dict[str, frozenset[int]] = project.cache.unsaved.setdefault("duplicate-text", {})
    for id in changed:
        key_sets.pop(id, None)

    def keys_of(id: str) -> frozenset[int]:
        return key_sets[id] if id in key_sets else key_sets.setdefault(id, frozenset(keys_in(packed[id])))

    is_mostly_new = len(changed) > len(packed) // 2
    outdated = set(packed) if is_mostly_new else _outdated(before, changed, packed, sources, keys_of)
    copies = dict(_compare(outdated, packed, sources, keys_of))
    state = {id: (sources[id], packed[id], copies[id]) if id in copies else before[id] for id in index}
    project.cache.states["duplicate-text"] = state
    return (copy[0] for _, _, own in state.values() for copy in own)


def _outdated(
    before: _State,
    changed: set[str],
    packed: Mapping[str, bytes],
    sources: Mapping[str, str],
    keys_of: _KeysOf,
) -> set[str]:
    """The ids for which the last answer may no longer hold."""
    outdated = set(changed)
    edited_keys: dict[str, set[int]] = {}
    lines = set()
    for id in changed:
        old = list(unpacked(id, before[id][1])) if id in before else []
        new = list(unpacked(id, packed[id])) if id in packed else []
        edited = {one.words for one in old} ^ {one.words for one in new}
        edited_keys[id] = {key for one in (*old, *new) if one.words in edited for key in one.keys}
        if id in before and before[id][0] == sources.get(id):
            lines |= {(id, one.keys[0], one.span[0]) for one in new}
    outdated.update(
        id
        for id, (_, _, copies) in before.items()
        for _, other, key, line in copies
        if other in changed and (other, key, line) not in lines
    )
    return (outdated | _sharing(packed, edited_keys, keys_of)) & packed.keys()


def _sharing(ids: Iterable[str], edited_keys: Mapping[str, set[int]], keys_of: _KeysOf) -> set[str]:
    """The ids that come after an edited passage and have one of its keys, unless it was full by then."""
    keys = set().union(*edited_keys.values())
    holders: Counter[int] = Counter()
    live: set[int] = set()
    found = set()
    for id in sorted(dict.fromkeys([*ids, *edited_keys])) if keys else ():
        if id in edited_keys:
            live |= {key for key in edited_keys[id] if holders[key] < _PASSAGES_PER_KEY}
        elif shared := keys & keys_of(id):
            holders.update(shared)
            if shared & live:
                found.add(id)
    return found


def _compare(
    ids: set[str], packed: Mapping[str, bytes], sources: Mapping[str, str], keys_of: _KeysOf
) -> Iterator[tuple[str, list[_Copy]]]:
    """The copies in each of `ids`."""
    wanted = _shared(map(keys_of, ids)) if len(ids) == len(packed) else set().union(*map(keys_of, ids))
    earlier: dict[int, list[Passage]] = {}
    last = max(ids, default="")
    for id, own in packed.items():
        if id > last:
            return
        if id not in ids and wanted.isdisjoint(keys_of(id)):
            continue
        passages = list(unpacked(id, own))
        if id in ids:
            yield id, _copies(passages, earlier, sources)
        for passage in passages:
            for key in wanted.intersection(passage.keys):
                holders = earlier.setdefault(key, [])
                holders.append(passage)
                if len(holders) == _PASSAGES_PER_KEY:
                    wanted.remove(key)


def _shared(key_sets: Iterable[frozenset[int]]) -> set[int]:
    seen: set[int] = set()
    shared: set[int] = set()
    for keys in key_sets:
        shared |= seen.intersection(keys)
        seen.update(keys)
    return shared


def _copies(
    passages: Iterable[Passage], earlier: Mapping[int, list[Passage]], sources: Mapping[str, str]
) -> list[_Copy]:
    """One for each other document: a copied page is one mistake."""
    pairs = defaultdict(list)
    known = (passage for passage in passages if not earlier.keys().isdisjoint(passage.keys))
    for passage in sorted(known, key=lambda passage: passage.span[0]):
        if original := _original(passage, earlier):
            pairs[original.id].append((passage, original))
    return [_copy(one, sources) for one in pairs.values()]


def _original(passage: Passage, earlier: Mapping[int, list[Passage]]) -> Passage | None:
    own = passage.words
    for other in earlier.get(passage.keys[0], ()):
        if other.words == own:
            return other
    others = {other.words: other for key in passage.keys[:0:-1] for other in reversed(earlier.get(key, ()))}
    own_words = set(own) if others else set()
    for other in sorted(others.values(), key=lambda other: other.id):
        enough = MIN_LIKENESS * (len(own) + len(other.words) - 2) / 2
        # Each test follows from the next, and costs less.
        if (
            enough < min(len(own), len(other.words))
            and sum(map(own_words.__contains__, other.words)) >= enough
            and sum(map(set(pairwise(own)).__contains__, pairwise(other.words))) >= enough
            and not _are_twins(passage, other)
        ):
            return other
    return None


def _copy(pairs: Sequence[tuple[Passage, Passage]], sources: Mapping[str, str]) -> _Copy:
    (copy, original), *others = pairs
    there = f"{sources[original.id]}:{original.span[0]}"
    message = f"this {'' if copy.words == original.words else 'nearly '}repeats {there}"
    if others:
        lines = [str(other.span[0]) for other, _ in others[:5]]
        rest = f" and {len(others) - 5:,} more" if len(others) > 5 else ""
        message += f"; that file is also repeated at line {', '.join(lines)}{rest}"
    remedy = "keep the text in one document, and require that, or its #section, from the other"
    found = warning("duplicate-text", Place(sources[copy.id], *copy.span), message, remedy)
    return _Copy(found, original.id, original.keys[0], original.span[0])


def _are_twins(one: Passage, other: Passage) -> bool:
    """Whether a short passage has its file's subject in place of another, as "in Go" and "in Ruby" do."""
    if len(one.words) >= FEW_WORDS:
        return False
    own, theirs = set(one.words), set(other.words)
    if not (own - theirs and theirs - own):
        return False
    own_name, their_name = _subject(one.id), _subject(other.id)
    return bool((own - theirs) & (own_name - their_name) or (theirs - own) & (their_name - own_name))


def _subject(id: str) -> set[int]:
    return {crc32(word) for word in words(id) if len(word) > 1}
