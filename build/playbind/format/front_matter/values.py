"""One reader for each type of value that playbind's keys take.

A reader returns the value's normal spelling as a new node, so that its place survives. It reports a bad value
and returns None; it also returns None for a list that turns out to be empty.
"""

import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from pathlib import PurePosixPath
from typing import Final

from playbind.base.credentials import find_secrets
from playbind.base.diagnostics import Diagnostic, Fix, Place, error, nearest, replacement, warning
from playbind.base.lazy_pattern import lazy_pattern
from playbind.base.vocabulary import MAX_GLOB_EXPANSIONS, MAX_NAME_LENGTH, NAME_PATTERN
from playbind.format.front_matter.data import FrontMatter, as_list, shortened, unquoted
from playbind.format.front_matter.tree import Mapping, Node, Scalar, Sequence, YamlBlock

_MOST_SECONDS = 1_000_000_000
_DATE = lazy_pattern(r"([0-9]{4}-[0-9]{2}-[0-9]{2})(?:[T ][0-9]{2}:[0-9]{2}[0-9:.Z+ -]*)?")
_PACKAGE_DOCUMENT = lazy_pattern(r"[a-z0-9-]+:[^\s/].*")
_COMMENT = lazy_pattern(r"[ \t]+(#.*)")
_BULLET = lazy_pattern(r"[-*+]\s|[–—•]|-[\w*]")
_BROKEN_COLLECTION = lazy_pattern(r"""\[(?:[^\]]*[\s,"'*/].*|.*\]\])|\{\s*[\w-]+:\s.*""", re.DOTALL)
_ALTERNATIVES = lazy_pattern(r"""\{[^\s:,"']++(?>,[^\s:,"'}]++)++\}""")
# A space may be part of a folder's name, as in "**/My Documents/**".
_GLOB_GAP = lazy_pattern(r";|(\*(?:\.\w+|\.\{[\w,]+\})?)\s+|\s+(?=\*)")


@dataclass(frozen=True)
class Field:
    """The key whose value is being read, and where to report on it."""

    name: str
    block: YamlBlock
    diagnostics: list[Diagnostic]

    def reject(self, node: Node, message: str, remedy: str, fix: Fix | None = None) -> None:
        place = self.block.place(node.start, node.end)
        self.diagnostics.append(error("invalid-value", place, message, remedy, fix))

    def expect(self, node: Node, wanted: str, remedy: str, fix: Fix | None = None) -> None:
        if isinstance(node, Scalar):
            actual = f'"{shortened(node.text)}"'
        else:
            actual = "a list" if isinstance(node, Sequence) else "a mapping"
        self.reject(node, f'"{self.name}" takes {wanted}, not {actual}', remedy, fix)


Reader = Callable[[Field, Node], Node | None]


def text(field: Field, node: Node) -> Node | None:
    if isinstance(node, Scalar):
        return Scalar(node.start, node.end, node.text)
    typed = field.block.text[node.start : node.end]
    fix = field.block.quote(node.start, node.end, typed) if re.fullmatch(r"\[.*\]|\{.*\}", typed) else None
    field.expect(node, "text", "if it is meant as text, put quotes around it", fix)
    return None


def word(field: Field, node: Node) -> Node | None:
    if isinstance(node, Scalar):
        return Scalar(node.start, node.end, _word(node))
    field.expect(node, "one word", "write it without brackets or a list")
    return None


def one_of(choices: tuple[str, ...]) -> Reader:
    def read(field: Field, node: Node) -> Node | None:
        typed = _word(node).lower()
        if typed in choices:
            return Scalar(node.start, node.end, typed)
        guess = nearest(typed[:40], choices)
        remedy = f'did you mean "{guess}"?' if guess else "use one of these"
        fix = field.block.respell(node, _word(node), guess) if guess else None
        field.expect(node, f"one of {', '.join(choices)}", remedy, fix)
        return None

    return read


def some_of(choices: tuple[str, ...]) -> Reader:
    return lambda field, node: list_of(field, node, one_of(choices))


