"""Run one function over many jobs, on every core if they are worth it."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, TypeVar

from playbind.base.diagnostics import PlaybindError
from playbind.compile.report import Progress, with_progress
from playbind.compile.scan import Source

Job = TypeVar("Job")
Result = TypeVar("Result")

# Starting a worker takes about as long as compiling this much Markdown.
_BYTES_PER_WORKER = 1_000_000


def map_sources(
    function: Callable[[Source, Job], Result],
    jobs: Sequence[tuple[Source, Job]],
    label: str,
    progress: Progress,
) -> Iterator[Result]:
    """`function(source, argument)` for each job, in order. Workers start if there is enough to parse."""
    unparsed = sum(len(source.data) for source, _ in jobs if "parsed" not in vars(source))
    results = run_jobs(partial(_apply, function), jobs, worker_count(unparsed) if unparsed else 1)
    return with_progress(results, label, len(jobs), progress)


def _apply(function: Callable[..., Result], arguments: tuple[Any, ...]) -> Result:
    return function(*arguments)


def worker_count(size: int) -> int:
    """For `size` bytes of Markdown. One means no other process."""
    typed = os.environ.get("PLAYBIND_WORKERS", "").strip()
    if typed:
        if not typed.isdecimal() or len(typed) > 3 or not int(typed):
            message = f'PLAYBIND_WORKERS cannot be "{typed}"'
            raise PlaybindError("bad-settings", message, "give it a whole number from 1 to 999, or unset it")
        return int(typed)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(1, min(cores, size // _BYTES_PER_WORKER))


def run_jobs(function: Callable[[Job], Result], jobs: Sequence[Job], workers: int) -> Iterator[Result]:
    """Like `map`, for a pure function."""
    if workers < 2 or not sys.executable or getattr(sys, "frozen", False):
        return map(function, jobs)
    from playbind.compile.processes import map_in_workers

    return map_in_workers(function, jobs, workers)
