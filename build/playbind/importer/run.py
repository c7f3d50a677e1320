"""Run an import: plan it, plan the move, write both, and say what happened."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from playbind.config import Settings, load_settings
from playbind.diagnostics import Diagnostic, PlaybindError
from playbind.files import Disk, Edits, Files
from playbind.files.ignored import Ignored
from playbind.files.publish import build_lock, publish, publish_resumably, resume
from playbind.importer.draft import Candidate, Conversion
from playbind.importer.find import Finder
from playbind.importer.gather import gather
from playbind.importer.loads import loads
from playbind.importer.move import Comparison, Move, plan_move
from playbind.importer.outcome import Project
from playbind.importer.outside import Named, is_within, open_named
from playbind.importer.plan import Plan, documents_of, existing_errors, plan_import
from playbind.importer.served import Server, is_connected
from playbind.integrations.discovery import origins
from playbind.integrations.exports import activity_bundles, plan_exports
from playbind.render.paths import without_paths
from playbind.render.select import Context, select_text
from playbind.render.text import render
from playbind.render.tokens import estimate_tokens
from playbind.source.info import DocumentInfo
from playbind.workspace.build import build, plan_build
from playbind.workspace.new_project import set_up
from playbind.workspace.report import Report
from playbind.workspace.workspace import Workspace

_MOVE = "import --move"


class Size(NamedTuple):
    name: str
    estimated_tokens: int
    bytes: int


@dataclass(frozen=True)
class Imported:
    settings: Settings
    report: Report
    changes: Sequence[Conversion] = ()
    activities: Sequence[Size] = ()
    candidates: Sequence[Candidate] = ()
    emptied: Sequence[str] = ()  # entry files of which only playbind's block is left
    kept: Mapping[str, str] = field(default_factory=dict)  # each original that stays; with --move, why
    comparisons: Sequence[Comparison] = ()
    assumed_exports: Sequence[str] = ()  # a dry run without --move compares as if these had been made
    has_documents: bool = False


def import_files(
    settings: Settings,
    paths: Sequence[Path] = (),
    *,
    follow_links: bool = False,
    move: bool = False,
    dry_run: bool = False,
    unused_tools: Collection[str] = (),
) -> Imported:
    """A broken original is left out, and the rest go on. If the project is broken, nothing is written."""
    root = settings.root
    earlier = resume(root, _MOVE) if move and not dry_run else None
    resumed = earlier.edits if earlier and not earlier.conflict else Edits()
    settings, setup = set_up(load_settings(root) if resumed.files else settings)
    workspace = Workspace(Disk(root), settings=settings)
    if errors := existing_errors(workspace):
        return Imported(settings, Report(tuple(errors)))
    documents, ignored = documents_of(workspace), Ignored(root)
    files, named = open_named(workspace.files, paths)
    finder = Finder(files, ignored, (settings.content, settings.dist))
    named = [one for one in named if _is_there(files, one, documents)]
    found = finder.find(named) if named or not paths else []
    plan = plan_import(workspace, setup, settings, finder, found, ignored, follow_links=follow_links)
    if not plan.builds:
        return Imported(settings, Report(tuple(plan.diagnostics)))

    bundles = plan.workspace.bundles if plan.workspace.has_content else {}
    moved = Move(
        Edits(), Edits(), {path: "" for path, one in plan.gathered.originals.items() if not one.found.base}
    )
    assumed: Sequence[str] = ()
    if move or dry_run:
        planned = plan.workspace.files
        project = Project(planned, settings, bundles, finder, ignored, Server(planned, bundles, ignored))
        assumed = () if move else _tools_to_export(project)
        project = replace(project, settings=replace(settings, exports=(*settings.exports, *assumed)))
        # The files that were not named may import those that were.
        others = gather(finder, finder.find(()), documents).requires if paths else {}
        imports = others | plan.gathered.requires
        compared = plan_move(
            project, plan.gathered, plan.draft, imports, unused_tools=unused_tools, as_if_committed=not move
        )
        moved = compared if move else moved._replace(comparisons=compared.comparisons)
    errors = [] if dry_run else _write(root, plan, moved, is_stale=bool(resumed.files))
    emptied, removed = tuple(moved.removal.files), (*resumed.removed, *moved.removal.removed)
    diagnostics = (*plan.diagnostics, *moved.diagnostics, *errors)
    return Imported(
        settings,
        Report(diagnostics, written=(*plan.edits.files, *emptied), removed=removed),
        plan.draft.changes,
        list(_sizes(settings, bundles)),
        plan.draft.candidates,
        emptied,
        moved.kept,
        moved.comparisons,
        assumed,
        bool(bundles),
    )


def _is_there(files: Files, named: Named, documents: Sequence[DocumentInfo]) -> bool:
    """False for what an earlier run has moved, so that the same command can be run again."""
    if files.kind(named.path):
        return True
    if any(is_within(origin, named.path) for one in documents for origin in origins(one.front_matter.values)):
        return False
    raise PlaybindError("missing-file", f"there is no file or folder {named.path}", "fix the path")


def _tools_to_export(project: Project) -> list[str]:
    """Those that have files of their own here, and do not get the playbook yet."""
    files, places, ignored = project.files, project.finder.places, project.ignored
    loaded = loads(files, places, ignored)
    own = {one.tool.name for one in places if one.is_read and not (one.source.borrowed or one.source.guest)}
    return [
        tool
        for tool in sorted(own - set(project.settings.exports))
        if not is_connected(files, tool, loaded.get(tool, ()), ignored)
    ]


def _write(root: Path, plan: Plan, move: Move, *, is_stale: bool) -> list[Diagnostic]:
    """Returns the errors of the build that follows."""
    if move.edits.files or move.edits.removed:
        # The bundles come first, since a server must have them before an original goes.
        edits = plan.edits | plan_build(plan.workspace, None).edits | move.edits
        sources = [document.source for document in documents_of(plan.workspace)]
        with build_lock(root):
            publish_resumably(root, edits, _MOVE, [*sources, plan.workspace.settings.file])
    elif plan.edits.files:
        publish(root, plan.edits)
    elif not is_stale:
        return []
    return [one for one in build(Workspace.open(root), plan_exports).diagnostics if one.severity == "error"]


def _sizes(settings: Settings, bundles: Mapping[str, bytes]) -> Iterator[Size]:
    for bundle in activity_bundles(bundles) if bundles else ():
        text = render(
            select_text([bundle], Context(paths=without_paths(settings.scoped_rules))), settings.precedence
        )
        yield Size(bundle.name, estimate_tokens(text), len(text.encode()))
