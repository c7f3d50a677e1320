"""An original's text in its new place: imports dropped or turned into links, and every link still working."""

import posixpath
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from urllib.parse import quote

from playbind.config.paths import relative_path
from playbind.importer.found import is_text
from playbind.importer.original import Original
from playbind.importer.outside import is_within
from playbind.importer.pointers import Pointer
from playbind.model.vocabulary import SCOPE_FOLDER
from playbind.source.markdown.rewrite import Edit, apply_edits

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
