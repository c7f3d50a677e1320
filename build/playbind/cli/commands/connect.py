"""`playbind connect`."""

from dataclasses import replace
from pathlib import Path

import click

from playbind.adopt.connect import connect, find_server, set_user_hooks, user_connection
from playbind.base.vocabulary import AGENT_TOOLS, TOKEN_VARIABLE
from playbind.cli.commands.doctor import check_up
from playbind.cli.options import current_settings, json_option
from playbind.cli.printing import finish_edits
from playbind.tools import load_tool
from playbind.tools.events import Json
from playbind.tools.settings import ENFORCE, VERIFY


@click.command("connect")
@click.argument("names", nargs=-1, required=True, type=click.Choice(AGENT_TOOLS, case_sensitive=False))
@click.option(
    "--enforce/--no-enforce", default=None, help="Install the hooks, which is the default, or leave them out."
)
@click.option("--verify", is_flag=True, help="Let the hooks verify a started task when the agent stops.")
@click.option("--user", is_flag=True, help="Put the hooks in your own settings, and change no repository.")
@click.option("--url", metavar="URL", help=f"Use a shared server. Its token is read from {TOKEN_VARIABLE}.")
@click.option("--no-token", is_flag=True, help="The server at --url takes no token.")
@click.option("--command", "launcher", metavar="TEXT", help='What runs playbind, as in "uv run playbind".')
@click.option("--no-check", is_flag=True, help="Do not start the server to see whether it answers.")
@click.option("--dry-run", is_flag=True, help="Say what would change, and write nothing.")
@json_option
def command(
    names: tuple[str, ...],
    enforce: bool | None,
    verify: bool,
    user: bool,
    url: str | None,
    no_token: bool,
    launcher: str | None,
    no_check: bool,
    dry_run: bool,
) -> None:
    """Give agent tools their own instruction files, the hooks and the MCP server.

    This exports each tool's files, lists the tool in the `exports` setting, and adds playbind to the tool's
    settings in this project. Everything else in those files stays. It ends with the report of `doctor`.
    """
    if no_token and url is None:
        raise click.UsageError("--no-token needs --url.")
    if verify and enforce is False:
        raise click.UsageError("--verify cannot be used with --no-enforce.")
    tools = [load_tool(name) for name in dict.fromkeys(names)]
    if user:
        if verify or url or enforce is False:
            raise click.UsageError("--user cannot be used with --verify, --url or --no-enforce.")
        report = set_user_hooks(tools, user_connection(launcher), dry_run=dry_run)
        notes = [tool.next_step_for_hooks for tool in tools if tool.next_step_for_hooks]
        notes.append("In any repository, `playbind doctor` says what the tool gets there.")
        finish_edits(report, Path.cwd(), "Already connected.", notes, dry_run=dry_run)
        return
    settings = current_settings()
    flags = (ENFORCE, VERIFY) if verify else {True: (ENFORCE,), False: (), None: None}[enforce]
    server = find_server(settings.root, launcher, url, token=not no_token)._replace(hook_flags=flags)
    report = connect(settings, tools, server, dry_run=dry_run)
    notes, health = list[str](), list[Json]()
    if report.ok and not dry_run:
        gaps, notes, health = check_up(settings.root, tools, server, start_server=not no_check)
        warnings = (replace(gap, severity="warning") for gap in gaps)
        report = replace(report, diagnostics=(*report.diagnostics, *warnings))
        if report.written:
            notes += [tool.next_step for tool in tools]
        if url and not no_token:
            notes.append(f"Set {TOKEN_VARIABLE} where the agent tool starts.")
    fields = {"answered": [tool["tool"] for tool in health if tool["server"] == "answered"], "tools": health}
    finish_edits(report, settings.root, "Already connected.", notes, dry_run=dry_run, **fields)
