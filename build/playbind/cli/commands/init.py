"""`playbind init`."""

from pathlib import Path

import click

from playbind.author.editing.new import init
from playbind.base.publish import publish
from playbind.base.settings_file import load_settings
from playbind.cli.options import json_option, output_format
from playbind.cli.printing import print_json, printable


@click.command("init")
@json_option
@click.pass_context
def command(ctx: click.Context) -> None:
    """Start a project in this folder, with a small playbook that builds.

    Where content/ or dist/ is taken, or ignored by git, other folders are picked and recorded in
    playbind.toml. Nothing is overwritten.
    """
    root = ctx.find_root().params["root"] or Path.cwd()
    root.mkdir(parents=True, exist_ok=True)
    settings, edits = init(load_settings(root))
    written = publish(settings.root, edits).written
    if output_format() == "json":
        print_json({"content": settings.content, "dist": settings.dist, "written": written})
        return
    for path in written:
        click.echo(f"wrote {printable(path)}")
    state = "Ready" if written else "Already set up"
    click.echo(
        f"{state}. Edit {settings.content}/, run `playbind build`, and commit {settings.dist}/ with it."
    )
