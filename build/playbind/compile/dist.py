"""What the dist folder holds now: which files are as a build left them, and which are left over."""

import json
import re
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress

from playbind.base.diagnostics import Place, PlaybindError
from playbind.base.files import Files, read_regular, real_path
from playbind.base.fingerprint import digest
from playbind.base.vocabulary import ENTRY_FOLDERS, GENERATOR
from playbind.compile.cache import Built
from playbind.compile.scan import Outdated

# Matches a file that no longer parses too, such as one with conflict markers further down.
_MARK = re.compile(rb'(?:\xef\xbb\xbf)?\s*\{\s*"generator"\s*:\s*"%s"' % GENERATOR.encode())


def dist_folders(dist: str) -> tuple[str, ...]:
    """Where a build writes."""
    return (dist, *(f"{dist}/{name}" for name in ENTRY_FOLDERS.values()))


def intact_outputs(files: Files, dist: str, outputs: Mapping[str, Built]) -> dict[str, Built]:
    """Those that are still there, byte for byte, each with its stamp of now."""
    folders = {folder: real_path(files, folder) for folder in dist_folders(dist)}
    intact = {}
    for path, built in outputs.items():
        folder, _, name = f"{dist}/{path}".rpartition("/")
        stamp = files.stamp(f"{folders[folder]}/{name}")
        if stamp and stamp == built.stamp:
            intact[path] = built
            continue
        with suppress(Outdated):
            read_built(files, dist, path, built)
            # A file too new to give a stamp may have one from its writer.
            intact[path] = built._replace(stamp=stamp or built.stamp)
    return intact


def read_built(files: Files, dist: str, path: str, built: Built) -> bytes:
    data = read_regular(files, f"{dist}/{path}")
    if data is None or digest(data) != built.digest:
        raise Outdated(f"{dist}/{path}")
    return data


def left_over_bundles(files: Files, dist: str, wanted: Collection[str] = ()) -> tuple[str, ...]:
    """Files in the dist folder that carry our mark, and are not `wanted`, which counts from that folder."""
    found = []
    folded = {f"{dist}/{path}".casefold(): f"{dist}/{path}" for path in wanted}
    for folder in dist_folders(dist):
        real = real_path(files, folder)
        names = files.list(real) if files.kind(real) == "folder" else {}
        for name in names:
            path = f"{folder}/{name}"
            twin = folded.get(path.casefold())
            if twin == path or name.startswith(".") or not name.endswith(".json"):
                continue
            # Where case is ignored, "Debug.json" is the very file that we are about to write.
            if twin and (other := twin.rpartition("/")[2]) not in names and files.kind(f"{real}/{other}"):
                continue
            if _carries_mark(read_regular(files, path) or b""):
                found.append(path)
    return tuple(sorted(found))


def refuse_foreign_files(files: Files, paths: Iterable[str]) -> None:
    """Other tools write to a folder called dist too. Only what is ours, or is damaged, may be replaced."""
    for path in paths:
        data = read_regular(files, path)
        if data is None or _carries_mark(data):
            continue
        with suppress(ValueError, RecursionError):
            if json.loads(data):
                message = f"the build would overwrite {path}, which playbind did not write"
                remedy = "move or delete that file, or set `dist` to another folder"
                raise PlaybindError("foreign-file", message, remedy, Place(path, width=0))


def _carries_mark(data: bytes) -> bool:
    if _MARK.match(data):
        return True
    try:
        return GENERATOR.encode() in data and json.loads(data).get("generator") == GENERATOR
    except (ValueError, AttributeError, RecursionError):
        return False
