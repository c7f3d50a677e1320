"""What playbind keeps outside every project, where no checkout can put it and `git clean` cannot reach.

All of it is optional: without a home folder that can be written, these functions find nothing.
"""

import os
import time
from contextlib import suppress
from pathlib import Path

from playbind.config.fingerprint import digest
from playbind.config.paths import resolved

BACKUP_DAYS = 90
_KEY_BYTES = 32


def state_home(root: Path) -> Path | None:
    """The folder for this user, which may not exist yet."""
    named = os.environ.get("XDG_STATE_HOME") or (os.environ.get("LOCALAPPDATA") if os.name == "nt" else None)
    if named and Path(named).is_absolute():
        folder = Path(named, "playbind")
    else:
        home = Path(os.path.expanduser("~"))  # noqa: PTH111 (Path.home raises where there is none)
        if not home.is_absolute() or not os.path.isdir(home):  # noqa: PTH112 (nor does this raise)
            return None
        folder = home / ".local/state/playbind"
    # Some CI systems make the checkout the home folder, and a checkout could bring a key of its own.
    return None if resolved(folder).is_relative_to(root) else folder


def user_key(root: Path) -> bytes | None:
    """A secret that is made on first use."""
    home = state_home(root)
    if not home:
        return None
    with suppress(OSError):
        key = (home / "key").read_bytes()
        if len(key) == _KEY_BYTES:
            return key
    try:
        write_private(home / ".gitignore", b"*\n")  # some people keep their home folder in git
        write_private(home / "key", os.urandom(_KEY_BYTES))
        return (home / "key").read_bytes()
    except OSError:
        return None


def backup_folder(root: Path) -> Path | None:
    """Where backups of this project's state go. None outside git, and it may not exist yet.

    The name comes from a file that git writes once, so it follows a work tree that is renamed, and a new
    clone at the old path does not inherit it.
    """
    home = state_home(root)
    if not home:
        return None
    for top in (root, *root.parents):
        # In a linked work tree `.git` is such a file itself.
        for file in (top / ".git/description", top / ".git"):
            with suppress(OSError):
                status = file.stat()
                written = status.st_mtime_ns if file.is_file() else top
                facts = ascii((status.st_ino, str(written), root.relative_to(top).as_posix()))
                return home / "spares" / digest(facts.encode())[:24]
    return None


def find_backups(root: Path, suffix: str) -> list[Path]:
    with suppress(OSError):
        folder = backup_folder(root)
        if folder:
            return [file for file in folder.iterdir() if file.suffix == suffix]
    return []


def expire_backups(folder: Path) -> None:
    """Remove other projects' backups once they are long unused. Nothing else says that a project is gone."""
    import shutil

    for other in folder.parent.iterdir():
        if (
            max(path.stat().st_mtime for path in (other, *other.iterdir()))
            < time.time() - BACKUP_DAYS * 86400
        ):
            shutil.rmtree(other)


def write_private(file: Path, data: bytes) -> None:
    """Write the whole file or none of it, for its owner's eyes alone."""
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    draft = file.with_name(f".{os.urandom(8).hex()}")
    try:
        draft.touch(0o600)
        draft.write_bytes(data)
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)
