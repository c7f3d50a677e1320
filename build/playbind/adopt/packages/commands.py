"""`add`, `update` and `remove`, which each return a plan, and `outdated`."""

import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from typing import Any, NamedTuple

from playbind.adopt.config_files import as_spelt, edit_settings
from playbind.adopt.packages.offer import read_offer
from playbind.adopt.packages.plan import Fetched, PackagePlan, Start, make_plan
from playbind.adopt.packages.remote import Commit, Remote, ResolvedRef, open_remote
from playbind.base.diagnostics import Diagnostic, Place, PlaybindError, did_you_mean
from playbind.base.files import Edits, Files, read_regular, real_path
from playbind.base.settings import LOCK_FILE, SETTINGS_FILE, Package, public_url, read_package
from playbind.compile.packages import Locked, read_lock
from playbind.compile.workspace import Workspace, settings_among
from playbind.tools.events import Json
from playbind.tools.settings import drop

_VERSION = re.compile(r"(?P<prefix>\D*|.*[-/@_]v?)(?P<numbers>\d{1,9}(?:\.\d{1,9})*)")


def add(workspace: Workspace, name: str, table: Mapping[str, Any]) -> PackagePlan:
    """`table` is as in the settings. A password in its URL is used this once, and never saved."""
    package = read_package(name, table, _nowhere)
    start, saved = _read_start(workspace), package._replace(git=public_url(package.git))
    present = start.settings.packages.get(name)
    if present is None:
        values = {key: getattr(saved, key) for key in table}
        return _plan(start, {name: package}, (), with_package(workspace.files, start.file, name, values))
    if present._replace(git=public_url(present.git)) != saved:
        remedy = f"edit its settings and run `playbind package update {name}`, or use another name"
        message = f'the project has a package "{name}" already, with other settings'
        raise PlaybindError("duplicate-name", message, remedy, start.settings.package_place(name))
    is_locked = name in start.lock and not start.lock[name].differences(package)
    return _plan(start, {name: package}, (), Edits(), locked=is_locked)


def update(
    workspace: Workspace,
    names: Sequence[str] = (),
    *,
    ref: str | None = None,
    locked: bool = False,
    allow_moved_tag: bool = False,
) -> PackagePlan:
    """With no names, every package; those that only the lock still has are then removed."""
    start = _read_start(workspace, may_rewrite_lock=not names and not locked)
    packages = {name: _package_named(start, name) for name in names or start.settings.packages}
    edits = Edits()
    if ref is not None:
        [(name, package)] = packages.items()
        ref = read_package(name, {"git": package.git, "ref": ref}, _nowhere).ref
        if ref != package.ref:
            packages[name] = package._replace(ref=ref)
            edits = with_package(workspace.files, start.file, name, {"ref": ref})
    removed = () if names else sorted(start.lock.keys() - packages.keys())
    return _plan(start, packages, removed, edits, locked=locked, allow_moved_tag=allow_moved_tag)


def remove(workspace: Workspace, name: str) -> PackagePlan:
    start = _read_start(workspace)
    if name not in start.lock:
        _package_named(start, name)
    edits = Edits()
    if name in start.settings.packages:
        edits = with_package(workspace.files, start.file, name, None)
    return make_plan(start, {}, [name], edits)


def with_package(files: Files, file: str, name: str, values: Mapping[str, Any] | None) -> Edits:
    """Sets these keys of a package in the settings, adding it if need be. With None, takes it out."""

    def change(settings: Json) -> None:
        key = as_spelt("packages", settings)
        if values is None:
            drop(settings, key, name)
            return
        table = settings.setdefault(key, {}).setdefault(name, {})
        for key, value in values.items():
            table[as_spelt(key, table)] = list(value) if isinstance(value, tuple) else value

    return edit_settings(files, file, change)


def _read_start(workspace: Workspace, *, may_rewrite_lock: bool = False) -> Start:
    files = workspace.files
    settings, lock_path = settings_among(files), real_path(files, LOCK_FILE)
    file = settings.file or SETTINGS_FILE
    read = {path: read_regular(files, path) for path in (real_path(files, file), lock_path)}
    data = read[lock_path]
    lock = {} if data is None else read_lock(data)
    if isinstance(lock, Diagnostic):
        if not (may_rewrite_lock and lock.code == "bad-lock"):
            raise PlaybindError(lock.code, lock.message, lock.help, Place(lock.path, lock.line, width=0))
        lock = {}
    return Start(workspace, settings, file, lock, read)


