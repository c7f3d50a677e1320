"""The project as it would be once some originals have gone, and the exports have taken their places."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from playbind.config import Settings
from playbind.diagnostics import Diagnostic, PlaybindError
from playbind.files import Edits, Files
from playbind.files.ignored import Ignored
from playbind.files.overlay import Overlay
from playbind.importer.find import Finder
from playbind.importer.loads import Load, loads
from playbind.importer.served import Server, is_connected
from playbind.integrations.discovery import instruction_files
from playbind.integrations.exports import plan_moved_exports
from playbind.integrations.server_address import bundles_are_ignored
from playbind.integrations.tool_files import block_parts, open_entry
from playbind.model.vocabulary import AGENT_TOOLS
from playbind.tools import all_tools
from playbind.tools.blocks import read_entry


class Outcome(NamedTuple):
    removal: Edits  # its files are entry files, of which only playbind's block is left
    edits: Edits  # the removal and the exports
    files: Files
    loads: Mapping[str, list[Load]]  # by tool
    diagnostics: list[Diagnostic]  # the exports' errors, and what they change in a tool's settings


@dataclass(frozen=True)
class Project:
    """With the new documents in it, and all the originals still there."""

    files: Files
    settings: Settings
    dist_files: Mapping[str, bytes]
    finder: Finder
    ignored: Ignored
    server: Server

    def without(self, paths: Collection[str]) -> Outcome:
        emptied = {path: rest for path in paths if (rest := _block_alone(self.files, path))}
        removal = Edits(emptied, tuple(path for path in paths if path not in emptied))
        edits, diagnostics = self._with_exports(removal)
        # A link stays if an export is written through it.
        if dead := tuple(self._dead_links(Overlay(self.files, edits))):
            removal |= Edits(removed=dead)
            edits, diagnostics = self._with_exports(removal)
        files = Overlay(self.files, edits)
        ignored = self.ignored.after_writing(edits.files)
        used = {one.tool.name for one in self.finder.places}
        found = loads(files, instruction_files(files, self.finder.folders, ignored, used), ignored)
        for tool in AGENT_TOOLS:
            if is_connected(files, tool, found.get(tool, ()), ignored, has_bundles=self._has_bundles):
                found[tool] += self.server.loads(tool)
        return Outcome(removal, edits, files, found, diagnostics)

    @cached_property
    def _has_bundles(self) -> bool:
        return not bundles_are_ignored(self.settings)

    def _with_exports(self, removal: Edits) -> tuple[Edits, list[Diagnostic]]:
        try:
            edits = removal | Edits(dict(_without_fallbacks(Overlay(self.files, removal))))
            if not self.dist_files:
                return edits, []
            exports, found = plan_moved_exports(self.settings, Overlay(self.files, edits), self.dist_files)
        except PlaybindError as problem:
            return removal, [problem.diagnostic]
        return edits | exports, found

    def _dead_links(self, after: Files) -> Iterator[str]:
        for link in sorted({link for one in self.finder.places for link in one.file.links}):
            target = self.files.resolve(link)
            if target and self.files.kind(target) and after.kind(link) == "link" and not after.kind(target):
                yield link


def _block_alone(files: Files, path: str) -> bytes | None:
    """An entry file keeps playbind's block."""
    text = files.read(path).decode(errors="replace") if files.kind(path) == "file" else ""
    if "<!-- playbind:begin" not in text:
        return None
    try:
        entry = read_entry(text, path)
    except PlaybindError:  # only a skill's own file can be here with a damaged block
        return None
    head = next((tool.entry_head for tool in all_tools() if tool.entry_file == path), "")
    alone = read_entry(head, path)._replace(parts=entry.parts, newline=entry.newline)
    return str(alone).encode() if entry.parts else None


def _without_fallbacks(files: Files) -> Iterator[tuple[str, bytes]]:
    """An entry file must not go on importing a file that has gone."""
    for tool in all_tools():
        if tool.fallback_file and "fallback" in block_parts(files, tool):
            path, entry = open_entry(files, tool)
            yield path, str(entry).encode()
