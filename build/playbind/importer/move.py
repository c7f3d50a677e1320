"""`import --move`: choose the originals that can go without any tool's noticing."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from playbind.diagnostics import Diagnostic, Place, has_errors, warning
from playbind.files import Edits, Files, read_regular
from playbind.importer.compare import PAST_THE_LIMIT, Difference, Tokens, differences, gains, tokens
from playbind.importer.draft import Draft
from playbind.importer.gather import Gathered
from playbind.importer.keep import Need, needs, not_committed, not_safe, owned_files
from playbind.importer.loads import Load, loads
from playbind.importer.mentions import Mention, OldNames
from playbind.importer.outcome import Outcome, Project
from playbind.integrations.discovery import has_own_text, instruction_files
from playbind.integrations.server_address import bundles_are_ignored, ignored_bundles_warning
from playbind.model.vocabulary import AGENT_TOOLS
from playbind.tools import load_tool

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
