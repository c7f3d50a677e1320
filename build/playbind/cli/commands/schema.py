"""`playbind schema`."""

import posixpath

import click

from playbind.cli.options import current_settings, json_option
from playbind.cli.printing import finish, printable
from playbind.compile.check import check_schemas, write_schemas


@click.command("schema")
@click.option(
    "--out", default="schema", show_default=True, metavar="DIR", help="A folder, from the project root."
)
@click.option("--check", is_flag=True, help="Write nothing, and fail if the files are stale.")
@json_option
def command(out: str, check: bool) -> None:
    """Write the JSON Schemas of the front matter and of every generated file."""
    settings = current_settings()
    folder = posixpath.normpath(out.replace("\\", "/"))
    report = (check_schemas if check else write_schemas)(settings, folder)
    summary = "\n".join(f"wrote {printable(path)}" for path in report.written)
    finish(report, settings.root, summary or f"{printable(folder)}/ is up to date.", written=report.written)
