"""`import --move`: choose the originals that can go without any tool's noticing."""

import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from playbind.adopt.connect import bundles_are_ignored, ignored_bundles_warning
from playbind.adopt.discovery import has_own_text, instruction_files, own_text
from playbind.adopt.export.run import plan_moved_exports
from playbind.adopt.importer.draft import Draft
from playbind.adopt.importer.find import Finder, Found, is_for_people, is_within
from playbind.adopt.importer.gather import Gathered
from playbind.adopt.importer.loads import (
    PAST_THE_LIMIT,
    Difference,
    Load,
    Server,
    Tokens,
    differences,
    gains,
    is_connected,
    loads,
    tokens,
)
from playbind.adopt.importer.original import text_digest
from playbind.adopt.tool_files import block_parts, open_entry
from playbind.base.diagnostics import Diagnostic, Place, PlaybindError, has_errors, place_at, warning
from playbind.base.files import Edits, Files, read_regular
from playbind.base.git import run_git
from playbind.base.git_tree import GitTree
from playbind.base.overlay import Overlay
from playbind.base.repository import Ignored
from playbind.base.settings import Settings
from playbind.base.vocabulary import AGENT_TOOLS, SCOPE_FOLDER
from playbind.tools import all_tools, load_tool
from playbind.tools.blocks import read_entry


class Mention(NamedTuple):
    place: Place
    target: str
    is_use: bool  # a tool's own file is only spoken of; any other may be needed where it is


class OldNames:
    """The names by which text may point at some originals. `skill_files` are by the path of their skill."""

    def __init__(self, originals: Sequence[Found], skill_files: Mapping[str, Sequence[str]]) -> None:
        self.targets: dict[str, list[tuple[str, bool]]] = defaultdict(list)
        self.folders: dict[str, list[str]] = defaultdict(list)
        for found in originals:
            is_use = found.loading in ("imported", "named")
            self.targets[posixpath.basename(found.path) if is_use else found.path].append(
                (found.path, is_use)
            )
            folders = {posixpath.dirname(one) for one in (found.path, *(at.file.path for at in found.places))}
            for folder in folders if skill_files[found.path] else ():
                name = folder if "/" in folder else f"{folder}/"  # one word alone would match prose
                self.targets[name] += [(path, True) for path in skill_files[found.path]]
                self.folders[name] += skill_files[found.path]

    def in_project(self, files: Files, settings: Settings) -> Iterator[Mention]:
        """The first of each in every file that git does not ignore, but for the playbook and the exports."""
        for user, text in _files_holding(files, settings, list(self.targets)) if self.targets else ():
            for name, targets in self.targets.items():
                if at := _search(name, text):
                    place = place_at(user, text, at.start(), len(name))
                    yield from (Mention(place, path, is_use) for path, is_use in targets if path != user)

    def by_old_folder(self, text: str) -> Iterator[str]:
        """The files of each skill whose old folder this text names."""
        return (path for name, paths in self.folders.items() if _search(name, text) for path in paths)


def _search(name: str, text: str) -> re.Match[str] | None:
    """As a whole name: style.md is not in code-style.md."""
    if name not in text:
        return None
    end = "" if name.endswith("/") else r"(?![\w-])"
    return re.search(rf"(?<![\w-]){re.escape(name)}{end}", text, re.ASCII)


def _files_holding(files: Files, settings: Settings, names: Sequence[str]) -> Iterator[tuple[str, str]]:
    own = [f":(exclude,literal){folder}" for folder in (settings.content, settings.dist)]
    own += [f":(exclude,glob)**/{name}" for name in (f"{SCOPE_FOLDER}/**", ".gitattributes", ".gitignore")]
    command = ("grep", "-IlzF", "--no-recurse-submodules", "--no-color", "--no-full-name", "-f", "-")
    patterns = os.fsencode("\n".join(names))
    # With --untracked, git passes over a tracked file that an ignore rule matches.
    listed = b"".join(
        run_git(files.root, *command, *more, "--", ".", *own, stdin=patterns).stdout
        for more in ((), ("--untracked",))
    )
    for path in sorted(set(map(os.fsdecode, listed.split(b"\0")[:-1]))):
        if files.resolve(path) == path and files.kind(path) == "file":
            text = own_text(data := files.read(path), path)
            yield path, data.decode(errors="replace") if isinstance(text, Diagnostic) else text


