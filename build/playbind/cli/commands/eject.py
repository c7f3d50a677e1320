"""`playbind eject`."""

import click

from playbind.adopt.eject import eject
from playbind.cli.options import current_settings, json_option
from playbind.cli.printing import finish_edits


@click.command("eject")
@click.option("--dry-run", is_flag=True, help="Say what would change, and write nothing.")
@json_option
def command(dry_run: bool) -> None:
    """Stop using playbind, and keep your instructions as the agent tools' own plain files.

    The exported files lose their marks, and gain the text that only hooks would send. The hooks, the
    server, the bundles and playbind's settings go. The Markdown sources stay, for you to delete.
    """
    settings = current_settings()
    report, checks, documents, sources = eject(settings, dry_run=dry_run)
    notes = [f"Nothing will check {check.kind} of {check.source}:{check.line}." for check in checks]
    notes += [f"No agent tool has a file for {source}." for source in documents]
    notes.append(f"The sources stay. Delete {', '.join(sources)} when you no longer need them.")
    lost_checks = [{"rule": check.rule, "kind": check.kind} for check in checks]
    fields = {"lost_checks": lost_checks, "lost_documents": documents, "sources": sources}
    finish_edits(report, settings.root, "No file needed to change.", notes, dry_run=dry_run, **fields)
