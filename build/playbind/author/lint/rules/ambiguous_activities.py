"""Descriptions too alike for an agent to choose between."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import partial

from playbind.author.lint.passages import words
from playbind.author.lint.project import Project
from playbind.base.diagnostics import Diagnostic, warning
from playbind.base.globs import BadGlob
from playbind.base.lazy_pattern import lazy_pattern
from playbind.compile.graph import path_globs
from playbind.format.info import DocumentInfo

# Of the telling words in either description, the share that is in both.
MIN_SHARED = 0.65

_FILLER = frozenset(
    b"a an and any are as at be by do does for from in into is it its of on or s that the their them this to "
    b"use used using what when whenever with you your".split()
)
# A number, or a word with a capital that does not start a sentence.
_NAME = lazy_pattern(r"\d+|(?<=[^.!?:][^\w'’])[A-Z]\w*")
_SYNONYMS = {
    stem: group.split()[0]
    for group in (
        b"review check inspect examin",
        b"fix repair resolv",
        b"add creat writ implement",
        b"bug defect fault",
    )
    for stem in group.split()
}
_ENDINGS = (b"ing", b"es", b"ed", b"s", b"e")


def check_project(project: Project) -> Iterator[Diagnostic]:
    for kind in ("activity", "workflow"):
        # No model chooses an activity that only a person may start.
        entries = [entry for entry in project.of_kind(kind) if entry.description and not entry.on_request]
        inputs = ("alike", [(entry.id, entry.description, _globs(entry)) for entry in entries])
        for pair in project.remember(inputs, partial(_alike, entries)):
            entry, other = (entries[index] for index in pair)
            yield warning(
                "ambiguous-activities",
                entry.front_matter.place("description"),
                f'this says nearly the same as the description of "{other.name}", in {other.source}',
                "say when to choose this one and when the other, or merge the two",
            )


def _alike(entries: list[DocumentInfo]) -> list[tuple[int, int]]:
    """The index of each entry that is like an earlier one, with that of the likest."""
    stems = [_stems(entry.description) for entry in entries]
    # A word that many descriptions share comes from a template, and helps no choice.
    counts = Counter(word for one in stems for word in one)
    common = {word for word, count in counts.items() if count > max(5, len(entries) // 4)}
    telling = [one - common or one for one in stems]
    holders: dict[bytes, list[int]] = defaultdict(list)
    pairs = []
    for index, (entry, own) in enumerate(zip(entries, telling, strict=True)):
        shared = Counter(other for word in own for other in holders[word])
        for other, both in sorted(shared.items(), key=lambda pair: (-pair[1], pair[0])):
            if (
                both >= MIN_SHARED * (len(own) + len(telling[other]) - both)
                and not _names_differ(entry, entries[other], own ^ telling[other])
                and not _places_differ(entry, entries[other])
            ):
                pairs.append((index, other))
                break
        else:
            for word in own:
                holders[word].append(index)
    return pairs


def _globs(entry: DocumentInfo) -> list[str]:
    return [glob for glob, _ in path_globs(entry, "applies_to")]


def _places_differ(one: DocumentInfo, other: DocumentInfo) -> bool:
    """An agent is shown where each is of use, as with two teams' activities, and can choose by that."""
    from playbind.base.globs import could_overlap

    try:
        own, theirs = _globs(one), _globs(other)
        return bool(own and theirs) and not could_overlap(own, theirs, trust_extensions=True)
    except BadGlob:
        return False


def _names_differ(one: DocumentInfo, other: DocumentInfo, differences: set[bytes]) -> bool:
    """One name or number, such as Cassandra or 21, is enough to choose by. So is each file's own project."""
    names = _stems(" ".join(_NAME.findall(f"{_plain(one)}. {_plain(other)}")))
    own, theirs = _stems(one.description), _stems(other.description)
    subjects = (own - theirs) & _stems(one.id) and (theirs - own) & _stems(other.id)
    return bool(names & differences or subjects)


def _plain(entry: DocumentInfo) -> str:
    """Where Every Word Has A Capital, none marks a name."""
    return entry.description.lower() if entry.description.istitle() else entry.description


def _stems(text: str) -> set[bytes]:
    stems = (_stem(word) for word in words(text) if word not in _FILLER)
    return {_SYNONYMS.get(stem, stem) for stem in stems}


def _stem(word: bytes) -> bytes:
    return next(
        (word[: -len(end)] for end in _ENDINGS if word.endswith(end) and len(word) > len(end) + 2), word
    )
