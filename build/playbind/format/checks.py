"""A document's examples, and its checks in the form that a bundle holds."""

import re
from typing import Any, NamedTuple

from playbind.base.diagnostics import Place
from playbind.base.globs import within
from playbind.base.languages import grammar_of_fence, language_of
from playbind.format.document import Document
from playbind.format.front_matter.enforce import CHECK_KINDS

# An example may stand in a list, a quote or a comment, so the document's top-level blocks are not enough.
_FENCED = (
    r"(?m)^(?P<indent>[ \t>]*+(?:(?:[-*+]|\d+[.)]) +)?)(?P<fence>`{3,}+(?!.*`)|~{3,}+)(?P<info>.*)\n"
    r"(?P<code>(?:.*\n)*?)(?:[ \t>]*+(?P=fence)[`~]*+[ \t]*+$|\Z)"
)


class CodeExample(NamedTuple):
    is_bad: bool
    language: str  # as typed, and perhaps empty
    code: str
    place: Place  # of its opening fence


def code_examples(document: Document) -> list[CodeExample]:
    examples = []
    for block in re.compile(_FENCED).finditer(document.text, len(document.front_matter.text)):
        words = re.split(r"[\s,{}]+", block["info"].strip().lower())
        if "bad" in words or "good" in words:
            code = re.sub(rf"(?m)^[ \t>]{{0,{len(block['indent'])}}}", "", block["code"])
            language = "" if words[0] in ("bad", "good") else words[0]
            place = document.place(block.start("fence"), len(block["fence"] + block["info"]))
            examples.append(CodeExample("bad" in words, language, code, place))
    return examples


def compiled_checks(document: Document) -> list[dict[str, Any]]:
    """Each has the fields of a `CompiledCheck`."""
    checks = []
    for index, typed in enumerate(document.front_matter.values.get("enforce", ())):
        kind = next(name for name in typed if name in CHECK_KINDS)
        check = {
            "kind": kind,
            "values": typed[kind],
            "line": document.front_matter.place("enforce", index).line,
        }
        check |= {option: value for option, value in typed.items() if option != kind}
        if document.scope and kind in ("protect", "require_change"):
            check["values"] = list(within(document.scope, typed[kind]))
        if kind == "forbid_code":
            grammars = [
                grammar_of_fence(example.language) for example in code_examples(document) if example.is_bad
            ]
            check["languages"] = sorted(set(map(language_of, filter(None, grammars))))
        checks.append(check)
    return checks
