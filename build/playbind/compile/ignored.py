"""Which sources git ignores. Such a document is personal, and must never reach a tracked file."""

import os
import posixpath
import time
from collections import defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from playbind.base.diagnostics import PlaybindError
from playbind.base.files import with_folders
from playbind.base.fingerprint import digest, look_at
from playbind.base.paths import locate_work_tree
from playbind.base.state import config_home


class Ignores(NamedTuple):
    """Git's answer. It is cached, since to start git would add a tenth to a build with nothing to do."""

    paths: Sequence[str] = ()
    rules: Sequence[str] = ()  # the files that say what to ignore, absolute; they need not exist
    indexes: Sequence[str] = ()  # git ignores nothing that it tracks
    key: str = ""  # of the question, and of the state of those files


def find_ignored(root: Path, paths: Collection[str], known: Ignores) -> Ignores:
    """`paths` count from `root`, and their folders are real."""
    if not locate_work_tree(root):
        return Ignores(rules=[f"{root}/.git"])
    if known.key and known.key == _key(paths, [*known.rules, *known.indexes])[0]:
        return known
    started = time.time_ns()
    ignored, rules, indexes = [], set(), []
    for top, inside in _by_work_tree(root, paths).items():
        # Git compares each path with its whole index, so it is asked that only of those that match a rule.
        matching = _check_ignore(top, inside, "--no-index")
        ignored += [inside[path] for path in _check_ignore(top, matching)]
        folders = {above for folder in set(map(posixpath.dirname, inside)) for above in with_folders(folder)}
        rules |= {f"{top}/{folder}/.gitignore" for folder in (".", *folders)}
        own = _git(
            top, "rev-parse", "--git-path", "index", "--git-path", "info/exclude", "--git-path", "config"
        )
        own += _git(top, "config", "--path", "core.excludesFile")
        files = [str(top / name) for name in own.splitlines()]
        indexes += files[:1]
        rules.update(files[1:])
    home = config_home()
    if home:
        rules |= {f"{home}/git/ignore", f"{home}/git/config", os.path.expanduser("~/.gitconfig")}  # noqa: PTH111
    key, settled_at = _key(paths, [*sorted(rules), *indexes])
    return Ignores(sorted(ignored), sorted(rules), indexes, key if settled_at < started else "")


def _key(paths: Collection[str], inputs: Sequence[str]) -> tuple[str, float]:
    state, settled_at = look_at(map(os.fsencode, inputs))
    return digest(os.fsencode("\0".join([state, *paths]))), settled_at


def _by_work_tree(root: Path, paths: Collection[str]) -> dict[Path, dict[str, str]]:
    """A submodule has rules of its own. For the top of each tree: the paths, by how they count from there."""
    by_folder = defaultdict(list)
    for path in paths:
        by_folder[posixpath.dirname(path)].append(path)
    trees: dict[Path, dict[str, str]] = defaultdict(dict)
    for folder, own in by_folder.items():
        top, inside = locate_work_tree(root / folder) or (root, "")
        trees[top] |= {inside + posixpath.basename(path): path for path in own}
    return trees


def _check_ignore(top: Path, paths: Collection[str], *options: str) -> list[str]:
    if not paths:
        return []
    # A leading "./" keeps a name that starts with ":" from being read as a pathspec.
    request = "".join(f"./{path}\0" for path in paths)
    listed = _git(top, "check-ignore", "-z", "--stdin", *options, stdin=request)
    return [path.removeprefix("./") for path in listed.split("\0") if path]


def _git(top: Path, *arguments: str, stdin: str = "") -> str:
    from playbind.base.git import run_git

    try:
        return os.fsdecode(run_git(top, *arguments, stdin=os.fsencode(stdin)).stdout)
    except PlaybindError:  # without git, nothing is ignored
        return ""
