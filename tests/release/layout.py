"""Lay the fixture out as a release would have left it. Nothing here may use playbind's own code."""

import base64
import hashlib
import json
import os
import re
import sqlite3
import subprocess
import time
from contextlib import closing
from pathlib import Path

from release.sample import BEFORE_THE_TASK, DURING_THE_TASK, PACKAGE

FIXTURE = Path(__file__).parent / "fixture"
# Each release is named after its commit.
FIRST, SECOND = "6014439", "28c659c"
# The user's key, with which the second release signed its state.
KEY = b"0" * 32

# Conversations, statistics and finished runs expire, and the fixture must not.
_TIMES = {
    "guard_conversations": "used_at",
    "guard_replies": "sent_at",
    "workflow_runs": "ended_at",
    "sessions": "changed_at",
}


def recorded(release, name):
    return json.loads((FIXTURE / release / f"{name}.json").read_bytes())


def recorded_files(release, name):
    """A text file is kept as a list of lines, and any other in base64."""
    return {
        path: "".join(data).encode() if isinstance(data, list) else base64.b64decode(data)
        for path, data in recorded(release, name).items()
    }


def write(root, files):
    for path, data in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_bytes(data.encode() if isinstance(data, str) else data)


def commit(root):
    """Make the first commit. Its id is the same every time, because the task's log names it."""
    facts = {"NAME": "test", "EMAIL": "test@example.com", "DATE": "2026-01-01T00:00:00Z"}
    env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    env |= {f"GIT_{role}_{key}": value for role in ("AUTHOR", "COMMITTER") for key, value in facts.items()}
    env |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    for line in ("init --quiet --initial-branch=main --template=", "add --all", "commit --quiet -m Start"):
        subprocess.run(["git", *line.split()], cwd=root, env=env, check=True)


def publish_package(root):
    """The repository that the project in `root` takes its package from."""
    write(root.with_name("company"), PACKAGE)
    commit(root.with_name("company"))


def lay_out(release, root, stamp=None):
    """The project, its repository and its local state, in the empty folder `root`.

    With the `stamp` that the release gave its databases, this is a copy of the project and not the original.
    """
    write(root, recorded_files(release, "project"))
    commit(root)
    write(root, BEFORE_THE_TASK | DURING_THE_TASK | recorded_files(release, "state"))
    if not stamp:
        # A release names its databases after the inode and the time of this file.
        anchor = (root / ".playbind/store.anchor").stat()
        stamp = hashlib.sha256(f"{anchor.st_ino} {anchor.st_mtime_ns}".encode()).hexdigest()[:12]
    for file in (FIXTURE / release).glob("sqlite-*.sql"):
        name = file.stem.removeprefix("sqlite-")
        with closing(sqlite3.connect(root / f".playbind/{name}-{stamp}.sqlite")) as database:
            database.execute("PRAGMA synchronous = OFF")
            database.executescript(_as_if_just_made(release, file))
            database.execute("PRAGMA journal_mode = WAL")


def backup_folder(root):
    """Where the second release keeps the tasks of the repository in `root`, within XDG_STATE_HOME."""
    facts = ascii(((root / ".git").stat().st_ino, str(root), "."))
    return Path("playbind/spares", hashlib.sha256(facts.encode()).hexdigest()[:24])


def fill_postgres(release, url):
    """The shared store, in the empty database at `url`."""
    import psycopg

    with psycopg.connect(url) as database:
        database.execute(_as_if_just_made(release, FIXTURE / release / "postgres.sql"))


def _as_if_just_made(release, dump):
    script = dump.read_text(encoding="utf-8")
    age = time.time() - recorded(release, "facts")["made_at"]
    for table, column in _TIMES.items():
        if re.search(rf"CREATE TABLE (public\.)?{table} ", script):
            script += f"UPDATE {table} SET {column} = {column} + {age};"
    return script
