"""The files that an import would write, in memory."""

import posixpath
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from graphlib import TopologicalSorter
from typing import Any, NamedTuple
from urllib.parse import quote

import yaml

from playbind.adopt.importer.arrange import Destination, Names, Planned, arrange
from playbind.adopt.importer.find import Finder, Named, is_text, is_within
from playbind.adopt.importer.gather import Gathered, gather
from playbind.adopt.importer.original import ALWAYS_KEYS, GLOB_KEYS, Original, Pointer, covers, keys_like
from playbind.base.diagnostics import Diagnostic, Place, PlaybindError, has_errors, warning
from playbind.base.files import Edits, Files
from playbind.base.globs import within
from playbind.base.paths import relative_path
from playbind.base.vocabulary import ENTRY_FOLDERS, SCOPE_FOLDER
from playbind.format.front_matter.data import as_list
from playbind.format.front_matter.keys import canonical, key_name, one_slip_apart
from playbind.format.front_matter.read import read_front_matter
from playbind.format.markdown.outline import outline
from playbind.format.markdown.rewrite import Edit, apply_edits
from playbind.tools import all_tools, load_tool

_BULLET = re.compile(r"[ \t]*+(?:[-*+][ \t]++)?")
_URL_UNSAFE = re.compile(r"""[\s%#?()<>"'\\|`&]""")


def converted_body(
    original: Original, pointers: Sequence[Pointer], delivered: Collection[str], homes: Mapping[str, str]
) -> str:
    """`delivered` are the targets whose text now arrives with this file's."""
    text, start = original.document.text, len(original.document.front_matter.text)
    home = homes[original.path]
    edits = list(_dropped_lines(text, [one for one in pointers if one.kind == "import"], delivered))
    for pointer in pointers:
        if pointer.kind != "key" and not _works_as_typed(original, pointer, delivered, homes):
            edits += _as_link(text, pointer, home, homes)
    kept: list[Edit] = []
    for edit in sorted(edits, key=lambda edit: (edit.start, -edit.end)):
        if not kept or edit.start >= kept[-1].end:
            kept.append(edit)
    edited = apply_edits(text, start, len(text), kept)
    body = text[start:] if edited is None else edited.strip("\n") + "\n"
    if (own := original.found.skill_folder) is not None and (folder := homes.get(own or ".")):
        # Commands in its code name scripts from the skill's folder, which the tool used to tell the agent.
        # Every such skill gets this line, so it is too short for lint to take it for repeated text.
        body += f"\nFiles of this skill: [its folder]({_url(folder, home)}/).\n"
    return body.lstrip("\n")


def _works_as_typed(
    original: Original, pointer: Pointer, delivered: Collection[str], homes: Mapping[str, str]
) -> bool:
    """Paths outside links count from the root, or from a skill's own folder."""
    if pointer.kind == "link" or pointer.target in delivered:
        return False
    typed = posixpath.normpath(
        original.document.text[pointer.start : pointer.end].strip("`").removeprefix("@")
    )
    if pointer.kind == "import":  # the tool that a command was written for fills the file in
        return original.use == "activity" and typed == pointer.target and typed not in homes
    if (folder := original.found.skill_folder) is not None and is_within(pointer.target, folder):
        return posixpath.join(folder, typed) == pointer.target or typed.startswith("$")
    return typed == pointer.target and typed not in homes


def _dropped_lines(text: str, imports: Sequence[Pointer], delivered: Collection[str]) -> Iterator[Edit]:
    lines: dict[int, list[Pointer]] = {}
    for pointer in imports:
        lines.setdefault(text.rfind("\n", 0, pointer.start) + 1, []).append(pointer)
    run = None  # of lines that have gone
    for start, pointers in lines.items():
        end = text.index("\n", start) + 1
        cuts = [Edit(one.start, one.end, "") for one in pointers if one.target in delivered]
        rest = (apply_edits(text, start, end, cuts) or text[start:end]).rstrip(" \t\n,")
        first = run.start if run and run.end == start else start
        above = text[text.rfind("\n", 0, max(first - 1, 0)) + 1 : first]
        below = text[end : text.find("\n", end) + 1]
        # Under "Read these:" it ends a sentence, and over an indented line it heads that line.
        is_needed = above.rstrip().endswith((":", "：")) or (
            below.strip() and _indent(below) > _indent(text[start:end])
        )
        if cuts and _BULLET.fullmatch(rest + " ") and not is_needed:
            run = Edit(first, end + (below == "\n" and not above.strip()), "")
            yield run


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip(" \t"))


