"""What the commands that edit documents share: their arguments, publishing, and the list of what changed."""

from collections.abc import Iterable
from pathlib import Path

import click

from playbind.author.editing.revision import Proven
from playbind.base.diagnostics import Place, PlaybindError
from playbind.base.publish import build_lock, publish_resumably, resume
from playbind.base.settings import Settings
from playbind.base.vocabulary import SCOPE_FOLDER
from playbind.cli.options import Command, current_settings, json_option, output_format
from playbind.cli.printing import print_json, printable


def editing_options(command: Command) -> Command:
    summary = "Show what would change, and change nothing."
    return click.option("--dry-run", is_flag=True, help=summary)(json_option(command))


def from_root(settings: Settings, *typed: str) -> list[str]:
    """Ids stay as they are. If the first is a file as the shell sees it, all become paths from the root."""

    def convert(argument: str) -> str:
        path = Path(argument)
        real = path.resolve() if path.name in ("", "..") else path.parent.resolve() / path.name
        if not real.is_relative_to(settings.root) or (":" in argument and not path.is_absolute()):
            return argument
        return real.relative_to(settings.root).as_posix() + "/" * argument.endswith(("/", "\\"))

    here = Path.cwd().resolve()
    among_documents = here.is_relative_to(settings.content_folder) or SCOPE_FOLDER in here.parts
    as_shell = among_documents and Path(typed[0]).exists()
    return [convert(argument) if as_shell or Path(argument).is_absolute() else argument for argument in typed]


def finish_interrupted(command: str) -> bool:
    """Whether an earlier run of this command was cut short. If so, it is now finished and reported."""
    root = current_settings().root
    resumed = resume(root, command)
    if resumed is None:
        return False
    if resumed.conflict:
        message = f"this command was interrupted, and cannot be finished since {resumed.conflict} has changed"
        remedy = "no text was lost; see what is half done with `git status`, and undo that or run it again"
        raise PlaybindError("file-changed", message, remedy, Place(resumed.conflict, width=0))
    if output_format() == "json":
        print_json({"resumed": True, "written": list(resumed.edits.files), "removed": resumed.edits.removed})
    else:
        click.echo("Finished what an interrupted run of this command had begun. Run `playbind build`.")
    return True


def carry_out(
    proven: Proven, command: str, *, dry_run: bool, lines: Iterable[str] = (), **fields: object
) -> None:
    """Publishes the edits, and says what changed. `lines` are added to the text, and `fields` to the JSON."""
    if not dry_run:
        with build_lock(proven.after.settings.root):
            publish_resumably(proven.after.settings.root, proven.edits, command)
    moved, created = dict(proven.revision.moves), list(proven.revision.created)
    changed = sorted(set(proven.edits.files) - {*moved.values(), *created})
    if output_format() == "json":
        paths = {"moved": moved, "created": created, "changed": changed}
        print_json({"dry_run": dry_run, **paths, "notes": proven.notes, **fields})
        return
    move, write, change = "moved", "wrote", "changed"
    if dry_run:
        move, write, change = "would move", "would write", "would change"
    said = [f"{move} {old} to {new}" for old, new in moved.items()]
    said += [f"{write} {path}" for path in created]
    said += [f"{change} {path}" for path in changed]
    for line in (*said, *proven.notes, *lines):
        click.echo(printable(line))
    if not dry_run:
        click.echo("Run `playbind build` to bring the bundles up to date.")
