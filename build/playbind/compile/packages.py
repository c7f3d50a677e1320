"""The lock, and the linking of a project that has packages.

playbind.lock has the commit of each package, and the hash of each file in its copy. A build holds the copies
to the lock, and the lock to the settings. One with nothing to do need not, since the scan's key covers them.
"""

import json
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from playbind.base.diagnostics import Diagnostic, Place, error, warning
from playbind.base.fingerprint import digest
from playbind.base.settings import LOCK_FILE, Package, Settings, public_url
from playbind.base.text import decode
from playbind.base.vocabulary import NAME_PATTERN
from playbind.compile.graph import Graph, Linker
from playbind.compile.package_choice import choose
from playbind.compile.references import Origin, Packages, inheriting
from playbind.compile.scan import OnDemand, Scan, Source
from playbind.format.info import DocumentInfo

if TYPE_CHECKING:
    from playbind.format.document import Document

_FORMAT = 1


class Locked(NamedTuple):
    git: str
    ref: str
    path: str
    commit: str
    files: Mapping[str, str]  # by path in the copy: see `content_hash`
    left_out: Mapping[str, str]  # the kind of each document that was not copied, by its id in the package

    def differences(self, package: Package) -> list[str]:
        """The keys of the settings that name another source than this came from."""
        wanted = {"git": public_url(package.git), "ref": package.ref, "path": package.path}
        return [key for key, value in wanted.items() if getattr(self, key) != value]


Lock = Mapping[str, Locked]  # by name


def content_hash(data: bytes) -> str:
    """Line ends do not count, since git changes them on the way in and out."""
    return digest(b"\n".join(line.rstrip(b"\r") for line in data.split(b"\n")) if b"\r" in data else data)


def write_lock(lock: Lock) -> bytes:
    """Sorted, and with a line for each file, so that git can merge updates of two packages."""
    value = {"format": _FORMAT, "packages": {name: locked._asdict() for name, locked in lock.items()}}
    return f"{json.dumps(value, indent=2, ensure_ascii=False, sort_keys=True)}\n".encode()


def read_lock(data: bytes) -> Lock | Diagnostic:
    text = decode(data, LOCK_FILE)
    if isinstance(text, Diagnostic):
        return _damaged(text.message, text.line)
    try:
        value = json.loads(text)
        if value["format"] > _FORMAT:
            message = f"a newer playbind wrote {LOCK_FILE}"
            return error("newer-lock", Place(LOCK_FILE, width=0), message, "upgrade playbind")
        lock = {
            name: Locked(*(entry[key] for key in Locked._fields)) for name, entry in value["packages"].items()
        }
        if all(re.fullmatch(NAME_PATTERN, name) and _is_sound(entry) for name, entry in lock.items()):
            json.dumps(value, ensure_ascii=False).encode()  # raises for half of a surrogate pair
            return lock
    except json.JSONDecodeError as problem:
        return _damaged(
            "a merge conflict is still open" if "<<<<<<<" in text else "it is not JSON", problem.lineno
        )
    except (LookupError, TypeError, AttributeError, ValueError, RecursionError):
        pass
    return _damaged("a field is missing or wrong")


def _is_sound(locked: Locked) -> bool:
    texts = (locked.git, locked.ref, locked.path, *locked.files.values(), *locked.left_out.values())
    return all(isinstance(text, str) for text in texts) and bool(
        re.fullmatch("[0-9a-f]{40,64}", locked.commit)
    )


def _damaged(cause: str, line: int = 1) -> Diagnostic:
    remedy = "restore it with git, or run `playbind package update` to write it afresh"
    return error("bad-lock", Place(LOCK_FILE, line, width=0), f"{LOCK_FILE} cannot be read: {cause}", remedy)


# The remedy of each of these already says what a package's user can do.
_FOR_USERS = (
    "package-command",
    "duplicate-name",
    "edited-package",
    "missing-package",
    "not-taken",
    "unknown-section",
)


def link_with_packages(
    scan: Scan,
    linker: Linker,
    index: Mapping[str, DocumentInfo],
    documents: Mapping[str, "Document"],
    unreadable: Collection[str],
    diagnostics: list[Diagnostic],
) -> tuple[Graph, list[Diagnostic]]:
    """Like `link`. `diagnostics` are those of reading, and come back less those of unused documents."""
    settings = scan.settings
    read = read_lock(scan.locked[LOCK_FILE].data) if LOCK_FILE in scan.locked else {}
    if isinstance(read, Diagnostic):
        mismatches, lock = [read], {}
    else:
        mismatches = list(_mismatches(scan, index, read))
        lock = {name: read[name] for name in settings.packages if name in read}
    not_copied = {f"{name}:{id}": kind for name in lock for id, kind in lock[name].left_out.items()}
    packages, problems = choose(index, unreadable, not_copied, settings)
    origins = {
        name: Origin(name, public_url(locked.git), locked.ref, locked.commit) for name, locked in lock.items()
    }
    packages = replace(packages, origins=origins)

    def document(id: str) -> "Document":
        return (
            inheriting(documents[id], packages.inherited[id]) if id in packages.inherited else documents[id]
        )

    # An original that cannot be read keeps its error, since it might be in the system layer.
    unused = {*packages.left_out, *(id for id in packages.replaced if id in index)}
    used = {id: index[id] for id in index if id not in unused}
    used |= {id: inheriting(used[id], keys) for id, keys in packages.inherited.items()}
    # What the copy lacks has an error already, to which a reference adds none.
    excused = {*unreadable, *not_copied, *_gone(lock, index)} - unused - index.keys()
    graph, linking = linker.link(used, OnDemand(used, document), excused, settings, packages)
    silent = {scan.sources[id].file.source for id in unused if id in scan.sources}
    problems += (diagnostic for diagnostic in (*diagnostics, *linking) if diagnostic.path not in silent)
    problems += _name_clashes(scan, packages)
    problems += _unallowed_commands(used.values(), settings)
    return graph, [*mismatches, *(_for_user(diagnostic, settings) for diagnostic in problems)]


