"""Read one git repository. Nothing here writes to it: no index, object, ref or lock."""

import os
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from playbind.base.diagnostics import PlaybindError
from playbind.base.git import follow_git, run_git

LINK_MODE, SUBMODULE_MODE, EXECUTABLE_MODE, FOLDER_MODE = "120000", "160000", "100755", "040000"

_TREE_ROW = re.compile(r"(\d{6}) \w+ (\w+) *(\d*)\S*\t(.*)", re.DOTALL)


class TreeEntry(NamedTuple):
    mode: str
    name: str  # of the object
    size: int  # 0 unless the listing was made with --long


class Repository:
    """Its paths count from `top`, which may be any folder of the work tree."""

    def __init__(self, top: Path, env: Mapping[str, str] | None = None) -> None:
        self.top = top
        self._env = {**(env or {}), "GIT_NO_REPLACE_OBJECTS": "1"}

    def git(self, *arguments: str, stdin: bytes = b"") -> str:
        return os.fsdecode(self._output(*arguments, stdin=stdin))

    def lookup(self, *arguments: str) -> str:
        """What git prints, without the last line end, or nothing if it finds nothing."""
        return os.fsdecode(run_git(self.top, *arguments, env=self._env).stdout).removesuffix("\n")

    def commit(self, revision: str = "HEAD") -> str:
        """Empty if there is no such commit, as before the first."""
        return self.lookup("rev-parse", "--quiet", "--verify", "--end-of-options", f"{revision}^{{commit}}")

    def entries(
        self, tree: str, *options: str, check: Callable[[str, TreeEntry], None] | None = None
    ) -> dict[str, TreeEntry]:
        """`check` sees each entry as git lists it, and can end a listing that is too long by raising."""
        entries: dict[str, TreeEntry] = {}
        rest = b""

        def read_rows(piece: bytes) -> None:
            nonlocal rest
            *rows, rest = (rest + piece).split(b"\0")
            for row in rows:
                match = _TREE_ROW.search(row.decode(errors="surrogateescape"))  # a warning may come first
                assert match
                mode, name, size, path = match.groups()
                entries[path] = TreeEntry(mode, name, int(size or 0))
                if check:
                    check(path, entries[path])

        if follow_git(self.top, "ls-tree", "-z", *options, tree, env=self._env, heard=read_rows):
            raise self._failure(rest)
        return entries

    def sizes(self, names: Collection[str]) -> dict[str, int]:
        """Of the objects with these names. One that is missing is left out."""
        reply = self.git("cat-file", "--batch-check=%(objectname) %(objectsize)", stdin=_lines(names))
        rows = map(str.split, reply.splitlines())
        return {name: int(size) for name, size in rows if size.isdigit()}

    def blobs(self, names: Collection[str]) -> dict[str, bytes]:
        """The contents of the objects with these names, all through one process."""
        reply = self._output("cat-file", "--batch", stdin=_lines(names))
        blobs, offset = {}, 0
        for name in names:
            start = reply.index(b"\n", offset) + 1
            size = reply[offset:start].split()[-1]
            if not size.isdigit():
                raise PlaybindError("git-failed", f"git has no object {name}", "fetch it, or clone again")
            blobs[name] = reply[start : start + int(size)]
            offset = start + int(size) + 1
        return blobs

    def files(self, *options: str) -> list[str]:
        return self.git("ls-files", "-z", *options).split("\0")[:-1]

    def committed(self, commit: str) -> dict[str, str]:
        """The "MODE OBJECT" of each file."""
        if not commit:
            return {}
        return {path: f"{entry.mode} {entry.name}" for path, entry in self.entries(commit, "-r").items()}

    def index(self) -> tuple[dict[str, str], list[str]]:
        """The "MODE OBJECT" of each file, and the files that a sparse checkout leaves out."""
        staged, sparse = {}, []
        for row in self.files("-t", "--stage"):
            fields, _, path = row.partition("\t")
            tag, mode, name, _ = fields.split()
            staged[path] = f"{mode} {name}"
            if tag == "S":
                sparse.append(path)
        return staged, sparse

    def as_if_staged(self, paths: Iterable[str]) -> dict[str, str]:
        """What `git add` would make of these files, after its line-end conversion and filters."""
        from tempfile import TemporaryDirectory  # slow to load, and hooks never come here

        with TemporaryDirectory() as folder:
            scratch = Repository(self.top, {**self._env, "GIT_INDEX_FILE": str(Path(folder, "index"))})
            scratch.git(
                *("-c", "core.splitIndex=false", "-c", "core.safecrlf=false"),
                *("update-index", "--add", "--info-only", "-z", "--stdin"),
                stdin=b"".join(os.fsencode(path) + b"\0" for path in paths),
            )
            return scratch.index()[0]

    def nested(self, path: str) -> "Repository | None":
        """The submodule, or other repository, that is checked out at `path`."""
        top = self.top / path
        if top.is_symlink() or not os.path.lexists(top / ".git"):
            return None
        # In a git hook the environment names the outer repository, so each of these is spelt out.
        env = {"GIT_DIR": str(top / ".git"), "GIT_WORK_TREE": str(top)}
        folder = Repository(top, env).lookup("rev-parse", "--absolute-git-dir")
        if not folder:
            return None
        return Repository(top, env | {"GIT_INDEX_FILE": f"{folder}/index"})

    def branch_start(self) -> str:
        """Where HEAD left the default branch. It is HEAD itself if there is no such branch."""
        remote_head = self.lookup("symbolic-ref", "--quiet", "refs/remotes/origin/HEAD")
        current = self.lookup("symbolic-ref", "--quiet", "HEAD")
        names = (remote_head.removeprefix("refs/remotes/origin/"), "main", "master", "trunk", "develop")
        for name in filter(None, names):
            refs = {f"refs/remotes/origin/{name}", f"refs/heads/{name}"}
            existing = set(self.lookup("for-each-ref", "--format=%(refname)", *refs).split()) & refs
            if existing:
                return self.lookup("merge-base", "HEAD", *(existing - {current})) or self.commit()
        return self.commit()

    def _output(self, *arguments: str, stdin: bytes) -> bytes:
        done = run_git(self.top, *arguments, stdin=stdin, env=self._env)
        if done.returncode:
            raise self._failure(done.stderr)
        return done.stdout

    def _failure(self, stderr: bytes) -> PlaybindError:
        message = f"git cannot read {self.top}: {complaint(stderr)}"
        return PlaybindError("git-failed", message, "check the repository with `git status` and `git fsck`")


