"""A project that is open in the editor: its unsaved text, and its diagnostics and edits as LSP has them."""

import posixpath
from bisect import bisect_right
from codecs import BOM_UTF8
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from itertools import accumulate, groupby
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple, TypeVar

from lsprotocol import types
from pygls.uris import from_fs_path

from playbind.author.editing.places import is_packaged
from playbind.author.editing.revision import Revision, line_end
from playbind.author.lint.run import Linter
from playbind.base.diagnostics import Diagnostic, PlaybindError
from playbind.base.files import Disk, Edits
from playbind.base.overlay import Overlay
from playbind.base.settings_file import has_settings
from playbind.base.text import decode
from playbind.base.vocabulary import MAX_FILE_BYTES
from playbind.compile.discover import SourceFile
from playbind.compile.scan import Outdated
from playbind.compile.workspace import Workspace

Answer = TypeVar("Answer")

# For each of the protocol's encodings: Python's codec, and the bytes in one unit.
_UNITS = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}


class Text:
    """A file's text with LF line ends. An editor counts a line end as one, whichever it is.

    pygls has its own conversion, but that also breaks lines at characters such as the form feed.
    """

    def __init__(self, text: str, encoding: str, *, mark: bool = False) -> None:
        """With `mark`, the editor's text starts with a byte-order mark that `text` lacks."""
        self.text = text
        self._lines = text.split("\n")
        self._starts = list(accumulate((len(line) + 1 for line in self._lines), initial=0))
        self._codec, self._size = _UNITS[encoding]
        self._mark = self._units("\ufeff") if mark else 0

    def offset(self, position: types.Position) -> int:
        if position.line >= len(self._lines):
            return len(self.text)
        units = max(position.character - self._mark * (position.line == 0), 0)
        before = self._lines[position.line].encode(self._codec)[: units * self._size]
        return self._starts[position.line] + len(before.decode(self._codec, "ignore"))

    def span(self, start: int, end: int) -> types.Range:
        return types.Range(self._position(start), self._position(end))

    def between(self, line: int, column: int, end_line: int, end_column: int) -> types.Range:
        """From lines and columns that count from 1, as a diagnostic's do."""
        return types.Range(self._at(line - 1, column - 1), self._at(end_line - 1, end_column - 1))

    def _position(self, offset: int) -> types.Position:
        line = bisect_right(self._starts, offset) - 1
        return self._at(line, offset - self._starts[line])

    def _at(self, line: int, column: int) -> types.Position:
        if line >= len(self._lines):
            line, column = len(self._lines) - 1, len(self._lines[-1])
        return types.Position(line, self._units(self._lines[line][:column]) + self._mark * (line == 0))

    def _units(self, text: str) -> int:
        return len(text.encode(self._codec)) // self._size


class Buffer(NamedTuple):
    uri: str
    version: int
    data: bytes
    was_on_disk: bool


def find_root(file: Path, folders: Iterable[Path]) -> Path | None:
    """The nearest folder above a file that has settings; or else one of `folders`, if it has content/."""
    for folder in file.parents:
        if has_settings(folder):
            return folder
    return next((folder for folder in folders if file.is_relative_to(folder / "content")), None)


