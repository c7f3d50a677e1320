"""The one way that playbind runs git."""

import os
import subprocess
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

from playbind.base.diagnostics import PlaybindError

# A folder that came as an archive brings its own .git/config, which can name programs for git to run.
_RUN_NOTHING = ("-c", "core.fsmonitor=false", "-c", f"core.hooksPath={os.devnull}")


def run_git(
    root: Path, *arguments: str, stdin: bytes = b"", env: Mapping[str, str] | None = None
) -> subprocess.CompletedProcess[bytes]:
    try:
        return subprocess.run(
            [_git(root), *_RUN_NOTHING, *arguments],
            cwd=root,
            input=stdin,
            env=_environment(root, env),
            capture_output=True,
            check=False,
        )
    except FileNotFoundError:
        raise _no_git() from None


def follow_git(
    root: Path, *arguments: str, env: Mapping[str, str] | None = None, heard: Callable[[bytes], None]
) -> int:
    """The exit status. `heard` gets both streams, piece by piece, and ends git by raising."""
    try:
        process = subprocess.Popen(
            [_git(root), *_RUN_NOTHING, *arguments],
            cwd=root,
            env=_environment(root, env),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            bufsize=0,
        )
    except FileNotFoundError:
        raise _no_git() from None
    with process:
        assert process.stdout
        try:
            for piece in iter(partial(process.stdout.read, 65536), b""):
                heard(piece)
        except BaseException:
            process.terminate()
            raise
    return process.returncode


def is_ignored(root: Path, path: str) -> bool:
    """False outside a repository, and without git."""
    try:
        return run_git(root, "check-ignore", "--quiet", "--no-index", "--", path).returncode == 0
    except PlaybindError:
        return False


def _git(root: Path) -> str:
    """Windows would look in the current folder first, where a stranger's checkout can put a git.exe."""
    if os.name != "nt":
        return "git"
    from playbind.base.machine import find_program

    program = find_program("git.exe", root)
    if program:
        return program
    raise _no_git()


def _environment(root: Path, extra: Mapping[str, str] | None) -> dict[str, str]:
    inherited = dict(os.environ)
    # A git hook may set GIT_DIR alone, which would make git take `root` for the top of the work tree. With
    # both set, they say nothing of a repository elsewhere, such as the one that a package is fetched into.
    work_tree = inherited.get("GIT_WORK_TREE")
    if work_tree is None or not root.is_relative_to(Path(work_tree).resolve()):
        inherited.pop("GIT_DIR", None)
        inherited.pop("GIT_WORK_TREE", None)
    return {**inherited, **(extra or {})}


def _no_git() -> PlaybindError:
    return PlaybindError("no-git", "git is not installed", "install git, and put it on the PATH")
