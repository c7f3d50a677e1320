"""The one check of a move: does a tool get the same from the files afterwards as it got before?"""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from playbind.globs import alternatives, from_root, path_matches
from playbind.importer.loads import Load
from playbind.integrations.wording import first_lost_line, has_words
from playbind.render.tokens import estimate_tokens

PAST_THE_LIMIT = "falls past its size limit"


class Difference(NamedTuple):
    path: str
    what: str  # it completes "The tool would …", or for a gain, "The tool gains …"
    blamed: frozenset[str] = frozenset()  # the files that must stay to prevent it


class Tokens(NamedTuple):
    at_start: int  # the rules for all work, and the list of what the model may start
    in_all: int


def differences(before: Sequence[Load], after: Sequence[Load], hidden: Mapping[str, str]) -> list[Difference]:
    """For one tool. `hidden` has the files that it passed over, each with the one that it read instead."""
    found = []
    # Whether a tool reads another's files is each user's setting, so they alone replace none of its own.
    own = [one for one in after if not one.is_borrowed]
    is_served = not all(one.is_original for one in own)
    for load in before:
        others = after if is_served or load.is_borrowed else own
        if not (
            what := _rule_difference(load, others) if load.is_rule else _command_difference(load, others)
        ):
            continue
        if load.is_rule and not _rule_difference(load, list(map(_uncut, others))):
            found.append(Difference(load.path, f"{what}, which {PAST_THE_LIMIT}", load.uses | load.above))
        else:
            found.append(Difference(load.path, what, load.uses))
    known = _texts(map(_uncut, before))
    for load in after:
        is_new = load.path in hidden and all(one.path != load.path for one in before)
        if is_new and load.is_original and first_lost_line(load.texts[load.path], known):
            hider = hidden[load.path]
            found.append(Difference(hider, f"read {load.path} in its place", frozenset([hider])))
    return found


def gains(before: Sequence[Load], after: Sequence[Load], rules: Mapping[str, str]) -> Iterator[Difference]:
    """What a tool gets that it did not. `rules` has the text of each original that is no skill or command."""
    had, has = _texts(map(_uncut, before)), _texts(after)
    had_at_start, has_at_start = _texts(map(_uncut, _at_start(before))), _texts(_at_start(after))
    for path, text in rules.items():
        if has_words(text) and first_lost_line(text, has) is None:
            if first_lost_line(text, had):
                yield Difference(path, "text")
            elif first_lost_line(text, had_at_start) and first_lost_line(text, has_at_start) is None:
                yield Difference(path, "text in all work")
        if has_words(text) and _copies(text, after) > max(_copies(text, before), 1):
            yield Difference(path, "a second copy of text")
    offered = {(load.name, load.manual, load.globs) for load in before}
    for name, manual, globs in dict.fromkeys((one.name, one.manual, one.globs) for one in after if one.name):
        if (name, manual, globs) not in offered:
            yield Difference(name, f"a skill that {'a person starts' if manual else 'the model may start'}")


def tokens(loaded: Sequence[Load]) -> Tokens:
    def count(some: Iterable[Load]) -> int:
        texts = {path: text for load in some for path, text in load.texts.items()}
        return sum(estimate_tokens(text.strip()) for text in texts.values())

    offered = {
        f"{one.name}: {one.description}" for one in loaded if not (one.is_rule or one.manual or one.globs)
    }
    listing = sum(map(estimate_tokens, offered))
    return Tokens(count(_at_start(loaded)) + listing, count(loaded) + listing)


def _rule_difference(load: Load, after: Sequence[Load]) -> str | None:
    """Wherever it applied, rules that apply there must hold its text."""
    rules = [one for one in after if one.is_rule]
    # Matching globs is slow, and one rule nearly always holds all of the text.
    holders = [one for one in rules if not one.globs or not _text_difference(load, [one])]
    return _uncovered(load, holders, holders) and _uncovered(load, rules, after)


