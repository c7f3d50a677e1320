"""What a call costs for each file of the repository."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import lru_cache

from playbind.files import Files
from playbind.files.ignored import Ignored
from playbind.globs import BadGlob, FileIndex
from playbind.lint.tree import Tree


def repository_files(files: Files) -> tuple[str, ...]:
    """Sorted, without links, what git ignores, and names that cannot be shown."""
    tree, ignored = Tree(files), Ignored(files.root)
    return tuple(
        path
        for path in tree.files
        if path.isprintable() and path not in ignored and files.kind(tree.stored(path)) == "file"
    )


def group_by_rules(paths: Sequence[str], globs: Iterable[tuple[str, ...]]) -> list[list[str]]:
    """The files of a group match the same lists of globs, and get the same reply. `paths` are sorted."""
    return _groups(tuple(paths), frozenset(globs))


@lru_cache(maxsize=4)  # most saves change neither
def _groups(paths: tuple[str, ...], globs: frozenset[tuple[str, ...]]) -> list[list[str]]:
    matched: dict[str, list[int]] = {path: [] for path in paths}
    index = FileIndex(paths)
    for number, applies_to in enumerate(globs):
        with suppress(BadGlob):  # such a document comes for every file, so it tells none apart
            for path in index.matching(applies_to):
                matched[path].append(number)
    groups = defaultdict(list)
    for path, numbers in matched.items():
        groups[tuple(numbers)].append(path)
    return list(groups.values())
