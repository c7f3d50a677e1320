"""`playbind mv`."""

import click

from playbind.author.editing.move import move
from playbind.cli.editing import carry_out, editing_options, finish_interrupted, from_root
from playbind.cli.sources import sound_workspace


@click.command("mv")
@click.argument("old")
@click.argument("new")
@editing_options
def command(old: str, new: str, dry_run: bool) -> None:
    """Rename a document or a folder, with every reference and link to it. Nothing is overwritten.

    OLD and NEW are ids, such as rules/testing or web:testing, or paths. If NEW is a folder that exists, or
    ends with / or :, OLD goes into it.
    """
    identity = f"mv {old} {new}"
    if not dry_run and finish_interrupted(identity):
        return
    workspace = sound_workspace()
    carry_out(move(workspace, *from_root(workspace.settings, old, new)), identity, dry_run=dry_run)
