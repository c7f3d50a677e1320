"""`playbind new`."""

import click

from playbind.author.editing.new import new
from playbind.base.publish import publish
from playbind.base.vocabulary import ENTRY_FOLDERS, KINDS
from playbind.cli.options import current_settings, json_option, output_format
from playbind.cli.printing import print_json, printable


@click.command("new")
@click.argument("kind", metavar="KIND", type=click.Choice(KINDS, case_sensitive=False))
@click.argument("name")
@click.option(
    "--description", default="", metavar="TEXT", help="When to use it. Agents choose activities by this."
)
@json_option
def command(kind: str, name: str, description: str) -> None:
    """Start a document from a template. Nothing is overwritten.

    KIND is rule, product, architecture, tool, memory, note, activity, task or workflow. NAME may hold
    folders, as in languages/rust.
    """
    settings = current_settings()
    id, path, edits = new(settings, kind, name, description)
    publish(settings.root, edits)
    if output_format() == "json":
        print_json({"id": id, "path": path})
        return
    wiring = (
        "" if kind in ENTRY_FOLDERS else " add `always: true` or `enforce` or require it from an activity,"
    )
    for written in edits.files:
        click.echo(printable(f"wrote {written}"))
    click.echo(printable(f"Fill it in,{wiring} and run `playbind build`."))
