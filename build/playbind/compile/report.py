"""What a verb found and did."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import TypeVar

from playbind.base.diagnostics import Diagnostic, has_errors

Item = TypeVar("Item")
# Told what is under way, how many files are done, and of how many; (0, 0) for a wait of unknown length.
Progress = Callable[[str, int, int], None]


def no_progress(label: str, done: int, total: int) -> None:
    pass


def with_progress(results: Iterable[Item], label: str, total: int, progress: Progress) -> Iterator[Item]:
    for done, result in enumerate(results, 1):
        progress(label, done, total)
        yield result


@dataclass(frozen=True)
class Report:
    """True when `ok`. Paths are relative to the project root."""

    diagnostics: tuple[Diagnostic, ...] = ()
    strict: bool = False  # warnings fail too
    documents: int = 0
    bundles: int = 0
    written: tuple[str, ...] = ()
    removed: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "diagnostics", tuple(sorted(set(self.diagnostics))))

    @property
    def ok(self) -> bool:
        return not has_errors(self.diagnostics, strict=self.strict)

    def __bool__(self) -> bool:
        return self.ok
