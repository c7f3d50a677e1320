"""Change the data of a tool's JSON or TOML settings, and keep its comments, order, indents and line ends."""

import json
import re
import tomllib
from codecs import BOM_UTF8
from collections.abc import Callable, Iterator, MutableMapping, Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any

from playbind.base.diagnostics import Place, PlaybindError
from playbind.base.files import Edits, Files, read_regular, real_path
from playbind.base.paths import text_of
from playbind.base.settings import Settings
from playbind.base.settings_file import BadToml, key_lines, parse_toml
from playbind.tools.events import Json
from playbind.tools.settings import Config, WrongShape, setting

_STRING = r'"(?>[^"\\\n]|\\.)*+"'
_COMMENT = r"//[^\r\n]*+|/\*.*?\*/"
_STRING_OR_COMMENT = re.compile(f"{_STRING}|({_COMMENT})", re.DOTALL)
_STRING_OR_LAST_COMMA = re.compile(rf"{_STRING}|(?<![\[{{,\s])\s*+(,)(?=\s*+[\]}}])")
_TOKEN = re.compile(rf"{_STRING}|[\[\]{{}}]|[^\s\[\]{{}},:]++")
# With a blank line before it, and without the comments that follow its last key.
_TOML_TABLE = re.compile(
    r"^(?:\r?\n)?\[.*+\n(?>(?>[ \t]*+(?:#.*+|\r)?\n){0,50}+[ \t]*+[^\s#\[].*+\n?)*+", re.M
)
_COMMENTED_TABLE = re.compile(r"^\r?\n(?>#.*+\n)++(?=\[)", re.M)
_MOST_ON_ONE_LINE = 5
_FIRST_INDENT = re.compile(r'^[ \t]++(?=")', re.MULTILINE)


def updated_config(config: Config, text: str, change: Callable[[Json], None]) -> str:
    """Text is empty for a file that is new or has nothing left. One that we cannot change is refused."""
    mark = "\ufeff" * text.startswith("\ufeff")
    text, place = text.removeprefix(mark), Place(config.path)
    try:
        present = load_config(config, text)
        if not isinstance(present, dict):
            raise WrongShape("it must hold one mapping")
        wanted = deepcopy(present)
        change(wanted)
        if wanted == present:
            return mark + text
        if config.syntax == "text":
            return str(wanted.get("text", ""))
        edited = _dump_toml(text, wanted) if config.syntax == "toml" else dump_json(text, wanted)
        return mark + edited if edited.strip("{} \t\r\n") else ""
    except BadToml as problem:
        cause, place = str(problem), problem.place
    except json.JSONDecodeError as problem:
        cause, place = str(problem), Place(config.path, problem.lineno, problem.colno)
        if config.syntax == "json":
            cause += " (this file allows no comments, and no comma after a last entry)"
    except (ValueError, RecursionError) as problem:
        cause = str(problem)
    remedy = "fix the file, and run this again; nothing was changed"
    # The line is not shown: these files often hold other servers' tokens.
    raise PlaybindError("bad-config", f"cannot use {config.path}: {cause}", remedy, place._replace(width=0))


def load_config(config: Config, text: str) -> Any:
    text = text.removeprefix("\ufeff")
    if config.syntax == "text":
        return {"text": text.replace("\r\n", "\n")} if text else {}
    if config.syntax == "toml":
        return parse_toml(text, config.path)
    return load_json(text, comments=config.syntax == "jsonc")


def edit_settings(files: Files, file: str, change: Callable[[Json], None]) -> Edits:
    """`change` gets the data of playbind's own settings, which lie in `file`."""

    def change_ours(data: Json) -> None:
        change(data.get("tool", {}).get("playbind", data))

    path = real_path(files, file)
    data = read_regular(files, path) or b""
    text = text_of(data, file).replace("\n", "\r\n" if b"\r\n" in data else "\n")
    edited = updated_config(Config(file, "toml", lambda *_: None, change_ours), text, change_ours)
    return Edits({path: edited.encode("utf-8-sig" if data.startswith(BOM_UTF8) else "utf-8")})


def add_to_setting(files: Files, settings: Settings, name: str, new: Sequence[str]) -> Edits:
    """For one of playbind's settings that is a list."""

    def add(table: Json) -> None:
        key = as_spelt(name, table)
        table[key] = [*(table[key] if isinstance(table.get(key), list) else getattr(settings, name)), *new]

    return edit_settings(files, settings.file, add) if new else Edits()


