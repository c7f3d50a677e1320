"""`connect --user` and `disconnect --user`: our hooks in one person's own settings, for every repository."""

import json
import sys
import sysconfig
from collections.abc import Sequence
from pathlib import Path

from playbind.adopt.connect import config_data, split_command, with_connection
from playbind.adopt.tool_files import read_shared
from playbind.base.diagnostics import PlaybindError
from playbind.base.files import Disk, Edits
from playbind.base.fingerprint import digest
from playbind.base.machine import find_program
from playbind.base.paths import locate_work_tree, state_home
from playbind.base.publish import publish
from playbind.base.state import write_private
from playbind.compile.report import Report
from playbind.tools.adapter import Tool
from playbind.tools.events import Json
from playbind.tools.settings import ENFORCE, USER, Config, Connection


def user_connection(command: str | None) -> Connection:
    """These hooks run in strangers' checkouts too, so nothing there may decide which program they start."""
    script = find_program("./playbind", Path(sysconfig.get_path("scripts")))
    # With -P, Python does not look for the module in the current folder.
    words: tuple[str, ...] = (Path(sys.executable).as_posix(), "-P", "-m", "playbind")
    if command is not None:
        words = split_command(command)
    elif script:
        words = (Path(script).as_posix(),)
    program, work_tree = Path(words[0]), locate_work_tree(Path.cwd().resolve())
    in_checkout = work_tree and work_tree[0] != Path.home().resolve() and program.is_relative_to(work_tree[0])
    if in_checkout or not program.is_absolute():
        message = f"your hooks would run {words[0]} in every repository, and a repository could replace it"
        remedy = "install playbind outside it, as with `uv tool install`; --command needs an absolute path"
        raise PlaybindError("bad-command", message, remedy)
    return Connection(words, chosen=True, hook_flags=(ENFORCE, USER))


def user_data(tool: Tool, config: Config) -> Json:
    return config_data(*_locate(tool, config))


def set_user_hooks(tools: Sequence[Tool], connection: Connection | None, *, dry_run: bool = False) -> Report:
    """With no connection, they are taken out. Every edit is planned before any is made."""
    changes = {}
    for tool in tools:
        disk, config = _locate(tool, tool.user_config)
        old = read_shared(disk, config.path)[1]
        changes[disk.root / config.path] = (
            config,
            old,
            _changed(disk.root / config.path, config, old, connection),
        )
    written, removed = list[str](), list[str]()
    for file, (config, old, new) in changes.items():
        if new == old:
            continue
        (removed if new is None else written).append(file.as_posix())
        if dry_run:
            continue
        if new is None:
            file.unlink()
            continue
        if connection:
            _remember(file, config, old, new)
        file.parent.mkdir(parents=True, exist_ok=True)
        publish(file.parent, Edits({file.name: new.encode()}))
    return Report(written=tuple(written), removed=tuple(removed))


def _locate(tool: Tool, config: Config) -> tuple[Disk, Config]:
    """Where the file really is. Many people link their settings into a repository of their own."""
    file = Path(tool.user_folder(), config.path).resolve()
    return Disk(file.parent), config._replace(path=file.name)


def _changed(file: Path, config: Config, old: str | None, connection: Connection | None) -> str | None:
    config = config._replace(path=file.as_posix())
    new = with_connection(config, old or "", connection)
    if connection:
        return new
    if new == (old or ""):
        return old
    record = _record(file, new)
    if record and record.is_file():
        return str(json.loads(record.read_bytes()))
    return new or None


def _remember(file: Path, config: Config, old: str | None, new: str) -> None:
    """Taking our entries out also takes an empty table or file that held them, so such a text is kept."""
    bare = with_connection(config, new, None)
    record = _record(file, bare)
    if not record or (old and with_connection(config, old, None) != old):  # it had our hooks already
        return
    if old == (bare or None):
        record.unlink(missing_ok=True)
    else:
        write_private(record, json.dumps(old).encode())


def _record(file: Path, bare: str) -> Path | None:
    """Its name holds the rest of the settings, so it counts only while the user has not changed those."""
    home = state_home(file)
    return home / "user-settings" / digest(f"{file}\n{bare}".encode()) if home else None