def package_document(field: Field, node: Node) -> Node | None:
    if _PACKAGE_DOCUMENT.fullmatch(_word(node)):
        return word(field, node)
    field.expect(node, "the id of a package's document", f'for example "{field.name}: company:rules/testing"')
    return None


def boolean(field: Field, node: Node) -> Node | None:
    value = read_boolean(_word(node))
    if value is not None:
        return Scalar(node.start, node.end, str(value).lower(), plain=True)
    field.expect(node, "true or false", f'write "{field.name}: true" or "{field.name}: false"')
    return None


def whole_number(least: int, example: int) -> Reader:
    def read(field: Field, node: Node) -> Node | None:
        number = read_whole_number(_word(node))
        if number is not None and number >= least:
            return Scalar(node.start, node.end, str(number), plain=True)
        field.expect(
            node, f"a whole number of {least} or more", f'use digits only: "{field.name}: {example}"'
        )
        return None

    return read


def seconds(field: Field, node: Node) -> Node | None:
    number = read_seconds(_word(node))
    if number and number < _MOST_SECONDS:
        return Scalar(node.start, node.end, f"{number:f}".rstrip("0").rstrip("."), plain=True)
    field.expect(node, "a number of seconds above 0", f'for example "{field.name}: 600", or 90s, 10m or 1h')
    return None


def iso_date(field: Field, node: Node) -> Node | None:
    match = _DATE.fullmatch(_word(node))
    try:
        return Scalar(node.start, node.end, date.fromisoformat(match[1] if match else "").isoformat())
    except ValueError:
        field.expect(node, "a date that exists, as year-month-day", f'for example "{field.name}: 2026-03-09"')
        return None


def mapping(field: Field, node: Node) -> Node | None:
    if isinstance(node, Mapping):
        return node
    field.expect(node, "a mapping", 'write "name: value" lines, indented under it')
    return None


def names(field: Field, node: Node) -> Node | None:
    return list_of(field, node, _name)


def references(field: Field, node: Node) -> Node | None:
    return list_of(field, node, _reference)


def globs(field: Field, node: Node) -> Node | None:
    return list_of(field, node, _glob)


def guarded_paths(field: Field, node: Node) -> Node | None:
    return list_of(field, node, _guarded_path)


def sentences(field: Field, node: Node) -> Node | None:
    """Unlike in other lists, a comma is part of the text."""
    entries = node.items if isinstance(node, Sequence) else [node]
    items = [text(field, entry) for entry in entries if not isinstance(entry, Scalar) or entry.text.strip()]
    return Sequence(node.start, node.end, list(filter(None, items))) if items and all(items) else None


def commands(field: Field, node: Node) -> Node | None:
    return list_of(
        field, node if isinstance(node, Sequence) else Sequence(node.start, node.end, [node]), _command
    )


def refuse_if_cut(field: Field, node: Node) -> None:
    """After an unquoted value, ` #word` is a comment to YAML, but most likely not to the writer."""
    comment = _comment_after(field, node)
    if not comment or not comment[1][1:2].strip():
        return
    message = f'"{field.name}" is cut short: in YAML, " #" starts a comment'
    remedy = 'put quotes around the whole value; or for a comment, add a space after the "#"'
    fix = _quote_with_comment(field, node, comment)
    if field.name == "requires":
        remedy = 'for a section, remove the space before the "#"; for a comment, add a space after it'
        fix = replacement(field.block.place(node.end, comment.start(1)), "", 'Remove the space before "#"')
    field.diagnostics.append(
        error("value-cut-short", field.block.place(*comment.span(1)), message, remedy, fix)
    )


def with_hash(field: Field, node: Node) -> Node:
    """In prose, "#4" is part of the text, and "# words" is a comment. Either gets a warning."""
    comment = _comment_after(field, node)
    if not comment or not isinstance(node, Scalar):
        return node
    place, fix = field.block.place(*comment.span(1)), _quote_with_comment(field, node, comment)
    remedy = "put quotes around the whole value, or move the comment to a line of its own"
    if comment[1][1:2].strip():
        message = 'this value needs quotes, since " #" starts a comment in YAML; it is read as text'
        field.diagnostics.append(warning("unquoted-value", place, message, remedy, fix))
        return Scalar(node.start, comment.end(), (node.text + comment[0]).strip())
    message = f'"{field.name}" ends here: in YAML, " #" starts a comment'
    field.diagnostics.append(warning("value-cut-short", place, message, remedy, fix))
    return node


