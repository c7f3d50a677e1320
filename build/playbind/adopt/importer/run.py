"""Run an import: plan it, prove that the result builds, plan the move, and write both."""

import codecs
from collections.abc import Collection, Iterator, Mapping, MutableMapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple
from unicodedata import normalize

import tomlkit
from tomlkit.items import Array

from playbind.adopt.discovery import origins
from playbind.adopt.export.run import activity_bundles, plan_exports
from playbind.adopt.importer.arrange import Destination, Names
from playbind.adopt.importer.draft import Candidate, Conversion, Draft, write_draft
from playbind.adopt.importer.find import Finder, Found, Named, is_shared, is_within, open_named
from playbind.adopt.importer.gather import Gathered, gather
from playbind.adopt.importer.loads import Server, is_connected, loads
from playbind.adopt.importer.move import Comparison, Move, Project, plan_move
from playbind.adopt.new_project import set_up
from playbind.base.diagnostics import Diagnostic, Place, PlaybindError, error, has_errors
from playbind.base.files import Disk, Edits, Files, read_text, real_path
from playbind.base.overlay import Overlay
from playbind.base.publish import build_lock, publish, publish_resumably, resume
from playbind.base.repository import Ignored
from playbind.base.settings import Settings
from playbind.base.settings_file import load_settings
from playbind.base.vocabulary import SCOPE_FOLDER
from playbind.compile.build import build, plan_build
from playbind.compile.discover import find_scopes
from playbind.compile.report import Report
from playbind.compile.workspace import Workspace
from playbind.deliver.paths import without_paths
from playbind.deliver.select import Context, select_text
from playbind.deliver.text import render
from playbind.deliver.tokens import estimate_tokens
from playbind.format.info import DocumentInfo

_MOST_ON_ONE_LINE = 3


def add_scopes(files: Files, settings: Settings, folders: Sequence[str]) -> Edits:
    """A folder that a pattern there matches already is not added."""
    if not (new := sorted(set(folders) - set(find_scopes(files, settings)[0]))):
        return Edits()
    path = real_path(files, settings.file)
    document = tomlkit.parse(read_text(files, path))
    table: MutableMapping[str, Any] = document.get("tool", {}).get("playbind", document)
    key = next((key for key in table if key.lower() == "scopes"), "scopes")
    if isinstance(scopes := table.get(key), Array):
        scopes.extend(new)
    else:
        scopes = tomlkit.array()
        scopes.extend([*settings.scopes, *new])
        table[key] = scopes.multiline(len(scopes) > _MOST_ON_ONE_LINE)
    old, text = files.read(path), tomlkit.dumps(document)
    text = text.replace("\n", "\r\n") if b"\r\n" in old else text
    return Edits({path: codecs.BOM_UTF8 * old.startswith(codecs.BOM_UTF8) + text.encode()})


class Plan(NamedTuple):
    gathered: Gathered
    draft: Draft
    edits: Edits  # the documents and the settings
    workspace: Workspace  # after those edits
    diagnostics: list[Diagnostic]
    builds: bool


def plan_import(
    workspace: Workspace,
    setup: Edits,
    settings: Settings,
    finder: Finder,
    found: Sequence[Found],
    ignored: Ignored,
    *,
    follow_links: bool,
) -> Plan:
    """`setup` makes the folder a project with these settings. A file that will not compile is left out."""
    files, documents = workspace.files, documents_of(workspace)
    folders = {f"{one.scope}/{SCOPE_FOLDER}/rules.md" for one in found if one.scope and not one.base}
    uncommitted = ignored.among([path for path in folders if files.resolve(path) == path])
    shared_files = [one.file.path for one in finder.places if is_shared(one) and one.file.path not in ignored]

    def can_be_scope(one: Found) -> bool:
        """A template would carry the documents into whatever is made from it."""
        path = f"{one.scope}/{SCOPE_FOLDER}/rules.md"
        is_usable = path not in uncommitted and files.resolve(path) == path
        return bool(one.scope) and not (one.base or one.is_data) and is_usable

    refusals: dict[str, Diagnostic] = {}
    while True:
        gathered = gather(finder, found, documents, refusals, follow_links=follow_links)
        names = Names(files, settings.content, documents)
        draft = write_draft(gathered, Destination(names, can_be_scope, shared_files))
        edits = Edits()
        if draft.edits.files:
            edits = setup | add_scopes(Overlay(files, setup), settings, draft.scopes) | draft.edits
        planned = workspace.over(Overlay(files, edits), settings=None if edits.files else settings)
        errors = (
            [one for one in planned.diagnostics if one.severity == "error"] if planned.has_content else []
        )
        blamed = dict(_blame(draft, errors))
        if blamed.keys() <= refusals.keys():
            own = [*gathered.diagnostics, *draft.diagnostics, *refusals.values()]
            return Plan(gathered, draft, edits, planned, [*finder.diagnostics, *(errors or own)], not errors)
        refusals |= blamed


def documents_of(workspace: Workspace) -> list[DocumentInfo]:
    return list(workspace.graph.index.values()) if workspace.has_content else []


def existing_errors(workspace: Workspace) -> Sequence[Diagnostic]:
    """An empty content folder is no error here, since the import is about to fill it."""
    found = workspace.graph_diagnostics if workspace.has_content else []
    is_empty = found and not (
        workspace.scan.sources or workspace.scan.unreadable or workspace.scan.diagnostics
    )
    return found if has_errors(found) and not is_empty else ()


def _blame(draft: Draft, errors: Sequence[Diagnostic]) -> Iterator[tuple[str, Diagnostic]]:
    """Each error in a new document, at the original that it came from."""
    for found in errors:
        for change in draft.changes:
            if normalize("NFC", change.document) == found.path:
                place = Place(change.source, width=0)
                yield change.source, error(found.code, place, found.message, found.help)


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
