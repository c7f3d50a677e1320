"""The same, or nearly the same, paragraph or item in two documents, in any script.

A passage has five keys: the hash of all its words, and its four smallest three-word hashes. Changing one word
spoils three of those, so two passages that are nearly the same have a key in common.

A passage is compared only with the first few, in earlier documents, that have one of its keys. So the time is
linear, and an edit can change the answer only for the documents that share a key with what was edited.
"""

from array import array
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from string import ascii_lowercase, digits
from typing import NamedTuple
from zlib import crc32

from playbind.author.lint.page import Page
from playbind.author.lint.project import Project
from playbind.base.diagnostics import Diagnostic, Place, warning
from playbind.base.lazy_pattern import lazy_pattern

# Chinese, Japanese and Thai have no spaces, so there each character counts as a word.
_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"
_WORD = lazy_pattern(rf"[{_UNSPACED}]|(?:[^\W_{_UNSPACED}]++|[\u0300-\u036f\u0900-\u0963\u0966-\u0dff])+")
_ASCII_WORDS = bytes(byte if chr(byte) in ascii_lowercase + digits else ord(" ") for byte in range(256))


def words(text: str) -> list[bytes]:
    """In lower case, without punctuation or markup. As bytes, which split and hash several times faster."""
    if text.isascii():
        return text.lower().encode().translate(_ASCII_WORDS).split()
    return " ".join(_WORD.findall(text.casefold())).encode().split()


def _length(passage: list[bytes]) -> int:
    """In words as English would count them: it takes about two unspaced characters to make one."""
    return len(passage) - sum(len(word) == 3 and word[0] >= 0xE0 for word in passage) // 2


MIN_WORDS = 7
# A shorter passage must be the same word for word: in it, one word may be the whole point.
MIN_WORDS_IF_CHANGED = 10
# Up to this length, a passage may be no more than a lead-in, or a formula with one name changed.
FEW_WORDS = 40
KEYS = 5

_SPAN = 5  # the numbers of a `Place`
_NOT_PROSE = lazy_pattern(r"\A\s*\d+[.)]|\]\([^()\s]*+\)|https?://\S++")


class _Passage(NamedTuple):
    id: str  # of its document
    keys: Sequence[int]
    span: Sequence[int]
    words: Sequence[int]