def _as_link(text: str, pointer: Pointer, home: str, homes: Mapping[str, str]) -> Iterator[Edit]:
    target = homes.get(pointer.target, pointer.target)
    moved = target != pointer.target
    url, name = _url(target, home), posixpath.basename(target)
    # Every scope has a rules.md, so the id says more.
    if moved and is_text(name) and posixpath.basename(folder := posixpath.dirname(target)) == SCOPE_FOLDER:
        name = f"{posixpath.dirname(folder)}:{posixpath.splitext(name)[0]}"
    typed = text[pointer.start : pointer.end]
    if pointer.kind == "import":
        # The compiler leaves only the label where the text arrives too, so that must not look like a path.
        label = posixpath.splitext(name)[0] if moved and is_text(name) else pointer.target
        yield Edit(pointer.start, pointer.end, f"[{_escaped(label)}]({url})")
    elif pointer.kind == "link":
        slash = "/" * typed.removesuffix(pointer.tail).endswith("/")
        yield Edit(pointer.start, pointer.end, url + slash + pointer.tail)
        start, end = pointer.label
        if moved and "/" in typed and start < end < pointer.start and text[end + 1] == "(":
            yield from [Edit(start, end, _escaped(name))] if text[start:end].strip("`") == typed else []
    elif moved or is_text(target):
        names_old_place = moved and "/" in pointer.target and typed.strip("`").endswith(pointer.target)
        yield Edit(pointer.start, pointer.end, f"[{f'`{name}`' if names_old_place else typed}]({url})")


def _url(target: str, home: str) -> str:
    return _URL_UNSAFE.sub(lambda found: quote(found[0], safe=""), relative_path(target, home))


def _escaped(label: str) -> str:
    return re.sub(r"[\[\]]", r"\\\g<0>", label)


# Keys that change what an agent tool does, and that no MCP server can pass on.
_STEERING_KEYS = ("agent", "allowed_tools", "context", "excludeagent", "hooks", "mode", "model", "tools")
# Kept as typed, these would change who gets the document.
_RESERVED_KEYS = (
    *("requires", "required_by", "replaces", "always", "applies_to", "budget", "domains"),
    *("imported_from", "skill_files", "written_for"),
)
_LONGEST_SUMMARY = 200
_MARKUP = re.compile(r"<!--.*?-->|\]\([^)]*\)|[\[*`]", re.DOTALL)


def front_matter_text(planned: Planned, body: str) -> tuple[str, list[Diagnostic]]:
    """`body` is the converted text, even for a front."""
    original = planned.originals[0]
    values: dict[str, Any] = {}
    diagnostics = []
    description = _whole_description(original)
    if planned.role == "activity":
        if not description:
            description = _summary(body) or planned.name.replace("-", " ").capitalize()
            message = f'this has no description, so "{planned.name}" got one from its text: {description}'
            remedy = "agents choose by it, so make it say when to use the activity"
            diagnostics.append(warning("made-description", original.document.place(0, 0), message, remedy))
        values = {"kind": "activity", "name": planned.name, "on_request": planned.on_request}
        if original.found.scope and not planned.scope:
            values["applies_to"] = list(within(original.found.scope, ()))
        diagnostics += _placeholder_diagnostics(original)
    elif planned.role == "always":
        # In a scope, a document is `always` unless it says otherwise.
        globs = original.own_globs if planned.scope else original.globs
        values = {"always": not planned.scope, "applies_to": [*globs], "agent_tools": [*planned.agent_tools]}
    values |= {"description": description, "requires": planned.requires}
    if original.use == "activity":
        values["written_for"] = sorted({tool for one in planned.originals for tool in one.found.tools})
    if planned.skill_files:
        values["skill_files"] = relative_path(planned.skill_files, planned.path)
    values = {key: value for key, value in values.items() if value}
    text = dump(values)
    if not planned.front:
        text += "".join(_kept_keys(planned, values, diagnostics))
        text += dump({"imported_from": {one.path: one.document.hash for one in planned.originals}})
    return f"---\n{text}---\n\n", diagnostics


def dump(values: dict[str, Any]) -> str:
    return yaml.safe_dump(values, allow_unicode=True, sort_keys=False, width=2**30) if values else ""


def _placeholder_diagnostics(original: Original) -> Iterator[Diagnostic]:
    document = original.document
    is_code = covers([(block.start, block.end) for block in document.blocks if block.type == "code"])
    readers = [load_tool(name) for name in original.found.tools] or all_tools()
    pattern = "|".join(tool.placeholders for tool in readers if tool.placeholders)
    matches = re.finditer(pattern, document.text) if pattern else ()
    if found := next((one for one in matches if not is_code(one.start())), None):
        place = document.place(found.start(), len(found[0]))
        if original.path.endswith(".toml"):  # its lines are not those of the Markdown made from it
            place = Place(original.path, width=0)
        message = f"only the tool that this was written for fills in {found[0]}; elsewhere it is text"
        remedy = "export to that tool, or say in words what the agent should use or run"
        yield warning("placeholder", place, message, remedy)


