"""`playbind check`."""

import click

from playbind.api import check
from playbind.cli.options import current_settings, diagnostic_options
from playbind.cli.printing import built_size, finish, progress_bar


@click.command("check")
@click.option("--schemas", is_flag=True, help="Also validate every file against its JSON Schema.")
@diagnostic_options
def command(schemas: bool, strict: bool) -> None:
    """Fail if a bundle or an exported file is out of date.

    It builds everything again in memory, without the cache, and writes nothing.
    """
    settings = current_settings()
    report = check(settings.root, strict=strict, schemas=schemas, progress=progress_bar())
    sizes = built_size(report, ", ")
    summary = "The content builds" if settings.auto_build else f"{settings.dist}/ is up to date"
    finish(report, settings.root, f"{summary}: {sizes}.")
