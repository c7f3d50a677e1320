"""playbind.lock: the commit of each package, and the hash of each file in its copy."""

import json
import re
from collections.abc import Mapping
from typing import NamedTuple

from playbind.base.diagnostics import Diagnostic, Place, error
from playbind.base.fingerprint import digest
from playbind.base.settings import LOCK_FILE, Package, public_url
from playbind.base.text import decode
from playbind.base.vocabulary import NAME_PATTERN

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
