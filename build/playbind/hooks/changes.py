"""The files that an agent has changed in its turn, by whatever means."""

import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from playbind.config import Settings
from playbind.config.paths import STATE_FOLDER
from playbind.diagnostics import PlaybindError
from playbind.files.snapshot import load_snapshot, save_snapshot, take_snapshot


def begin_turn(root: Path) -> str:
    """The name of a snapshot. A failure must not hold up the rules, and the stop will report its cause."""
    with suppress(PlaybindError, OSError):
        return save_snapshot(root, take_snapshot(root))
    return ""


def changed_files(settings: Settings, start: str, settled: Mapping[str, int]) -> tuple[list[str], str]:
    """The paths changed since the snapshot `start`, and the name of a new snapshot.

    A path in `settled` counts only if it changed after the time given there.
    """
    from playbind.files.change import since_snapshot  # only a stop needs it

    root, generated = settings.root, (f"{settings.dist}/", f"{STATE_FOLDER}/")
    now = take_snapshot(root)
    change = since_snapshot(root, load_snapshot(root, start), now)
    paths = [path for path in change.paths if not path.startswith(generated)]
    paths = [path for path in paths if path not in settled or _changed_at(root / path) > settled[path]]
    return paths, save_snapshot(root, now)


def _changed_at(path: Path) -> int:
    """For a file that is gone, the time of the nearest folder that is left."""
    for place in (path, *path.parents):
        with suppress(OSError):
            status = place.lstat()
            if os.name == "nt":  # it has no change time, so only the folder shows that a file was moved
                return max(status.st_mtime_ns, place.parent.stat().st_mtime_ns)
            return status.st_ctime_ns
    return 0