class OpenProject:
    """It writes no file. Paths are real ones, from the root."""

    def __init__(self, root: Path, encoding: str) -> None:
        """`root` is as the editor spells it, which may be by way of a symbolic link."""
        self.root, self._encoding = root, encoding
        self._disk = Disk(root.resolve())
        self._workspace = Workspace(self._disk, use_cache=True)
        self._linter = Linter(use_cache=True)
        self.buffers: dict[str, Buffer] = {}
        self._typed_in: set[str] = set()  # since the workspace was refreshed
        self._disk_changed = True
        self._same_paths = False  # as when lint last ran

    def path_of(self, file: Path) -> str | None:
        """None outside the project, and in .git."""
        return self._disk.resolve(str(file))

    def uri_of(self, path: str) -> str:
        """`path` may also be a document's source, which can lead through a link."""
        buffer = self.buffer_at(path)
        return buffer.uri if buffer else str(from_fs_path(str(self.root / path)))

    def buffer_at(self, path: str) -> Buffer | None:
        return self.buffers.get(path) or self.buffers.get(self._disk.resolve(path) or "")

    def set_text(self, path: str, uri: str, version: int, text: str) -> None:
        known = self.buffers.get(path)
        was_on_disk = (known and known.was_on_disk) or self._disk.kind(path) == "file"
        self.buffers[path] = Buffer(uri, version, text.encode(errors="replace"), was_on_disk)
        self._typed_in.add(path)

    def saved(self, path: str) -> None:
        if path in self.buffers:
            self.buffers[path] = self.buffers[path]._replace(was_on_disk=True)
        self.disk_changed()

    def close(self, path: str) -> None:
        self.buffers.pop(path, None)
        self.disk_changed()

    def disk_changed(self) -> None:
        self._disk_changed, self._same_paths = True, False

    @property
    def workspace(self) -> Workspace:
        if self._disk_changed or self._typed_in:
            # A file that was moved or deleted under an open editor is gone, whatever the editor shows.
            there = {
                path: buffer.data
                for path, buffer in self.buffers.items()
                if not buffer.was_on_disk or self._disk.kind(path) == "file"
            }
            self._workspace.files = Overlay(self._disk, Edits(there))
            self._workspace.refresh(() if self._disk_changed else self._typed_in)
            self._disk_changed, self._typed_in = False, set()
        return self._workspace

    def retrying(self, work: Callable[[], Answer]) -> Answer:
        """Once more if a file turns out to have changed on the disk, which not every editor tells us."""
        with suppress(Outdated):
            return work()
        self.disk_changed()
        return work()

    def diagnostics(self) -> list[Diagnostic]:
        """Those of build and lint; or the one that stops both, such as a mistake in the settings."""
        try:
            return self.retrying(self._lint)
        except PlaybindError as problem:
            return [problem.diagnostic]

    def source_at(self, path: str) -> SourceFile | None:
        """None if the file is not a document."""
        files = (source.file for source in self.workspace.scan.sources.values())
        return next((file for file in files if file.path == path), None)

    def source_of(self, path: str) -> str:
        """The name under which a file's diagnostics stand. It differs for a link, and in some accents."""
        with suppress(PlaybindError):
            file = self.source_at(path)
            if file:
                return file.source
        return path

    def text(self, path: str) -> Text:
        """Empty if the file cannot be read, so that every place in it is its start."""
        buffer, text = self.buffer_at(path), ""
        with suppress(OSError):
            real = self._disk.resolve(path) or ""
            data = buffer.data if buffer else self._disk.read(real, MAX_FILE_BYTES + 1)
            decoded = decode(data, path)
            if isinstance(decoded, str):
                text = decoded
        return Text(text, self._encoding, mark=bool(buffer and buffer.data.startswith(BOM_UTF8)))

    def _lint(self) -> list[Diagnostic]:
        diagnostics = self._linter.run(self.workspace, same_paths=self._same_paths)
        self._same_paths = True
        return diagnostics


# A project's diagnostics for the editor: by file, only where they changed, and with their fixes.

_SEVERITIES = {"error": types.DiagnosticSeverity.Error, "warning": types.DiagnosticSeverity.Warning}


