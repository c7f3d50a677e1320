"""Tell local state that its user made from state that came with a stranger's checkout or archive.

Each database is called NAME-STAMP.sqlite. A copy of the folder has another stamp, so its databases are not
opened as they are. They are taken in if the folder holds their signature: an empty file whose name only the
holder of the user's key can work out.
"""

import hashlib
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from playbind.config.home import user_key
from playbind.config.paths import STATE_FOLDER, state_path
from playbind.diagnostics import Diagnostic, Place, PlaybindError, warning

_DATABASE = re.compile(r"([a-z_-]+)-([0-9a-f]{12})\.sqlite")


class Database(NamedTuple):
    file: Path
    name: str
    stamp: str


def local_stamp(root: Path, name: str, *, lasting: bool) -> str:
    """Twelve characters to keep with the state called `name`. If they differ later, it is not ours.

    They derive from the inode and times of an empty file in the state folder: git sets none of those, and
    an archive only the modification time. A `lasting` stamp leaves out the change time, so that state
    which cannot be made again survives a `chmod` or a `chown`.
    """
    anchor = state_path(root, f"{name}.anchor")
    with suppress(FileExistsError):
        anchor.touch(exist_ok=False)
    status = anchor.stat()
    facts = f"{status.st_ino} {status.st_mtime_ns}" + ("" if lasting else f" {status.st_ctime_ns}")
    return hashlib.sha256(facts.encode()).hexdigest()[:12]


def sign_state(root: Path, stamp: str) -> None:
    """Mark the databases with this stamp as this user's."""
    file = _signature_file(root, stamp)
    if file and not os.path.lexists(file):
        with suppress(OSError):  # it is needed only after a move, and `state adopt` can stand in for it
            file.touch(exist_ok=False)


def _signature_file(root: Path, stamp: str) -> Path | None:
    """None if this user has no key."""
    key = user_key(root)
    if not key:
        return None
    signature = hashlib.blake2b(stamp.encode(), key=key, digest_size=16).hexdigest()
    return root / STATE_FOLDER / f"{signature}.seal"


def displaced_databases(root: Path) -> list[Database]:
    """Those that were written somewhere else, or before the state folder was last restored."""
    folder = root / STATE_FOLDER
    try:
        names = sorted(os.listdir(folder))  # noqa: PTH208 (quicker, and a hook comes here at every call)
    except OSError:
        return []
    matches = list(filter(None, map(_DATABASE.fullmatch, names)))
    if not matches:
        return []
    stamp = local_stamp(root, "store", lasting=True)
    return [Database(folder / match[0], match[1], match[2]) for match in matches if match[2] != stamp]


def is_trusted(root: Path, database: Database) -> bool:
    """A signature that was once committed is public, so nothing that git tracks is trusted."""
    file = _signature_file(root, database.stamp)
    return file is not None and os.path.lexists(file) and not tracks_state(root)


def tracks_state(root: Path) -> bool:
    from playbind.config.git import run_git

    with suppress(PlaybindError):  # without git nothing is tracked
        return bool(run_git(root, "ls-files", "--", f":(icase){STATE_FOLDER}/*.sqlite*").stdout)
    return False


def untrusted_databases(root: Path) -> list[Database]:
    return [database for database in displaced_databases(root) if not is_trusted(root, database)]


def untrusted_state(root: Path) -> Diagnostic | None:
    """A warning, if the project holds state that playbind will not open."""
    with suppress(OSError, PlaybindError):  # whoever opens the store reports these
        if untrusted_databases(root):
            return warning(
                "untrusted-state",
                Place(""),
                f"{STATE_FOLDER}/ holds state that may be someone else's, so its tasks, runs and "
                "conversations are not used",
                "if it is yours, run `playbind state adopt`; if not, run `playbind state discard`",
            )
    return None
