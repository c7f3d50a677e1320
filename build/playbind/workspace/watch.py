"""`watch`: build again after every burst of changes."""

import threading
import time
from collections.abc import Generator, Mapping
from contextlib import closing
from dataclasses import dataclass
from typing import NamedTuple

from playbind.diagnostics import Place, PlaybindError, error
from playbind.files.overlay import Observations, observe, still_hold
from playbind.model.vocabulary import ALWAYS_FILE, ENTRY_FOLDERS
from playbind.workspace.build import Exporter, build
from playbind.workspace.cache import Built
from playbind.workspace.changes import USUAL_TIMING, Timing, changes
from playbind.workspace.report import Report
from playbind.workspace.workspace import Workspace


class BundleChange(NamedTuple):
    """A bundle that changed, with its estimated tokens; None where it did not or does not exist."""

    kind: str
    name: str
    before: int | None
    after: int | None


@dataclass(frozen=True)
class Rebuild:
    """`changes` counts from the last good build, so the first good one has none."""

    report: Report
    changes: tuple[BundleChange, ...] = ()
    first: bool = False  # no good build came before it
    seconds: float = 0.0


def watch(
    workspace: Workspace,
    exporter: Exporter,
    *,
    poll: bool = False,
    stop: threading.Event | None = None,
    timing: Timing = USUAL_TIMING,
) -> Generator[Rebuild, None, None]:
    """Builds at the start and after each burst. Broken settings, too, are a report that is not `ok`."""
    last: Mapping[str, Built] | None = None
    export_inputs: Observations = {}  # such as a skill's own files, which are no documents
    with closing(changes(workspace, poll=poll, idle=True, stop=stop, timing=timing)) as looks:
        for changed_sources in looks:
            if not changed_sources and (held := still_hold(workspace.files, export_inputs)) is not None:
                export_inputs = held
                continue
            started = time.perf_counter()
            try:
                report = build(workspace, exporter, refresh=False)
            except PlaybindError as problem:
                report = Report((problem.diagnostic,))
            except OSError as problem:  # such as a folder that went while it was being read
                report = Report((error("system-error", Place(""), str(problem), "save a file to try again"),))
            now, export_inputs = workspace.cache.last_build.outputs, workspace.cache.last_build.exports
            if not report.ok:  # as they are now, or the same failure would be reported at every look
                export_inputs = {
                    call: observe(workspace.files, *call.split(" ", 1)) for call in export_inputs
                }
            changed = _compare(last, now) if report.ok and last is not None else ()
            yield Rebuild(report, changed, last is None, time.perf_counter() - started)
            last = now if report.ok else last


def _compare(before: Mapping[str, Built], after: Mapping[str, Built]) -> tuple[BundleChange, ...]:
    kinds = {folder: kind for kind, folder in ENTRY_FOLDERS.items()}
    found = []
    for path in sorted(before.keys() | after.keys()):
        old, new = before.get(path), after.get(path)
        folder, _, file = path.rpartition("/")
        if (folder or path == ALWAYS_FILE) and (old and old.digest) != (new and new.digest):
            tokens = (sum(built.tokens) if built else None for built in (old, new))
            found.append(BundleChange(kinds.get(folder, "always"), file.removesuffix(".json"), *tokens))
    return tuple(found)
