"""Write values, globs and a document's text so that an agent tool reads them as they were meant.

Every hook imports this, so its patterns are compiled, and the parsers imported, only when they are used.
"""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

# YAML forbids these raw, or takes them for line ends. Some readers end the front matter at any "---".
_UNSAFE_IN_YAML = "[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]|(?<=-)-(?=-)"
_MARK = r"(?s)\ufeff?(?:---\s.*?\n---\s+<!--|#) playbind:generated (\S+)"
_FENCED = r"(?P<fence>`{3,}+|~{3,}+).*?(?P=fence)"
_SPAN = r"(?<!`)(?P<ticks>`++)(?:(?!\n[ \t]*\n).)*?(?<!`)(?P=ticks)(?!`)"
# Web frameworks name files and folders [id], [...path] or [[...path]].
_ROUTE_NAME = r"(?<![^/])\[+\.{0,3}\w{2}[\w=-]*\]+(?![^/.])"
_CHOICE = r"[@?]\([^()]*\)"


def quoted(value: object) -> str:
    """YAML on one line, which even a simple reader takes whole. A string is valid TOML too."""
    return re.sub(_UNSAFE_IN_YAML, unicode_escape, json.dumps(value, ensure_ascii=False))


def unicode_escape(match: re.Match[str]) -> str:
    return f"\\u{ord(match[0]):04x}"


def mark(name: str) -> str:
    """It holds the file's `name`, so that a copy which someone has made their own is left alone."""
    return f"playbind:generated {name} (edit the sources named below, not this file)"


def generated_file(name: str, front_matter: str, body: str) -> str:
    return f"---\n{front_matter}---\n\n<!-- {mark(name)} -->\n\n{body}"


def generated_name(text: str) -> str | None:
    """The name in the mark, if playbind wrote this."""
    if "playbind:generated" not in text:
        return None
    match = re.match(_MARK, text)
    return match[1] if match else None


class Escape(NamedTuple):
    """Keeps a tool from running or filling in a part of a document's text."""

    pattern: str
    replacement: str | None  # None where the tool has no way to keep such text as it is
    prose_only: bool = False  # the tool leaves code alone, where a backslash would show

    def apply(self, text: str) -> str:
        if self.replacement is None or not re.search(self.pattern, text):
            return text
        if not self.prose_only:
            return re.sub(self.pattern, self.replacement, text)
        pieces, position = [], 0
        for start, end in _code_ranges(text):
            pieces += [re.sub(self.pattern, self.replacement, text[position:start]), text[start:end]]
            position = end
        return "".join(pieces) + re.sub(self.pattern, self.replacement, text[position:])


def escaped(text: str, escapes: Iterable[Escape]) -> str:
    for escape in escapes:
        text = escape.apply(text)
    return text


# `@path` brings a file in, even as the first word of some emphasis or a link.
FILE_MENTION = Escape(r"((?<!\S)[*_~\[>]*+)@(?=[\w./~])", r"\1\\@", prose_only=True)


def _code_ranges(text: str) -> Iterator[tuple[int, int]]:
    from playbind.format.markdown.outline import outline

    for block in outline(text):
        if block.type == "code":
            yield block.start, block.end
        else:
            for match in re.finditer(f"{_FENCED}|{_SPAN}", text[block.start : block.end], re.DOTALL):
                yield block.start + match.start(), block.start + match.end()


def portable_globs(globs: Sequence[str], literal: Callable[[str], str] = lambda _: "?") -> list[str]:
    """Spell out what playbind's globs imply. Tools cannot exclude, so there a rule applies more widely.

    `literal` gives the tool's way to write a character that would otherwise have a meaning.
    """
    portable: list[str] = []
    for typed in globs:
        if not typed.startswith("!"):
            for spelling in _spellings(" ".join(typed.split())):
                portable += [_with_literals(glob, literal) for glob in _from_root(spelling)]
    return list(dict.fromkeys(portable)) or ["**"]


def _spellings(glob: str) -> Iterator[str]:
    """No tool reads `@(a|b)`, or takes `[id]` for a name as well as for a class."""
    from playbind.base.globs import alternatives, with_slashes

    choices = []
    if re.search(_CHOICE, glob):
        choices = sorted(choice for choice in alternatives(glob) if not re.search(_CHOICE, choice))
    for choice in choices or [with_slashes(glob)]:
        yield choice
        yield re.sub(_ROUTE_NAME, lambda name: re.sub(r"[\[\]]", r"\\\g<0>", name[0]), choice)


def _from_root(glob: str) -> list[str]:
    is_folder = glob.endswith("/")
    glob = glob.rstrip("/")
    if "/" not in glob and glob != "**":
        glob = f"**/{glob}"
    glob = glob.removeprefix("./").lstrip("/")
    if is_folder:
        return [f"{glob}/**"]
    if re.search(r"[^/][.][^/]*$|\*$", glob):
        return [glob]
    return [glob, f"{glob}/**"]


def _with_literals(glob: str, literal: Callable[[str], str]) -> str:
    """Every tool splits its list at a comma outside braces, and none can escape one."""
    depth = 0
    tokens: list[str] = []
    for token in re.findall(r"\\.|.", glob):
        depth += (token == "{") - (token == "}")
        if token in ("\\{", "\\}") or (token == "," and depth <= 0):
            token = "?"
        elif len(token) > 1 or (token in "!#" and not tokens):
            token = literal(token[-1])
        tokens.append(token)
    return "".join(tokens)
