"""What each agent tool loads from a project's files: which text, when, and with what behaviour."""

import posixpath
import re
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath
from typing import Any

from playbind.config.text import normal_form
from playbind.files import Files
from playbind.importer.applies import MANUAL_KEY, applies, as_markdown, is_on, value_of
from playbind.importer.audience import policy_is_manual
from playbind.importer.found import Found, from_places
from playbind.importer.names import wanted_name
from playbind.importer.original import read_bytes
from playbind.integrations.discovery import Placed, files_below, own_text
from playbind.source.front_matter.data import FrontMatter
from playbind.source.front_matter.keys import canonical
from playbind.source.front_matter.mapping import read_mapping
from playbind.tools import load_tool
from playbind.tools.adapter import Tool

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
