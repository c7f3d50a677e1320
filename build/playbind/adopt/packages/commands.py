"""`add`, `update` and `remove`, which each return a plan, and `outdated`."""

import re
import tomllib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from copy import deepcopy
from typing import Any, Literal, NamedTuple

import tomlkit
from tomlkit.exceptions import TOMLKitError

from playbind.adopt.packages.offer import read_offer
from playbind.adopt.packages.plan import Fetched, PackagePlan, Start, make_plan
from playbind.adopt.packages.remote import LIMITS, Commit, PackageLimits, Remote, ResolvedRef, open_remote
from playbind.base.diagnostics import Diagnostic, Place, PlaybindError, nearest
from playbind.base.files import Edits, read_regular, real_path
from playbind.base.paths import text_of
from playbind.base.settings import LOCK_FILE, SETTINGS_FILE, Package, public_url, read_package
from playbind.compile.packages import Locked, read_lock
from playbind.compile.workspace import Workspace, settings_among

Table = dict[str, Any]

_HEADER = re.compile(r"\s*\[([^\[\]]+)\]\s*(?:#.*)?")


def as_table(package: Package) -> Table:
    values = {
        key: value for key, value in package._asdict().items() if value != Package._field_defaults.get(key)
    }
    return {key: list(value) if isinstance(value, tuple) else value for key, value in values.items()}


def with_package(data: bytes, file: str, name: str, changes: Mapping[str, Any] | None) -> bytes:
    """Sets these keys of a package, adding it if need be. With None, takes the package out."""
    text = text_of(data, file)
    current = tomllib.loads(text)
    keys = ["tool", "playbind"] if file != SETTINGS_FILE or list(current) == ["tool"] else []
    keys += [next((key for key in _at(current, keys) if key.lower() == "packages"), "packages"), name]
    wanted = deepcopy(current)
    _change(wanted, keys, changes)
    is_new = name not in _at(current, keys[:-1])
    for edited in _attempts(text, keys, changes, is_new):
        with suppress(tomllib.TOMLDecodeError):
            result = tomllib.loads(edited)
            _at(result, keys[:-1])  # an empty table of packages is as good as none
            if result == wanted:
                mark = "\ufeff" * data.startswith(b"\xef\xbb\xbf")
                return (mark + (edited.replace("\n", "\r\n") if b"\r\n" in data else edited)).encode()
    remedy = f"give the package a table of its own, [{'.'.join(keys)}], and run `playbind package update`"
    raise PlaybindError(
        "bad-settings", f"{file} has a layout that cannot be edited safely", remedy, Place(file, width=0)
    )


def _attempts(text: str, keys: list[str], changes: Mapping[str, Any] | None, is_new: bool) -> Iterator[str]:
    """Whole lines come first, since tomlkit gives the comment above a table to the table before it."""
    lines = text.removesuffix("\n").split("\n") if text else []
    headers = {}
    for at, line in enumerate(lines):
        match = _HEADER.fullmatch(line)
        if match:
            headers[at] = re.sub(r"""["'\s]""", "", match[1])
    starts = [at for at, line in enumerate(lines) if at in headers or line.lstrip().startswith("[[")]

    def end_of(start: int) -> int:
        """Before the blank lines and comments that lead up to the next table."""
        end = next((at for at in starts if at > start), len(lines))
        while end > start + 1 and not lines[end - 1].partition("#")[0].strip():
            end -= 1
        return end

    if changes is None:
        for start in (at for at, header in headers.items() if header == ".".join(keys)):
            gap = start > 0 and not lines[start - 1].strip()
            yield "".join(f"{line}\n" for line in lines[: start - gap] + lines[end_of(start) :])
    elif is_new:
        table = [f"[{'.'.join(keys)}]", *tomlkit.dumps(changes).splitlines()]
        # In a file that other tools share, it goes after playbind's last table.
        ours = [at for at, header in headers.items() if f"{header}.".startswith("tool.playbind.")]
        at = end_of(ours[-1]) if ours else len(lines)
        gap_lines = [""] if at and lines[at - 1].strip() else []
        yield "".join(f"{line}\n" for line in lines[:at] + gap_lines + table + lines[at:])
    with suppress(TOMLKitError, ValueError):
        document = tomlkit.parse(text)
        if is_new:  # among inline tables
            table_value = tomlkit.inline_table()
            table_value.update(changes or {})
            _at(document, keys[:-1])[keys[-1]] = table_value
        else:
            _change(document, keys, changes)
        yield tomlkit.dumps(document)


def _change(document: Any, keys: list[str], changes: Mapping[str, Any] | None) -> None:
    if changes is None:
        del _at(document, keys[:-1])[keys[-1]]
        return
    table = _at(document, keys)
    for key, value in changes.items():
        table[next((typed for typed in table if typed.lower() == key), key)] = value


def _at(document: Any, keys: list[str]) -> Any:
    for key in keys:
        if key not in document:
            document[key] = {}
        document = document[key]
    return document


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
