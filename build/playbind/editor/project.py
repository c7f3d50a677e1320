"""One project that is open in the editor: its workspace, with the editor's text laid over the disk."""

from codecs import BOM_UTF8
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from pygls.uris import from_fs_path

from playbind.config.load import has_settings
from playbind.config.text import decode
from playbind.diagnostics import Diagnostic, PlaybindError
from playbind.editor.positions import Text
from playbind.files import Disk, Edits
from playbind.files.overlay import Overlay
from playbind.lint.run import FindUnknown, Linter
from playbind.model.vocabulary import MAX_FILE_BYTES
from playbind.workspace.discover import SourceFile
from playbind.workspace.scan import Outdated
from playbind.workspace.workspace import Workspace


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
    return next((one for one in folders if file.is_relative_to(one / "content")), None)


class Project:
    """It writes no file. Paths are real ones, from the root."""

    def __init__(self, root: Path, encoding: str, find_unknown: FindUnknown | None = None) -> None:
        """`root` is as the editor spells it, which may be by way of a symbolic link."""
        self.root, self._encoding = root, encoding
        self._disk = Disk(root.resolve())
        self._workspace = Workspace(self._disk, use_cache=True)
        self._linter = Linter(use_cache=True, find_unknown=find_unknown)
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
                path: one.data
                for path, one in self.buffers.items()
                if not one.was_on_disk or self._disk.kind(path) == "file"
            }
            self._workspace.files = Overlay(self._disk, Edits(there))
            self._workspace.refresh(() if self._disk_changed else self._typed_in)
            self._disk_changed, self._typed_in = False, set()
        return self._workspace

    def diagnostics(self) -> list[Diagnostic]:
        """Those of build and lint; or the one that stops both, such as a mistake in the settings."""
        try:
            with suppress(Outdated):
                return self._lint()
            self.disk_changed()
            return self._lint()
        except PlaybindError as problem:
            return [problem.diagnostic]

    def source_at(self, path: str) -> SourceFile | None:
        """None if the file is not a document."""
        files = (source.file for source in self.workspace.scan.sources.values())
        return next((file for file in files if file.path == path), None)

    def source_of(self, path: str) -> str:
        """The name under which a file's diagnostics stand. It differs for a link, and in some accents."""
        with suppress(PlaybindError):
            return file.source if (file := self.source_at(path)) else path
        return path

    def text(self, path: str) -> Text:
        """Empty if the file cannot be read, so that every place in it is its start."""
        buffer, text = self.buffer_at(path), ""
        with suppress(OSError):
            data = (
                buffer.data if buffer else self._disk.read(self._disk.resolve(path) or "", MAX_FILE_BYTES + 1)
            )
            text = decoded if isinstance(decoded := decode(data, path), str) else ""
        return Text(text, self._encoding, mark=bool(buffer and buffer.data.startswith(BOM_UTF8)))

    def _lint(self) -> list[Diagnostic]:
        found = self._linter.run(self.workspace, same_paths=self._same_paths)
        self._same_paths = True
        return found