def _uncovered(load: Load, rules: Sequence[Load], after: Sequence[Load]) -> str | None:
    covers = {tuple(one for one in rules if not one.globs or one.globs == load.globs): None}
    if samples := list(_sample_paths(load.globs)):
        covers = {
            tuple(one for one in rules if not one.globs or path_matches(one.globs, path)): None
            for path in samples
        }
    for cover in covers:
        if what := _text_difference(load, cover):
            is_elsewhere = _text_difference(load, after) is None
            return "no longer get it wherever it applied" if is_elsewhere else what
        if load.keys and not any(
            one.keys == load.keys and not _text_difference(load, [one]) for one in cover
        ):
            return f"lose its {_listed('key', load.keys)}"
    return None


def _command_difference(load: Load, after: Sequence[Load]) -> str | None:
    """Something must be started in the same way, and then do the same."""
    # Nobody calls a rule by name that the model chooses by its description.
    namesakes = [one for one in after if not one.is_rule and load.name in ("", one.name)]
    found = [list(_changes(load, one, _at_start(after))) for one in namesakes]
    if not found:
        return "lose it"
    fewest = min(found, key=len)
    return fewest[0] if fewest else None


def _changes(old: Load, new: Load, at_start: Sequence[Load]) -> Iterator[str]:
    if what := _text_difference(old, [new, *at_start]):
        yield what
    if old.manual != new.manual:
        yield "let the model start it" if old.manual else "no longer let the model start it"
    if old.globs != new.globs:
        yield f"offer it outside {old.globs[0]}/" if old.globs else "no longer offer it everywhere"
    # An import restores what YAML takes for a comment at the end of a description.
    if not new.description.startswith(old.description):
        yield "get another description"
    if keys := [key for key in {**old.keys, **new.keys} if old.keys.get(key) != new.keys.get(key)]:
        yield (
            f"lose its {_listed('key', keys)}" if keys[0] in old.keys else f"obey the {_listed('key', keys)}"
        )
    if lost := old.placeholders - new.placeholders:
        yield f"no longer fill in {min(lost)}"
    if names := [name for name, file in old.files.items() if new.files.get(name) != file]:
        yield f"lose its {_listed('file', names)}"


def _text_difference(load: Load, others: Iterable[Load]) -> str | None:
    texts = _texts(others)
    for path, text in load.texts.items():
        if text not in texts and (line := first_lost_line(text, texts)):
            if path != load.path:
                return f"lose {path}, which it imports"
            is_whole = not has_words("\n".join(text.split("\n")[: line - 1]))
            return "lose it" if is_whole else f"lose text from line {line}"
    return None


def _sample_paths(globs: Sequence[str]) -> Iterator[str]:
    """For each alternative of each glob, a shallow and a deep path that it matches."""
    wanted = [glob for glob in globs if not glob.startswith("!")] or ["**"] * bool(globs)
    for glob in (from_root(one, anchored=False) for typed in wanted for one in alternatives(typed)):
        for folders in ("", "0/0/"):
            path = re.sub(r"(?<![^/])\*\*$", "**/*", glob).replace("**/", folders)
            path = re.sub(
                r"\\(.)|\[[!^][^\]]+\]|\[(.)[^\]]*\]|[*?]", lambda found: found[1] or found[2] or "0", path
            )
            yield from [path] if path_matches(globs, path) else ()


def _copies(text: str, loaded: Iterable[Load]) -> int:
    """The most rules with this text that come for one file."""
    holders = {
        path: load.globs
        for load in loaded
        for path, other in load.texts.items()
        if load.is_rule and first_lost_line(text, [other]) is None
    }
    if len(holders) < 2:
        return len(holders)
    samples = [path for globs in holders.values() for path in _sample_paths(globs)] or ["0"]
    return max(sum(not one or path_matches(one, path) for one in holders.values()) for path in samples)


def _uncut(load: Load) -> Load:
    return replace(load, texts={load.path: load.texts[load.path] + load.cut}) if load.cut else load


def _at_start(loaded: Iterable[Load]) -> list[Load]:
    return [one for one in loaded if one.is_rule and not one.globs]


def _texts(loaded: Iterable[Load]) -> list[str]:
    return [text for load in loaded for text in load.texts.values()]


def _listed(noun: str, names: Collection[str]) -> str:
    return f"{noun}{'s' * (len(names) > 1)} {', '.join(list(names)[:3])}{', …' * (len(names) > 3)}"
