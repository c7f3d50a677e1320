"""Rank activities for a request with BM25, over their names, descriptions and `choose_for` examples.

FTS5 stems the words, but its own bm25() is not used. That gives no weight to a word that half of the rows
hold, which is common among a few activities, and it cannot say which words made a score.
"""

import math
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple
from unicodedata import normalize

import regex

from playbind.deliver.menu import offered
from playbind.deliver.paths import Paths
from playbind.format.bundle import Route

# A term is its kind, then its text. A pair is two words in a row, and a fragment is part of a word.
WORD, PAIR, FRAGMENT = "w", "p", "f"

# Fragments match what the English stemmer cannot: other languages' endings, compounds and typing slips.
_FRAGMENT_LENGTH = 4
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_WORDS = regex.compile(rf"([{_UNSPACED}]+)|([[\p{{L}}\p{{N}}\p{{M}}]--[{_UNSPACED}]]+)", regex.V1)
_IS_UNSPACED = regex.compile(f"[{_UNSPACED}]").match
# Soft hyphens and joiners, and the apostrophe inside a Ukrainian word, which people type in four ways.
_IGNORED = regex.compile(r"[\xad\u200c\u200d\u2060]|(?<=\p{Cyrillic})['’ʼ`\u0301](?=\p{Cyrillic})")
_LATIN_ACCENTS = regex.compile(r"(?<=\p{Latin})\p{M}+")

# Only the start of a longer request is read.
MAX_REQUEST_CHARACTERS = 4000

_K1, _B = 2.0, 0.75
_TERM_WEIGHTS = {WORD: 1.0, PAIR: 0.3, FRAGMENT: 0.3}
# A name and description count as this many examples.
_DESCRIPTION_WEIGHT = 3
# For an activity whose `applies_to` matches. The bonus lists it even if no word matches.
_PATH_FACTOR, _PATH_BONUS = 1.5, 0.5
# Terms are scored rarest first, up to this many matches, so a long request loses only its commonest terms.
_MAX_MATCHES = 15_000

# The words that a term came from, its weight, and its count in each activity.
_Term = tuple[str, float, Mapping[int, int]]


def split_words(text: str) -> list[str]:
    """In lower case. In a script without spaces, such as Chinese, every two characters count as a word."""
    text = _LATIN_ACCENTS.sub("", normalize("NFKD", text))
    words: list[str] = []
    for unspaced, word in _WORDS.findall(_IGNORED.sub("", normalize("NFC", text).casefold())):
        if unspaced:
            words += _slices(unspaced, 2)
        else:
            words.append(word)
    return words


def stems_of(words: Collection[str]) -> dict[str, str]:
    """The stems of the English words, by the Porter stemmer of SQLite's FTS5."""
    english = [word for word in words if word.isascii() and word.isalpha()]
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute("CREATE VIRTUAL TABLE words USING fts5(text, tokenize = 'porter ascii')")
        database.execute("CREATE VIRTUAL TABLE stems USING fts5vocab(words, instance)")
        database.execute("INSERT INTO words VALUES (?)", [" ".join(english)])
        return {english[offset]: stem for offset, stem in database.execute("SELECT offset, term FROM stems")}


def terms_of(words: Sequence[str], stems: Mapping[str, str]) -> dict[str, str]:
    """Each term once, with the words that it came from."""
    terms = {term: word for word in dict.fromkeys(words) for term in _word_terms(word, stems)}
    for first, second in pairwise(words):
        if not _IS_UNSPACED(first):
            terms[f"{PAIR}{stems.get(first, first)} {stems.get(second, second)}"] = f"{first} {second}"
    return terms


def _word_terms(word: str, stems: Mapping[str, str]) -> Iterator[str]:
    yield WORD + stems.get(word, word)
    fragments: Iterable[str] = word
    if not _IS_UNSPACED(word):
        fragments = _slices(f" {word} ", _FRAGMENT_LENGTH)
    for fragment in fragments:
        yield FRAGMENT + fragment


def _slices(text: str, length: int) -> list[str]:
    return [text[start : start + length] for start in range(max(1, len(text) - length + 1))]


@dataclass(frozen=True)
class Match:
    route: Route
    score: float


class LeftOut(NamedTuple):
    """One of an activity's `choose_for` examples."""

    activity: str
    request: str


