"""A backup of the database of runs, outside the work tree, which outlasts `git clean -x` and `git stash -a`.

It is a hard link, which costs nothing to keep. Where no link can be made, as to another disk, it is a copy.
"""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from playbind.config.home import backup_folder, expire_backups, find_backups

# A backup holds no write-ahead log, so it is current only while no connection is open. That rules out the
# main store, which a server keeps open: an old record of a conversation could withhold a rule.
_BACKED_UP = "runs-"


def restore_backup(root: Path, file: Path) -> None:
    """Bring back the database of an earlier state folder. To delete only the file is to start afresh."""
    if not file.name.startswith(_BACKED_UP) or file.exists():
        return
    for backup in find_backups(root, ".sqlite"):
        if backup.name == file.name or file.with_name(backup.name).exists():
            continue
        # Another process may come first. Or one may still have the old file open, so this is a copy.
        with suppress(FileExistsError, FileNotFoundError), _draft(file) as draft:
            draft.write_bytes(backup.read_bytes())
            if not _link(draft, file) and not file.exists():
                draft.rename(file)


def keep_backup(root: Path, file: Path) -> None:
    if not file.name.startswith(_BACKED_UP) or not file.exists():
        return
    folder = backup_folder(root)
    if folder is None:
        return
    backup = folder / file.name
    with suppress(OSError, sqlite3.Error):
        if backup.exists() and file.samefile(backup):
            return
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with _draft(backup) as draft:
            if not _link(file, draft):
                with closing(sqlite3.connect(file)) as source, closing(sqlite3.connect(draft)) as copy:
                    source.backup(copy)
            draft.replace(backup)
        for older in folder.glob(f"{_BACKED_UP}*.sqlite"):
            if older != backup:
                older.unlink()
        expire_backups(folder)


def _link(file: Path, link: Path) -> bool:
    try:
        os.link(file, link)
    except OSError:
        return False
    return True


@contextmanager
def _draft(file: Path) -> Iterator[Path]:
    draft = file.with_name(f".{os.urandom(8).hex()}")
    try:
        yield draft
    finally:
        draft.unlink(missing_ok=True)
