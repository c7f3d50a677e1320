"""Reasons to keep an original that have nothing to do with what tools load."""

import posixpath
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple

from playbind.diagnostics import PlaybindError
from playbind.files import Files, read_regular
from playbind.files.git_tree import GitTree
from playbind.files.ignored import Ignored
from playbind.importer.draft import Draft
from playbind.importer.find import Finder
from playbind.importer.found import is_for_people
from playbind.importer.gather import Gathered
from playbind.importer.mentions import Mention, OldNames
from playbind.importer.original import text_digest
from playbind.importer.outside import is_within
from playbind.integrations.discovery import own_text


class Need(NamedTuple):
    """A file that stays must still find what it uses."""

    user: str  # empty if the need outlives any move
    target: str
    reason: str
    as_it_is: bool = True  # or else any file in its place will do


def owned_files(gathered: Gathered) -> dict[str, list[str]]:
    """For each original, the files that go or stay with it: those in a skill's own folder."""
    owned: dict[str, list[str]] = {}
    for path, original in gathered.originals.items():
        folder = original.found.skill_folder or ""
        inside = (one for file in gathered.skill_files[path] for one in (file.path, *file.links))
        owned[path] = list(dict.fromkeys(one for one in inside if is_within(one, folder)))
    return owned


def not_safe(files: Files, gathered: Gathered, draft: Draft, ignored: Ignored) -> Iterator[tuple[str, str]]:
    """The originals whose text the playbook does not hold for good. `files` include the draft's."""
    uncommitted = ignored.among([one for one in draft.homes.values() if files.resolve(one) == one])
    for path, original in gathered.originals.items():
        found = original.found
        copies = {f"{draft.skill_folders[path]}/{one.name}": one.data for one in gathered.skill_files[path]}
        if found.base:
            yield path, "it is outside the project"
        elif path in gathered.changed or any(
            read_regular(files, one) != data for one, data in copies.items()
        ):
            yield path, "it differs from what was imported"
        elif copy := next((one for one in (draft.homes[path], *copies) if one in uncommitted), None):
            yield path, f"git ignores {copy}"
        elif not gathered.broken.isdisjoint(gathered.requires[path]):
            yield path, "it imports a file that could not be imported"
        elif found.loading in ("imported", "named") and is_for_people(path):
            yield path, "people read it too"
        elif found.is_data:
            yield path, "it looks like a template, or test data"


def not_committed(files: Files, paths: Collection[str]) -> set[str]:
    """Read from git's objects, since `git status` would run any filter that the repository names."""
    found = set(paths)
    with suppress(PlaybindError):
        head = GitTree(files.root, "HEAD")
        for path in paths:
            if (kind := head.kind(path)) == files.kind(path) and (
                kind == "link" or _is_same(head.read(path), files.read(path), path)
            ):
                found.discard(path)
    return found


def needs(
    finder: Finder,
    gathered: Gathered,
    draft: Draft,
    imports: Mapping[str, Collection[str]],
    names: OldNames,
    mentions: Collection[Mention],
) -> Iterator[Need]:
    """`imports` are those of all the project's instruction files, in this run or not."""
    for user, targets in imports.items():
        yield from (Need(user, target, f"{user} stays, and needs it", False) for target in targets)
    for (user, *_), target, is_use in mentions:
        yield from [Need(user, target, f"{user} names it")] if is_use else ()
    for user, body in draft.bodies.items():
        texts = [body, *(one.data.decode(errors="replace") for one in gathered.skill_files[user])]
        for target in (target for text in texts for target in names.by_old_folder(text)):
            yield Need("", target, f"code in {user} names its old folder")
    # Such a link may be how a tool that playbind does not know reads the file.
    followed = {link for one in finder.places for link in one.file.links}
    for link in set(_links(finder)) - followed:
        if (real := finder.files.resolve(link)) and not is_within(link, real):
            targets = [path for path in gathered.originals if is_within(path, real)]
            yield from (Need("", target, f"{link} links to it", False) for target in targets)


def _links(finder: Finder) -> Iterator[str]:
    for folder in finder.folders:
        with suppress(OSError):
            listing = finder.files.list(folder)
            yield from (posixpath.join(folder, name) for name, kind in listing.items() if kind == "link")


def _is_same(committed: bytes, found: bytes, path: str) -> bool:
    """Line ends and playbind's own block aside."""
    if committed.replace(b"\r\n", b"\n") == found.replace(b"\r\n", b"\n"):
        return True
    old, new = own_text(committed, path), own_text(found, path)
    has_block = b"<!-- playbind:begin" in found + committed
    return (
        has_block and isinstance(old, str) and isinstance(new, str) and text_digest(old) == text_digest(new)
    )
