"""The one way that playbind changes a project's files: stage them all, then rename each into place."""

import os
import re
import stat
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from playbind.config.fingerprint import backdate, stamp_of_own_write
from playbind.config.paths import STATE_FOLDER, confine, state_path
from playbind.diagnostics import Place, PlaybindError
from playbind.files.protocol import Edits

_STAGING_SUFFIX = ".playbind-tmp"
_STAGED = re.compile(rf"\.(?P<name>.+)\.\d+{re.escape(_STAGING_SUFFIX)}")
# Windows will not replace or delete a file while a reader or a virus scanner has it open.
_RETRY_SECONDS = (0.01, 0.05, 0.2, 0.5, 1.0) if os.name == "nt" else ()
_QUIET_SECONDS, _POLL_SECONDS = 0.5, 0.01


class Published(NamedTuple):
    written: tuple[str, ...]
    removed: tuple[str, ...]
    stamps: Mapping[str, str | None]  # of the written files


class _Staged(NamedTuple):
    temporary: Path
    target: Path


def publish(root: Path, edits: Edits, *, retry_seconds: Sequence[float] = _RETRY_SECONDS) -> Published:
    """Files that are already right stay untouched. If staging fails, nothing changes.

    A link is replaced or deleted, and never followed. A folder goes with its last file.
    """
    names = defaultdict(set)
    for path in (*edits.files, *edits.removed):
        folder, _, name = path.rpartition("/")
        names[folder].add(name)
    for folder in names:
        remove_strays(root, folder, names[folder])
    real_folder = cache(partial(confine, root))

    def locate(path: str) -> Path:
        folder, _, name = path.rpartition("/")
        return real_folder(folder) / name

    staged: dict[str, _Staged] = {}
    written, stamps, path = {}, {}, ""
    try:
        for path, data in edits.files.items():
            target, executable = locate(path), edits.executable.get(path)
            if not _is_right(target, data, executable):
                staged[path] = _Staged(
                    target.with_name(f".{target.name}.{os.getpid()}{_STAGING_SUFFIX}"), target
                )
                written[path] = _stage(*staged[path], data, executable)
        for path, (temporary, target) in list(staged.items()):
            _retry(partial(temporary.replace, target), retry_seconds)
            del staged[path]
            stamps[path] = stamp_of_own_write(target, written[path])
        for path in edits.removed:
            _retry(partial(locate(path).unlink, missing_ok=True), retry_seconds)
    except OSError as problem:
        raise cannot_write(path, problem) from None
    finally:
        for temporary, _ in staged.values():
            with suppress(OSError):
                temporary.unlink()
    _remove_empty_folders(root, edits.removed)
    return Published(tuple(written), edits.removed, stamps)


def remove_strays(root: Path, folder: str, names: Collection[str] | None = None) -> None:
    """Delete what a killed run had staged for the files of these names, or, holding the lock, for any."""
    with suppress(OSError), os.scandir(confine(root, folder)) as listing:
        for entry in listing:
            if (staged := _STAGED.fullmatch(entry.name)) and (names is None or staged["name"] in names):
                Path(entry.path).unlink(missing_ok=True)


def cannot_write(path: str, problem: OSError) -> PlaybindError:
    message = f"cannot write {path}: {problem.strerror}"
    remedy = "check that you may write there, that the disk has room, and that no file is in the way"
    return PlaybindError("cannot-write", message, remedy, Place(path, width=0))


def _regular_file(path: Path) -> os.stat_result | None:
    try:
        found = path.lstat()
    except (FileNotFoundError, NotADirectoryError):
        return None
    if stat.S_ISDIR(found.st_mode):
        raise IsADirectoryError(0, "a folder is in the way")
    return found if stat.S_ISREG(found.st_mode) else None


def _is_right(target: Path, data: bytes, executable: bool | None) -> bool:
    found = _regular_file(target)
    if found is None or found.st_size != len(data):
        return False
    mode_is_right = executable is None or os.name == "nt" or executable == bool(found.st_mode & stat.S_IXUSR)
    return mode_is_right and target.read_bytes() == data


def _stage(temporary: Path, target: Path, data: bytes, executable: bool | None) -> os.stat_result:
    target.parent.mkdir(parents=True, exist_ok=True)
    temporary.unlink(missing_ok=True)
    with temporary.open("xb") as file:
        file.write(data)
    # On Windows the only mode is "read-only", and a staged file with it could not be deleted again.
    if os.name != "nt" and ((old := _regular_file(target)) or executable):
        mode = stat.S_IMODE((old or temporary.stat()).st_mode)
        if executable is not None:  # whoever may read it may run it, as in a git checkout
            mode = mode | (mode & 0o444) >> 2 if executable else mode & ~0o111
        temporary.chmod(mode)
    return backdate(temporary)


def _retry(change: Callable[[], object], seconds: Sequence[float]) -> None:
    for pause in seconds:
        with suppress(PermissionError):
            change()
            return
        time.sleep(pause)
    change()


def _remove_empty_folders(root: Path, removed: Iterable[str]) -> None:
    """Git would not keep them, and a skill's folder without its file is a broken skill."""
    for path in removed:
        with suppress(OSError):
            for folder in Path(path).parents[:-1]:
                (root / folder).rmdir()


@contextmanager
def build_lock(root: Path, waiting: Callable[[], None] = lambda: None) -> Iterator[None]:
    """Taken before the sources are read, so that an older reading is never published over a newer one.

    The system frees it when its holder dies. `waiting` is called if another build keeps it for a while.
    """
    with ExitStack() as held:
        try:
            file, polls = state_path(root, "build.lock"), 0
            while not _try_lock(file, held):
                polls += 1
                if polls == round(_QUIET_SECONDS / _POLL_SECONDS):
                    waiting()
                time.sleep(_POLL_SECONDS)
        except OSError as problem:
            raise cannot_write(STATE_FOLDER, problem) from None
        yield


def _try_lock(file: Path, held: ExitStack) -> bool:
    if sys.platform == "win32":
        from filelock import FileLock, Timeout

        try:
            held.enter_context(FileLock(file).acquire(blocking=False))
        except Timeout:
            return False
        return True
    # The very call that filelock makes here. Importing that would be a fifth of a small build.
    import fcntl

    # Where nothing may be written, a build that has nothing to do still works.
    read_only = file.exists() and not os.access(file, os.W_OK)
    descriptor = os.open(file, os.O_RDONLY if read_only else os.O_CREAT | os.O_RDWR, 0o666)
    held.callback(os.close, descriptor)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        held.close()
        return False
    return True
