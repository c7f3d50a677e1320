"""What the page knows of a project without asking, as data."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, replace
from functools import cache
from itertools import islice

import pydantic_core

from playbind.compiler.graph import Graph
from playbind.compiler.order import Inclusion
from playbind.compiler.tree import Json
from playbind.config.credentials import redacted_lines
from playbind.config.fingerprint import digest
from playbind.diagnostics import Diagnostic, PlaybindError
from playbind.explain.passages import Delivered, Passages
from playbind.files import read_text
from playbind.model.vocabulary import AGENT_TOOLS
from playbind.preview.answers import Answers
from playbind.preview.calls import Calls, bundle_json
from playbind.render.select import Passage
from playbind.render.text import body, heading_line, trimmed
from playbind.source.info import DocumentInfo
from playbind.workspace.workspace import Workspace


@dataclass(frozen=True)
class Snapshot:
    """`index` is small, and points into `contents` by keys that change whenever a document's text does."""

    index: Json
    contents: dict[str, Delivered]
    answers: Answers | None = None

    def encode(self, held: Collection[str] = (), *, saved: bool = False) -> bytes:
        """JSON, without the contents that a page holds already. A `saved` page gets its answers too."""
        contents = (
            b'"%s":%s' % (key.encode(), _content(one))
            for key, one in self.contents.items()
            if key not in held
        )
        answers = self.answers.saved() if saved and self.answers else None
        return b'{"index":%s,"contents":{%s},"answers":%s}' % (
            pydantic_core.to_json(self.index),
            b",".join(contents),
            pydantic_core.to_json(answers),
        )

    def halted_by(self, problem: PlaybindError) -> "Snapshot":
        """For when nothing can be loaded, as with broken settings."""
        diagnostics = [_diagnostic(problem.diagnostic, "")]
        return replace(self, index=self.index | {"state": "halted", "diagnostics": diagnostics})


EMPTY = Snapshot({"project": "playbind", "tools": [], "documents": [], "unreadable": [], "bundles": []}, {})


def snapshot(workspace: Workspace, passages: Passages, diagnostics: Iterable[Diagnostic]) -> Snapshot:
    graph, settings = workspace.graph, workspace.settings
    whole = {id: passages.of(Inclusion(id)) for id in graph.index}
    keys = {id: digest(ascii(one.specs).encode())[:20] for id, one in whole.items()}
    always = [None] if passages.bundler.plan(None) else []
    index = {
        "project": settings.project or settings.root.name.encode(errors="replace").decode(),
        "state": "current",
        "on_demand": settings.scoped_rules == "on-demand",
        "tools": AGENT_TOOLS,
        "documents": [_document(graph, one) | {"content": keys[id]} for id, one in graph.index.items()],
        "unreadable": [
            (id, one.file.source) for id, one in workspace.scan.sources.items() if not one.indexed[0]
        ],
        "bundles": [bundle_json(passages, entry) for entry in (*always, *graph.entries.values())],
        "diagnostics": _diagnostics(workspace, diagnostics),
    }
    contents = {keys[id]: one for id, one in whole.items()}
    return Snapshot(index, contents, Answers(workspace.files, Calls(passages), whole))


def _document(graph: Graph, document: DocumentInfo) -> Json:
    return {
        "id": document.id,
        "kind": document.kind,
        "layer": document.layer,
        "description": document.description,
        "always": document.always,
        "applies_to": document.front_matter.values.get("applies_to", ()),
        "agent_tools": document.agent_tools,
        "required_by": document.required_by,
        "on_request": document.on_request,
        "scope": document.scope,
        "package": document.package,
        "origin": str(graph.packages.origins.get(document.package, "")),
        "replaces": graph.packages.original_of(document.id),
        "requires": list(dict.fromkeys(found.id for found in graph.requires[document.id])),
    }


def _content(delivery: Delivered) -> bytes:
    """A document's JSON as a bundle holds it, and the agent's text."""
    parts = _parts(delivery.passage) if delivery.passage else []
    return b'{"parts":%s,"json":%s}' % (pydantic_core.to_json(parts), delivery.json)


def _parts(passage: Passage) -> list[tuple[str | None, str]]:
    """The text that a reply has for it, cut into its header and its sections, each with its slug."""
    header, texts = f"{heading_line(passage)}\n\n", body(passage)
    sizes = map(len, texts)
    lengths = [(part.slug, sum(islice(sizes, len(part.texts)))) for part in passage.parts]
    parts, start, text = [], 0, trimmed(header + "".join(texts))
    for slug, length in [(None, len(header)), *lengths]:
        parts.append((slug, text[start : start + length]))
        start += length
    return parts


def _diagnostics(workspace: Workspace, diagnostics: Iterable[Diagnostic]) -> list[Json]:
    """Errors first, each with its line. That is all that is shown of a file that could not be parsed."""
    ids = {document.source: id for id, document in workspace.graph.index.items()}

    @cache
    def lines(path: str) -> Callable[[int], str | None]:
        try:
            text = (
                workspace.graph.documents[ids[path]].text if path in ids else read_text(workspace.files, path)
            )
        except (PlaybindError, OSError):
            return lambda number: None
        return redacted_lines(text)

    def shown(found: Diagnostic) -> Json:
        return _diagnostic(found, lines(found.path)(found.line) or "")

    return list(map(shown, sorted(set(diagnostics), key=lambda found: (found.severity, found))))


def _diagnostic(found: Diagnostic, line: str) -> Json:
    return {**found.as_json(), "width": found.width, "text": line if found.width else ""}
