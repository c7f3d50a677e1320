"""`export`: agent tools' own files, made from the bundles."""

import os
import posixpath
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace

from playbind.config import Settings
from playbind.diagnostics import Diagnostic, Place, PlaybindError, error, warning
from playbind.files import Disk, Edits, Files, read_regular, real_path
from playbind.files.ignored import Ignored
from playbind.files.overlay import Overlay
from playbind.files.publish import build_lock, publish
from playbind.integrations.config_files import updated_config
from playbind.integrations.export.catalog import Catalog
from playbind.integrations.export.entries import add_entries
from playbind.integrations.export.plan import (
    File,
    Folders,
    Overflow,
    Plan,
    generated_files,
    tools_to_export,
)
from playbind.integrations.export.skills import add_skills
from playbind.integrations.tool_files import read_shared, tool_named
from playbind.model.bundle import ActivityBundle, Bundle, Manifest
from playbind.model.validation import from_json
from playbind.model.vocabulary import PLAYBOOK_FILE
from playbind.tools import EXPORT_NAMES
from playbind.tools.adapter import Tool
from playbind.tools.blocks import ATTRIBUTES_FILE, recorded_folders, with_attributes
from playbind.workspace.build import plan_build
from playbind.workspace.report import Report
from playbind.workspace.workspace import Workspace, is_package_warning

_Planned = tuple[Edits, list[Diagnostic]]


def export(settings: Settings, tools: Sequence[str], *, dry_run: bool = False) -> Report:
    """A build with these tools added to its `exports`, so that no file is left stale."""
    files = Disk(settings.root)
    tools = tuple(dict.fromkeys((*settings.exports, *tools)))
    if not tools and not tools_to_export(files, ()):
        remedy = f"name one of {', '.join(EXPORT_NAMES)}, or list some in the `exports` setting"
        raise PlaybindError("no-tool", "no agent tool was named", remedy)
    workspace = Workspace(files, settings=replace(settings, exports=tools))
    workspace.require_content()
    with nullcontext() if dry_run else build_lock(files.root):
        workspace.refresh()
        edits, report = plan_build(workspace, _plan_with_advice)
        if not report.ok:
            return report
        written = tuple(_changed(files, edits)) if dry_run else publish(files.root, edits).written
    return replace(report, written=written, removed=edits.removed)


def plan_exports(settings: Settings, project: Files, dist_files: Mapping[str, bytes]) -> _Planned:
    """For the tools in `exports`, and any that was exported to before. `dist_files` count from dist/."""
    plan = _plan(settings, project, dist_files)
    if not plan:
        return Edits(), []
    return plan.edits, [one for one in plan.diagnostics if not is_package_warning(settings, one)]


def plan_moved_exports(settings: Settings, project: Files, dist_files: Mapping[str, bytes]) -> _Planned:
    """What `export` would do, for a move. It reports only errors, and the settings that it changes."""
    if not (plan := _plan(settings, project, dist_files)):
        return Edits(), []
    plan, raised = _with_room(plan, dist_files)
    return plan.edits, [*(one for one in plan.diagnostics if one.severity == "error"), *raised]


def plan_checked_exports(settings: Settings, project: Files, dist_files: Mapping[str, bytes]) -> _Planned:
    """What `check` holds a project to. A file that git ignores is in no checkout, and is not its concern."""
    edits, diagnostics = plan_exports(settings, project, dist_files)
    skipped = Ignored(project.root).among([*edits.files, *edits.removed])
    files = {path: data for path, data in edits.files.items() if path not in skipped}
    # Whoever has such files has listed them in .gitattributes too, so that may have lines to spare.
    if ATTRIBUTES_FILE in files:
        found = (read_regular(project, ATTRIBUTES_FILE) or b"").splitlines()
        if set(files[ATTRIBUTES_FILE].splitlines()).issubset(found):
            del files[ATTRIBUTES_FILE]
    # Without the setting no build warns of an export, so `check --strict` must not fail for that either.
    diagnostics = [
        one
        for one in diagnostics
        if one.path not in skipped and (settings.exports or one.severity == "error")
    ]
    for path in filter(lambda path: _has_wrong_mode(project, edits, path), files):
        message = f"{path} should {'' if edits.executable[path] else 'not '}be executable, like its source"
        diagnostics.append(
            error(
                "stale-output", Place(path, width=0), message, "run `playbind export` and commit the result"
            )
        )
    return Edits(files, tuple(path for path in edits.removed if path not in skipped)), diagnostics


