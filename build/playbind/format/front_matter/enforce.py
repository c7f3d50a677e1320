"""The values of `enforce` and `send_when`. A check or a trigger that could never fire is an error."""

import re
from typing import Any, NamedTuple

from playbind.base.globs import unsupported, with_slashes
from playbind.format.front_matter import values
from playbind.format.front_matter.data import shortened
from playbind.format.front_matter.tree import Mapping, Sequence, value_of
from playbind.format.front_matter.values import Reader, Value, each, list_of

_EXAMPLE_CHECK = 'write a check indented under "enforce:", such as "forbid_command: pip install"'


def _command_pattern(value: Value) -> str:
    from playbind.base.command_line import CommandPattern

    pattern = values.word(value)
    try:
        CommandPattern.parse(pattern)
    except ValueError as problem:
        remedy = 'write a program, subcommands and options, as in "git push --force"'
        raise value.refusal(f'no command can match "{shortened(pattern)}": {problem}', remedy) from None
    return pattern


def _regular_expression(value: Value) -> str:
    from playbind.base.patterns import Matcher, SlowPattern

    # The line break that ends a block of YAML is no part of the pattern.
    pattern = values.text(value).rstrip("\n")
    if re.search("[\a\b\f\v]", pattern):
        message = "this pattern holds a control character: in double quotes, \\b is a backspace"
        raise value.refusal(message, "put the pattern in single quotes")
    try:
        matches_anything = Matcher().search(pattern, "") and Matcher().search(pattern, "\0")
    except (re.error, SlowPattern) as problem:
        message = f'"{shortened(pattern)}" is not a usable regular expression: {problem}'
        remedy = "put a backslash before each sign that stands for itself, as in \\("
        raise value.refusal(message, remedy) from None
    if matches_anything:
        raise value.refusal(f'"{shortened(pattern)}" matches any text', 'look for a stray "|", "?" or "*"')
    return pattern


def _line_pattern(value: Value) -> str:
    pattern = _regular_expression(value)
    # In a class, such as [^\n], or under a quantifier that lets it be absent, a line break does no harm.
    plain = re.sub(r"\\[^n]|\[\^?\]?(?:\\.|[^\]\\])*\]|\\n[?*]", "", pattern)
    if ("\\n" in plain or "\n" in plain) and "|" not in plain and "(?x)" not in plain:
        message = "this pattern holds a line break, and is tried on one line at a time"
        raise value.refusal(message, "use forbid_code")
    return pattern


def _code_pattern(value: Value) -> Any:
    """Only ast-grep can say whether it is valid, which it does when the examples are tried."""
    if isinstance(value.node, Mapping):
        return value_of(value.node)
    return values.text(value).strip()


def _glob(value: Value) -> str:
    glob = values.glob(value)
    if ".." in with_slashes(glob).removeprefix("!").split("/") or unsupported(glob):
        remedy = 'write it from the project root, without "..", and with "{a,b}" for a choice'
        raise value.refusal(f'the glob "{shortened(glob)}" matches no file', remedy)
    return glob


def _read_required(value: Value, reader: Reader, noun: str) -> Any:
    result: Any = []
    if not any(item.is_blank for item in value.items()):
        values.refuse_if_cut(value)
        result = value.read(reader)
    if result == []:
        remedy = 'write one, in single quotes if it holds a "#"'
        value.at_key.report("invalid-value", f'"{value.name}" lacks a {noun}', remedy)
    return result


_TRIGGERS = {
    "command": list_of(_command_pattern),
    "edit": each(_regular_expression),
    "failure": each(_regular_expression),
}


def triggers(value: Value) -> dict[str, list[str]]:
    """Each trigger's value becomes a list."""
    if not value.pairs():
        remedy = 'write "command:", "edit:" or "failure:" indented under it, such as "command: git commit"'
        raise value.refusal(f'"{value.name}" names no trigger', remedy)
    hint = ' (globs of paths go under "applies_to", and words in a request are no trigger)'
    fields = value.fields(_TRIGGERS, hint)
    return {name: _read_required(field, _TRIGGERS[name], "pattern") for name, field in fields.items()}


class CheckKind(NamedTuple):
    read: Reader
    help: str
    options: tuple[str, ...] = ()  # besides `severity`


CHECK_KINDS = {
    "forbid_command": CheckKind(
        list_of(_command_pattern), "Commands that the agent may not run.", ("on_branch", "unless")
    ),
    "forbid_text": CheckKind(each(_line_pattern), "Regular expressions that no new line may match."),
    "forbid_code": CheckKind(each(_code_pattern), "ast-grep patterns or rules that no new code may match."),
    "protect": CheckKind(
        list_of(_glob), "Globs of the files that may not change.", ("allow_new", "generated")
    ),
    "require_change": CheckKind(
        list_of(_glob), "Globs of files, one of which must change with `applies_to`."
    ),
    "require_pass": CheckKind(
        each(values.command), "Commands that must pass after `applies_to` changes.", ("before",)
    ),
}
_READERS = {name: kind.read for name, kind in CHECK_KINDS.items()} | {
    "severity": values.one_of(("error", "warning")),
    "on_branch": list_of(values.name),
    "unless": list_of(_command_pattern),
    "allow_new": values.boolean,
    "generated": values.boolean,
    "before": list_of(_command_pattern),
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


def checks(value: Value) -> list[Any]:
    """It becomes a list, and so does each check's value."""
    if isinstance(value.node, Sequence) and value.is_empty:
        raise value.refusal(f'"{value.name}" names no check', _EXAMPLE_CHECK)
    return [item.read(_check) for item in value.items()]


def _check(value: Value) -> dict[str, Any]:
    if not value.pairs():
        raise value.refusal(f'"{value.name}" takes checks, and this is none', _EXAMPLE_CHECK)
    fields = value.fields(_READERS, ' (globs of a check\'s files go under "applies_to")')
    kind = next((name for name in fields if name in CHECK_KINDS), "")
    for name, field in fields.items():
        owners = [owner for owner, row in CHECK_KINDS.items() if name in (*row.options, "severity")]
        if name in CHECK_KINDS and name != kind:
            remedy = 'make a list, with "- " before each check'
            raise field.at_key.refusal(f'this check is already a "{kind}"', remedy)
        if owners and kind not in owners:
            remedy = f'put it beside {" or ".join(owners)}, with the same indent and no "- "'
            raise field.at_key.refusal(f'"{name}" has no effect here', remedy)
    return {name: _read_required(field, _READERS[name], "value") for name, field in fields.items()}