def _comment_after(field: Field, node: Node) -> re.Match[str] | None:
    """The comment that follows an unquoted value on its line."""
    source = field.block.text
    if not isinstance(node, Scalar) or (node.start < node.end and source[node.start] in "\"'|>"):
        return None
    return _COMMENT.match(source, node.end)


def _quote_with_comment(field: Field, node: Node, comment: re.Match[str]) -> Fix | None:
    whole = field.block.text[node.start : comment.end()].strip()
    if "\n" in whole or node.start == node.end:
        return None
    return field.block.quote(node.start, comment.end(), whole)


def separate_globs(text: str) -> list[str]:
    """The globs in what was typed as one, such as `*.ts *.js` or `a/*;b/*`."""
    return as_list(_GLOB_GAP.sub(r"\1,", text[:1024]) + text[1024:])


def _word(node: Node) -> str:
    return unquoted(node.text) if isinstance(node, Scalar) else ""


def list_of(field: Field, node: Node, read_entry: Reader) -> Node | None:
    if isinstance(node, Scalar) and _is_broken_collection(field, node):
        return None
    if isinstance(node, Scalar):
        entries = _comma_entries(field, node)
    else:
        entries = node.items if isinstance(node, Sequence) else [node]
    entries = [_braces_as_text(field, entry) for entry in entries]
    read = [read_entry(field, entry) for entry in entries if not isinstance(entry, Scalar) or _word(entry)]
    items = [item for item in read if item is not None]
    return Sequence(node.start, node.end, items) if items and len(items) == len(read) else None


def _braces_as_text(field: Field, node: Node) -> Node:
    """To YAML, the glob `{Makefile,Dockerfile}` is a mapping with no values."""
    if isinstance(node, Mapping) and _ALTERNATIVES.fullmatch(field.block.text, node.start, node.end):
        return Scalar(node.start, node.end, field.block.text[node.start : node.end])
    return node


def _comma_entries(field: Field, node: Scalar) -> list[Node]:
    entries: list[Node] = []
    done = node.start
    for entry in as_list(node.text):
        start = field.block.text.find(entry, done, node.end)
        if start < 0:  # An escape or a line break changed it; searching on would take quadratic time.
            entries.append(Scalar(node.start, node.end, entry))
            done = node.end
        else:
            done = start + len(entry)
            entries.append(Scalar(start, done, entry))
    return entries


def _is_broken_collection(field: Field, node: Scalar) -> bool:
    """Whether this is a list or mapping that was read as text, and would be taken for a glob or a name."""
    broken = bool(_BROKEN_COLLECTION.fullmatch(node.text))
    if broken:
        message = f'this looks like a list or a mapping, but "{field.name}" received it as one piece of text'
        remedy = "put quotes around each entry, not the whole, and one comma between them"
        if " #" in node.text:
            remedy += '; " #" starts a comment, so a section is written "id#slug"'
        field.reject(node, message, remedy)
    return broken


def _name(field: Field, node: Node) -> Scalar | None:
    if not isinstance(node, Scalar):
        field.expect(node, "entries that are text", 'put quotes around the entry, or give each its own "- "')
        return None
    if _is_broken_collection(field, node):
        return None
    entry = _word(node)
    folded = " " in entry and field.block.text.find("\n", node.start, node.end - 1) >= 0
    if _BULLET.match(entry) or folded:
        message = f'"{shortened(entry)}" is read as one entry of "{field.name}"'
        field.reject(node, message, 'put each entry on a line of its own, after "- ", all indented alike')
        return None
    return Scalar(node.start, node.end, entry)


def _reference(field: Field, node: Node) -> Scalar | None:
    entry = _name(field, node)
    if entry is None:
        return None
    problem = glob_problem(entry.text)
    if problem:
        field.reject(node, f'the glob "{shortened(entry.text)}" cannot be used: {problem[0]}', problem[1])
        return None
    return entry


