"""`playbind hook`. The program answers the usual forms of this command before it loads click."""

import sys

import click

from playbind.base.vocabulary import AGENT_TOOLS
from playbind.serve.hooks.answer import answer_hook
from playbind.tools.settings import ENFORCE, USER, VERIFY


@click.command("hook")
@click.argument("tool", type=click.Choice(AGENT_TOOLS))
@click.option("--enforce", is_flag=True, help="Deliver rules, apply checks, and keep a task to its scope.")
@click.option("--verify", is_flag=True, help="Do that, and verify a started task when the agent stops.")
@click.option("--user", is_flag=True, help="Mark the hook as a person's own, which the project may have too.")
@click.pass_context
def command(ctx: click.Context, tool: str, enforce: bool, verify: bool, user: bool) -> None:
    """Answer an agent tool's hook. `connect` sets this up.

    The tool's event comes on standard input, as JSON. With no option, the hook only tells the server
    which conversation is calling. If it fails, it still exits with 0, and the work goes on.
    """
    root = ctx.find_root().params["root"]
    flags = [ENFORCE] * enforce + [VERIFY] * verify + [USER] * user
    click.echo(answer_hook(tool, sys.stdin.buffer.read(), root, flags), nl=False)
