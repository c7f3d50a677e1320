"""Worker processes.

The workers are plain child processes, not multiprocessing's. Its spawn runs the caller's script again, and
its fork is unsafe beside threads and leaves orphans that hold the build lock when the parent is killed.
A worker here ends when its pipe closes. Pickles pass only through those pipes, and never reach the disk.
"""

import gc
import pickle
import subprocess
import sys
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from queue import SimpleQueue
from threading import Thread
from typing import Any, TypeVar

Job = TypeVar("Job")
Result = TypeVar("Result")

_JOBS_PER_BATCH = 16
# It imports from where we do. -P keeps the current folder, which may be a stranger's, off its path.
_START = ("-P", "-c", f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import serve; serve()")


def map_in_workers(function: Callable[[Job], Result], jobs: Sequence[Job], workers: int) -> Iterator[Result]:
    """What a worker fails to do is done here, where its error will show."""
    step = max(1, min(_JOBS_PER_BATCH, len(jobs) // (workers * 4)))
    batches = [jobs[start : start + step] for start in range(0, len(jobs), step)]
    answers: list[SimpleQueue[list[Result] | None]] = [SimpleQueue() for _ in batches]
    waiting = deque(zip(batches, answers, strict=True))
    threads = [Thread(target=_drive, args=(function, waiting), daemon=True) for _ in batches[:workers]]
    for thread in threads:
        thread.start()
    try:
        for batch, answer in zip(batches, answers, strict=True):
            yield from answer.get() or map(function, batch)
    finally:
        waiting.clear()
        for thread in threads:
            thread.join()


def _drive(function: Callable[[Any], Any], waiting: deque[tuple[Any, SimpleQueue[Any]]]) -> None:
    """Feed one worker until no batch is left. Every batch taken gets an answer, if only None."""
    worker = None
    with suppress(OSError):
        pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        worker = subprocess.Popen([sys.executable, *_START, *sys.path], stderr=subprocess.DEVNULL, **pipes)
    with suppress(IndexError):
        while True:
            batch, answer = waiting.popleft()
            results = None
            try:
                if worker and worker.stdin and worker.stdout:
                    pickle.dump((function, batch), worker.stdin)
                    worker.stdin.flush()
                    results = pickle.load(worker.stdout)
            except Exception:
                _end(worker)
                worker = None
            finally:
                answer.put(results)
    _end(worker)


def _end(worker: "subprocess.Popen[Any] | None") -> None:
    if worker:
        with suppress(OSError), worker:
            worker.kill()


def serve() -> None:
    """A worker's life."""
    gc.set_threshold(50_000)  # a parse makes many objects, and few cycles
    requests, replies, sys.stdout = sys.stdin.buffer, sys.stdout.buffer, sys.stderr
    with suppress(EOFError):
        while True:
            function, batch = pickle.load(requests)
            pickle.dump([function(job) for job in batch], replies)
            replies.flush()
