"""Kill a command just before each of its writes."""

import os
import shutil
import sys

import pytest

from support.project import Project


def forks(test):
    test = pytest.mark.skipif(not hasattr(os, "fork"), reason="it forks")(test)
    return pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")(test)


def killed(project, writes, *arguments):
    """Run a command that dies after that many changes, and cannot tidy up. False if it made no more."""
    child = os.fork()
    if child:
        return bool(os.waitpid(child, 0)[1])
    left = [writes]

    def count(event, details):
        if event in ("os.rename", "os.remove"):
            path = str(details[0])
            if path.startswith(str(project.root)) and os.path.lexists(path):
                left[0] -= 1
            if left[0] < 0:
                os._exit(9)

    try:
        sys.addaudithook(count)
        project.run(*arguments)
    finally:
        os._exit(0)


def copy_of(project, name):
    return Project(shutil.copytree(project.root, project.root.with_name(name), symlinks=True))


def interrupted(project, *arguments):
    """Copies of the project, with the command killed before its first change, its second, and so on."""
    writes = 0
    while True:
        copy = copy_of(project, f"killed-{writes}")
        if not killed(copy, writes, *arguments):
            return
        yield copy
        writes += 1


def state(project):
    """Each file's content and mode, and each link's target. Git's and playbind's own folders are left out."""
    result = {}
    for path in project.root.rglob("*"):
        name = path.relative_to(project.root)
        if name.parts[0] in (".git", ".playbind"):
            continue
        if path.is_symlink():
            result[name] = path.readlink()
        elif path.is_file():
            result[name] = path.read_bytes(), path.stat().st_mode
    return result