class Publisher:
    def __init__(self, project: OpenProject) -> None:
        self._project = project
        self._shown: dict[str, list[Diagnostic]] = {}  # by path, which is "" where no file is the cause

    def news(self, touched: Collection[str] = ()) -> Iterator[types.PublishDiagnosticsParams | Diagnostic]:
        """The `touched` files come first, changed or not. A diagnostic that has no file comes by itself."""
        project, before = self._project, self._shown
        now = self._shown = {
            path: list(own) for path, own in groupby(project.diagnostics(), attrgetter("path"))
        }
        yield from (diagnostic for diagnostic in now.get("", ()) if diagnostic not in before.get("", ()))
        changed = (path for path in {**before, **now} if path and before.get(path) != now.get(path))
        for path in dict.fromkeys((*map(project.source_of, touched), *changed)):
            text, buffer = project.text(path), project.buffer_at(path)
            diagnostics = [_convert(diagnostic, text) for diagnostic in now.get(path, ())]
            yield types.PublishDiagnosticsParams(project.uri_of(path), diagnostics, buffer and buffer.version)

    def fixes(self, path: str, asked: types.Range) -> Iterator[types.CodeAction]:
        """Of the diagnostics on these lines, as of the last `news`."""
        text, uri = self._project.text(path), self._project.uri_of(path)
        if is_packaged(path):
            return
        for diagnostic in self._shown.get(self._project.source_of(path), ()):
            if (
                diagnostic.fix
                and diagnostic.line - 1 <= asked.end.line
                and asked.start.line < diagnostic.end_line
            ):
                edits = [types.TextEdit(text.between(*edit[:4]), edit.text) for edit in diagnostic.fix.edits]
                yield types.CodeAction(
                    diagnostic.fix.title,
                    types.CodeActionKind.QuickFix,
                    [_convert(diagnostic, text)],
                    edit=types.WorkspaceEdit({uri: edits}),
                )


def _convert(diagnostic: Diagnostic, text: Text) -> types.Diagnostic:
    return types.Diagnostic(
        range=text.between(diagnostic.line, diagnostic.column, diagnostic.end_line, diagnostic.end_column),
        message=f"{diagnostic.message}\nhelp: {diagnostic.help}",
        severity=_SEVERITIES[diagnostic.severity],
        code=diagnostic.code,
        source="playbind",
    )


# A revision as the edit that an editor makes.

_PLACEHOLDER = ".playbind-new-folder"


def workspace_edit(
    project: OpenProject, revision: Revision, can: types.WorkspaceEditClientCapabilities | None
) -> types.WorkspaceEdit:
    """Text is changed where it is, and then files move."""
    operations = (can and can.resource_operations) or ()
    if revision.moves and "rename" not in operations:
        raise PlaybindError("cannot-rename", "this editor cannot move a file for us", "use `playbind mv`")
    edits = {
        project.workspace.scan.sources[id].file.path: _text_edits(project, revision, id)
        for id in revision.changes
    }
    if not (revision.moves or (can and can.document_changes)):
        return types.WorkspaceEdit({project.uri_of(path): own for path, own in edits.items()})
    # Helix makes a missing folder for a new file, but not for one that moves. This comes first, so that an
    # editor that can do neither fails before it has changed anything.
    folders = {posixpath.dirname(path) for path in revision.moves.values()}
    missing = [folder for folder in sorted(folders) if not project.workspace.files.kind(folder)]
    placeholders = [
        project.uri_of(f"{folder}/{_PLACEHOLDER}")
        for folder in missing
        if "create" in operations and "delete" in operations
    ]
    return types.WorkspaceEdit(
        document_changes=[
            *map(types.CreateFile, placeholders),
            *(types.TextDocumentEdit(_identifier(project, path), own) for path, own in edits.items()),
            *(
                types.RenameFile(project.uri_of(old), project.uri_of(new))
                for old, new in revision.moves.items()
            ),
            *map(types.DeleteFile, placeholders),
        ]
    )


def _text_edits(project: OpenProject, revision: Revision, id: str) -> list[types.TextEdit]:
    source = project.workspace.scan.sources[id]
    text, ending = project.text(source.file.path), line_end(source.data)
    return [
        types.TextEdit(text.span(start, end), new.replace("\n", ending))
        for start, end, new in revision.changes[id]
    ]


def _identifier(project: OpenProject, path: str) -> types.OptionalVersionedTextDocumentIdentifier:
    buffer = project.buffer_at(path)
    return types.OptionalVersionedTextDocumentIdentifier(
        project.uri_of(path), buffer.version if buffer else None
    )
