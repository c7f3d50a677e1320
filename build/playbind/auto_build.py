"""For a hook under `auto_build`: build only if something that the last build read has changed.

A build that finds nothing to do still takes several times as long as the rest of a hook. So we keep a list
of the files and folders that it read, under a digest of their inodes and change times.
"""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from playbind import __version__
from playbind.base.diagnostics import PlaybindError
from playbind.base.fingerprint import digest
from playbind.base.paths import STATE_FOLDER, state_path


def build_if_needed(root: Path) -> None:
    if os.name == "nt":  # Python has no change time there
        _build(root)
        return
    file = state_path(root, "hooks/build-inputs")
    with suppress(OSError):
        known, *paths = file.read_bytes().split(b"\0")
        if known == _look_at(root, paths)[0]:
            return
    file.touch()
    started = file.stat().st_ctime_ns  # by the clock that stamps the inputs
    paths = [os.fsencode(path) for path in _build(root) if not path.startswith(STATE_FOLDER)]
    found, latest = _look_at(root, paths)
    # What changed since the start may have been read in its older state.
    if latest < started:
        file.write_bytes(b"\0".join([found, *paths]))  # a half-written list does not match its digest


def _look_at(root: Path, paths: Sequence[bytes]) -> tuple[bytes, int]:
    """A digest of the state of these files and folders, and the time of the latest change to one."""
    prefix, inodes, times = os.fsencode(root) + b"/", [], [0]
    for path in paths:
        try:
            found = os.stat(prefix + path)  # noqa: PTH116 (pathlib would double the cost)
        except (OSError, ValueError):
            inodes.append(0)
        else:
            inodes.append(found.st_ino)
            times.append(found.st_ctime_ns)
    return digest(ascii((__version__, inodes, times)).encode()).encode(), max(times)


def _build(root: Path) -> list[str]:
    """The paths that it read. Older bundles could give instructions that are gone, so an error raises."""
    from playbind.adopt.export.run import plan_exports
    from playbind.base.files import Disk
    from playbind.base.overlay import Recording
    from playbind.compile.build import build
    from playbind.compile.workspace import Workspace

    files = Recording(Disk(root))
    for found in build(Workspace(files, use_cache=True), plan_exports).diagnostics:
        if found.severity == "error":
            message = f"the playbook does not build: {found.path}:{found.line}: {found.message}"
            raise PlaybindError(found.code, message, "run `playbind build` to see every error")
    return sorted({path for _, path in files.calls})
