"""`playbind watch`."""

import time
from contextlib import closing, suppress
from pathlib import Path

import click

from playbind.api import watch
from playbind.cli.options import current_settings, json_option, output_format
from playbind.cli.printing import (
    built_size,
    counted,
    print_diagnostics,
    print_json_line,
    printable,
    progress_bar,
)
from playbind.compile.watch import BundleChange, Rebuild

_MOST_NAMED = 6


@click.command("watch")
@click.option("--poll", is_flag=True, help="Poll for changes, as a network or container drive needs.")
@json_option
def command(poll: bool) -> None:
    """Build now, and again on every save, until Ctrl-C.

    After an error the last good bundles stay in place. With --json, each build is one line of JSON.
    """
    settings = current_settings()
    rebuilds = watch(settings.root, poll=poll, progress=progress_bar())
    watched = f"{settings.content}/" + " and the scopes" * bool(settings.scopes)
    click.echo(f"Watching {printable(watched)}. Press Ctrl-C to stop.", err=True)
    with suppress(KeyboardInterrupt), closing(rebuilds):
        for rebuild in rebuilds:
            if output_format() == "json":
                print_json_line(_as_json(rebuild))
            else:
                print_rebuild(rebuild, settings.root)


def print_rebuild(rebuild: Rebuild, root: Path, *, err: bool = False) -> None:
    """The diagnostics, then one line, which `err` sends to stderr too."""
    print_diagnostics(rebuild.report.diagnostics, root)
    click.echo(f"{time.strftime('%H:%M:%S')} {_summary(rebuild)}", err=err)


def _summary(rebuild: Rebuild) -> str:
    report, took = rebuild.report, f"in {rebuild.seconds * 1000:,.0f} ms"
    if not report.ok:
        errors = sum(found.severity == "error" for found in report.diagnostics)
        return f"Not built: {counted(errors, 'error')}. The bundles stay as they were."
    if rebuild.first:
        return f"Built {built_size(report)} {took}."
    if not rebuild.changes:
        return f"Rebuilt {took}: no bundle changed."
    largest = sorted(rebuild.changes, key=lambda change: -abs((change.after or 0) - (change.before or 0)))
    named = ", ".join(map(_describe, largest[:_MOST_NAMED]))
    rest = f" and {len(largest) - _MOST_NAMED:,} more" if len(largest) > _MOST_NAMED else ""
    return f"Rebuilt {took}: {named}{rest} (estimated tokens)."


def _describe(change: BundleChange) -> str:
    name = change.name if change.kind in ("activity", "always") else f"{change.kind} {change.name}"
    state = " (new)" if change.before is None else " (removed)" if change.after is None else ""
    return f"{name}{state} {(change.after or 0) - (change.before or 0):+,}"


def _as_json(rebuild: Rebuild) -> dict[str, object]:
    return {
        "ok": rebuild.report.ok,
        "diagnostics": [found.as_json() for found in rebuild.report.diagnostics],
        "changes": [change._asdict() for change in rebuild.changes],
        "written": rebuild.report.written,
        "removed": rebuild.report.removed,
    }
