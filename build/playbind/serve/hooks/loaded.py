"""The instruction files that an agent tool has loaded by itself, and which rules they hold.

We look for each rule's text in the files, so one whose export is stale, edited or cut off is still sent.
"""

import os
import re
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from playbind.base.diagnostics import PlaybindError
from playbind.base.globs import common_folder
from playbind.base.paths import locate_work_tree, read_small, resolved, text_of
from playbind.deliver.select import Passage
from playbind.deliver.text import body
from playbind.tools import all_tools
from playbind.tools.adapter import Tool

_HEADING = re.compile(r"^=== (.+?) \((\w+ layer.*)\) ===$", re.MULTILINE)
_IMPORT = re.compile(r"^@(\S+)[ \t]*$", re.MULTILINE)


class LoadedFile(NamedTuple):
    text: str
    folder: str | None = None  # where the file is loaded for some paths only, the folder that they share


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
            for name in [name for text in texts.values() for name in _IMPORT.findall(text)]:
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
                return _unescaped(text_of(read_small(self._top, path), path))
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


def named_sources(file: LoadedFile) -> set[str]:
    return {heading[1] for heading in _HEADING.finditer(file.text)}


def is_stale(file: LoadedFile, passage: Passage) -> bool:
    """Whether the file gives the whole of this document, but with other text or for other paths."""
    if passage.excerpt or passage.continued:
        return False
    wanted = plain_text(passage)
    for notes, text, is_last in _under_headings(file, passage.source):
        globs = notes.partition("applies to ")[2].partition("; ")[0]
        if globs and globs != ", ".join(passage.applies_to):
            return True
        if "excerpt" in notes or "continued" in notes or text == wanted:
            continue
        # The export's own notes follow its last document, as paragraphs.
        if not is_last or not text.startswith(wanted) or not re.match(r"\n+\n[^#\n]", text[len(wanted) :]):
            return True
    return False


def held_part(file: LoadedFile, passage: Passage) -> Passage | None:
    """The sections of a passage that the file holds."""
    texts = [text for _, text, _ in _under_headings(file, passage.source)]
    # With no heading to say which paths a rule is for, only the place of the file can.
    if not texts and (not passage.applies_to or file.folder == common_folder(passage.applies_to)):
        texts = [file.text]
    lines = "\n".join(["", *texts, ""])
    parts = [part for part in passage.parts if f"\n{plain_text(replace(passage, parts=(part,)))}\n" in lines]
    if not parts:
        return None
    return replace(passage, parts=tuple(parts), excerpt=passage.excerpt or len(parts) < len(passage.parts))


def _under_headings(file: LoadedFile, source: str) -> Iterator[tuple[str, str, bool]]:
    """For each heading of a source: its notes, the text under it, and whether it is the file's last."""
    for start in re.finditer(rf"(?m)^=== {re.escape(source)} \((\w+ layer.*)\) ===$", file.text):
        following = _HEADING.search(file.text, start.end())
        end = following.start() if following else len(file.text)
        yield start[1], file.text[start.end() : end].strip(), not following


def plain_text(passage: Passage) -> str:
    return _unescaped("".join(body(passage))).strip()


def line_key(line: str) -> str:
    return f"{zlib.crc32(line.strip().encode(errors='replace')):x}"


def _unescaped(text: str) -> str:
    """An export writes `\\@` where a tool would take `@` for an import."""
    return text.replace("\\@", "@")
