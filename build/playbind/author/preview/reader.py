"""From the sources to snapshots, again after each save. It never reads or writes the dist folder."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from playbind.author.diff import Passages
from playbind.author.lint.page import Page
from playbind.author.lint.run import Linter
from playbind.author.lint.text import secret
from playbind.author.preview.snapshot import Snapshot, snapshot
from playbind.base.diagnostics import Diagnostic
from playbind.base.files import Edits
from playbind.compile.workspace import Workspace
from playbind.format.document import SourceDocument

HIDDEN = "(hidden: this line may hold a secret)"

# What keeps a line in its list, quote, section or mapping.
_STRUCTURE = re.compile(r"[ \t>]*(?:(?:[-*+]|\d{1,9}[.)]|#{1,6}|description:) )?")


def redact(workspace: Workspace, diagnostics: Iterable[Diagnostic]) -> Workspace:
    """The project without those lines. It is parsed again, so that no title, slug or value can carry them."""
    hidden = defaultdict(set)
    for found in diagnostics:
        if found.code == "secret":
            hidden[found.path].add(found.line)
    files = {
        source.file.path: _redacted(document, hidden[source.file.source]).encode()
        for source in workspace.scan.sources.values()
        if source.file.source in hidden and (document := source.parsed[0])
    }
    return workspace.with_edits(Edits(files)) if files else workspace


def _redacted(document: SourceDocument, numbers: set[int]) -> str:
    lines = document.text.split("\n")
    front_matter_lines = document.front_matter.text.count("\n")
    in_key = False  # a private key is reported at its first line, and the secret is in the rest
    for index, line in enumerate(lines[:-1]):
        reported = index + 1 in numbers
        if (reported or in_key) and any(map(str.isalnum, line)):
            kept = found[0] if (found := _STRUCTURE.match(line)) else ""
            if index < front_matter_lines:
                lines[index] = f'{kept}"{HIDDEN}"' if kept == "description: " else f"# {HIDDEN}"
            else:
                lines[index] = kept + HIDDEN
            in_key = (in_key or "-----BEGIN" in line) and "-----END" not in line
    return "\n".join(lines)


class Reader:
    """Keeps its last reading, so that only what has changed is parsed, linted and compiled again."""

    def __init__(self) -> None:
        self._passages: Passages | None = None
        self._diagnostics: list[Diagnostic] | None = None
        self._linter = Linter(use_cache=True)

    def read(self, workspace: Workspace) -> Snapshot:
        self._diagnostics = None
        return self._snapshot(workspace, self._linter.run(workspace))

    def read_without_lint(self, workspace: Workspace) -> Snapshot:
        """For a first page that would otherwise wait too long. Whatever may be a secret is still hidden."""
        # Parsed here before linking, which would have workers parse everything a second time.
        documents = filter(None, [source.parsed[0] for source in workspace.scan.sources.values()])
        pages = (Page(document) for document in documents)
        secrets = [found for page in pages for found in secret(page)]
        made = self._snapshot(workspace, list(workspace.diagnostics), secrets)
        return replace(made, index=made.index | {"state": "linting"})

    def lint_again(self, workspace: Workspace) -> Snapshot | None:
        """None if lint says the same. It also reads files that are no sources, such as a link's target."""
        before, self._diagnostics = self._diagnostics, None
        if (diagnostics := self._linter.run(workspace)) != before:
            return self._snapshot(workspace, diagnostics)
        self._diagnostics = before
        return None

    def _snapshot(
        self, workspace: Workspace, diagnostics: list[Diagnostic], secrets: Sequence[Diagnostic] = ()
    ) -> Snapshot:
        shown = redact(workspace, [*diagnostics, *secrets])
        self._passages = Passages(shown.bundler, self._passages)
        made = snapshot(shown, self._passages, diagnostics)
        self._diagnostics = diagnostics
        return made