def _whole_description(original: Original) -> str:
    """YAML ends `description: Fix issue #12` at the #, which its writer never meant."""
    front_matter = original.document.front_matter
    for key in keys_like(front_matter, "description"):
        value, place = front_matter.values[key], front_matter.place(key)
        if value is None or isinstance(value, dict | list):
            break
        typed = front_matter.text.split("\n")[place.line - 1][place.column - 1 :].strip()
        return typed if re.match(rf"{re.escape(str(value))}[ \t]+#", typed) else str(value).strip()
    return ""


def _summary(body: str) -> str:
    """The title, and the first sentence under it."""
    title = sentence = ""
    for block in outline(body):
        if block.type == "heading":
            title = title or block.title
        elif block.type in ("paragraph", "list", "quote"):
            end = block.items[1] if len(block.items) > 1 else block.end
            words = " ".join(_MARKUP.sub("", body[block.start : end]).lstrip("->+ ").split())
            sentence = re.split(r"(?<=[^\d\s][.!?]) |(?<=[。！？])", words, maxsplit=1)[0]
            if sentence:
                break
    if not title or not sentence or sentence.lower().startswith(title.lower()):
        summary = sentence or title
    else:
        summary = f"{title.rstrip(':.')}: {sentence}"
    return summary if len(summary) <= _LONGEST_SUMMARY else summary[:_LONGEST_SUMMARY].rsplit(" ", 1)[0] + "…"


def _kept_keys(planned: Planned, written: Collection[str], diagnostics: list[Diagnostic]) -> Iterator[str]:
    original = planned.originals[0]
    front_matter = original.document.front_matter
    kind = "activity" if planned.role == "activity" else "rule"
    lines = front_matter.text.rstrip().split("\n")[:-1]
    places = [front_matter.key_place(key) for key in front_matter.values]
    # A key can be copied with its comments where it has lines of its own, and no alias ties it to another.
    can_copy = all(place.column == 1 for place in places) and not re.search(r"[:-] +&\w", front_matter.text)
    bounds = [place.line - 1 for place in places] + [len(lines)]
    for (key, value), place, start, end in zip(
        front_matter.values.items(), places, bounds, bounds[1:], strict=False
    ):
        name = canonical(key)
        if name in _STEERING_KEYS and value and original.use != "part":
            where = "only in the skill that is exported to its tool" if kind == "activity" else "nowhere"
            message = f'"{key}" is kept, but it steered the agent tool, and now has an effect {where}'
            diagnostics.append(
                warning("key-without-effect", place, message, "if it matters, say it in the text")
            )
        if _is_carried_over(name, value, planned):
            continue
        if name in written or _would_mislead(name, value, kind):
            yield dump({f"original_{key}": value})
            message = f'"{key}" means something else to playbind, so it is kept as "original_{key}"'
            if name != "name":  # a new name has its own report
                diagnostics.append(
                    warning("key-renamed", place, message, "check that nothing depended on it")
                )
        elif can_copy and original.mended_lines.isdisjoint(range(start + 1, end + 1)):
            yield "\n".join(lines[start:end]) + "\n"
        else:
            yield dump({key: value})


def _is_carried_over(name: str, value: object, planned: Planned) -> bool:
    """Whether playbind's own keys now say what this one said."""
    original = planned.originals[0]
    if name == "description":
        return not isinstance(value, dict | list)
    if name == "name":
        return planned.role == "activity" and value in (planned.name, None)
    if name == "kind":
        return value == "activity" and original.use == "activity"
    if name == "requires":
        return len(as_list(value)) == planned.required_by_key and not isinstance(value, dict)
    if original.use in ("part", "activity") or name not in original.found.keys:
        return False
    return name in ALWAYS_KEYS or (name in GLOB_KEYS and (bool(original.globs) or not value))


def _would_mislead(name: str, value: object, kind: str) -> bool:
    if name in _RESERVED_KEYS or one_slip_apart(name, "requires"):
        return True
    if kind == "activity" and name in ("kind", "name"):
        return True
    lead = "kind: activity\ndescription: x\n" if kind == "activity" else ""
    read, diagnostics = read_front_matter(f"---\n{lead}{dump({name: value})}---\n", "")
    if key_name(name) is None:
        return has_errors(diagnostics)
    return bool(diagnostics) or read is None or (name == "kind" and read.values.get(name) in ENTRY_FOLDERS)


