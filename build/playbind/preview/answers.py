"""What the page asks for only when it needs it. A saved page has no server, so it holds some answers."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property

from playbind.compiler.tree import Json
from playbind.diagnostics import PlaybindError
from playbind.explain.passages import Delivered
from playbind.files import Files
from playbind.model.bundle import Document
from playbind.model.validation import from_json
from playbind.preview.calls import Calls, group_by_rules, repository_files
from playbind.preview.rendered import rendered
from playbind.render.paths import Paths
from playbind.render.text import render
from playbind.render.tokens import estimate_tokens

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