def as_spelt(key: str, table: Json) -> str:
    """The keys of playbind's settings may be in any case."""
    return next((typed for typed in table if typed.lower() == key), key)


def _dump_toml(text: str, wanted: Json) -> str:
    for edited in _toml_attempts(text, wanted):
        with suppress(tomllib.TOMLDecodeError):
            if tomllib.loads(edited) == wanted:
                edited = edited.rstrip() + "\n" * bool(wanted) if text.endswith("\n") else edited
                return edited.replace("\r\n", "\n").replace("\n", "\r\n") if "\r\n" in text else edited
    raise WrongShape("its tables are laid out in a way that cannot be added to safely")


def _toml_attempts(text: str, wanted: Json) -> Iterator[str]:
    """Whole tables come first, since tomlkit takes the comment above a table for part of the one before."""
    import tomlkit  # slow to import, and a build seldom needs it

    present = tomllib.loads(text)
    additions = tomlkit.dumps(_additions(present, wanted))
    if additions.startswith("["):
        yield f"{text.rstrip()}\n\n{additions}".lstrip()
    for gap in _COMMENTED_TABLE.finditer(text):
        yield text[: gap.start()] + "".join(additions.splitlines(keepends=True)[-1:]) + text[gap.start() :]

    def if_wanted(table: re.Match[str]) -> str:
        names = max(key_lines(table[0].lstrip().partition("\n")[0]), key=len, default=())
        return "" if setting(wanted, *names) is None else table[0]

    yield _TOML_TABLE.sub(if_wanted, text)
    with suppress(tomlkit.exceptions.TOMLKitError):  # it refuses some valid layouts
        document = tomlkit.parse(text)
        _change_table(document, present, wanted)
        yield tomlkit.dumps(document)
    # Among dotted keys it can put a new table in the wrong place.
    keys, bracket, tables = additions.partition("\n[")
    yield f"{keys}{text.rstrip()}\n{bracket}{tables}"


def _additions(present: Json, wanted: Json) -> Json:
    return {
        key: _additions(present[key], value) if isinstance(present.get(key), dict) else value
        for key, value in wanted.items()
        if present.get(key) != value
    }


def _change_table(table: MutableMapping[str, Any], present: Json, wanted: Json) -> None:
    for key in present.keys() - wanted.keys():
        del table[key]
    for key, value in wanted.items():
        old = present.get(key)
        if isinstance(value, dict) and isinstance(old, dict):
            _change_table(table[key], old, value)
        elif isinstance(value, list) and isinstance(old, list) and old == value[: len(old)]:
            table[key].extend(value[len(old) :])  # which keeps the comments among its entries
        elif old != value:
            table[key] = value
            if isinstance(value, list) and value[_MOST_ON_ONE_LINE:] and isinstance(value[0], str):
                table[key].multiline(True)


@dataclass
class _Node:
    start: int
    end: int
    lead: int  # where its key starts, or else itself
    children: dict[str | int, "_Node"] = field(default_factory=dict)


def load_json(text: str, *, comments: bool) -> Any:
    """With `comments`, also a comma after the last entry. Raises json.JSONDecodeError."""
    plain = _blank(_STRING_OR_LAST_COMMA, _blank(_STRING_OR_COMMENT, text)) if comments else text
    return json.loads(plain) if plain.strip() else {}


def dump_json(text: str, wanted: dict[str, Any]) -> str:
    """`text`, which `load_json` accepts, with the fewest changes that make its data `wanted`."""
    newline = "\r\n" if "\r\n" in text else "\n"
    if not _blank(_STRING_OR_COMMENT, text).strip():
        text += newline * (bool(text) and not text.endswith("\n")) + "{}" + newline
    indent = _FIRST_INDENT.search(text)
    unit = indent[0] if indent else "  "
    while True:
        editor = _Editor(text, _blank(_STRING_OR_COMMENT, text), unit, newline)
        edited = editor.first_change(editor.tree(), load_json(text, comments=True), wanted)
        if edited is None:
            return text
        text = edited


