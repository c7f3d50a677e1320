"""The value of `send_when`. A trigger that could never fire is an error at its line."""

import re

from playbind.base.diagnostics import nearest
from playbind.base.vocabulary import MOMENTS
from playbind.format.front_matter import values
from playbind.format.front_matter.data import shortened
from playbind.format.front_matter.tree import Mapping, Node, Scalar, Sequence
from playbind.format.front_matter.values import Field

_EXAMPLE = 'write "command:", "edit:" or "failure:" indented under it, such as "command: git commit"'


def triggers(field: Field, node: Node) -> Node | None:
    """Each trigger's value becomes a list."""
    if not isinstance(node, Mapping) or not node.pairs:
        field.reject(node, f'"{field.name}" names no trigger', _EXAMPLE)
        return None
    pairs: dict[str, tuple[Node, Node]] = {}
    for typed, (key, value) in node.pairs.items():
        name = typed.lower()
        if name not in MOMENTS or name in pairs:
            message = f'"{field.name}" takes command, edit and failure, once each, not "{shortened(typed)}"'
            field.reject(key, message, _remedy_for_key(name))
            continue
        patterns = _patterns(Field(name, field.block, field.diagnostics), key, value)
        if patterns:
            pairs[name] = key, patterns
    if len(pairs) < len(node.pairs):
        return None
    return Mapping(node.start, node.end, pairs)


def _remedy_for_key(name: str) -> str:
    if name in ("path", "paths", "file", "files", "applies_to"):
        return 'globs of paths go under "applies_to", which is not indented'
    if name in ("prompt", "prompts", "keywords"):
        return "words in a request are no trigger; make the document an activity with a description"
    guess = nearest(name[:40], MOMENTS)
    if guess and guess != name:
        return f'did you mean "{guess}"?'
    return "give each trigger one pattern, or a list of them"


def _patterns(field: Field, key: Node, node: Node) -> Node | None:
    entries: list[Node] = node.items if isinstance(node, Sequence) else [node]
    if not entries or any(isinstance(entry, Scalar) and not entry.text.strip() for entry in entries):
        field.reject(key, f'"{field.name}" lacks a pattern', 'write one, in single quotes if it holds a "#"')
        return None
    for entry in entries:
        values.refuse_if_cut(field, entry)
    if field.name == "command":
        return values.list_of(field, node, command_pattern)
    return values.list_of(field, Sequence(node.start, node.end, entries), regular_expression)


def command_pattern(field: Field, node: Node) -> Node | None:
    from playbind.base.command_line import CommandPattern

    entry = values.word(field, node)
    if not isinstance(entry, Scalar):
        return None
    try:
        CommandPattern.parse(entry.text)
    except ValueError as problem:
        message = f'no command can match "{shortened(entry.text)}": {problem}'
        field.reject(node, message, 'write a program, subcommands and options, as in "git push --force"')
        return None
    return entry


def regular_expression(field: Field, node: Node) -> Node | None:
    from playbind.base.patterns import Matcher, SlowPattern

    entry = values.text(field, node)
    if not isinstance(entry, Scalar):
        return None
    if re.search("[\a\b\f\v]", entry.text):
        message = "this pattern holds a control character: in double quotes, \\b is a backspace"
        field.reject(node, message, "put the pattern in single quotes")
        return None
    # The line break that ends a block of YAML is no part of the pattern.
    pattern = entry.text.rstrip("\n")
    try:
        matches_anything = Matcher().search(pattern, "") and Matcher().search(pattern, "\0")
    except (re.error, SlowPattern) as problem:
        message = f'"{shortened(pattern)}" is not a usable regular expression: {problem}'
        field.reject(node, message, "put a backslash before each sign that stands for itself, as in \\(")
        return None
    if matches_anything:
        field.reject(node, f'"{shortened(pattern)}" matches any text', 'look for a stray "|", "?" or "*"')
        return None
    return Scalar(node.start, node.end, pattern)