class ActivityIndex:
    """Never changes once it is made, so threads may share it."""

    def __init__(self, routes: Iterable[Route]) -> None:
        self.routes = sorted(offered(routes), key=lambda route: route.name)
        self._numbers = {route.name: number for number, route in enumerate(self.routes)}
        descriptions = [split_words(f"{route.name} {route.description}") for route in self.routes]
        # As sets, so that an example that is written twice cannot vouch for itself in the gate.
        examples = [{_request_words(text) for text in route.choose_for} for route in self.routes]
        texts = [*descriptions, *(words for own in examples for words in own)]
        stems = stems_of({word for words in texts for word in words})
        # For each term: how often each activity, by its number, holds it.
        self._counts: dict[str, dict[int, int]] = defaultdict(dict)
        self._lengths: list[int] = []
        for number, description in enumerate(descriptions):
            counts = Counter(dict.fromkeys(terms_of(description, stems), _DESCRIPTION_WEIGHT))
            for words in examples[number]:
                counts.update(terms_of(words, stems).keys())
            for term, count in counts.items():
                self._counts[term][number] = count
            self._lengths.append(counts.total())

    def search(
        self,
        request: str,
        paths: Paths | None = None,
        *,
        limit: int | None = None,
        without: LeftOut | None = None,
    ) -> list[Match]:
        """The activities that match at all, best first and then by name.

        With `without`, the result is that of an index that never held that example.
        """
        scores = [0.0] * len(self.routes)
        saturations, terms = self._prepare(request, without)
        for _, weight, counts in terms:
            for number, count in counts.items():
                scores[number] += weight * count / (count + saturations[number])
        for number, route in enumerate(self.routes):
            if paths and route.applies_to and paths.touch(route.applies_to):
                scores[number] = scores[number] * _PATH_FACTOR + _PATH_BONUS
        best = sorted(range(len(scores)), key=scores.__getitem__, reverse=True)[:limit]
        return [Match(self.routes[number], scores[number]) for number in best if scores[number]]

    def matched_words(self, request: str, name: str, *, without: LeftOut | None = None) -> list[str]:
        """The words of the request that gave this activity its score, weightiest first."""
        number, shares = self._numbers[name], defaultdict[str, float](float)
        saturations, terms = self._prepare(request, without)
        for source, weight, counts in terms:
            count = counts.get(number)
            if count:
                words = source.split()
                for word in words:
                    shares[word] += weight * count / (count + saturations[number]) / len(words)
        return sorted(shares, key=shares.__getitem__, reverse=True)

    def _prepare(self, request: str, without: LeftOut | None) -> tuple[list[float], Iterator[_Term]]:
        """BM25's length term for each activity, and the request's terms."""
        sources = _request_terms(request)
        known = {term: self._counts[term] for term in sources if term in self._counts}
        lengths = self._lengths.copy()
        if without:
            owner, gone = self._numbers[without.activity], _request_terms(without.request)
            known |= {term: _one_fewer(known[term], owner) for term in gone if term in known}
            lengths[owner] -= len(gone)
        slope = _K1 * _B * len(lengths) / (sum(lengths) or 1)
        saturations = [_K1 * (1 - _B) + slope * length for length in lengths]
        return saturations, _weighted(known, sources, len(lengths))


def _weighted(known: Mapping[str, dict[int, int]], sources: Mapping[str, str], total: int) -> Iterator[_Term]:
    matches = 0
    for term, counts in sorted(known.items(), key=lambda item: len(item[1])):
        matches += len(counts)
        if matches > _MAX_MATCHES:
            return
        rarity = math.log(1 + (total - len(counts) + 0.5) / (len(counts) + 0.5))
        yield sources[term], _TERM_WEIGHTS[term[0]] * rarity * (_K1 + 1), counts


def _request_words(request: str) -> tuple[str, ...]:
    return tuple(split_words(request[:MAX_REQUEST_CHARACTERS]))


def _request_terms(request: str) -> dict[str, str]:
    words = _request_words(request)
    return terms_of(words, stems_of(set(words)))


def _one_fewer(counts: dict[int, int], number: int) -> dict[int, int]:
    fewer = counts | {number: counts[number] - 1}
    if not fewer[number]:
        del fewer[number]
    return fewer
