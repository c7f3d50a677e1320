"""Tell whether the files from which the hooks' index was made are still the same."""

from pathlib import Path

from playbind.base.fingerprint import digest, identity, stamp

Fingerprint = list[str | None]  # a stamp, if the file has one yet, and a digest


def fingerprint(file: Path) -> Fingerprint:
    """Take it before reading the file."""
    if file.is_dir():  # of exported rules, which are renamed into place
        return [None, identity(file.stat())]
    return [stamp(file), digest(file.read_bytes()) if file.is_file() else None]


def if_unchanged(root: Path, sources: dict[str, Fingerprint]) -> dict[str, Fingerprint] | None:
    """The files' fingerprints as they are now, if their contents are the same."""
    current = {}
    for path, known in sources.items():
        current[path] = known if known[0] and stamp(root / path) == known[0] else fingerprint(root / path)
        if current[path][1] != known[1]:
            return None
    return current
