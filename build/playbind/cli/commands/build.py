"""`playbind build`."""

import click

from playbind.api import build
from playbind.base.text import some_of
from playbind.cli.options import current_settings, diagnostic_options
from playbind.cli.printing import built_size, finish, printable, progress_bar


@click.command("build")
@click.option("--no-cache", is_flag=True, help="Compile everything again, without the cache.")
@diagnostic_options
def command(no_cache: bool, strict: bool) -> None:
    """Compile the Markdown into the JSON bundles that agents are served from.

    A build with any error writes nothing.
    """
    settings = current_settings()
    report = build(settings.root, strict=strict, cache=not no_cache, progress=progress_bar())
    changes = [
        f"{len(paths):,} {verb}"
        for verb, paths in (("written", report.written), ("removed", report.removed))
        if paths
    ]
    summary = f"Built {built_size(report)} into {settings.dist}/: {', '.join(changes) or 'no change'}."
    # Even where dist/ is not committed, these must be.
    exported = [path for path in report.written if not path.startswith(f"{settings.dist}/")]
    if exported:
        summary += f"\nThat includes {printable(some_of(exported))}."
    finish(report, settings.root, summary, written=report.written, removed=report.removed)