def _package_named(start: Start, name: str) -> Package:
    packages = start.settings.packages
    if name in packages:
        return packages[name]
    remedy = "add one with `playbind package add NAME URL`"
    if packages:
        remedy = f"its packages are {', '.join(packages)}"
    message = f'this project has no package "{name}"'
    raise PlaybindError("unknown-package", message, did_you_mean(name, packages, remedy))


def _plan(
    start: Start,
    packages: Mapping[str, Package],
    removed: Sequence[str],
    settings: Edits,
    *,
    locked: bool = False,
    allow_moved_tag: bool = False,
) -> PackagePlan:
    fetched = {}
    with ExitStack() as repositories:  # an offer's files are read when they are chosen
        for name, package in packages.items():
            old = start.lock.get(name)
            if locked and (old is None or old.differences(package)):
                message = f'{LOCK_FILE} has no commit for the package "{name}" as the settings now have it'
                raise PlaybindError("stale-lock", message, "leave out --locked")
            opening = open_remote(name, package, start.settings.root, start.workspace.progress)
            remote = repositories.enter_context(opening)
            revision = ResolvedRef(old.commit) if locked and old else remote.resolve(package.ref)
            if old and not allow_moved_tag:
                _refuse_moved_tag(remote, package, revision, old)
            commit = Commit(name, remote.repository, remote.fetch(revision))
            fetched[name] = Fetched(package, commit.name, read_offer(commit, package.path))
        return make_plan(start, fetched, removed, settings)


def _refuse_moved_tag(remote: Remote, package: Package, revision: ResolvedRef, old: Locked) -> None:
    """A tag is a promise that the text stays the same, so one that moves may be an attack."""
    if revision.is_tag and revision.commit != old.commit and set(old.differences(package)) <= {"path"}:
        message = (
            f'the tag "{package.ref}" of the package "{remote.name}" has moved '
            f"from {old.commit[:12]} to {revision.commit[:12]}"
        )
        remedy = "if its publisher meant that, add --allow-moved-tag; with --dry-run you see the change first"
        raise PlaybindError("moved-tag", message, remedy)


def _nowhere(*keys: str) -> Place:
    """The place of a value from the command line."""
    return Place("")


class Standing(NamedTuple):
    name: str
    git: str
    ref: str
    status: str  # "current", "outdated", "moved-tag" or "not-locked"
    locked: str | None
    latest: str  # the commit that `ref` means now
    newer_tag: str | None


def outdated(workspace: Workspace, names: Sequence[str] = ()) -> tuple[list[Standing], list[Diagnostic]]:
    """A remote that fails is an error, and the others are still asked."""
    start, standings, errors = _read_start(workspace), [], []
    for name, package in [(name, _package_named(start, name)) for name in names or start.settings.packages]:
        try:
            with open_remote(name, package, start.settings.root, workspace.progress) as remote:
                revision = remote.resolve(package.ref)
                newer = _newer_tag(revision.name, remote.refs) if revision.is_tag else None
        except PlaybindError as problem:
            errors.append(problem.diagnostic)
            continue
        old, status = start.lock.get(name), "current"
        if old is None or old.differences(package):
            old, status = None, "not-locked"
        elif not old.commit.startswith(revision.commit):
            if revision.is_tag:
                status = "moved-tag"
            elif not package.path or _would_change_copy(workspace, name):
                status = "outdated"
        url, commit = public_url(package.git), old.commit if old else None
        standings.append(Standing(name, url, package.ref, status, commit, revision.commit, newer))
    return standings, errors


def _would_change_copy(workspace: Workspace, name: str) -> bool:
    """Most commits of a large repository are about its other folders. If in doubt, `update` will say why."""
    try:
        plan = update(workspace, [name])
    except PlaybindError:
        return True
    old = plan.start.lock[name]
    return not plan.ok or plan.lock[name]._replace(commit=old.commit) != old


def _newer_tag(current: str, refs: Iterable[str]) -> str | None:
    """The highest that is spelt like the current one. A pre-release, such as v3-rc1, is not."""
    ours = _VERSION.fullmatch(current)
    if not ours:
        return None
    versions = {
        match[0]: tuple(map(int, match["numbers"].split(".")))
        for match in map(_VERSION.fullmatch, refs)
        if match and match["prefix"] == ours["prefix"]
    }
    # A tag such as v2 is often kept at the latest v2.x, which is then no news.
    depth = len(versions[current])
    newest = max(versions, key=versions.__getitem__)
    if versions[newest][:depth] > versions[current]:
        return newest.removeprefix("refs/tags/")
    return None
