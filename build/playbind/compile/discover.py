"""Find the documents of a project, without reading them."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple
from unicodedata import normalize

from playbind.base.diagnostics import Diagnostic, Place, PlaybindError, error, warning
from playbind.base.files import Files, Kind, locate, real_path, walk
from playbind.base.paths import INSTALLED_FOLDERS, read_text
from playbind.base.settings import LOCK_FILE, PACKAGES_FOLDER, Settings
from playbind.base.vocabulary import MARKDOWN_SUFFIXES, MAX_NESTING, PERSONAL, SCOPE_FOLDER
from playbind.compile.ignored import Ignores, find_ignored

# Control characters would break the line that names a document; surrogates are bytes that are not UTF-8.
_UNPRINTABLE = "[\x00-\x1f\x7f\u2028\u2029\ud800-\udfff]"
_NEARLY_MARKDOWN = (".mdc", ".mdx", ".md.txt", ".md ")
_CHECK_OUT = "run `git submodule update --init --recursive`"

# What editors, Python and file managers leave in a package's copy, and a killed run's staged files.
_LITTER = r"/(?:\.DS_Store|Thumbs\.db|__pycache__/.*|[^/]*(?:\.sw[a-p]|~|\.playbind-tmp))\Z"


class SourceFile(NamedTuple):
    id: str
    source: str  # from the root, in NFC
    path: str  # the real one, as `Files` spells it
    scope: str = ""
    package: str = ""
    personal: bool = False


class Personal(NamedTuple):
    """Documents that only the private build sees, and what is wrong with their files."""

    files: Sequence[SourceFile] = ()
    diagnostics: Sequence[Diagnostic] = ()


class Discovery(NamedTuple):
    files: list[SourceFile]  # in id order, whatever order the file system lists them in
    folders: tuple[str, ...]  # the real ones that were searched, without their subfolders
    diagnostics: list[Diagnostic]
    # The lock, and what the packages' copies hold besides documents. Each has its source for an id.
    locked: list[SourceFile]
    personal: Personal  # those that git ignores
    ignores: Ignores
    uncommitted: str  # a source that git ignores though the team's build needs it, if there is one


def discover(files: Files, settings: Settings, ignores: Ignores | None = None) -> Discovery:
    """`ignores` is git's last answer, or an empty one. With None, no document is taken to be personal."""
    scopes, diagnostics = find_scopes(files, settings)
    walks = [_Walk(files, settings.content)]
    walks += (_Walk(files, f"{scope}/{SCOPE_FOLDER}", scope) for scope in scopes)
    walks += (_Walk(files, settings.package_folder(name), package=name) for name in settings.packages)
    documents: list[SourceFile] = []
    faults: list[Diagnostic] = []  # of single files
    folders = []
    for search in walks:
        if search.package:
            folder = copy_folder(files, settings, search.package)
        else:
            folder = real_path(files, search.top, settings.place("scopes" if search.scope else "content"))
        if files.kind(folder) == "folder":
            if not search.package:  # the content folder holds every copy
                folders.append(folder)
            search.collect(folder, documents, faults)
        elif search.scope and _is_empty_submodule(files, search.scope):
            message = (
                f"the scope {search.scope}/ is a git submodule that is not checked out, so it gives no rules"
            )
            diagnostics.append(warning("empty-submodule", settings.place("scopes"), message, _CHECK_OUT))
    if not (folders or diagnostics or settings.packages):
        raise no_content(settings)
    locked = [file for search in walks for file in search.others]
    if files.kind(LOCK_FILE):
        locked.append(SourceFile(LOCK_FILE, LOCK_FILE, real_path(files, LOCK_FILE)))

    ignored: set[str] = set()
    if ignores is not None:
        ignored, ignores = _ignored_sources(files, documents, faults, ignores)
    needed = [file.source for file in documents if file.package and file.source in ignored]
    if documents and all(file.source in ignored for file in documents):
        # The whole playbook is someone's own, or the team's is ignored by mistake. Its products will tell.
        needed, ignored = [file.source for file in documents], set()
    ignored.difference_update(needed)
    own_faults = [fault for fault in faults if fault.path in ignored]
    own = _unique([file._replace(personal=True) for file in documents if file.source in ignored], own_faults)
    diagnostics += (fault for fault in faults if fault.path not in ignored)
    shared = _unique([file for file in documents if file.source not in ignored], diagnostics)
    personal, uncommitted = Personal(own, own_faults), min(needed, default="")
    return Discovery(shared, tuple(folders), diagnostics, locked, personal, ignores or Ignores(), uncommitted)


def discover_personal(everywhere: Files, folder: Path) -> Personal:
    """A person's own rules, whose sources are absolute. `everywhere` has the top of their disk for a root."""
    documents: list[SourceFile] = []
    faults: list[Diagnostic] = []
    _Walk(everywhere, folder.as_posix()).collect("/".join(folder.parts[1:]), documents, faults)
    own = [file._replace(id=f"{PERSONAL}:{file.id}", personal=True) for file in documents]
    return Personal(_unique(own, faults), faults)