def _blank(pattern: re.Pattern[str], text: str) -> str:
    """Turn the pattern's first group into spaces, so that every offset and line still holds."""

    def blanked(match: re.Match[str]) -> str:
        if match[1] is None:
            return match[0]
        return match[0][: match.start(1) - match.start()] + re.sub(r"[^\r\n]", " ", match[1])

    return pattern.sub(blanked, text)


@dataclass(frozen=True)
class _Editor:
    text: str
    code: str  # the text, with its comments blanked
    unit: str
    newline: str

    def tree(self) -> _Node:
        stack = [_Node(-1, -1, -1)]
        key: re.Match[str] | None = None
        for token in _TOKEN.finditer(self.code):
            parent = stack[-1]
            if token[0] in ("]", "}"):
                stack.pop().end = token.end()
            elif key is None and len(stack) > 1 and self.code[parent.start] == "{":
                key = token
            else:
                node = _Node(token.start(), token.end(), (key or token).start())
                name = json.loads(key[0]) if key else len(parent.children)
                parent.children.pop(name, None)  # of two equal keys the later counts, and stands last
                parent.children[name], key = node, None
                if token[0] in ("[", "{"):
                    stack.append(node)
        return stack[0].children[0]

    def first_change(self, node: _Node, present: Any, wanted: Any) -> str | None:
        if json.dumps(present, sort_keys=True) == json.dumps(wanted, sort_keys=True):
            return None
        if isinstance(present, list) and isinstance(wanted, list):
            if len(present) > len(wanted):
                gone = next((at for at, item in enumerate(wanted) if present[at] != item), len(wanted))
                return self._remove(node, node.children[gone])
            present, wanted = dict(enumerate(present)), dict(enumerate(wanted))
        elif not (isinstance(present, dict) and isinstance(wanted, dict)):
            formatted = self._format(wanted, self._indent(node.lead))
            return self.text[: node.start] + formatted + self.text[node.end :]
        for name, value in wanted.items():
            if name not in present:
                return self._append(node, name, value)
            edited = self.first_change(node.children[name], present[name], value)
            if edited:
                return edited
        return self._remove(node, next(node.children[name] for name in present if name not in wanted))

    def _append(self, node: _Node, name: str | int, value: Any) -> str:
        text, close = self.text, node.end - 1
        label = f"{json.dumps(name, ensure_ascii=False)}: " if isinstance(name, str) else ""
        last = next(reversed(node.children.values()), None)
        if last and "\n" not in text[node.start : close]:
            return f"{text[: last.end]}, {label}{json.dumps(value, ensure_ascii=False)}{text[last.end :]}"
        outer = self._indent(node.start)
        inner = outer + self.unit
        if last and "\n" in text[node.start : last.lead]:
            inner = self._indent(last.lead)
        entry = self.newline + inner + label + self._format(value, inner)
        at = len(text[:close].rstrip())  # after any comment
        tail = text[at:] if "\n" in text[at:close] else self.newline + outer + text[close:]
        if last is None:
            return text[:at] + entry + tail
        if "," in self.code[last.end : close]:
            return f"{text[:at]}{entry},{tail}"
        return f"{text[: last.end]},{text[last.end : at]}{entry}{tail}"

    def _remove(self, node: _Node, gone: _Node) -> str:
        text = self.text
        start = len(text[: gone.lead].rstrip())
        if start > len(self.code[: gone.lead].rstrip()):
            start = gone.lead  # the comment before it keeps its line end
        rest = self.code[gone.end : node.end].lstrip()
        if rest.startswith(","):
            comma = node.end - len(rest)
            head, tail = text[:start], text[gone.end : comma] + text[comma + 1 :]
        else:
            comma = len(self.code[:start].rstrip()) - 1
            head = text[:comma] + text[comma + 1 : start] if self.code[comma] == "," else text[:start]
            tail = text[gone.end :]
        if tail.startswith(("\r", "\n")):  # leave no blank line
            return head.rstrip() + tail
        return head + (tail.lstrip(" ") if start == gone.lead else tail)

    def _indent(self, offset: int) -> str:
        line = self.text[self.text.rfind("\n", 0, offset) + 1 : offset]
        return line.removesuffix(line.lstrip(" \t"))

    def _format(self, value: Any, indent: str) -> str:
        if isinstance(value, list) and all(isinstance(item, str) for item in value):
            return json.dumps(value, ensure_ascii=False)
        return json.dumps(value, indent=self.unit, ensure_ascii=False).replace("\n", self.newline + indent)
