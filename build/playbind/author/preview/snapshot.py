"""What the page knows of a project: at once, and when it asks."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cache, cached_property
from itertools import islice

import pydantic_core

from playbind.author.diff import Delivered, Passages
from playbind.author.preview.calls import Calls, bundle_json, group_by_rules, repository_files
from playbind.author.preview.rendered import rendered
from playbind.base.credentials import redacted_lines
from playbind.base.diagnostics import Diagnostic, PlaybindError
from playbind.base.files import Files, read_text
from playbind.base.fingerprint import digest
from playbind.base.vocabulary import AGENT_TOOLS
from playbind.compile.encoding import Json
from playbind.compile.graph import Graph
from playbind.compile.order import Inclusion
from playbind.compile.workspace import Workspace
from playbind.deliver.paths import Paths
from playbind.deliver.select import Passage
from playbind.deliver.text import body, heading_line, render, trimmed
from playbind.deliver.tokens import estimate_tokens
from playbind.format.bundle import Document
from playbind.format.document import DocumentInfo
from playbind.format.models import from_json

# For a saved page, which would otherwise take a minute to write in a huge project.
MOST_TOKENS_RENDERED = 500_000


@dataclass(frozen=True)
class Answers:
    files: Files
    calls: Calls
    documents: Mapping[str, Delivered]  # by id

    def call(self, activity: str = "", typed: Sequence[str] = (), tool: str | None = None) -> Json:
        """`paths` says how the typed ones were read. It is None where they rule nothing out."""
        paths = self.calls.paths(typed)
        return self.calls.reply(activity, paths, tool) | {"paths": paths and asdict(paths)}

    def folders(self, activity: str = "", tool: str | None = None) -> Json:
        """The repository's files, grouped by the reply that a call for one of them gets."""
        groups = []
        for files in group_by_rules(repository_files(self.files), self.calls.globs(activity)):
            selection = self.calls.select(activity, Paths((files[0],)), tool)
            tokens = estimate_tokens(render(selection, self.calls.settings.precedence))
            scoped = dict.fromkeys(one.id for one in selection.passages if one.applies_to)
            groups.append({"files": files, "tokens": tokens, "documents": list(scoped)})
        return {"groups": groups}

    def rendered(self, id: str) -> Json:
        if id not in self.documents:
            raise PlaybindError("unknown-document", f'no document is called "{id}"', "choose another")
        return {"sections": rendered(from_json(Document, self.documents[id].json), self._ids)}

    def saved(self) -> Json:
        """For any tool: each activity with no paths, and each file alone. `texts` holds their pieces."""
        texts: dict[str, int] = {}

        def shared(reply: Json) -> Json:
            return reply | {"text": [texts.setdefault(piece, len(texts)) for piece in reply["text"]]}

        folders = self.folders()
        return {
            "activities": [[name, shared(self.call(name))] for name in self.calls.activities],
            "folders": folders,
            "files": [
                shared(self.calls.reply("", Paths((group["files"][0],)), None)) for group in folders["groups"]
            ],
            "rendered": [[id, self.rendered(id)] for id in self._rendered_when_saved()],
            "texts": list(texts),
        }

    def _rendered_when_saved(self) -> Iterator[str]:
        room = MOST_TOKENS_RENDERED
        for id, one in sorted(self.documents.items(), key=lambda pair: pair[1].tokens):
            if (room := room - one.tokens) >= 0:
                yield id

    @cached_property
    def _ids(self) -> dict[str, str]:
        return {one.specs[-1].source: id for id, one in self.documents.items()}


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
