"""`playbind hook`. The program answers the usual forms of this command before it loads click."""

import sys

import click

from playbind.base.vocabulary import AGENT_TOOLS
from playbind.serve.hooks.answer import answer_hook
from playbind.tools.settings import ENFORCE, VERIFY


@click.command("hook")
@click.argument("tool", type=click.Choice(AGENT_TOOLS))
@click.option(
    "--enforce",
    is_flag=True,
    help="Deliver rules without waiting for the model to ask, and refuse edits outside a task's scope.",
)
@click.option("--verify", is_flag=True, help="Do that, and verify a started task when the agent stops.")
@click.pass_context
def command(ctx: click.Context, tool: str, enforce: bool, verify: bool) -> None:
    """Answer an agent tool's hook. `connect` sets this up.

    The tool's event comes on standard input, as JSON. The hook tells the server which conversation is
    calling. If it fails, it still exits with 0, so that the agent's work goes on.
    """
    root = ctx.find_root().params["root"]
    flags = [ENFORCE] * enforce + [VERIFY] * verify
    click.echo(answer_hook(tool, sys.stdin.buffer.read(), root, flags), nl=False)