class Need(NamedTuple):
    """A file that stays must still find what it uses."""

    user: str  # empty if the need outlives any move
    target: str
    reason: str
    as_it_is: bool = True  # or else any file in its place will do


def owned_files(gathered: Gathered) -> dict[str, list[str]]:
    """For each original, the files that go or stay with it: those in a skill's own folder."""
    owned: dict[str, list[str]] = {}
    for path, original in gathered.originals.items():
        folder = original.found.skill_folder or ""
        inside = (one for file in gathered.skill_files[path] for one in (file.path, *file.links))
        owned[path] = list(dict.fromkeys(one for one in inside if is_within(one, folder)))
    return owned


def not_safe(files: Files, gathered: Gathered, draft: Draft, ignored: Ignored) -> Iterator[tuple[str, str]]:
    """The originals whose text the playbook does not hold for good. `files` include the draft's."""
    uncommitted = ignored.among([one for one in draft.homes.values() if files.resolve(one) == one])
    for path, original in gathered.originals.items():
        found = original.found
        copies = {f"{draft.skill_folders[path]}/{one.name}": one.data for one in gathered.skill_files[path]}
        if found.base:
            yield path, "it is outside the project"
        elif path in gathered.changed or any(
            read_regular(files, one) != data for one, data in copies.items()
        ):
            yield path, "it differs from what was imported"
        elif copy := next((one for one in (draft.homes[path], *copies) if one in uncommitted), None):
            yield path, f"git ignores {copy}"
        elif not gathered.broken.isdisjoint(gathered.requires[path]):
            yield path, "it imports a file that could not be imported"
        elif found.loading in ("imported", "named") and is_for_people(path):
            yield path, "people read it too"
        elif found.is_data:
            yield path, "it looks like a template, or test data"


def not_committed(files: Files, paths: Collection[str]) -> set[str]:
    """Read from git's objects, since `git status` would run any filter that the repository names."""
    found = set(paths)
    with suppress(PlaybindError):
        head = GitTree(files.root, "HEAD")
        for path in paths:
            if (kind := head.kind(path)) == files.kind(path) and (
                kind == "link" or _is_same(head.read(path), files.read(path), path)
            ):
                found.discard(path)
    return found


def needs(
    finder: Finder,
    gathered: Gathered,
    draft: Draft,
    imports: Mapping[str, Collection[str]],
    names: OldNames,
    mentions: Collection[Mention],
) -> Iterator[Need]:
    """`imports` are those of all the project's instruction files, in this run or not."""
    for user, targets in imports.items():
        yield from (Need(user, target, f"{user} stays, and needs it", False) for target in targets)
    for (user, *_), target, is_use in mentions:
        yield from [Need(user, target, f"{user} names it")] if is_use else ()
    for user, body in draft.bodies.items():
        texts = [body, *(one.data.decode(errors="replace") for one in gathered.skill_files[user])]
        for target in (target for text in texts for target in names.by_old_folder(text)):
            yield Need("", target, f"code in {user} names its old folder")
    # Such a link may be how a tool that playbind does not know reads the file.
    followed = {link for one in finder.places for link in one.file.links}
    for link in set(_links(finder)) - followed:
        if (real := finder.files.resolve(link)) and not is_within(link, real):
            targets = [path for path in gathered.originals if is_within(path, real)]
            yield from (Need("", target, f"{link} links to it", False) for target in targets)


def _links(finder: Finder) -> Iterator[str]:
    for folder in finder.folders:
        with suppress(OSError):
            listing = finder.files.list(folder)
            yield from (posixpath.join(folder, name) for name, kind in listing.items() if kind == "link")


def _is_same(committed: bytes, found: bytes, path: str) -> bool:
    """Line ends and playbind's own block aside."""
    if committed.replace(b"\r\n", b"\n") == found.replace(b"\r\n", b"\n"):
        return True
    old, new = own_text(committed, path), own_text(found, path)
    has_block = b"<!-- playbind:begin" in found + committed
    return (
        has_block and isinstance(old, str) and isinstance(new, str) and text_digest(old) == text_digest(new)
    )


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


_Refused = Iterator[tuple[str, str]]


