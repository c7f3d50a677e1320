"""What each agent tool loads from a project's files, and whether a move changes that."""

import posixpath
import re
from collections.abc import Collection, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from playbind.adopt.connect import server_entry
from playbind.adopt.discovery import Placed, files_below, own_text, read_settings_file
from playbind.adopt.importer.arrange import policy_is_manual, wanted_name
from playbind.adopt.importer.find import Found, from_places
from playbind.adopt.importer.original import MANUAL_KEY, applies, as_markdown, is_on, read_bytes, value_of
from playbind.adopt.tool_files import first_lost_line, has_words
from playbind.base.files import Files
from playbind.base.globs import alternatives, from_root, path_matches
from playbind.base.text import normal_form
from playbind.base.vocabulary import PLAYBOOK_FILE
from playbind.compile.references import without_suffix
from playbind.deliver.select import Context, select_text
from playbind.deliver.text import body
from playbind.deliver.tokens import estimate_tokens
from playbind.format.bundle import ActivityBundle, AlwaysBundle, Bundle, Manifest
from playbind.format.front_matter.data import FrontMatter, named_folder
from playbind.format.front_matter.keys import canonical
from playbind.format.front_matter.mapping import read_mapping
from playbind.format.models import from_json
from playbind.tools import load_tool
from playbind.tools.adapter import Tool
from playbind.tools.settings import SERVER_NAME

# These describe a skill and change nothing, or are compared on their own.
_INERT_KEYS = ("name", "description", MANUAL_KEY, "license", "compatibility", "metadata", "version", "author")
_QUOTED = re.compile(r"^ *(```|~~~).*?^ *\1|`[^`\n]*+`|<!--.*?-->", re.DOTALL | re.MULTILINE)
_IMPORT = re.compile(r"(?<!\S)@((?>(?:\\ |[^\s#])+))")


@dataclass(frozen=True, eq=False)
class Load:
    """One thing that a tool gives its model: by itself if it is a rule, or else when it is started."""

    path: str
    texts: Mapping[str, str]  # by real path: its own, and those of the files that it imports
    is_rule: bool = True
    globs: tuple[str, ...] = ()  # where it applies, or is offered; none mean everywhere
    name: str = ""  # by which a person starts it
    description: str = ""
    manual: bool = False
    keys: Mapping[str, Any] = field(default_factory=dict)  # those that steer the tool
    placeholders: frozenset[str] = frozenset()  # that the tool fills in
    files: Mapping[str, tuple[bytes, bool]] = field(default_factory=dict)  # a skill's, with their run bits
    uses: frozenset[str] = frozenset()  # the real paths of all the files behind it
    cut: str = ""  # the end of its text, which lies past the tool's limit
    above: frozenset[str] = frozenset()  # the files before it that count towards that limit
    is_borrowed: bool = False  # from another tool's place
    is_original: bool = False  # someone wrote some of this file by hand


def loads(
    files: Files, places: Sequence[Placed], ignored: Container[str], *, originals_only: bool = False
) -> dict[str, list[Load]]:
    """By tool, from the files that git will commit. `originals_only` leaves out what playbind wrote."""
    found: dict[str, list[Load]] = {}
    chains: dict[tuple[str, str], tuple[str, int]] = {}  # by tool and folder, its entry file and the bytes
    for placed in places:
        path, tool = placed.file.real, placed.tool
        if not (path and placed.is_read) or any(one in ignored for one in (path, *placed.file.links)):
            continue
        if not (load := _load(files, placed, ignored, originals_only)):
            continue
        # Settings that git ignores are one person's.
        limit = (load_tool(tool.name) if tool.settings_file in ignored else tool).chain_limit
        if limit is not None and placed.source.is_entry_file:
            keys = ((tool.name, "/".join(one.parts)) for one in PurePosixPath(placed.scope).parents)
            above = dict(chains[key] for key in keys if key in chains)
            data = load.texts[path].encode()
            chains[tool.name, placed.scope] = path, len(data)
            read = data[: max(limit - sum(above.values()), 0)].decode(errors="ignore")
            load = replace(
                load, texts={path: read}, cut=load.texts[path][len(read) :], above=frozenset(above)
            )
        found.setdefault(tool.name, []).append(replace(load, is_borrowed=placed.source.borrowed))
    return found


def skill_files(files: Files, folder: str, ignored: Container[str]) -> Iterator[tuple[str, str, bytes, bool]]:
    """Each file's name in the folder, its real path, its bytes, and whether it may be run."""
    for seen, real, _ in files_below(files, folder):
        if real and real not in ignored and isinstance(data := read_bytes(files, real), bytes):
            yield seen.removeprefix(f"{folder}/"), real, data, files.is_executable(real)


def _load(files: Files, placed: Placed, ignored: Container[str], originals_only: bool) -> Load | None:
    found, tool = from_places([placed], ""), placed.tool
    whole, own = _read(files, found.path)
    if not (own if originals_only and not found.is_entry_file else whole):
        return None
    front_matter, body = _split(own if originals_only else whole, found.path)
    texts = {found.path: body}
    if placed.source.loading in tool.imports_in:
        for path in _imports(files, found, whole, tool.import_depth):
            imported, imported_own = _read(files, path)
            texts |= (
                {} if path in ignored else {path: _split(imported_own if originals_only else imported, "")[1]}
            )
    use, _, globs = applies(found, _split(whole, found.path)[0], [])
    load = Load(
        found.path, texts, uses=frozenset(texts), is_original=bool(_split(own, found.path)[1].strip())
    )
    if use == "always":
        keys = {name: value for name in tool.rule_keys if (value := value_of(front_matter, name))}
        return replace(load, globs=globs, keys=keys)
    description = " ".join(str(value_of(front_matter, "description") or "").split())
    load = replace(load, is_rule=False, description=description, globs=(found.scope,) * bool(found.scope))
    if use == "chosen":
        return replace(load, manual=not description)
    return _as_command(files, load, found, tool, front_matter, ignored)


