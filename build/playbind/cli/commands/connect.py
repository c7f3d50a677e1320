"""`playbind connect`."""

from dataclasses import replace

import click

from playbind.adopt.check_connection import check_connection
from playbind.adopt.connect import connect, find_server
from playbind.base.vocabulary import AGENT_TOOLS, TOKEN_VARIABLE
from playbind.cli.options import current_settings, json_option
from playbind.cli.printing import changed_files, finish
from playbind.tools import load_tool
from playbind.tools.settings import ENFORCE, VERIFY

_NAMES = click.Choice(AGENT_TOOLS, case_sensitive=False)


@click.command("connect")
@click.argument("names", nargs=-1, required=True, type=_NAMES)
@click.option(
    "--enforce/--no-enforce",
    default=None,
    help="Add (or remove) hooks that deliver the rules even if the model does not ask.",
)
@click.option(
    "--verify", is_flag=True, help="Add those hooks, and verify a started task when the agent stops."
)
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
    url: str | None,
    no_token: bool,
    launcher: str | None,
    no_check: bool,
    dry_run: bool,
) -> None:
    """Point agent tools at the MCP server, in this project's own settings.

    This writes each tool's settings and a few lines in its entry file, and keeps everything else in those
    files. Then it starts the server once, to see whether it answers. `playbind disconnect` undoes it.
    """
    if no_token and url is None:
        raise click.UsageError("--no-token needs --url.")
    if verify and enforce is False:
        raise click.UsageError("--verify cannot be used with --no-enforce.")
    settings = current_settings()
    tools = [load_tool(name) for name in dict.fromkeys(names)]
    flags = (ENFORCE, VERIFY) if verify else {True: (ENFORCE,), False: (), None: None}[enforce]
    server = find_server(settings.root, launcher, url, token=not no_token)._replace(hook_flags=flags)
    report = connect(settings, tools, server, dry_run=dry_run)
    lines = changed_files(report, dry_run=dry_run)
    steps = [f"Set {TOKEN_VARIABLE} where the agent tool starts."] if url and not no_token else []
    steps += [tool.next_step for tool in tools]
    steps += [tool.next_step_for_hooks for tool in tools if flags != () and tool.next_step_for_hooks]
    lines, steps = (lines, [] if dry_run else steps) if lines else (["Already connected."], [])
    answered: list[str] = []
    # These two warnings already say that it cannot start.
    hopeless = any(found.code == "command-not-found" for found in report.diagnostics)
    if not (dry_run or no_check or url or hopeless):
        answered, warnings = check_connection(settings.root, tools, server)
        report = replace(report, diagnostics=(*report.diagnostics, *warnings))
        lines += [f"The server for {', '.join(answered)} started and answered."] if answered else []
    fields = {"written": report.written, "removed": report.removed, "answered": answered, "dry_run": dry_run}
    finish(report, settings.root, "\n".join([*lines, *steps]), **fields)
