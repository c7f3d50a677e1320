"""`playbind disconnect`."""

import click

from playbind.adopt.connect import disconnect
from playbind.base.vocabulary import AGENT_TOOLS
from playbind.cli.options import current_settings, json_option
from playbind.cli.printing import changed_files, finish
from playbind.tools import load_tool


@click.command("disconnect")
@click.argument("names", nargs=-1, required=True, type=click.Choice(AGENT_TOOLS, case_sensitive=False))
@click.option("--dry-run", is_flag=True, help="Say what would change, and write nothing.")
@json_option
def command(names: tuple[str, ...], dry_run: bool) -> None:
    """Take out of agent tools' settings what `connect` added, and keep everything else.

    A file that then holds nothing is deleted.
    """
    settings = current_settings()
    report = disconnect(settings, [load_tool(name) for name in dict.fromkeys(names)], dry_run=dry_run)
    lines = changed_files(report, dry_run=dry_run)
    if lines and not dry_run:
        tools = " ".join(dict.fromkeys(names))
        lines.append(f"To give the same instructions as plain files, run `playbind export {tools}`.")
    summary = "\n".join(lines) or "Not connected."
    finish(report, settings.root, summary, written=report.written, removed=report.removed, dry_run=dry_run)