class Comparison(NamedTuple):
    """What one tool loads from the originals, beside what it loads after the move."""

    tool: str
    before: Tokens
    after: Tokens
    loses: Sequence[Difference]  # because the tool is given up, or whether or not the original stays
    would_lose: Sequence[Difference]  # so these originals stay
    gains: Sequence[Difference]


class Move(NamedTuple):
    removal: Edits  # its files are entry files, of which only playbind's block is left
    edits: Edits  # the removal and the exports
    kept: Mapping[str, str]  # each original that stays, and why
    comparisons: Sequence[Comparison] = ()
    diagnostics: Sequence[Diagnostic] = ()


def plan_move(
    project: Project,
    gathered: Gathered,
    draft: Draft,
    imports: Mapping[str, Collection[str]],
    *,
    unused_tools: Collection[str] = (),
    as_if_committed: bool = False,
) -> Move:
    """Try removing everything. Put back what a tool would miss, and try again until none would."""
    files, owned = project.files, owned_files(gathered)
    kept = dict(not_safe(files, gathered, draft, project.ignored))
    paths = [one for path in owned if path not in kept for one in (path, *owned[path])]
    uncommitted = () if as_if_committed else not_committed(files, paths)
    _keep(kept, owned, ((path, "it is not committed to git as it stands") for path in sorted(uncommitted)))
    names = OldNames([one.found for path, one in gathered.originals.items() if path not in kept], owned)
    mentions = [] if as_if_committed else list(names.in_project(files, project.settings))
    needed = list(needs(project.finder, gathered, draft, imports, names, mentions))

    check = _Check(project, gathered, unused_tools)
    while True:
        going = dict.fromkeys(one for path in owned if path not in kept for one in (path, *owned[path]))
        outcome = project.without(going)
        refused = [*check.refusals(outcome, going), *_unmet(needed, files, outcome.files, going)]
        if not _keep(kept, owned, refused):
            break
    diagnostics = [one for one in outcome.diagnostics if going or one.severity == "error"]
    diagnostics += [*check.advice(outcome), *_dead_ends(mentions, outcome, going)]
    comparisons = list(check.comparisons(outcome, gathered))
    diagnostics += (one for tool in comparisons if tool.tool not in unused_tools for one in _warnings(tool))
    return Move(outcome.removal, outcome.edits if going else Edits(), kept, comparisons, diagnostics)


class _Check:
    def __init__(self, project: Project, gathered: Gathered, unused_tools: Collection[str]) -> None:
        self._project, self._unused_tools = project, unused_tools
        files, places = project.files, project.finder.places
        # A file that playbind made may have hidden an original since, as a new entry file can an AGENTS.md.
        hiders = {one.hidden_by for one in places} - {""} - gathered.present.keys()
        if ours := {path for path in hiders if not has_own_text(files, path)}:
            personal = {one.file.path for one in places if one.file.path in project.ignored}
            places = instruction_files(files, project.finder.folders, ours | personal)
        self._before = loads(files, places, project.ignored, originals_only=True)
        self._hidden: dict[str, dict[str, str]] = {tool: {} for tool in sorted(AGENT_TOOLS)}
        for one in places:
            if one.hidden_by and one.file.real:
                self._hidden[one.tool.name][one.file.real] = files.resolve(one.hidden_by) or ""
        self._prevented: dict[str, dict[str, Difference]] = {tool: {} for tool in sorted(AGENT_TOOLS)}

    def refusals(self, outcome: Outcome, going: Collection[str]) -> _Refused:
        """Each file that must stay, with the reason."""
        found = self._differences(outcome)
        blamed = [(tool, one) for tool, one in found if not one.blamed.isdisjoint(going)]
        for tool, one in blamed:
            self._prevented[tool].setdefault(one.path, one)
            for path in one.blamed.intersection(going):
                yield (
                    path,
                    _reason(tool, one, path),
                )
        if blamed or not going:
            return
        # No one original is to blame for an export that fails, or that pushes other text past a tool's limit.
        if has_errors(outcome.diagnostics):
            yield from ((path, "the build fails") for path in going)
        elif found:
            anyway = {(tool, one.path) for tool, one in self._differences(self._project.without(()))}
            for tool, one in found:
                if (tool, one.path) not in anyway:
                    yield from ((path, f"{tool} would {one.what} ({one.path})") for path in going)

    def comparisons(self, outcome: Outcome, gathered: Gathered) -> Iterator[Comparison]:
        rules = {
            path: one.document.text[len(one.document.front_matter.text) :]
            for path, one in gathered.originals.items()
            if one.use not in ("activity", "chosen")
        }
        for tool in sorted(AGENT_TOOLS):
            before, after = self._before.get(tool, []), outcome.loads.get(tool, [])
            if before or any(one.is_rule for one in after):
                loses, would_lose = differences(before, after, self._hidden[tool]), self._prevented[tool]
                gained = list(gains(before, after, rules))
                yield Comparison(
                    tool, tokens(before), tokens(after), loses, list(would_lose.values()), gained
                )

    def advice(self, outcome: Outcome) -> Iterator[Diagnostic]:
        for tool, prevented in self._prevented.items():
            if lost := sum(one.what == "lose it" for one in prevented.values()):
                message = f"{tool} has no other way to get {lost} of the files that it reads, so they stay"
                remedy = (
                    f"run `playbind export {tool}` or `playbind connect {tool}`, and see that git does not "
                    f"ignore what that writes; if nobody uses {tool}, add `--without {tool}`"
                )
                if any(not one.is_original for one in outcome.loads.get(tool, ())):
                    remedy = f"if their documents have `agent_tools`, add {tool} there; otherwise {remedy}"
                yield warning("tool-not-connected", Place(""), message, remedy)
        if any(self._prevented.values()) and bundles_are_ignored(self._project.settings):
            yield ignored_bundles_warning(self._project.settings)

    def _differences(self, outcome: Outcome) -> list[tuple[str, Difference]]:
        before: Mapping[str, list[Load]] = self._before
        return [
            (tool, one)
            for tool in before
            if tool not in self._unused_tools
            for one in differences(before[tool], outcome.loads.get(tool, []), self._hidden[tool])
        ]


