"""`playbind lint`."""

import gc

import click

from playbind.adopt.discovery import find_unknown
from playbind.author.lint.run import Linter
from playbind.cli.options import diagnostic_options
from playbind.cli.printing import counted, finish
from playbind.cli.sources import current_workspace
from playbind.compile.report import Report


@click.command("lint")
@diagnostic_options
def command(strict: bool) -> None:
    """Find instructions that are stale, repeated or unclear.

    It also reports what `build` would, and changes none of your files. To turn a rule off or make it an
    error, name it under [lint] in the settings. To silence it in one file, write
    <!-- playbind-disable RULE -->.
    """
    gc.set_threshold(500_000)  # nearly all that lint makes stays in use until it exits
    workspace = current_workspace()
    linter = Linter(use_cache=True, find_unknown=find_unknown)
    report = Report(tuple(linter.run(workspace)), strict)
    workspace.record()
    linter.record()
    found = counted(len(report.diagnostics), "warning") if report.diagnostics else "no problems"
    documents = counted(len(workspace.graph.index), "document")
    finish(report, workspace.settings.root, f"Linted {documents}: {found}.")
