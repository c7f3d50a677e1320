"""The `--path` option, which every command reads in the same way."""

from collections.abc import Callable

import click

from playbind.cli.options import Command


def path_option(help: str) -> Callable[[Command], Command]:
    """Passes `paths`."""
    kind = click.Path(readable=False)  # for shell completion: the file need not exist
    return click.option(
        "--path", "paths", multiple=True, metavar="PATH", type=kind, help=f"{help} May be repeated."
    )