def package_at(path: str, settings: Settings) -> str:
    """The package whose copy holds a path from the root, or ""."""
    copies = settings.package_folder("")
    return path.removeprefix(copies).partition("/")[0] if path.startswith(copies) else ""


def as_foreign(diagnostic: Diagnostic, name: str) -> Diagnostic:
    """A diagnostic in a package's file, for someone who may not edit that."""
    remedy = f'this file comes from the package "{name}", so skip it or tell its publisher: {diagnostic.help}'
    return replace(diagnostic, help=remedy, fix=None)


def _for_user(diagnostic: Diagnostic, settings: Settings) -> Diagnostic:
    name = package_at(diagnostic.path, settings)
    if not name:
        return diagnostic
    return replace(diagnostic, fix=None) if diagnostic.code in _FOR_USERS else as_foreign(diagnostic, name)


def _gone(lock: Lock, index: Collection[str]) -> Iterator[str]:
    for name, locked in lock.items():
        ids = (f"{name}:{path.removesuffix('.md')}" for path in locked.files if path.endswith(".md"))
        yield from (id for id in ids if id not in index and "/." not in id and ":." not in id)


def _name_clashes(scan: Scan, packages: Packages) -> Iterator[Diagnostic]:
    for name in {source.file.scope for source in scan.sources.values()}.intersection(packages.names):
        message = f'"{name}" is both a scope and a package, so their ids would be the same'
        yield error(
            "duplicate-id", scan.settings.package_place(name), message, "give the package another name"
        )


def _unallowed_commands(documents: Iterable[DocumentInfo], settings: Settings) -> Iterator[Diagnostic]:
    for document in documents:
        name = document.package
        for index, check in enumerate(document.front_matter.values.get("enforce", ()) if name else ()):
            if "require_pass" in check and not settings.packages[name].allow_commands:
                message = f'the package "{name}" would have `playbind verify` run this command'
                remedy = (
                    "if you trust it, set `allow_commands = true` for it (or --allow-commands); or skip this"
                )
                place = document.front_matter.place("enforce", index, "require_pass")
                yield error("package-command", place, message, remedy)


def _mismatches(scan: Scan, index: Mapping[str, DocumentInfo], lock: Lock) -> Iterator[Diagnostic]:
    settings = scan.settings
    copies: dict[str, list[Source]] = {name: [] for name in settings.packages}
    for source in (*scan.sources.values(), *scan.locked.values()):
        if source.file.package:
            copies[source.file.package].append(source)
    for name in sorted(lock.keys() - settings.packages.keys()):
        message = f'{LOCK_FILE} has the package "{name}", and the settings do not'
        remedy = f"run `playbind package remove {name}`, or `playbind package add` to have it"
        yield error("stale-lock", Place(LOCK_FILE, width=0), message, remedy)
    for name, package in settings.packages.items():
        remedy = f"run `playbind package update {name}`, and commit the result"
        if public_url(package.git) != package.git:
            message = f'the URL of the package "{name}" holds a credential, which git would commit'
            advice = "take it out, and let a git credential helper supply it"
            yield warning("secret", settings.package_place(name, "git"), message, advice)
        if name not in lock:
            message = f'the package "{name}" is not in {LOCK_FILE}'
            yield error("stale-lock", settings.package_place(name), message, remedy)
        elif lock[name].differences(package):
            keys = lock[name].differences(package)
            message = f'the "{keys[0]}" of the package "{name}" is not the one in {LOCK_FILE}'
            yield error("stale-lock", settings.package_place(name, keys[0]), message, remedy)
        else:
            yield from _edits(name, settings.package_folder(name), copies[name], index, lock[name])


def _edits(
    name: str, folder: str, copy: Collection[Source], index: Mapping[str, DocumentInfo], locked: Locked
) -> Iterator[Diagnostic]:
    restore = f"restore the copy with `playbind package update {name} --locked`"
    missing = dict(locked.files)
    for source in copy:
        file, entry = source.file, index.get(source.file.id)
        wanted = missing.pop(file.source[len(folder) + 1 :], None)
        # The index has the hash of the text with LF line ends, so a checkout with CRLF needs no reading.
        if wanted and (
            wanted in (source.digest, entry and entry.hash) or wanted == content_hash(source.data)
        ):
            continue
        if wanted is None:
            message, remedy = f'this file is no part of the package "{name}"', "move it out, or delete it"
        else:
            message, remedy = f'this file of the package "{name}" differs from {LOCK_FILE}', restore
            if entry and entry.layer != "system":
                remedy = f"put your version in a document of your own, with `replaces: {file.id}`; {restore}"
        yield error("edited-package", Place(file.source, width=0), message, remedy)
    if missing:
        more = f", and so are {len(missing) - 1:,} more" if len(missing) > 1 else ""
        message = f'this file of the package "{name}" is missing{more}'
        remedy = f"{restore}, and check that git does not ignore it; to leave a document out, use `skip`"
        yield error("edited-package", Place(f"{folder}/{min(missing)}", width=0), message, remedy)
