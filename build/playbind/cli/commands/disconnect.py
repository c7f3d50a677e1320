"""`playbind disconnect`."""

from pathlib import Path

import click

from playbind.adopt.connect import disconnect, set_user_hooks
from playbind.base.vocabulary import AGENT_TOOLS
from playbind.cli.options import current_settings, json_option
from playbind.cli.printing import finish_edits
from playbind.tools import load_tool


@click.command("disconnect")
@click.argument("names", nargs=-1, required=True, type=click.Choice(AGENT_TOOLS, case_sensitive=False))
@click.option("--user", is_flag=True, help="Take the hooks out of your own settings.")
@click.option("--dry-run", is_flag=True, help="Say what would change, and write nothing.")
@json_option
def command(names: tuple[str, ...], user: bool, dry_run: bool) -> None:
    """Take the hooks and the server out of agent tools' settings, and keep everything else.

    A file that then holds nothing is deleted. The exported files stay, and builds go on updating them.
    """
    tools = [load_tool(name) for name in dict.fromkeys(names)]
    if user:
        root, report = Path.cwd(), set_user_hooks(tools, None, dry_run=dry_run)
    else:
        settings = current_settings()
        root, report = settings.root, disconnect(settings, tools, dry_run=dry_run)
    finish_edits(report, root, "Not connected.", (), dry_run=dry_run)
