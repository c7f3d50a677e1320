"""A document's front matter, with playbind's keys checked and in their normal spelling."""

import re
from typing import Any

from playbind.base.diagnostics import Diagnostic, error, place_at, warning
from playbind.base.lazy_pattern import lazy_pattern
from playbind.base.vocabulary import DEFAULT_KIND, KINDS, LAYERS
from playbind.format.front_matter.compose import Unreadable, duplicate_key
from playbind.format.front_matter.data import FrontMatter
from playbind.format.front_matter.keys import (
    CHECKS,
    KEYS,
    TEXT,
    TRIGGERS,
    WORD,
    canonical,
    key_name,
    one_slip_apart,
)
from playbind.format.front_matter.mapping import parse
from playbind.format.front_matter.tree import (
    Mapping,
    Node,
    Scalar,
    Sequence,
    YamlBlock,
    scalar_value,
    spots_of,
    value_of,
)
from playbind.format.front_matter.values import Field, refuse_if_cut, with_hash

_OTHER_SPELLINGS = {"activity": "activities", "writeable": "writable", "timeout": "check_timeout"}


def read_front_matter(text: str, path: str) -> tuple[FrontMatter | None, list[Diagnostic]]:
    """The front matter of `text`, a normal form, and all its diagnostics. None if nothing usable can be read.

    A key with a bad value, or on the wrong kind, is left out, so those that remain have the right type.
    """
    try:
        prefix, block, root, diagnostics = parse(text, path)
    except Unreadable as problem:
        return None, problem.diagnostics
    diagnostics += misplaced(text, len(prefix), path, has_front_matter=root is not None)
    if root is None:
        return FrontMatter(prefix, {}, path), diagnostics

    kind = _kind_of(root, block)
    kept: dict[str, tuple[Node, Node]] = {}
    seen: dict[str, tuple[Node, Node]] = {}
    near_requires = []
    for typed, (key, value) in root.pairs.items():
        name = key_name(typed)
        if name is None:
            kept[typed] = key, value
            if one_slip_apart(canonical(typed), "requires"):
                near_requires.append(typed)
            elif kind:
                diagnostics += _spelling_advice(typed, root, kind, block)
        elif name in seen:
            diagnostics.append(duplicate_key(block, name, seen[name][0], key))
        else:
            seen[name] = key, value
            normal = _read_value(Field(name, block, diagnostics), key, value, kind)
            if normal is not None:
                kept[name] = key, normal

    if kind in ("activity", "workflow") and ("description" not in seen or _is_empty(seen["description"][1])):
        node = seen["description"][0] if "description" in seen else seen["kind"][1]
        message = f"this {kind} has no description, which is what an agent chooses it by"
        remedy = 'add "description:" and one sentence that says when to use it'
        diagnostics.append(error("missing-description", block.place(node.start, node.end), message, remedy))
    root = Mapping(root.start, root.end, kept)
    values = _with_arrival(value_of(root))
    return FrontMatter(prefix, values, path, spots_of(root, block), tuple(near_requires)), sorted(diagnostics)


def _with_arrival(values: dict[str, Any]) -> dict[str, Any]:
    """From here on, `always` marks every document that comes without being required."""
    if "send_when" in values:
        return values | {"always": True}
    if "enforce" in values:
        return values | {"always": values.get("always", True)}
    return values


def _kind_of(root: Mapping, block: YamlBlock) -> str | None:
    """None if `kind` has a bad value: no other key can then be said to be on the wrong kind."""
    for typed, (_, value) in root.pairs.items():
        if canonical(typed) == "kind" and not _is_empty(value):
            normal = KEYS["kind"].type.read(Field("kind", block, []), value)
            return normal.text if isinstance(normal, Scalar) else None
    return DEFAULT_KIND


def _is_empty(node: Node) -> bool:
    if isinstance(node, Scalar):
        return not node.text.strip() or scalar_value(node) is None
    if isinstance(node, Sequence):
        return not node.items
    return not node.pairs


def _read_value(field: Field, key_node: Node, value: Node, kind: str | None) -> Node | None:
    key = KEYS[field.name]
    if key.type is TEXT:
        value = with_hash(field, value)
    elif key.type.may_hold_hash:
        for entry in value.items if isinstance(value, Sequence) else [value]:
            refuse_if_cut(field, entry)
    if _is_empty(value) and key.type not in (TRIGGERS, CHECKS):
        return None
    if kind is None or kind in key.kinds:
        return key.type.read(field, value)

    place = field.block.place(key_node.start, key_node.end)
    message = f'"{field.name}" has no effect on a document of kind "{kind}"'
    if key.of_skills:
        field.diagnostics.append(warning("wrong-kind", place, message, _wrong_kind_remedy(field.name)))
        return key.type.read(field, value)
    field.diagnostics.append(error("wrong-kind", place, message, _wrong_kind_remedy(field.name)))
    return None