def _as_command(
    files: Files, load: Load, found: Found, tool: Tool, front_matter: FrontMatter, ignored: Container[str]
) -> Load:
    """A skill is a command with files of its own."""
    own = list(skill_files(files, found.skill_folder, ignored)) if found.skill_folder else []
    own = [one for one in own if one[1] != found.path]
    by_key = tool.obeys_keys and is_on(value_of(front_matter, MANUAL_KEY))
    values = front_matter.values.items() if tool.obeys_keys else ()
    filled = re.findall(tool.placeholders, load.texts[found.path]) if tool.placeholders else ()
    return replace(
        load,
        name=wanted_name(found, front_matter),
        manual=found.manual or by_key or policy_is_manual(tool, {name: data for name, _, data, _ in own}),
        keys={key: value for key, value in values if value is not None and canonical(key) not in _INERT_KEYS},
        placeholders=frozenset(filled),
        files={name: (data, is_executable) for name, _, data, is_executable in own},
        uses=load.uses | {real for _, real, _, _ in own},
    )


def _read(files: Files, path: str) -> tuple[str, str]:
    """The text, and the part of it that playbind did not write. Both are empty if it cannot be read."""
    if not isinstance(data := read_bytes(files, path), bytes):
        return "", ""
    whole, own = normal_form(data, path), own_text(data, path)
    whole = whole if isinstance(whole, str) else ""
    return whole, own if isinstance(own, str) else whole


def _split(text: str, path: str) -> tuple[FrontMatter, str]:
    markdown = as_markdown(text, path)
    text = markdown if isinstance(markdown, str) else ""
    front_matter = read_mapping(text, path)[0] or FrontMatter()
    # Blank lines stand for the front matter, so that a message can name a line of the file.
    return front_matter, "\n" * front_matter.text.count("\n") + text[len(front_matter.text) :]


def _imports(files: Files, found: Found, text: str, depth: int) -> list[str]:
    """The real paths of the files that `@path` brings in. In a command, it may also count from the root."""
    reached, level = {found.path: None}, {found.path: text}
    for _ in range(depth):
        candidates = (
            posixpath.normpath(posixpath.join(start, spelling))
            for path, importer in level.items()
            for typed in _IMPORT.findall(_QUOTED.sub("", importer))
            for start in dict.fromkeys((posixpath.dirname(path), *[""] * (found.loading != "always")))
            for spelling in {typed.replace("\\ ", " "), typed.rstrip(".,;:!?)")}
        )
        reals = (files.resolve(one) for one in candidates if not one.startswith(("/", "../", "~")))
        new = [real for real in reals if real and real not in reached and files.kind(real) == "file"]
        reached |= dict.fromkeys(new)
        level = {path: _read(files, path)[0] for path in new}
    return list(reached)[1:]


def is_connected(
    files: Files, tool: str, loaded: Sequence[Load], ignored: Container[str], *, has_bundles: bool = True
) -> bool:
    """Whether the whole team's settings name the server, and something tells the model to call it.

    Without `has_bundles`, a server that starts in a teammate's checkout has nothing to serve.
    """
    adapter = load_tool(tool)
    path = adapter.configs[0].path
    servers = read_settings_file(files, path).get(adapter.servers_key)
    texts = (text for load in loaded if load.is_rule and not load.globs for text in load.texts.values())
    is_listed = isinstance(servers, dict) and SERVER_NAME in servers and files.resolve(path) not in ignored
    if is_listed and not has_bundles and "command" in server_entry(files, adapter):
        return False
    return is_listed and any("getInstructions" in text for text in texts)


class Server:
    def __init__(self, files: Files, dist_files: Mapping[str, bytes], ignored: Container[str]) -> None:
        """`dist_files` is keyed by path from the dist folder, and is empty if nothing builds."""
        self._files, self._dist_files, self._ignored = files, dist_files, ignored
        self._loads: dict[str, list[Load]] = {}

    def loads(self, tool: str) -> list[Load]:
        if tool not in self._loads:
            self._loads[tool] = [*self._rules(tool), *self._activities(tool)] if self._dist_files else []
        return self._loads[tool]

    @cached_property
    def _manifest(self) -> Manifest:
        return from_json(Manifest, self._dist_files[PLAYBOOK_FILE])

    def _rules(self, tool: str) -> Iterator[Load]:
        if path := self._manifest.always:
            bundle = from_json(AlwaysBundle, self._dist_files[path])
            for document in bundle.documents:
                if document.always and (texts := _served_texts(bundle, document.id, tool)):
                    yield Load(document.source, texts, globs=document.applies_to)

    def _activities(self, tool: str) -> Iterator[Load]:
        """The server passes on no key, fills in nothing, and offers an activity in every folder."""
        for route in self._manifest.activities:
            bundle = from_json(ActivityBundle, self._dist_files[route.path])
            entry = bundle.documents[-1]
            folder = named_folder(entry.source, entry.front_matter) or without_suffix(entry.source)
            yield Load(
                entry.source,
                _served_texts(bundle, entry.id, tool),
                is_rule=False,
                name=route.name,
                description=" ".join(route.description.split()),
                manual=route.on_request,
                files={
                    name: (data, bit)
                    for name, _, data, bit in skill_files(self._files, folder, self._ignored)
                },
            )


def _served_texts(bundle: Bundle | AlwaysBundle, id: str, tool: str) -> dict[str, str]:
    """A document and what it requires."""
    selection = select_text([bundle], Context([id], tool=tool, required_only=True))
    return {passage.source: "".join(body(passage)) for passage in selection.passages}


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