def activity_bundles(dist_files: Mapping[str, bytes]) -> list[Bundle]:
    routes = from_json(Manifest, dist_files[PLAYBOOK_FILE]).activities
    return [from_json(ActivityBundle, dist_files[route.path]) for route in routes]


def _plan(settings: Settings, project: Files, dist_files: Mapping[str, bytes]) -> Plan | None:
    named = [tool_named(name, settings.place("exports")).name for name in settings.exports]
    if not (tools := tools_to_export(project, named)):
        return None
    for tool in tools:
        real_path(project, tool.skills_folder)
    catalog = Catalog(dist_files)
    path, attributes = _attributes(project, needed=catalog.on_demand)
    folders = Folders(project, settings)
    earlier = list(filter(folders.is_usable, recorded_folders(attributes)))
    ours = {path for tool in tools for path in generated_files(project, tool, earlier)}
    plan = Plan(settings, project, catalog, tools, ours)
    with_skills = add_skills(plan, folders)
    with_entries = add_entries(plan, folders, earlier)
    check_entries(plan, with_entries)
    generated = plan.files.keys() - plan.shared if catalog.on_demand else ()
    text = with_attributes(attributes, generated, with_skills | with_entries)
    if text and (catalog.on_demand or text != attributes):
        plan.files[path] = File(text.encode())
    elif attributes and not text:
        plan.ours.add(path)
    return plan


def _attributes(project: Files, *, needed: bool) -> tuple[str, str]:
    try:
        path, text = read_shared(project, ATTRIBUTES_FILE)
    except PlaybindError:
        if needed:
            raise
        return ATTRIBUTES_FILE, ""  # one that playbind cannot read has nothing of ours
    return path, text or ""


def _with_room(plan: Plan, dist_files: Mapping[str, bytes]) -> tuple[Plan, list[Diagnostic]]:
    """Raise the tools' size limits. A build does not, since nobody asked it to change their settings."""
    raised, diagnostics = raised_limits(plan)
    if raised.files:  # the list of activities depends on the limit
        plan = _plan(plan.settings, Overlay(plan.project, raised), dist_files) or plan
        plan.files |= {path: File(data) for path, data in raised.files.items()}
    return plan, diagnostics


def _plan_with_advice(settings: Settings, project: Files, dist_files: Mapping[str, bytes]) -> _Planned:
    plan = _plan(settings, project, dist_files)
    assert plan, "`export` has made sure of a tool"
    plan, raised = _with_room(plan, dist_files)
    ignored = _ignored_warnings(plan.ignored(plan.files))
    return plan.edits, [*raised, *plan.diagnostics, *plan.advice, *ignored]


def _ignored_warnings(paths: Collection[str]) -> Iterator[Diagnostic]:
    """One for each folder near the top, since a single line of .gitignore may cover hundreds of skills."""
    groups = defaultdict(list)
    for path in sorted(paths):
        groups[tuple(posixpath.dirname(path).split("/")[:2])].append(path)
    for first, *others in groups.values():
        what = f"{first} and {len(others):,} more beside it" if others else first
        message = f"git ignores {what}, so your team will not get that part of the export"
        remedy = f"`git check-ignore -v {first}` shows the line to change; or have everyone run the export"
        yield warning("export-ignored", Place(first, width=0), message, remedy)


def _changed(files: Files, edits: Edits) -> Iterator[str]:
    for path, data in edits.files.items():
        if read_regular(files, path) != data or _has_wrong_mode(files, edits, path):
            yield path


def _has_wrong_mode(files: Files, edits: Edits, path: str) -> bool:
    if os.name == "nt" or path not in edits.executable or files.kind(path) != "file":
        return False
    return files.is_executable(path) != edits.executable[path]


