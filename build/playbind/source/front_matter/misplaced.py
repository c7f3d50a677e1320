"""Keys that were meant as front matter, but stand where they are read as the body."""

import re

from playbind.diagnostics import Diagnostic, place_at, warning
from playbind.model.vocabulary import KINDS, LAYERS
from playbind.source.front_matter.keys import KEYS
from playbind.source.patterns import lazy_pattern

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
    if keys := (_SECOND_BLOCK if has_front_matter else _OPENING).match(head):
        at = keys.start("key")
    elif has_front_matter or (at := _further_down(head)) < 0:
        return []
    place = place_at(path, text, start + at, len(head[at:].partition("\n")[0]))
    message = "this looks like front matter, but it is read as part of the body"
    remedy = 'start the file with one line that holds only "---", then all the keys, then another such line'
    return [warning("misplaced-front-matter", place, message, remedy)]


def _further_down(head: str) -> int:
    """Where keys stand under a title, or between the wrong fences; else -1."""
    head = head[:1024].partition("```")[0].partition("~~~")[0]
    keys = _STRAY_KEYS.search(head)
    return keys.start() if keys and head.count("\n", 0, keys.start()) <= 10 else -1
