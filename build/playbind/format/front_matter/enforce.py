"""The value of `enforce`, and the table of the kinds of check. One that could never fire is an error."""

import re
from typing import Any, NamedTuple

from playbind.base.diagnostics import nearest
from playbind.base.globs import unsupported, with_slashes
from playbind.format.front_matter import values
from playbind.format.front_matter.data import shortened
from playbind.format.front_matter.send_when import command_pattern, regular_expression
from playbind.format.front_matter.tree import Mapping, Node, Scalar, Sequence
from playbind.format.front_matter.values import Field, Reader

_EXAMPLE = 'write a check indented under "enforce:", such as "forbid_command: pip install"'


def _each(read_entry: Reader) -> Reader:
    """For one value or a list, where a comma is part of the value."""

    def read(field: Field, node: Node) -> Node | None:
        entries = [read_entry(field, entry) for entry in _entries(node)]
        if None in entries:
            return None
        return Sequence(node.start, node.end, list(filter(None, entries)))

    return read


def _command_patterns(field: Field, node: Node) -> Node | None:
    return values.list_of(field, node, command_pattern)


def _line_pattern(field: Field, node: Node) -> Node | None:
    entry = regular_expression(field, node)
    if isinstance(entry, Scalar) and _needs_line_break(entry.text):
        field.reject(
            node, "this pattern holds a line break, and is tried on one line at a time", "use forbid_code"
        )
        return None
    return entry


def _needs_line_break(pattern: str) -> bool:
    # In a class, such as [^\n], or under a quantifier that lets it be absent, it does no harm.
    plain = re.sub(r"\\[^n]|\[\^?\]?(?:\\.|[^\]\\])*\]|\\n[?*]", "", pattern)
    return ("\\n" in plain or "\n" in plain) and "|" not in plain and "(?x)" not in plain


def _code_pattern(field: Field, node: Node) -> Node | None:
    """Only ast-grep can say whether it is valid, which it does when the examples are tried."""
    if isinstance(node, Mapping):
        return node
    entry = values.text(field, node)
    return Scalar(node.start, node.end, entry.text.strip()) if isinstance(entry, Scalar) else None


def _globs(field: Field, node: Node) -> Node | None:
    globs = values.globs(field, node)
    for glob in _entries(globs) if globs else ():
        assert isinstance(glob, Scalar)
        if ".." in with_slashes(glob.text).removeprefix("!").split("/") or unsupported(glob.text):
            remedy = 'write it from the project root, without "..", and with "{a,b}" for a choice'
            field.reject(glob, f'the glob "{shortened(glob.text)}" matches no file', remedy)
            return None
    return globs


class CheckKind(NamedTuple):
    read: Reader
    help: str
    options: tuple[str, ...] = ()  # besides `severity`


CHECK_KINDS = {
    "forbid_command": CheckKind(
        _command_patterns, "Commands that the agent may not run.", ("on_branch", "unless")
    ),
    "forbid_text": CheckKind(_each(_line_pattern), "Regular expressions that no new line may match."),
    "forbid_code": CheckKind(_each(_code_pattern), "ast-grep patterns or rules that no new code may match."),
    "protect": CheckKind(_globs, "Globs of the files that may not change.", ("allow_new", "generated")),
    "require_change": CheckKind(_globs, "Globs of files, one of which must change with `applies_to`."),
    "require_pass": CheckKind(
        values.commands, "Commands that must pass after `applies_to` changes.", ("before",)
    ),
}
_OPTIONS = {
    "severity": values.one_of(("error", "warning")),
    "on_branch": values.names,
    "unless": _command_patterns,
    "allow_new": values.boolean,
    "generated": values.boolean,
    "before": _command_patterns,
}


def checks_schema() -> dict[str, Any]:
    strings = {"type": "array", "items": {"type": "string"}}
    properties = {name: strings | {"description": kind.help} for name, kind in CHECK_KINDS.items()}
    properties["forbid_code"]["items"] = {"type": ["string", "object"]}
    properties |= {"on_branch": strings, "unless": strings, "before": strings}
    properties |= {"allow_new": {"type": "boolean"}, "generated": {"type": "boolean"}}
    properties["severity"] = {"enum": ["error", "warning"], "default": "error"}
    one_kind = [{"required": [name]} for name in CHECK_KINDS]
    return {"type": "array", "items": {"type": "object", "properties": properties, "oneOf": one_kind}}


def checks(field: Field, node: Node) -> Node | None:
    """It becomes a list, and so does each check's value."""
    if isinstance(node, Sequence) and not node.items:
        field.reject(node, f'"{field.name}" names no check', _EXAMPLE)
        return None
    return _each(_check)(field, node)


def _check(field: Field, node: Node) -> Node | None:
    if not isinstance(node, Mapping) or not node.pairs:
        field.reject(node, f'"{field.name}" takes checks, and this is none', _EXAMPLE)
        return None
    names = {typed: typed.lower().replace("-", "_") for typed in node.pairs}
    kind = next((name for name in names.values() if name in CHECK_KINDS), "")
    pairs: dict[str, tuple[Node, Node]] = {}
    for typed, (key, value) in node.pairs.items():
        name = names[typed]
        if not kind or name not in (kind, "severity", *CHECK_KINDS[kind].options) or name in pairs:
            _reject_key(field, key, typed, name, kind)
            continue
        normal = _value(Field(name, field.block, field.diagnostics), key, value)
        if normal:
            pairs[name] = key, normal
    if len(pairs) < len(node.pairs):
        return None
    return Mapping(node.start, node.end, pairs)


def _value(field: Field, key: Node, node: Node) -> Node | None:
    entries = _entries(node)
    if not entries or any(isinstance(entry, Scalar) and not entry.text.strip(" \n,") for entry in entries):
        field.reject(key, f'"{field.name}" lacks a value', 'write one, in single quotes if it holds a "#"')
        return None
    for entry in entries:
        values.refuse_if_cut(field, entry)
    read = _OPTIONS.get(field.name) or CHECK_KINDS[field.name].read
    return read(field, node)


def _reject_key(field: Field, key: Node, typed: str, name: str, kind: str) -> None:
    if name in CHECK_KINDS:
        field.reject(key, f'this check is already a "{kind}"', 'make a list, with "- " before each check')
    elif name in _OPTIONS:
        owners = [owner for owner, row in CHECK_KINDS.items() if name in (*row.options, "severity")]
        remedy = f'put it beside {" or ".join(owners)}, with the same indent and no "- "'
        field.reject(key, f'"{name}" has no effect here', remedy)
    else:
        guess = nearest(name[:40], [*CHECK_KINDS, *_OPTIONS])
        remedy = f'the checks are {", ".join(CHECK_KINDS)}; globs of their files go under "applies_to"'
        fix = None
        if guess:
            remedy, fix = f'did you mean "{guess}"?', field.block.respell(key, typed, guess)
        field.reject(key, f'there is no check or option "{shortened(typed)}"', remedy, fix)


def _entries(node: Node) -> list[Node]:
    return node.items if isinstance(node, Sequence) else [node]