def _reason(tool: str, difference: Difference, path: str) -> str:
    if path == difference.path:
        return f"{tool} would {difference.what}"
    if difference.what.endswith(PAST_THE_LIMIT):
        return f"{tool} would {difference.what} ({difference.path})"
    return f"{difference.path} stays, and needs it"


def _keep(
    kept: dict[str, str], owned: Mapping[str, Sequence[str]], refused: Iterable[tuple[str, str]]
) -> bool:
    """A skill goes or stays with all its files. Returns whether any more stay."""
    count, reasons = len(kept), dict(reversed(list(refused)))
    for path, own in owned.items():
        # One of a skill's files is an original in its own right too, if something imports it.
        if path in reasons:
            kept.setdefault(path, reasons[path])
        elif file := next((one for one in own if one in reasons or one in kept), None):
            kept.setdefault(path, f"its file {file} must stay: {reasons.get(file) or kept[file]}")
    for path in list(kept):
        kept |= {
            one: f"{path} stays, and needs it" for one in owned[path] if one in owned and one not in kept
        }
    return len(kept) > count


def _unmet(needed: Iterable[Need], before: Files, after: Files, going: Collection[str]) -> _Refused:
    for user, target, reason, as_it_is in needed:
        if target in going and user not in going:
            found = read_regular(after, target)
            if found is None or (as_it_is and found != read_regular(before, target)):
                yield target, reason


def _warnings(comparison: Comparison) -> Iterator[Diagnostic]:
    tool = load_tool(comparison.tool)
    for path, what, _ in comparison.loses:
        message = f"{tool.name} will {what}, whether or not the original stays"
        remedy = f"import it if you have not, and run `playbind export {tool.name}` to see what is wrong"
        if what.endswith(PAST_THE_LIMIT):
            remedy = (
                f"`playbind export` raises {tool.chain_limit_key} in {tool.settings_file}; "
                "commit that file, with `git add --force` if git ignores it"
            )
        yield warning("lost-to-tool", Place(path, width=0), message, remedy)


def _dead_ends(mentions: Sequence[Mention], outcome: Outcome, going: Collection[str]) -> Iterator[Diagnostic]:
    for place, target, _ in mentions:
        if target in going and place.path not in going and outcome.files.kind(target) is None:
            message = f"this names {target}, which --move removes"
            yield warning("names-removed-file", place, message, "name its document instead")
