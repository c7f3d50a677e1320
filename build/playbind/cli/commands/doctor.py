"""`playbind doctor`."""

from pathlib import Path

import click

from playbind.adopt.connect import find_server
from playbind.base.vocabulary import AGENT_TOOLS
from playbind.cli.health import check_up
from playbind.cli.options import json_option, output_format
from playbind.cli.printing import print_diagnostics
from playbind.compile.report import Report
from playbind.current import find_project
from playbind.tools import load_tool


@click.command("doctor")
@click.argument("names", nargs=-1, type=click.Choice(AGENT_TOOLS, case_sensitive=False))
@click.option(
    "--command", "launcher", metavar="TEXT", help="What runs playbind, if you gave that to `connect`."
)
@click.option("--no-check", is_flag=True, help="Do not start the server to see whether it answers.")
@json_option
@click.pass_context
def command(ctx: click.Context, names: tuple[str, ...], launcher: str | None, no_check: bool) -> None:
    """Say whether each agent tool would get its rules and checks if you started it in this folder.

    It lists the files that the tool would load, says whether its hooks are installed, enabled and have run,
    and starts the server. It exits with 1 if a connected tool would miss a rule or a check.
    """
    given = ctx.find_root().params["root"]
    root = given.resolve() if given else find_project(Path.cwd())
    tools = [load_tool(name) for name in dict.fromkeys(names or AGENT_TOOLS)]
    checkup = check_up(root, tools, find_server(root, launcher), start_server=not no_check)
    report = Report(tuple(checkup.diagnostics))
    if output_format() != "json":
        click.echo("\n".join(checkup.lines))
    print_diagnostics(report.diagnostics, root, output_format(), tools=checkup.tools)
    if not report.ok:
        ctx.exit(1)
