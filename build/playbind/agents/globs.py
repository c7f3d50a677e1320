"""Playbind's globs in the dialects of the tools."""

import re
from collections.abc import Callable, Sequence

from playbind.globs import alternatives, with_slashes

# Web frameworks name files and folders [id], [...path] or [[...path]].
_ROUTE_NAME = re.compile(r"(?<![^/])\[+\.{0,3}\w{2}[\w=-]*\]+(?![^/.])")
_CHOICE = re.compile(r"[@?]\([^()]*\)")


def portable_globs(globs: Sequence[str], literal: Callable[[str], str] = lambda _: "?") -> list[str]:
    """Spell out what playbind's globs imply. Tools cannot exclude, so there a rule applies more widely.

    `literal` gives the tool's way to write a character that would otherwise have a meaning.
    """
    spelt: list[str] = []
    for typed in globs:
        if not typed.startswith("!"):
            for glob in _spellings(" ".join(typed.split())):
                spelt += (_with_literals(one, literal) for one in _from_root(glob))
    return list(dict.fromkeys(spelt)) or ["**"]


def _spellings(glob: str) -> list[str]:
    """No tool reads `@(a|b)`, or takes `[id]` for a name as well as for a class."""
    found = [one for one in alternatives(glob) if not _CHOICE.search(one)] if _CHOICE.search(glob) else []
    return [
        spelling
        for one in sorted(found) or [with_slashes(glob)]
        for spelling in (one, _ROUTE_NAME.sub(lambda name: re.sub(r"[\[\]]", r"\\\g<0>", name[0]), one))
    ]


def _from_root(glob: str) -> list[str]:
    is_folder, glob = glob.endswith("/"), glob.rstrip("/")
    if "/" not in glob and glob != "**":
        glob = f"**/{glob}"
    glob = glob.removeprefix("./").lstrip("/")
    may_be_folder = is_folder or not re.search(r"[^/][.][^/]*$|\*$", glob)
    return [glob] * (not is_folder) + [f"{glob}/**"] * may_be_folder


def _with_literals(glob: str, literal: Callable[[str], str]) -> str:
    """Every tool splits its list at a comma outside braces, and none can escape one."""
    depth, spelt = 0, list[str]()
    for token in re.findall(r"\\.|.", glob):
        depth += (token == "{") - (token == "}")
        if token in ("\\{", "\\}") or (token == "," and depth <= 0):
            token = "?"
        elif len(token) > 1 or (token in "!#" and not spelt):
            token = literal(token[-1])
        spelt.append(token)
    return "".join(spelt)