def _glob(field: Field, node: Node) -> Scalar | None:
    entry = _reference(field, node)
    if entry and len(separate_globs(entry.text)) > 1:
        message = f'"{shortened(entry.text)}" is read as one glob, but looks like several'
        field.reject(
            node, message, 'make each an entry of its own; or in a name, write "?" for that character'
        )
        return None
    return entry


def _guarded_path(field: Field, node: Node) -> Node | None:
    if not isinstance(node, Mapping):
        return _glob(field, node)
    pairs: dict[str, tuple[Node, Node]] = {}
    for name, (key, value) in node.pairs.items():
        if name.lower() not in ("path", "why") or name.lower() in pairs:
            message = f'an entry of "{field.name}" takes one "path" and one "why", not "{shortened(name)}"'
            field.reject(key, message, 'inside {}, put quotes around a "why" that holds a comma')
            return None
        refuse_if_cut(field, value)
        if isinstance(value, Scalar) and not _word(value):
            continue
        read = (_glob if name.lower() == "path" else text)(field, value)
        if read is None:
            return None
        pairs[name.lower()] = key, read
    if "path" not in pairs:
        field.reject(node, f'this entry of "{field.name}" has no "path"', "write {path: GLOB, why: REASON}")
        return None
    return Mapping(node.start, node.end, pairs)


def _command(field: Field, node: Node) -> Node | None:
    # "[ -f file ]" is the shell's test command, not a list.
    if (
        isinstance(node, Scalar)
        and not node.text.startswith(("[ ", "[[ "))
        and _is_broken_collection(field, node)
    ):
        return None
    return text(field, node)


_BOOLEANS: Final = {"true": True, "yes": True, "false": False, "no": False}
_WHOLE_NUMBER = lazy_pattern(r"\+?(?:[0-9]{1,15}|[1-9][0-9]{0,2}(?:[,_'\s][0-9]{3}){1,4})")
_DURATION = lazy_pattern(
    r"(?:(?P<whole>[0-9][0-9,_'\s]{0,20}?)|(?=\.))(?P<fraction>\.[0-9]{1,9})?\s?(?P<unit>[a-z]*)"
)
_SECONDS_IN: Final = {
    **dict.fromkeys(["ms"], 0.001),
    **dict.fromkeys(["", "s", "sec", "secs", "second", "seconds"], 1),
    **dict.fromkeys(["m", "min", "mins", "minute", "minutes"], 60),
    **dict.fromkeys(["h", "hour", "hours"], 3600),
}


def read_boolean(typed: str) -> bool | None:
    return _BOOLEANS.get(typed.lower())


def read_whole_number(typed: str) -> int | None:
    """Thousands may be set apart, as in `1,000` or `1 000`."""
    return int(re.sub(r"\D", "", typed)) if _WHOLE_NUMBER.fullmatch(typed) else None


def read_seconds(typed: str) -> float | None:
    """From `90`, `1.5 s`, `500ms`, `10m` or `2 hours`. A whole number of seconds is an `int`."""
    match = _DURATION.fullmatch(typed.lower())
    if not match or match["unit"] not in _SECONDS_IN:
        return None
    # In much of the world "1,500" is one and a half, so a comma is safe only where a fraction makes no sense.
    if "," in typed and match["unit"] != "ms":
        return None
    whole = read_whole_number(match["whole"] or "0")
    if whole is None:
        return None
    seconds = round(float(f"{whole}{match['fraction'] or ''}") * _SECONDS_IN[match["unit"]], 6)
    return int(seconds) if seconds.is_integer() else seconds


# Globs that would be too costly to match, or that cannot mean what their writer meant.

# Matching backtracks over every wildcard.
MAX_WILDCARDS = 10
MAX_BRACE_NESTING = 10

_MARKS = lazy_pattern(
    r"\\.|\*+|\{(?:(?P<first>-?[0-9]+)\.\.(?P<last>-?[0-9]+)|(?P<a>[A-Za-z])\.\.(?P<z>[A-Za-z]))"
    r"(?:\.\.-?[0-9]+)?\}|[{},]"
)