def packed_passages(page: Page) -> bytes:
    """Their number, all their keys, and then the span, length and words of each.

    They are in the order of their words, so that moving one within its document changes only spans.
    """
    spans: dict[tuple[int, ...], tuple[int, int]] = {}
    for start, end, own_words in _passages(page):
        # Unlike the hash of a string, that of numbers is the same in every run.
        spans.setdefault(tuple(map(crc32, own_words)), (start, end - start))
    keys = [len(spans)]
    rest: list[int] = []
    for own in sorted(spans):
        hashes = [hash(own)]
        if len(own) >= MIN_WORDS_IF_CHANGED:
            hashes += sorted(map(hash, zip(own, own[1:], own[2:], strict=False)))[: KEYS - 1]
        keys += [number & 0xFFFFFFFF for number in hashes] * (KEYS // len(hashes))
        rest += (*page.place(*spans[own])[1:], len(own), *own)
    return array("I", keys + rest).tobytes()


def keys_in(packed: bytes) -> Sequence[int]:
    numbers = memoryview(packed).cast("I")
    return numbers[1 : 1 + numbers[0] * KEYS]


def unpacked(id: str, packed: bytes) -> Iterator[_Passage]:
    numbers = tuple(memoryview(packed).cast("I"))
    at = 1 + numbers[0] * KEYS
    for first_key in range(1, at, KEYS):
        start = at + _SPAN + 1
        end = start + numbers[start - 1]
        yield _Passage(id, numbers[first_key : first_key + KEYS], numbers[at : start - 1], numbers[start:end])
        at = end


def _passages(page: Page) -> Iterator[tuple[int, int, list[bytes]]]:
    text = page.uncommented
    for block in page.document.blocks:
        if block.type not in ("paragraph", "list", "quote"):
            continue
        for start, end in pairwise((*(block.items or (block.start,)), block.end)):
            passage = text[start:end]
            if passage[0].isdigit() or "/" in passage:
                passage = _NOT_PROSE.sub(" ", passage)
            own_words = words(passage)
            if len(own_words) < FEW_WORDS and passage.rstrip("* \n").endswith((":", "：")):
                continue
            if len(own_words) >= MIN_WORDS and (passage.isascii() or _length(own_words) >= MIN_WORDS):
                yield start, end, own_words


# The share of neighbouring word pairs that two passages must have in common.
MIN_LIKENESS = 0.7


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


def duplicate_text(project: Project) -> Iterator[Diagnostic]:
    # A copy is reported in the later document. So a package's ids get a prefix that sorts them first.
    index = dict(sorted((" " * bool(info.package) + info.id, info) for info in project.documents))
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
        if id not in key_sets:
            key_sets[id] = frozenset(keys_in(packed[id]))
        return key_sets[id]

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
        edited = {passage.words for passage in old} ^ {passage.words for passage in new}
        edited_keys[id] = {key for passage in old + new if passage.words in edited for key in passage.keys}
        if id in before and before[id][0] == sources.get(id):
            lines |= {(id, passage.keys[0], passage.span[0]) for passage in new}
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
    sharing = set()
    for id in sorted(dict.fromkeys([*ids, *edited_keys])) if keys else ():
        if id in edited_keys:
            live |= {key for key in edited_keys[id] if holders[key] < _PASSAGES_PER_KEY}
        else:
            shared = keys & keys_of(id)
            holders.update(shared)
            if shared & live:
                sharing.add(id)
    return sharing


def _compare(
    ids: set[str], packed: Mapping[str, bytes], sources: Mapping[str, str], keys_of: _KeysOf
) -> Iterator[tuple[str, list[_Copy]]]:
    """The copies in each of `ids`."""
    wanted = _shared(map(keys_of, ids)) if len(ids) == len(packed) else set().union(*map(keys_of, ids))
    earlier: dict[int, list[_Passage]] = {}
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
    passages: Iterable[_Passage], earlier: Mapping[int, list[_Passage]], sources: Mapping[str, str]
) -> list[_Copy]:
    """One for each other document: a copied page is one mistake."""
    pairs = defaultdict(list)
    known = (passage for passage in passages if not earlier.keys().isdisjoint(passage.keys))
    for passage in sorted(known, key=lambda passage: passage.span[0]):
        original = _original(passage, earlier)
        if original:
            pairs[original.id].append((passage, original))
    return [_copy(of_one_document, sources) for of_one_document in pairs.values()]


def _original(passage: _Passage, earlier: Mapping[int, list[_Passage]]) -> _Passage | None:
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


def _copy(pairs: Sequence[tuple[_Passage, _Passage]], sources: Mapping[str, str]) -> _Copy:
    (copy, original), *others = pairs
    there = f"{sources[original.id]}:{original.span[0]}"
    message = f"this {'' if copy.words == original.words else 'nearly '}repeats {there}"
    if others:
        lines = [str(other.span[0]) for other, _ in others[:5]]
        rest = f" and {len(others) - 5:,} more" if len(others) > 5 else ""
        message += f"; that file is also repeated at line {', '.join(lines)}{rest}"
    remedy = "keep the text in one document, and require that, or its #section, from the other"
    diagnostic = warning("duplicate-text", Place(sources[copy.id], *copy.span), message, remedy)
    return _Copy(diagnostic, original.id, original.keys[0], original.span[0])


def _are_twins(passage: _Passage, other: _Passage) -> bool:
    """Whether a short passage has its file's subject in place of another, as "in Go" and "in Ruby" do."""
    if len(passage.words) >= FEW_WORDS:
        return False
    own, theirs = set(passage.words), set(other.words)
    if not (own - theirs and theirs - own):
        return False
    own_name, their_name = _subject(passage.id), _subject(other.id)
    return bool((own - theirs) & (own_name - their_name) or (theirs - own) & (their_name - own_name))


def _subject(id: str) -> set[int]:
    return {crc32(word) for word in words(id) if len(word) > 1}