def no_content(settings: Settings) -> PlaybindError:
    return PlaybindError(
        "no-content",
        f"there is no {settings.content}/ folder in {settings.root}",
        "run `playbind init` or `playbind import`, or name the project with `playbind -C DIR`",
    )


def _ignored_sources(
    files: Files, documents: list[SourceFile], faults: list[Diagnostic], known: Ignores
) -> tuple[set[str], Ignores]:
    """A symbolic link counts as ignored if either it or its target is."""
    places = [(file.source, file.path) for file in documents]
    places += [(source, locate(files, source)) for source, path in places if source != path]
    places += [(fault.path, locate(files, fault.path)) for fault in faults]
    ignores = find_ignored(files.root, [path for _, path in places], known)
    paths = set(ignores.paths)
    return {source for source, path in places if path in paths}, ignores


def _unique(documents: list[SourceFile], diagnostics: list[Diagnostic]) -> list[SourceFile]:
    unique: dict[str, SourceFile] = {}
    for file in sorted(documents):
        first = unique.setdefault(file.id.casefold(), file)
        if first is not file:
            message = f'{first.source} has the same id, "{first.id}"; case and the extension do not count'
            place = Place(file.source, width=0)
            diagnostics.append(error("duplicate-id", place, message, "rename or merge one of the two"))
    return list(unique.values())


def copy_folder(files: Files, settings: Settings, name: str) -> str:
    """The real path of a package's copy. A link to it is refused, since an update deletes what is there."""
    content = real_path(files, settings.content, settings.place("content"))
    for folder in (f"{content}/{PACKAGES_FOLDER}", f"{content}/{PACKAGES_FOLDER}/{name}"):
        if files.kind(folder) not in ("folder", None):
            message = f"{folder} is a link or a file, where the copy of a package belongs"
            remedy = f"delete it, and run `playbind package update {name}`"
            raise PlaybindError("unsafe-path", message, remedy, Place(folder, width=0))
    return folder


def is_litter(path: str) -> bool:
    return re.search(_LITTER, f"/{path}") is not None


@dataclass(eq=False, repr=False)
class _Walk:
    """Through the content folder, one scope's, or the copy of one package."""

    files: Files
    top: str
    scope: str = ""
    package: str = ""
    linked: set[str] = field(default_factory=set)
    others: list[SourceFile] = field(default_factory=list)  # a package's files that are not documents

    def collect(self, folder: str, documents: list[SourceFile], faults: list[Diagnostic]) -> None:
        for result in self.below(folder, ""):
            if isinstance(result, SourceFile):
                documents.append(result)
            else:
                faults.append(result)

    def below(self, folder: str, inside: str) -> Iterator[SourceFile | Diagnostic]:
        """`folder` is a real path, and `inside` the same folder as ids spell it."""
        here = Place(normalize("NFC", f"{self.top}/{inside}").rstrip("/"), width=0)
        if inside.count("/") > MAX_NESTING:
            yield error("too-deep", here, f"folders are nested more than {MAX_NESTING} deep", "flatten them")
            return
        try:
            listing = sorted(self.files.list(folder).items())
        except OSError as problem:
            message = f"cannot list this folder: {problem.strerror}"
            yield error("unreadable", here, message, "check its permissions")
            return
        if not listing and _is_empty_submodule(self.files, folder):
            message = "this git submodule is not checked out, so its documents would be missing"
            yield error("empty-submodule", here, message, _CHECK_OUT)
        scope = normalize("NFC", self.scope)
        prefix = scope or self.package
        start = f"{prefix}:{inside}" if prefix else inside
        for spelt, kind in listing:
            name, path = normalize("NFC", spelt), f"{folder}/{spelt}"
            is_hidden = name.startswith(".")
            # Nearly every entry is a plain document, and takes the short way.
            if is_hidden or not (
                kind == "file" and name.lower().endswith(MARKDOWN_SUFFIXES) and name.isprintable()
            ):
                if self.package and (is_hidden or kind != "folder"):
                    yield from self._note_others(path, kind, f"{here.path}/{name}")
                    continue
                if is_hidden:
                    continue
                outcome = self._examine(name, path, kind, Place(f"{here.path}/{name}", width=0))
                if not isinstance(outcome, str):
                    yield from filter(None, [outcome])
                    continue
                path = outcome
                if self.files.kind(path) == "folder":
                    yield from self.below(path, f"{inside}{name}/")
                    continue
            yield SourceFile(
                start + name.rpartition(".")[0], f"{here.path}/{name}", path, scope, self.package
            )

    def _note_others(self, top: str, kind: Kind, top_source: str) -> Iterator[Diagnostic]:
        """A copy holds no links, so none is followed."""
        for path, inner_kind in walk(self.files, top) if kind == "folder" else [(top, kind)]:
            source = re.sub(_UNPRINTABLE, "?", top_source + normalize("NFC", path[len(top) :]))
            if inner_kind == "folder" or is_litter(source):
                continue
            if inner_kind == "file":
                self.others.append(SourceFile(source, source, path, package=self.package))
            else:
                message = f'this is not a plain file, so it is no part of the package "{self.package}"'
                yield error("edited-package", Place(source, width=0), message, "delete it")

    def _examine(self, name: str, path: str, kind: Kind, place: Place) -> str | Diagnostic | None:
        """The real path of a document or a folder; or what is wrong; or None for any other file."""
        if not name.isprintable():  # seldom, and the pattern is slow to compile
            place = place._replace(path=re.sub(_UNPRINTABLE, "?", place.path))
        is_markdown = name.lower().endswith(MARKDOWN_SUFFIXES)
        target = self.files.resolve(path) if kind == "link" else path
        if target is None:
            if not is_markdown and (self.files.root / path).is_file():
                return None
            message = "this symbolic link leads outside the project, or into .git"
            return error("unsafe-path", place, message, "put a copy of the Markdown in its place")
        target_kind = self.files.kind(target)
        if target_kind != "folder" and not is_markdown and name.lower().endswith(_NEARLY_MARKDOWN):
            message = "this file is skipped, since its name does not end in .md or .markdown"
            return warning("not-a-document", place, message, "rename it, or move it out of this folder")
        if kind == "link" and target_kind in (None, "link"):
            report = error if is_markdown else warning
            return report("broken-symlink", place, "this symbolic link leads nowhere", "fix or delete it")
        if target_kind != "folder" and not is_markdown:
            return None
        if kind == "link" and target_kind != "folder" and not target.lower().endswith(MARKDOWN_SUFFIXES):
            message = "this symbolic link leads to a file that is not Markdown"
            return error("unsafe-path", place, message, "point it at a .md file, or delete it")
        if kind == "link" and target_kind == "folder":
            # Following each folder once ends loops, and links that would multiply each other.
            if not target or target in self.linked or path.startswith(f"{target}/"):
                message = "this symbolic link leads to a folder that is already being read"
                return error("symlink-loop", place, message, "delete it")
            self.linked.add(target)
        if not name.isprintable() and re.search(_UNPRINTABLE, name):
            message = "this name holds a control character, or is not UTF-8"
            return error("bad-file-name", place, message, "rename it")
        return target


