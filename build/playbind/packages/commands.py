"""`add`, `update` and `remove`, which each return a plan, and `outdated`. None of them writes."""

import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from typing import Any, Literal, NamedTuple

from playbind.config.packages import public_url, read_package
from playbind.config.settings import LOCK_FILE, SETTINGS_FILE, Package
from playbind.diagnostics import Diagnostic, Place, PlaybindError, nearest
from playbind.files import Edits, read_regular, real_path
from playbind.packages.offer import read_offer
from playbind.packages.plan import Fetched, PackagePlan, Start, make_plan
from playbind.packages.remote import LIMITS, PackageLimits, Remote, ResolvedRef, open_remote
from playbind.packages.settings_file import as_table, with_package
from playbind.packages.tree import Commit
from playbind.workspace.lock import Locked, read_lock
from playbind.workspace.workspace import Workspace, settings_among

_VERSION = re.compile(r"(?P<prefix>\D*|.*[-/@_]v?)(?P<numbers>\d{1,9}(?:\.\d{1,9})*)")


def add(
    workspace: Workspace, name: str, table: Mapping[str, Any], limits: PackageLimits = LIMITS
) -> PackagePlan:
    """`table` is as in the settings. A password in its URL is used this once, and never saved."""
    package = read_package(name, table, _nowhere)
    start, saved = read_start(workspace), package._replace(git=public_url(package.git))
    present = start.settings.packages.get(name)
    if present is None:
        return _plan(start, {name: package}, (), _with_package(start, name, as_table(saved)), limits)
    if present._replace(git=public_url(present.git)) != saved:
        remedy = f"edit its settings and run `playbind package update {name}`, or use another name"
        message = f'the project has a package "{name}" already, with other settings'
        raise PlaybindError("duplicate-name", message, remedy, start.settings.package_place(name))
    is_locked = name in start.lock and not start.lock[name].differences(package)
    return _plan(start, {name: package}, (), Edits(), limits, locked=is_locked)


def update(
    workspace: Workspace,
    names: Sequence[str] = (),
    *,
    ref: str | None = None,
    locked: bool = False,
    allow_moved_tag: bool = False,
    limits: PackageLimits = LIMITS,
) -> PackagePlan:
    """With no names, every package; those that only the lock still has are then removed."""
    start = read_start(workspace, may_rewrite_lock=not names and not locked)
    have = start.settings.packages
    packages = {name: package_named(start, name) for name in names or have}
    edits = Edits()
    if ref is not None:
        ((name, package),) = packages.items()
        packages[name] = package._replace(
            ref=read_package(name, {"git": package.git, "ref": ref}, _nowhere).ref
        )
        edits = _with_package(start, name, {"ref": ref.strip()}) if packages[name] != package else edits
    removed = () if names else sorted(start.lock.keys() - have.keys())
    return _plan(start, packages, removed, edits, limits, locked=locked, allow_moved_tag=allow_moved_tag)


def remove(workspace: Workspace, name: str) -> PackagePlan:
    start = read_start(workspace)
    if name not in start.lock:
        package_named(start, name)
    edits = _with_package(start, name, None) if name in start.settings.packages else Edits()
    return make_plan(start, {}, [name], edits, LIMITS)


def read_start(workspace: Workspace, *, may_rewrite_lock: bool = False) -> Start:
    files = workspace.files
    settings, lock_path = settings_among(files), real_path(files, LOCK_FILE)
    read = {
        path: read_regular(files, path)
        for path in (real_path(files, settings.file or SETTINGS_FILE), lock_path)
    }
    data = read[lock_path]
    lock = {} if data is None else read_lock(data)
    if isinstance(lock, Diagnostic):
        if not (may_rewrite_lock and lock.code == "bad-lock"):
            raise PlaybindError(lock.code, lock.message, lock.help, Place(lock.path, lock.line, width=0))
        lock = {}
    return Start(workspace, settings, lock, read)


def package_named(start: Start, name: str) -> Package:
    have = start.settings.packages
    if name in have:
        return have[name]
    remedy = f"its packages are {', '.join(have)}" if have else "add one with `playbind package add NAME URL`"
    near = nearest(name, have)
    if near:
        remedy = f'did you mean "{near}"?'
    raise PlaybindError("unknown-package", f'this project has no package "{name}"', remedy)


def _plan(
    start: Start,
    packages: Mapping[str, Package],
    removed: Sequence[str],
    settings: Edits,
    limits: PackageLimits,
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
            opening = open_remote(name, package, start.settings.root, start.workspace.progress, limits)
            remote = repositories.enter_context(opening)
            revision = ResolvedRef(old.commit) if locked and old else remote.resolve(package.ref)
            if old and not allow_moved_tag:
                _refuse_moved_tag(remote, package, revision, old)
            commit = Commit(name, remote.repository, remote.fetch(revision), limits)
            fetched[name] = Fetched(package, commit.name, read_offer(commit, package.path))
        return make_plan(start, fetched, removed, settings, limits)


def _refuse_moved_tag(remote: Remote, package: Package, revision: ResolvedRef, old: Locked) -> None:
    """A tag is a promise that the text stays the same, so one that moves may be an attack."""
    if revision.is_tag and revision.commit != old.commit and set(old.differences(package)) <= {"path"}:
        message = (
            f'the tag "{package.ref}" of the package "{remote.name}" has moved '
            f"from {old.commit[:12]} to {revision.commit[:12]}"
        )
        remedy = (
            "if its publisher meant that, add --allow-moved-tag; add --dry-run too, to see the change first"
        )
        raise PlaybindError("moved-tag", message, remedy)


def _with_package(start: Start, name: str, changes: Mapping[str, Any] | None) -> Edits:
    file = start.settings.file or SETTINGS_FILE
    path = real_path(start.workspace.files, file)
    return Edits({path: with_package(start.read[path] or b"", file, name, changes)})


def _nowhere(*keys: str) -> Place:
    """The place of a value from the command line."""
    return Place("")


class Standing(NamedTuple):
    name: str
    git: str
    ref: str
    status: Literal["current", "outdated", "moved-tag", "not-locked"]
    locked: str | None
    latest: str  # the commit that `ref` means now
    newer_tag: str | None


def outdated(workspace: Workspace, names: Sequence[str] = ()) -> tuple[list[Standing], list[Diagnostic]]:
    """A remote that fails is an error, and the others are still asked."""
    start, standings, errors = read_start(workspace), [], []
    for name, package in [(name, package_named(start, name)) for name in names or start.settings.packages]:
        try:
            with open_remote(name, package, start.settings.root, workspace.progress, LIMITS) as remote:
                revision = remote.resolve(package.ref)
                newer = _newer_tag(revision.name, remote.refs) if revision.is_tag else None
        except PlaybindError as problem:
            errors.append(problem.diagnostic)
            continue
        url, old = public_url(package.git), start.lock.get(name)
        if old is None or old.differences(package):
            standings.append(Standing(name, url, package.ref, "not-locked", None, revision.commit, newer))
            continue
        standing = Standing(name, url, package.ref, "current", old.commit, revision.commit, newer)
        if not old.commit.startswith(revision.commit):
            if revision.is_tag:
                standing = standing._replace(status="moved-tag")
            elif not package.path or _would_change_copy(workspace, name):
                standing = standing._replace(status="outdated")
        standings.append(standing)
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
