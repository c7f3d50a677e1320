"""Write a move down before it starts, so that another run can finish one that was killed.

The record lies in git's own folder, which no commit and no clone carries.
"""

import json
import os
from base64 import b64decode, b64encode
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from playbind.config.fingerprint import digest
from playbind.config.git import run_git
from playbind.diagnostics import PlaybindError
from playbind.files import Disk, Edits, Files
from playbind.files.protocol import locate
from playbind.files.publish import build_lock, cannot_write, publish


def carry_out(root: Path, edits: Edits, relied_on: Iterable[str]) -> None:
    """`relied_on` are the files that the move leaves as they are, and is only right with."""
    disk, journal = Disk(root), _journal_path(root)
    assert journal, "only what git holds is ever removed"
    record = {
        "before": {path: _state(disk, path) for path in (*relied_on, *edits.files, *edits.removed)},
        "files": {path: b64encode(data).decode() for path, data in edits.files.items()},
        "removed": edits.removed,
        "executable": dict(edits.executable),
    }
    with build_lock(root):
        try:
            # One that is cut short is not valid JSON, and nothing else has changed by then.
            journal.write_text(json.dumps(record), encoding="ascii")
        except OSError as problem:
            raise cannot_write(str(journal), problem) from None
        _publish(root, edits)
        journal.unlink()


def finish_earlier_move(root: Path) -> Edits:
    """Returns what it has done. If any file has changed since, that move is dropped, and planned anew."""
    if not (journal := _journal_path(root)) or not journal.is_file():
        return Edits()
    done = Edits()
    with build_lock(root):
        with suppress(ValueError, KeyError, TypeError):
            record = json.loads(journal.read_bytes())
            files = {path: b64decode(data) for path, data in record["files"].items()}
            edits = Edits(files, tuple(record["removed"]), record["executable"])
            if all(_is_on_the_way(Disk(root), path, old, edits) for path, old in record["before"].items()):
                _publish(root, done := edits)
        journal.unlink()
    return done


def _is_on_the_way(disk: Files, path: str, old: str | None, edits: Edits) -> bool:
    state = _state(disk, path)
    if path in edits.files:
        return state in (old, digest(edits.files[path]), None)
    return state == old or (path in edits.removed and state in (None, "folder"))


def _publish(root: Path, edits: Edits) -> None:
    """What takes an original's place is written before the original goes, unless it goes where a link is."""
    disk = Disk(root)
    in_the_way = {path for path in edits.removed if any(one.startswith(f"{path}/") for one in edits.files)}
    publish(root, Edits(removed=tuple(path for path in in_the_way if disk.kind(path) != "folder")))
    removed = tuple(path for path in edits.removed if path not in in_the_way)
    publish(root, Edits(edits.files, removed, edits.executable))


def _state(files: Files, path: str) -> str | None:
    kind = files.kind(real := locate(files, path))
    if kind == "link":
        return f"link to {files.link_target(real)}"
    return digest(files.read(real)) if kind == "file" else kind


def _journal_path(root: Path) -> Path | None:
    """A repository may hold several projects."""
    try:
        found = run_git(root, "rev-parse", "--git-dir", "--show-prefix")
    except PlaybindError:
        return None
    folder, _, prefix = found.stdout.partition(b"\n")
    name = f"playbind-move-{digest(prefix)[:12]}.json"
    return None if found.returncode else root / os.fsdecode(folder) / name
