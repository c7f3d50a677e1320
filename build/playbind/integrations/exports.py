"""Agent tools' own files, made from the bundles."""

import os
import posixpath
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace

from playbind.agents.attributes import ATTRIBUTES_FILE, recorded_folders, with_block
from playbind.agents.catalog import Catalog
from playbind.agents.skills import File
from playbind.agents.tools import TOOLS
from playbind.config import Settings
from playbind.diagnostics import Diagnostic, Place, PlaybindError, error, warning
from playbind.files import Disk, Edits, Files, read_regular, real_path
from playbind.files.ignored import Ignored
from playbind.files.lock import build_lock
from playbind.files.overlay import Overlay
from playbind.files.publish import publish
from playbind.integrations.export.earlier import generated_files, tools_to_export
from playbind.integrations.export.entries import add_entries
from playbind.integrations.export.folders import Folders
from playbind.integrations.export.limits import check_entries, raised_limits
from playbind.integrations.export.plan import ALIASES, Plan
from playbind.integrations.export.skills import add_skills
from playbind.integrations.tool_files import read_shared, tool_named
from playbind.model.bundle import ActivityBundle, Bundle
from playbind.model.manifest import Manifest
from playbind.model.vocabulary import PLAYBOOK_FILE
from playbind.workspace.build import plan_build
from playbind.workspace.report import Report
from playbind.workspace.workspace import Workspace, is_package_warning

_Planned = tuple[Edits, list[Diagnostic]]


def export(settings: Settings, tools: Sequence[str], *, dry_run: bool = False) -> Report:
    """A build with these tools added to its `exports`, so that no file is left stale."""
    files = Disk(settings.root)
    tools = tuple(dict.fromkeys((*settings.exports, *tools)))
    if not tools and not tools_to_export(files, ()):
        remedy = f"name one of {', '.join(sorted(TOOLS))}, or list some in the `exports` setting"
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
    routes = Manifest.model_validate_json(dist_files[PLAYBOOK_FILE]).activities
    return [ActivityBundle.model_validate_json(dist_files[route.path]) for route in routes]


def _plan(settings: Settings, project: Files, dist_files: Mapping[str, bytes]) -> Plan | None:
    named = [tool_named(name, settings.place("exports")).name for name in settings.exports]
    if not (tools := tools_to_export(project, {ALIASES.get(name, name) for name in named})):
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
    text = with_block(attributes, generated, with_skills | with_entries)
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