def _wrong_kind_remedy(name: str) -> str:
    kinds = KEYS[name].kinds
    if name in ("domain", "domains"):
        return 'an entry point lists its "domains"; any other document has one "domain"'
    if DEFAULT_KIND in kinds:
        return "move it to a document that this one requires, or remove it"
    return f'set "kind: {kinds[0]}", or remove it; if the key is your own, give it another name'


def _spelling_advice(typed: str, root: Mapping, kind: str, block: YamlBlock) -> list[Diagnostic]:
    """It is an error if the value fits too, since the writer then surely counts on the key."""
    meant = _meant_key(canonical(typed), kind)
    if meant is None:
        return []
    key, value = root.pairs[typed]
    report, fix = warning, None
    if not re.search("[:：]", typed) and meant not in map(key_name, root.pairs):
        fix = block.respell(key, typed, meant)
        value_type = KEYS[meant].type
        # That a value fits says nothing where any text would.
        if value_type not in (TEXT, WORD) and value_type.read(Field(meant, block, []), value):
            report = error
    place = block.place(key.start, key.end)
    return [report("unknown-key", place, f'playbind has no key "{typed}"', f'did you mean "{meant}"?', fix)]


def _meant_key(spelling: str, kind: str) -> str | None:
    # In "requires:a: b" or with a full-width colon, the key runs on into its value.
    exact = _OTHER_SPELLINGS.get(spelling) or re.split("[:：]", spelling, maxsplit=1)[0]
    for name, key in KEYS.items():
        if kind in key.kinds and (name == exact or one_slip_apart(spelling, name.replace("-", "_"))):
            return name
    return None


# Keys that were meant as front matter, but stand where they are read as the body.

_HEAD = 4096
# Keys that decide what an agent receives, and that are too rare in other YAML to need a look at their values.
_NAMING_KEYS = "|".join(
    ["requires", "replaces"]
    + [
        name.replace("_", "[_-]")
        for name, key in KEYS.items()
        if key.audience and name not in ("always", "layer")
    ]
)
# One of the keys that decide what an agent receives, then what may be more YAML, then something like a fence.
_STRAY_KEYS = lazy_pattern(
    rf"^[ \t]*+(?:kind|always|layer|{_NAMING_KEYS}) ?[:=].*+\n(?:.++\n){{0,20}}?"
    r"[ \t]*+(?:-{2,}|[–—]+-?|\+\+\+)[ \t]*$",
    re.MULTILINE | re.IGNORECASE,
)

# With the values that playbind takes, so that `kind: Deployment` in a sample is not one of them.
_DECIDING = (
    rf"(?:{_NAMING_KEYS}) ?:"
    rf"|(?:kind|layer|always) ?: *+[\"']?(?:{'|'.join((*KINDS, *LAYERS))}|true|yes)\b"
)
_ANY_KEY = rf"(?i:{_DECIDING}|(?:description|domains?|budget|reviewed) ?:)"
_RULE = r"(?>---[ \t]*+\n\n*+)++"
_CODE_FENCE = r"(?:`{3,}+|~{3,}+).*+\n\n*+"
_YAML_LINES = r"(?:(?:[\w-]++:|[ \t]++\S|- ).*+\n)*?"
# After front matter, only a second block of it counts: a fence there is a sample.
_SECOND_BLOCK = lazy_pattern(rf"(?:{_RULE})?{_YAML_LINES}(?P<key>{_ANY_KEY}.*+)\n{_YAML_LINES}---[ \t]*+\n")
_OPENING = lazy_pattern(
    rf"(?s:<!--.*?-->\s*+)?(?:(?:{_CODE_FENCE})?{_RULE}{_YAML_LINES}(?={_ANY_KEY})"
    # Without a fence only lower case counts, since prose may well start with "Requires:".
    rf"|{_CODE_FENCE}{_YAML_LINES}(?=(?i:{_DECIDING}))|{_YAML_LINES}(?={_DECIDING}))(?P<key>.*+)"
)


def misplaced(text: str, start: int, path: str, *, has_front_matter: bool) -> list[Diagnostic]:
    """`start` is where the body does."""
    head = text[start : start + _HEAD]
    if has_front_matter and "\n---" not in head:
        return []
    keys = (_SECOND_BLOCK if has_front_matter else _OPENING).match(head)
    if keys:
        at = keys.start("key")
    elif has_front_matter:
        return []
    else:
        at = _further_down(head)
    if at < 0:
        return []
    place = place_at(path, text, start + at, len(head[at:].partition("\n")[0]))
    message = "this looks like front matter, but it is read as part of the body"
    remedy = 'start the file with one line that holds only "---", then all the keys, then another such line'
    # A stray description does no harm, and "Requires:" with a capital may be prose.
    decides = re.search(rf"(?m)^[ \t]*(?:{_DECIDING})", head[at:].partition("\n\n")[0])
    report = error if decides else warning
    return [report("misplaced-front-matter", place, message, remedy)]


def _further_down(head: str) -> int:
    """Where keys stand under a title, or between the wrong fences; else -1."""
    head = head[:1024].partition("```")[0].partition("~~~")[0]
    keys = _STRAY_KEYS.search(head)
    return keys.start() if keys and head.count("\n", 0, keys.start()) <= 10 else -1
