"""What could be typed at the cursor. It goes by the lines alone, since half-typed YAML does not parse."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple
from urllib.parse import quote, unquote

from playbind.author.editing.references import resolver_for
from playbind.base.paths import relative_path
from playbind.base.vocabulary import DEFAULT_KIND, KINDS
from playbind.compile.discover import SourceFile
from playbind.compile.graph import Graph
from playbind.format.document import DocumentInfo
from playbind.format.front_matter.keys import KEYS, key_name
from playbind.format.parse import parse_document

_OPENING = re.compile(r"\s*---[ \t]*\n")
_CLOSING = re.compile(r"^---[ \t]*$", re.MULTILINE)
_KEY = re.compile(r"(?:^|[{,])[ \t]*([\w-]+)[ \t]*:(?=\s)", re.MULTILINE)
_TOP_KEY = re.compile(r"""^([\w-]+)[ \t]*:[ \t]*["']?([\w-]*)""", re.MULTILINE)
_BEFORE_ENTRY = re.compile(r"""(?s:.*[,\[\n])?[ \t]*(?:-[ \t]+)?["']?""")
_REST_OF_ENTRY = re.compile(r"""[^\s,\]})"'>]*""")
_LINK = re.compile(r"(?:\]\(|^ {0,3}\[[^\]]+\]:[ \t]+)<?([^\s()<>]*)\Z")


class Suggestion(NamedTuple):
    text: str
    detail: str = ""


class Suggestions(NamedTuple):
    start: int  # of the text that a choice replaces
    end: int
    choices: list[Suggestion]
    of_keys: bool = False


def complete(graph: Graph, file: SourceFile, text: str, offset: int) -> Suggestions | None:
    origin = graph.index.get(file.id) or _stand_in(file)
    line = text[text.rfind("\n", 0, offset) + 1 : offset]
    end = offset + len(next(_REST_OF_ENTRY.finditer(text, offset))[0])
    opening = _OPENING.match(text)
    closing = opening and _CLOSING.search(text, opening.end())
    if not opening or offset < opening.end() or (closing and offset >= closing.start()):
        link = _LINK.search(line)
        return link and Suggestions(offset - len(link[1]), end, list(_links(graph, origin, link[1])))
    front = text[opening.end() : closing.start() if closing else offset]
    if re.fullmatch(r"\w*", line):
        return Suggestions(offset - len(line), end, list(_keys(front)), of_keys=True)
    *_, key = None, *_KEY.finditer(text, opening.end(), offset)
    if key is None:
        return None
    start = next(_BEFORE_ENTRY.finditer(text, key.end(), offset)).end()
    return Suggestions(start, end, list(_values(graph, origin, key_name(key[1]), text[start:offset])))


def describe_key(typed: str) -> str:
    name = key_name(typed)
    return KEYS[name].help if name else ""


def _stand_in(file: SourceFile) -> DocumentInfo:
    """For a document whose front matter cannot be read just now."""
    empty = parse_document(file.id, file.source, b"")[0]
    assert empty
    return replace(empty, scope=file.scope)


def _keys(front: str) -> Iterator[Suggestion]:
    typed = {key_name(key): value.lower() for key, value in _TOP_KEY.findall(front)}
    kind = typed["kind"] if typed.get("kind") in KINDS else DEFAULT_KIND
    for name, key in KEYS.items():
        if kind in key.kinds and name not in typed:
            yield Suggestion(name, key.help)


def _values(graph: Graph, origin: DocumentInfo, key: str | None, typed: str) -> Iterable[Suggestion]:
    if key is None:
        return ()
    documents = graph.index.values()
    if key == "requires":
        return _references(graph, origin, typed)
    if key in ("activities", "required_by"):
        activities = (entry for entry in graph.entries.values() if entry.kind == "activity")
        return (Suggestion(activity.name, activity.description) for activity in activities)
    if key == "replaces":
        packaged = (document for document in documents if document.package and document.layer != "system")
        return (Suggestion(document.id, document.description) for document in packaged)
    if key in ("domain", "domains"):
        domains = {document.domain for document in documents if document.domain and document is not origin}
        return map(Suggestion, sorted(domains))
    return map(Suggestion, KEYS[key].type.choices)


def _references(graph: Graph, origin: DocumentInfo, typed: str) -> Iterator[Suggestion]:
    path, marked, _ = typed.rpartition("#")
    target = marked and resolver_for(graph).document_at(origin, path)
    if target:
        yield from _sections(graph, target, path)
        return
    for id, document in graph.index.items():
        if id != origin.id and (not document.is_entry or document.kind == origin.kind == "activity"):
            if typed.startswith("."):
                id = relative_path(document.source, origin.source, dot=True).rpartition(".")[0]
            elif origin.scope and ":" not in typed:
                id = id.removeprefix(f"{origin.scope}:")
            yield Suggestion(id, document.description)


def _links(graph: Graph, origin: DocumentInfo, typed: str) -> Iterator[Suggestion]:
    path, marked, _ = typed.partition("#")
    if marked:
        relative = f"./{unquote(path)}"
        target = resolver_for(graph).document_at(origin, relative) if path else graph.index.get(origin.id)
        yield from _sections(graph, target, path) if target else ()
        return
    for document in graph.index.values() if ":" not in typed else ():
        if document.id != origin.id:
            relative = relative_path(document.source, origin.source, dot=typed.startswith("./"))
            yield Suggestion(
                re.sub(r"[ %#?()]", lambda match: quote(match[0]), relative), document.description
            )


def _sections(graph: Graph, target: DocumentInfo, path: str) -> Iterator[Suggestion]:
    blocks = graph.documents[target.id].blocks
    return (Suggestion(f"{path}#{slug}", blocks[index].title) for slug, index in target.headings.items())