def complaint(stderr: bytes) -> str:
    return " ".join(stderr.decode(errors="replace").split()).removeprefix("fatal: ")


def _lines(names: Iterable[str]) -> bytes:
    return "".join(f"{name}\n" for name in names).encode()


class Ignored:
    """`path in ignored`, for the files on the disk. Nothing is, outside a repository or without git."""

    def __init__(self, root: Path) -> None:
        self._root = root

    def __contains__(self, path: object) -> bool:
        folder = str(path)
        while folder and folder not in self._listed:
            folder = folder.rpartition("/")[0]
        return bool(folder)

    def among(self, paths: Collection[str]) -> set[str]:
        """Those of some real paths that are ignored, or would be once they are written."""
        if not paths:
            return set()
        # A leading "./" keeps a name that starts with ":" from being read as a pathspec.
        request = b"".join(b"./" + os.fsencode(path) + b"\0" for path in paths)
        ignored = self._git("check-ignore", "-z", "--stdin", stdin=request)
        return {path.removeprefix("./") for path in ignored}

    def after_writing(self, paths: Collection[str]) -> "Ignored":
        later = Ignored(self._root)
        later._listed = self._listed | self.among(paths)
        return later

    @cached_property
    def _listed(self) -> set[str]:
        # "." means that the whole project is ignored by a repository around it.
        listed = self._git("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
        return listed - {"."}

    def _git(self, *arguments: str, stdin: bytes = b"") -> set[str]:
        try:
            listed = run_git(self._root, *arguments, stdin=stdin).stdout
        except PlaybindError:
            return set()
        return {os.fsdecode(path).rstrip("/") for path in listed.split(b"\0")} - {""}
