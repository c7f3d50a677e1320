"""The instruction files that a running agent tool has loaded by itself, and the documents in them."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from playbind.base.diagnostics import PlaybindError
from playbind.base.globs import common_folder
from playbind.base.paths import locate_work_tree, read_text, resolved
from playbind.tools import all_tools
from playbind.tools.adapter import Tool

# An exported document runs from its heading to the next, or to the end of playbind's block.
_DOCUMENT = r"(?ms)^=== ([^\n]+?) \((\w+ layer[^\n]*)\) ===$(.*?)(?=^=== [^\n]* ===$|^<!-- playbind:|\Z)"
_FENCED = r"(?ms)^ *(```|~~~).*?^ *\1"
_IMPORT = r"(?<!\S)@([\w./-]*\w)"


class ExportedText(NamedTuple):
    notes: str  # from its heading
    text: str


class LoadedFile(NamedTuple):
    text: str
    folder: str | None = None  # where the file is loaded for some paths only, the folder that they share

    def documents(self) -> dict[str, list[ExportedText]]:
        """By source."""
        documents: dict[str, list[ExportedText]] = {}
        for source, notes, text in re.findall(_DOCUMENT, self.text):
            documents.setdefault(source, []).append(ExportedText(notes, text.strip()))
        return documents


class ToolFiles:
    """A tool reads each file once, so one that has changed since `began` does not count."""

    def __init__(self, tool: Tool, root: Path, started_in: str, began: int) -> None:
        self._tool, self._root, self._began = tool, root, began
        self._start = resolved(started_in or os.environ.get(tool.root_variable) or root)
        self._top = (locate_work_tree(self._start) or (root,))[0]

    def at_start(self) -> list[LoadedFile]:
        files: list[LoadedFile] = []
        left = self._tool.chain_limit  # settings may raise it, but only for a user who trusts the project
        for folder in _folders_down(self._top, self._start):
            for file in self._entry_files(folder):
                data = file.text.encode()[:left]
                files.append(file._replace(text=data.decode(errors="ignore")))
                if left:
                    left -= len(data)
        return files + self._rule_files([()])

    def at_read(self, paths: Iterable[str], globs: Iterable[Sequence[str]]) -> list[LoadedFile]:
        """`globs` are those of the rules for these paths."""
        folders = {
            below for path in paths for below in _folders_down(self._start, (self._root / path).parent)
        }
        files = [file for folder in sorted(folders - {self._start}) for file in self._entry_files(folder)]
        return files + self._rule_files(set(globs))

    def _entry_files(self, folder: Path) -> Iterator[LoadedFile]:
        names = []
        if folder == self._root and "/" in self._tool.entry_file:
            names.append(self._tool.entry_file)
        for source in self._tool.sources:
            hiding = [folder / name for name in source.hidden_by]
            hiding += [above / name for name in source.hidden_by_root for above in (self._root, self._start)]
            if source.is_entry_file and not source.unread and not any(map(os.path.isfile, hiding)):
                names.append(Path(source.folder, source.pattern).as_posix())
        texts = {name: self._read(folder / name) for name in names}
        if self._tool.import_depth and (self._tool.imports_from_above or folder.is_relative_to(self._start)):
            for name in re.findall(_IMPORT, re.sub(_FENCED, "", "\n".join(texts.values()))):
                texts[name] = self._read(folder / name)
        scope = None
        if self._root in folder.parents:
            scope = folder.relative_to(self._root).as_posix()
        return (LoadedFile(text, scope) for text in texts.values() if text)

    def _rule_files(self, all_globs: Iterable[Sequence[str]]) -> list[LoadedFile]:
        """Those that an export wrote for exactly these globs. A tool may also read another's."""
        folders = {source.folder for source in self._tool.sources if not source.is_entry_file}
        files: list[LoadedFile] = []
        if self._top != (locate_work_tree(self._root) or (self._root,))[0]:
            return files
        for rules in (tool.rules for tool in all_tools() if tool.rules and tool.rules.folder in folders):
            scopes = {f"---\n{rules.front_matter(globs)}---\n": common_folder(globs) for globs in all_globs}
            openings = tuple(opening.encode() for opening in scopes)
            for file in _starting_with(self._root / rules.folder, rules.suffix, openings):
                text = self._read(file)
                files += [LoadedFile(text, scopes[opening]) for opening in scopes if text.startswith(opening)]
        return files

    def _read(self, file: Path) -> str:
        with suppress(PlaybindError, OSError, ValueError):
            status, path = file.stat(), file.relative_to(self._top).as_posix()
            if max(status.st_mtime_ns, status.st_ctime_ns) <= self._began:
                return read_text(self._top, path)
        return ""


def _folders_down(top: Path, folder: Path) -> list[Path]:
    return [above for above in (*reversed(folder.parents), folder) if above.is_relative_to(top)]


def _starting_with(folder: Path, suffix: str, openings: tuple[bytes, ...]) -> Iterator[Path]:
    """There may be thousands of files, so this reads only their first bytes, and with few calls."""
    size = 2 * max(map(len, openings), default=0)
    with suppress(OSError):
        for entry in list(os.scandir(folder)):
            if entry.name.endswith(suffix) and entry.is_file():
                with open(entry, "rb", buffering=0) as stream:  # noqa: PTH123
                    if stream.read(size).replace(b"\r", b"").startswith(openings):
                        yield Path(entry)
