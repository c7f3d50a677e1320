"""A hard link to a database from outside the work tree, which outlasts `git clean -x` and `git stash -a`.

A link costs nothing to keep, but it cannot lead to another disk.
"""

import os
from contextlib import suppress
from pathlib import Path

from playbind.config.home import backup_folder, expire_backups, find_backups


def restore_backup(root: Path, name: str, file: Path) -> None:
    """Bring back the database of an earlier state folder. To delete only the file is to start afresh."""
    for backup in () if file.exists() else find_backups(root, ".sqlite"):
        if (
            backup.name.startswith(f"{name}-")
            and backup.name != file.name
            and not file.with_name(backup.name).exists()
        ):
            with suppress(FileExistsError, FileNotFoundError):  # another process came first
                _copy(backup, file)


def _copy(backup: Path, file: Path) -> None:
    """Not a link, since a process may still have the old file open."""
    import shutil
    from tempfile import TemporaryDirectory

    with TemporaryDirectory(dir=file.parent) as scratch:
        os.link(shutil.copyfile(backup, Path(scratch, file.name)), file)


def link_backup(root: Path, name: str, file: Path) -> None:
    if not file.exists() or not (folder := backup_folder(root)):
        return
    with suppress(OSError):
        if not (folder / file.name).exists() or not file.samefile(folder / file.name):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            for backup in folder.glob(f"{name}-*.sqlite"):
                backup.unlink()
            os.link(file, folder / file.name)
            expire_backups(folder)