def glob_problem(glob: str) -> tuple[str, str] | None:
    """What is wrong with `glob`, and the remedy."""
    # For the text since the last "{" or ",": how many patterns it expands to, and the most wildcards in one.
    count, wildcards = 1, 0
    # For each open brace: the same two figures for the text before it, and for its finished alternatives.
    braces: list[tuple[int, int, int, int]] = []
    for mark in _MARKS.finditer(glob):
        if mark["first"]:
            short = len(mark[0]) < 40
            count *= abs(int(mark["last"]) - int(mark["first"])) + 1 if short else MAX_GLOB_EXPANSIONS + 1
        elif mark["a"]:
            count *= abs(ord(mark["z"]) - ord(mark["a"])) + 1
        elif mark[0].startswith("*"):
            wildcards += 1
        elif mark[0] == "{":
            braces.append((count, wildcards, 0, 0))
            count, wildcards = 1, 0
        elif mark[0] in (",", "}") and braces:
            count_before, wildcards_before, total, most = braces.pop()
            total, most = total + count, max(most, wildcards)
            if mark[0] == ",":
                braces.append((count_before, wildcards_before, total, most))
                count, wildcards = 1, 0
            else:
                count, wildcards = count_before * total, wildcards_before + most
        if count > MAX_GLOB_EXPANSIONS:
            return (
                f"its braces expand past the limit of {MAX_GLOB_EXPANSIONS} patterns",
                'use "*" in their place',
            )
        if wildcards > MAX_WILDCARDS:
            return f"it has more than the limit of {MAX_WILDCARDS} wildcards", "write a simpler glob"
        if len(braces) > MAX_BRACE_NESTING:
            return f"its braces nest past the limit of {MAX_BRACE_NESTING} levels", "write a simpler glob"
    if braces:
        return 'its "{" is never closed', 'add the "}", or write "\\{" for the character itself'
    return None


# The name of an entry point, which is also its file's name in dist/.

_RESERVED_ON_WINDOWS = lazy_pattern(r"con|prn|aux|nul|(?:com|lpt)[0-9]")
_RULE = f"lower-case ASCII letters, digits and single hyphens, at most {MAX_NAME_LENGTH}"


def entry_name(front_matter: FrontMatter, path: str) -> str | Diagnostic:
    """The `name` key, or else the name that the file's stem gives."""
    typed = front_matter.values.get("name")
    stem = PurePosixPath(path).stem
    source = stem if typed is None else str(typed)
    name = name_from(source)
    if name and typed in (None, name):
        return name
    if _RESERVED_ON_WINDOWS.fullmatch(_hyphenated(source)):
        message = f'"{source}" cannot be a name: Windows reserves it, so no file in dist/ can have it'
    elif typed is None:
        message = f'the file name "{stem}" does not give a name ({_RULE})'
    else:
        message = f'"{shortened(source)}" is not a valid name ({_RULE})'
    if typed is None:
        return error("invalid-name", Place(path), message, 'add a "name" key, such as "name: code-review"')
    place = front_matter.place("name")
    # Once respelt, a credential might no longer be recognised and hidden.
    if name and not find_secrets(source):
        return error("invalid-name", place, message, f'write "name: {name}"', replacement(place, name))
    return error("invalid-name", place, message, 'choose another, such as "name: code-review"')


def name_from(text: str) -> str | None:
    """`Code Review` or `code_review` as `code-review`. None if it is reserved or would lose letters."""
    name = _hyphenated(text)
    is_valid = len(name) <= MAX_NAME_LENGTH and re.fullmatch(NAME_PATTERN, name)
    return name if is_valid and not _RESERVED_ON_WINDOWS.fullmatch(name) else None


def _hyphenated(text: str) -> str:
    # "+" and "#" are not separators: "C++" and "C#" must not both become "c".
    return re.sub(r"[\s_.,()–—-]+", "-", unicodedata.normalize("NFC", text).lower()).strip("-")
