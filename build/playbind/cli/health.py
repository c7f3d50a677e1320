"""The report with which `doctor` and `connect` end."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from playbind.adopt.doctor import Doctor, Health, named
from playbind.base.diagnostics import Diagnostic
from playbind.base.settings import Settings
from playbind.cli.printing import counted, printable
from playbind.current import current_build
from playbind.serve.hooks.sessions import last_run
from playbind.tools.adapter import Tool
from playbind.tools.settings import Connection

_HOOKS = {
    "none": "not installed",
    "off": "installed, but they will not run",
    "project": "in the project's settings",
    "user": "in your own settings",
}
_UNITS = (("day", 86400), ("hour", 3600), ("minute", 60))


class Checkup(NamedTuple):
    diagnostics: list[Diagnostic]
    lines: list[str]
    tools: list[dict[str, Any]]  # for --json

    def as_warnings(self) -> list[Diagnostic]:
        return [replace(diagnostic, severity="warning") for diagnostic in self.diagnostics]


def check_up(root: Path, tools: Sequence[Tool], server: Connection, *, start_server: bool) -> Checkup:
    here = Path.cwd().resolve()
    folder = "/".join(here.relative_to(root).parts) if here.is_relative_to(root) else ""
    build = current_build(root)
    if build:
        doctor = Doctor(build.settings, folder, build.read, server)
    else:
        doctor = Doctor(Settings(root), folder, None, server)
    checkup = Checkup(list(build.problems) if build else [], [], [])
    for tool in tools:
        health, ran_at = doctor.examine(tool, start_server=start_server), last_run(root, tool.name)
        checkup.diagnostics.extend(health.gaps)
        checkup.lines.extend(map(printable, _lines(tool, health, ran_at)))
        gaps = [gap.code for gap in health.gaps]
        checkup.tools.append({**vars(health), "gaps": gaps, "hooks_last_ran": ran_at})
    return checkup


def _lines(tool: Tool, health: Health, ran_at: float | None) -> Iterator[str]:
    yield tool.name if health.connected else f"{tool.name} (not connected)"
    yield f"  loads   {', '.join(health.files) or 'no file at the start'}"
    if not health.connected:
        return
    hooks = _HOOKS[health.hooks]
    if health.hooks in ("none", "off"):
        yield f"  hooks   {hooks}"
    elif ran_at is None:
        yield f"  hooks   {hooks}; they have not run here yet. {tool.next_step_for_hooks}".rstrip()
    else:
        yield f"  hooks   {hooks}; they last ran {_ago(time.time() - ran_at)}"
    if health.rules_not_in_files and health.hooks in ("project", "user"):
        rules = named(health.rules_not_in_files)
        yield f"          only they bring {rules}; if the export is stale, run `playbind export`"
    yield f"  server  {health.server}"


def _ago(seconds: float) -> str:
    for unit, length in _UNITS:
        if seconds >= length:
            return f"{counted(int(seconds // length), unit)} ago"
    return "just now"
