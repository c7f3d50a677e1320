"""`playbind preview`."""

from contextlib import suppress
from pathlib import Path

import click

from playbind.author.preview.page import page
from playbind.author.preview.reader import Reader
from playbind.author.preview.server import serve
from playbind.base.diagnostics import JSON_FIELDS
from playbind.base.files import Disk, Edits
from playbind.base.publish import publish
from playbind.cli.options import current_settings, json_option, output_format
from playbind.cli.printing import counted, print_json, printable
from playbind.compile.workspace import Workspace


@click.command("preview")
@click.option(
    "--port", type=click.IntRange(0, 65535), metavar="PORT", help="By default 7529, or any free one."
)
@click.option("--open", "launch", is_flag=True, help="Open the page in your browser.")
@click.option(
    "--poll", is_flag=True, help="Look for saves by polling, as a network or container mount needs."
)
@click.option(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE",
    help="Write one self-contained HTML file, and serve nothing.",
)
@json_option
def command(port: int | None, launch: bool, poll: bool, out: Path | None) -> None:
    """See in a browser what each agent gets. The page follows each save, and builds nothing.

    With --out the file is written even if the content has errors, and then the exit code is 1.
    """
    workspace = Workspace(Disk(current_settings().root), use_cache=True)
    workspace.require_content()
    if out:
        _write(workspace, out, launch)
        return

    with suppress(KeyboardInterrupt), serve(workspace, port) as preview:
        if output_format() == "json":
            print_json({"url": preview.url})
        else:
            click.echo(f"The preview is at {preview.url} and follows each save. Ctrl+C stops it.")
        if launch:
            click.launch(preview.launch_url())
        preview.follow(poll=poll)


def _write(workspace: Workspace, out: Path, launch: bool) -> None:
    if out.suffix.lower() not in (".html", ".htm"):
        raise click.BadParameter("give a name that ends in .html", param_hint="--out")
    snapshot = Reader().read(workspace)
    publish(out.parent.resolve(), Edits({out.name: page(snapshot)}))
    errors = sum(problem["severity"] == "error" for problem in snapshot.index["diagnostics"])
    warnings = len(snapshot.index["diagnostics"]) - errors
    if output_format() == "json":
        problems = [{field: row[field] for field in JSON_FIELDS} for row in snapshot.index["diagnostics"]]
        print_json({"diagnostics": problems, "written": [str(out)]})
    else:
        click.echo(
            printable(
                f"Wrote {out}, which shows {counted(errors, 'error')} and {counted(warnings, 'warning')}."
            )
        )
    if launch:
        click.launch(out.resolve().as_uri())
    if errors:
        raise click.exceptions.Exit(1)