def check_entries(plan: Plan, folders: Collection[str]) -> None:
    """`folders` are those below the root that have an exported entry file."""
    chained = {""}
    for folder in folders:
        while folder not in chained:
            chained.add(folder)
            folder = posixpath.dirname(folder)
    for tool in plan.tools:
        reader = plan.reader(tool)
        if reader.chain_limit:
            _check_sizes(plan, tool, sorted(chained), reader.chain_limit)
        if "/" not in tool.entry_file:
            _check_is_read(plan, tool, reader, folders)


def _check_is_read(plan: Plan, tool: Tool, reader: Tool, folders: Collection[str]) -> None:
    sources = {
        one.pattern: one for one in reader.sources if one.is_entry_file and not (one.folder or one.unread)
    }
    if source := sources.get(tool.entry_file):
        paths = (posixpath.join(folder, name) for folder in ("", *folders) for name in source.hidden_by)
        for path in filter(plan.project.kind, paths):
            message = f"{tool.name} reads this file in place of the {tool.entry_file} beside it"
            remedy = "import it with --move, or remove it"
            plan.advice.append(warning("export-not-read", Place(path, width=0), message, remedy))
    elif not any(plan.project.resolve(name) in plan.files for name in sources):
        message = f"these settings make {tool.name} read {', '.join(sources)}, and not {tool.entry_file}"
        remedy = f'add "{tool.entry_file}" to the names'
        plan.advice.append(warning("export-not-read", Place(reader.settings_file, width=0), message, remedy))


def _check_sizes(plan: Plan, tool: Tool, folders: list[str], limit: int) -> None:
    """Each folder comes after the one above it. A chain is reported once, where it passes the limit."""
    project, totals, found = plan.project, dict[str, int](), []
    setting = f"{tool.chain_limit_key} in {tool.settings_file}"
    for folder in folders:
        path = project.resolve(posixpath.join(folder, tool.entry_file)) or ""
        if path in plan.files:
            data = plan.files[path].data
        else:
            data = project.read(path) if path not in plan.ours and project.kind(path) == "file" else b""
        above = totals[posixpath.dirname(folder)] if folder else 0
        totals[folder] = size = above + len(data)
        if above <= limit < size:
            what = f"{path} and the files above it have" if above else f"{path} has"
            message = f"{what} {size:,} bytes, and {tool.name.title()} reads only the first {limit:,}"
            remedy = f"shorten it, or run `playbind export`, which raises {setting}; nothing was cut"
            place = Place(path, data.count(b"\n", 0, limit - above) + 1, width=0)
            found.append(warning("too-large-for-tool", place, message, remedy))
    if found:
        plan.diagnostics += found
        plan.overflows.append(Overflow(tool, limit, max(totals.values()), found))


def raised_limits(plan: Plan) -> tuple[Edits, list[Diagnostic]]:
    """The tools' settings, changed to let each read its longest chain of entry files whole."""
    files, diagnostics = {}, list[Diagnostic]()
    for tool, limit, size, warnings in plan.overflows:
        while limit < size:  # doubling leaves room, so that few edits change the settings again
            limit *= 2
        try:
            path, text = _with_limit(plan.project, tool, limit)
        except PlaybindError as problem:  # the export is of use without it
            diagnostics.append(
                replace(problem.diagnostic, severity="warning", help="fix it, and export again")
            )
            continue
        files[path] = text.encode()
        remedy = (
            f"playbind sets {tool.chain_limit_key} = {limit} in {path}. Commit that file. "
            f"{tool.name.title()} obeys it only for a user who trusts the project"
        )
        diagnostics += (replace(one, help=remedy) for one in warnings)
    return Edits(files), diagnostics


def _with_limit(project: Files, reader: Tool, limit: int) -> tuple[str, str]:

    config = next(one for one in reader.configs if one.path == reader.settings_file)
    path, text = read_shared(project, config.path)
    return path, updated_config(config, text or "", lambda data: data.update({reader.chain_limit_key: limit}))
