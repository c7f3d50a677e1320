"""`playbind connect`."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import click

from playbind.adopt.connect import connect, find_server
from playbind.adopt.user_hooks import set_user_hooks, user_connection
from playbind.base.vocabulary import AGENT_TOOLS, TOKEN_VARIABLE
from playbind.cli.health import check_up
from playbind.cli.options import current_settings, json_option
from playbind.cli.printing import changed_files, finish
from playbind.tools import load_tool
from playbind.tools.adapter import Tool
from playbind.tools.settings import ENFORCE, VERIFY

_NAMES = click.Choice(AGENT_TOOLS, case_sensitive=False)


@click.command("connect")
@click.argument("names", nargs=-1, required=True, type=_NAMES)
@click.option(
    "--enforce/--no-enforce",
    default=None,
    help="Install the hooks, which is the default, or leave them out.",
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
        _connect_user(tools, launcher, dry_run)
        return
    settings = current_settings()
    flags = (ENFORCE, VERIFY) if verify else {True: (ENFORCE,), False: (), None: None}[enforce]
    server = find_server(settings.root, launcher, url, token=not no_token)._replace(hook_flags=flags)
    report = connect(settings, tools, server, dry_run=dry_run)
    lines, health = changed_files(report, dry_run=dry_run) or ["Already connected."], []
    if report.ok and not dry_run:
        checkup = check_up(settings.root, tools, server, start_server=not no_check)
        report = replace(report, diagnostics=(*report.diagnostics, *checkup.as_warnings()))
        lines, health = [*lines, *checkup.lines], checkup.tools
        if report.written:
            lines += [tool.next_step for tool in tools]
        if url and not no_token:
            lines.append(f"Set {TOKEN_VARIABLE} where the agent tool starts.")
    finish(
        report,
        settings.root,
        "\n".join(lines),
        written=report.written,
        removed=report.removed,
        answered=[tool["tool"] for tool in health if tool["server"] == "answered"],
        tools=health,
        dry_run=dry_run,
    )


def _connect_user(tools: Sequence[Tool], launcher: str | None, dry_run: bool) -> None:
    report = set_user_hooks(tools, user_connection(launcher), dry_run=dry_run)
    lines = changed_files(report, dry_run=dry_run) or ["Already connected."]
    lines += [tool.next_step_for_hooks for tool in tools if tool.next_step_for_hooks]
    lines.append("In any repository, `playbind doctor` says what the tool gets there.")
    finish(report, Path.cwd(), "\n".join(lines), written=report.written, removed=(), dry_run=dry_run)
