"""From the sources to snapshots, again after each save. It never reads or writes the dist folder."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from playbind.author.lint.run import Linter
from playbind.author.preview.answers import text_of
from playbind.author.preview.snapshot import Snapshot, snapshot
from playbind.base.change import Change, How
from playbind.base.credentials import find_credentials
from playbind.base.diagnostics import Diagnostic
from playbind.base.files import Edits
from playbind.compile.bundler import index_sources, spec_key
from playbind.compile.order import Inclusion
from playbind.compile.scan import Source
from playbind.compile.workspace import Workspace
from playbind.format.document import SourceDocument

HIDDEN = "(hidden: this line may hold a secret)"

# What keeps a line in its list, quote, section or mapping.
_STRUCTURE = re.compile(r"[ \t>]*(?:(?:[-*+]|\d{1,9}[.)]|#{1,6}|description:) )?")


def redact(workspace: Workspace, secrets: Iterable[tuple[str, int]]) -> Workspace:
    """The project without these lines. It is parsed again, so that no title, slug or value can carry them."""
    hidden = defaultdict(set)
    for path, line in secrets:
        hidden[path].add(line)
    files = {}
    for source in workspace.scan.sources.values():
        if source.file.source in hidden and source.parsed[0]:
            files[source.file.path] = _redacted(source.parsed[0], hidden[source.file.source]).encode()
    return workspace.with_edits(Edits(files)) if files else workspace


def _redacted(document: SourceDocument, numbers: set[int]) -> str:
    lines = document.text.split("\n")
    front_matter_lines = document.front_matter.text.count("\n")
    in_key = False  # a private key is reported at its first line, and the secret is in the rest
    for index, line in enumerate(lines[:-1]):
        reported = index + 1 in numbers
        if (reported or in_key) and any(map(str.isalnum, line)):
            kept = _STRUCTURE.findall(line)[0]
            if index < front_matter_lines:
                lines[index] = f'{kept}"{HIDDEN}"' if kept == "description: " else f"# {HIDDEN}"
            else:
                lines[index] = kept + HIDDEN
            in_key = (in_key or "-----BEGIN" in line) and "-----END" not in line
    return "\n".join(lines)


class Reader:
    """Keeps its last reading, so that only what has changed is parsed, linted and counted again."""

    def __init__(self) -> None:
        self._linter = Linter(use_cache=True)
        self._diagnostics: list[Diagnostic] | None = None
        self._sources: Mapping[str, Source] = {}
        self._renamed: dict[str, str] = {}
        self._tokens: dict[str, int] = {}  # by the key of a document's spec

    def read(self, workspace: Workspace) -> Snapshot:
        self._diagnostics = None
        return self._snapshot(workspace, self._linter.run(workspace))

    def read_without_lint(self, workspace: Workspace) -> Snapshot:
        """For a first page that would otherwise wait too long. Whatever may be a secret is still hidden."""
        sources = workspace.scan.sources.values()
        # This comes before linking, which would parse what the cache lacks without counting its tokens.
        encoded = index_sources(sources, workspace.progress, encode=True)
        self._tokens |= {key: document.tokens for key, document in encoded.items()}
        secrets = []
        for source in sources:
            text = text_of(source)
            for credential in find_credentials(text):
                secrets.append((source.file.source, text.count("\n", 0, credential.start) + 1))
        made = self._snapshot(workspace, list(workspace.diagnostics), secrets)
        return replace(made, index=made.index | {"state": "linting"})

    def lint_again(self, workspace: Workspace) -> Snapshot | None:
        """None if lint says the same. It also reads files that are no sources, such as a link's target."""
        before, self._diagnostics = self._diagnostics, None
        diagnostics = self._linter.run(workspace)
        if diagnostics != before:
            return self._snapshot(workspace, diagnostics)
        self._diagnostics = before
        return None

    def _snapshot(
        self, workspace: Workspace, diagnostics: list[Diagnostic], secrets: Sequence[tuple[str, int]] = ()
    ) -> Snapshot:
        reported = [(problem.path, problem.line) for problem in diagnostics if problem.code == "secret"]
        shown = redact(workspace, [*reported, *secrets])
        for built in workspace.cache.last_build.outputs.values():
            self._tokens.update(zip(built.documents, built.tokens, strict=True))

        def count(inclusion: Inclusion) -> int:
            key = spec_key(shown.bundler.spec(inclusion))
            if key not in self._tokens:
                self._tokens[key] = shown.bundler.tokens(inclusion)
            return self._tokens[key]

        self._note_renames(workspace.scan.sources)
        made = snapshot(shown, diagnostics, count, self._renamed)
        self._diagnostics = diagnostics
        return made

    def _note_renames(self, sources: Mapping[str, Source]) -> None:
        """A document is renamed if a similar one comes in the same reading in which it goes."""
        before = self._sources
        ids: dict[str, How] = dict.fromkeys(before.keys() - sources.keys(), "deleted")
        ids |= dict.fromkeys(sources.keys() - before.keys(), "added")
        # A file that has gone cannot be read now, but one that the page has shown is still in memory.
        change = Change(ids, lambda id: vars(before[id]).get("data"), lambda id: sources[id].data)
        moves = {old: new for new, old in change.renames.items()}
        earlier = {old: moves.get(new, new) for old, new in self._renamed.items() if old not in sources}
        self._sources, self._renamed = sources, earlier | moves