def _is_empty_submodule(files: Files, folder: str) -> bool:
    """By .gitmodules and not by git, since an archive of the repository has the empty folder too."""
    with suppress(OSError):
        if files.list(folder):
            return False
    path = files.root / folder
    for top in path.parents:
        with suppress(PlaybindError, OSError):
            name = re.escape(path.relative_to(top).as_posix())
            if re.search(rf'(?m)^\s*path\s*=\s*"?{name}/?"?\s*$', read_text(top, ".gitmodules")):
                return True
    return False


def find_scopes(files: Files, settings: Settings) -> tuple[list[str], list[Diagnostic]]:
    """Sorted, and spelt as the file system spells them."""
    if not settings.scopes:
        return [], []
    from playbind.base.globs import BadGlob, alternatives  # a build with no scopes does not load it

    scopes: set[str] = set()
    diagnostics = []
    place = settings.place("scopes")
    for glob in settings.scopes:
        try:
            patterns = alternatives(glob)
        except BadGlob as problem:
            raise PlaybindError(
                "bad-settings", f'"{glob}" {problem}', "write a simpler glob", place
            ) from None
        matches = {pattern: set(_matches(files, "", pattern.split("/"))) - {""} for pattern in patterns}
        scopes = scopes.union(*matches.values())
        # Each choice must match, or a slip in one would drop a team's rules.
        for pattern in matches:
            if not matches[pattern]:
                message = f'the scope "{pattern}" matches no folder'
                remedy = 'name a folder from the project root, such as "web" or "packages/*", or remove it'
                diagnostics.append(error("unknown-scope", place, message, remedy))
    return sorted(scopes), diagnostics


def _matches(files: Files, folder: str, steps: list[str]) -> Iterator[str]:
    """Links are not followed, since git and CODEOWNERS know a folder by its real path."""
    from playbind.base.globs import id_matcher

    if not steps:
        yield folder
        return
    step, names = normalize("NFC", steps[0]), {}
    with suppress(OSError):
        names = {
            normalize("NFC", name): name for name, kind in files.list(folder).items() if kind == "folder"
        }
    if step in names:  # so that a folder called [slug] needs no escape
        matching = [step]
    else:
        visible = (name for name in names if not name.startswith(".") and name not in INSTALLED_FOLDERS)
        matching = list(filter(id_matcher(step), visible))
    if step == "**":
        yield from _matches(files, folder, steps[1:])
    for name in matching:
        yield from _matches(files, posixpath.join(folder, names[name]), steps[step != "**" :])