class Conversion(NamedTuple):
    source: str
    document: str
    role: str  # "always", "activity", "rule", or "companion" for a skill's own file
    name: str = ""
    applies_to: tuple[str, ...] = ()
    agent_tools: tuple[str, ...] = ()
    on_request: bool = False


class Candidate(NamedTuple):
    """A link that could be a requirement."""

    path: str
    line: int
    target: str


@dataclass(frozen=True)
class Draft:
    edits: Edits
    scopes: list[str]
    homes: dict[str, str]  # the new path of each original, and of each file of a skill
    skill_folders: dict[str, str]  # by original, the new place of its own files
    bodies: dict[str, str]  # the new text of each original
    changes: list[Conversion]
    candidates: list[Candidate]
    diagnostics: list[Diagnostic]


def write_draft(gathered: Gathered, destination: Destination) -> Draft:
    planned, homes, folders, diagnostics = arrange(gathered, destination)
    bodies = {path: _body(original, gathered, homes) for path, original in gathered.originals.items()}
    files, executable, texts = dict[str, bytes](), dict[str, bool](), {}
    changes, candidates = list[Conversion](), list[Candidate]()
    for one in planned:
        first = one.originals[0]
        front_matter, found = front_matter_text(one, bodies[first.path])
        texts[one.id] = (
            one.path,
            front_matter.rstrip() + "\n" if one.front else front_matter + bodies[first.path],
        )
        diagnostics += found
        changes += [_change(one, original) for original in one.originals]
        if one.front:
            continue
        candidates += _candidates(first, gathered)
        for file in (file for original in one.originals for file in gathered.skill_files[original.path]):
            copy = f"{one.skill_files}/{file.name}"
            files[copy], executable[copy] = file.data, file.is_executable
            changes.append(Conversion(file.path, copy, "companion"))
    # A document follows all that it needs, so that a run which is cut short leaves a project that builds.
    for id in TopologicalSorter({one.id: one.requires for one in planned}).static_order():
        if id in texts:
            files[texts[id][0]] = texts[id][1].encode()
    scopes = sorted({one.scope for one in planned} - {""})
    origins = {change.document: change.source for change in changes}
    return Draft(
        Edits(files, (), executable, origins),
        scopes,
        homes,
        folders,
        bodies,
        changes,
        candidates,
        diagnostics,
    )


def _body(original: Original, gathered: Gathered, homes: dict[str, str]) -> str:
    delivered = [
        target
        for target in gathered.requires[original.path]
        if target in homes and not (target in gathered.present and gathered.present[target].is_entry)
    ]
    return converted_body(original, gathered.pointers[original.path], delivered, homes)


def _change(planned: Planned, original: Original) -> Conversion:
    change = Conversion(
        original.path, planned.path, planned.role, planned.name, on_request=planned.on_request
    )
    if planned.role != "always":
        return change
    return change._replace(applies_to=original.globs, agent_tools=planned.agent_tools)


def _candidates(original: Original, gathered: Gathered) -> list[Candidate]:
    """Each Markdown file that is only linked to, once. A skill's own files are meant to be read on demand."""
    path, lines = original.path, dict[str, int]()
    for pointer in gathered.pointers[path]:
        if pointer.kind in ("link", "code") and is_text(pointer.target):
            lines.setdefault(pointer.target, pointer.place.line)
    settled = {path, *gathered.requires[path], *(file.path for file in gathered.skill_files[path])}
    return [Candidate(path, line, target) for target, line in lines.items() if target not in settled]


class Converted(NamedTuple):
    edits: Edits  # the documents, and their skills' own files with their run bits
    changes: tuple[Conversion, ...]  # what became what
    diagnostics: tuple[Diagnostic, ...]  # at the originals; one with an error is left out


def convert(files: Files, folder: str = "", *, follow_links: bool = False) -> Converted:
    """All the skills, commands and rules in a folder of `files`, such as the `GitTree` of a repository.

    The paths in the result count from a content folder, as in `activities/tidy.md` and `rules/style.md`.
    Nothing outside `folder` is read. No document is limited to some tools, or lies in a scope.
    """
    real = files.resolve(folder)
    if real is None or files.kind(real) != "folder":
        raise PlaybindError("missing-file", f'there is no folder "{folder}"', "fix the path")
    finder = Finder(files)
    gathered = gather(finder, finder.find([Named(real, real)]), (), follow_links=follow_links)
    draft = write_draft(gathered, Destination(Names(None, "", ()), lambda _: False, ()))
    return Converted(
        draft.edits, tuple(draft.changes), (*finder.diagnostics, *gathered.diagnostics, *draft.diagnostics)
    )
