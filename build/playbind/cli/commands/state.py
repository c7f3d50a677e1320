"""`playbind state`."""

import click

from playbind.base.paths import STATE_FOLDER
from playbind.base.state import displaced_databases, tracks_state, untrusted_databases
from playbind.base.store.adopt import adopt, discard, set_aside_note
from playbind.cli.options import current_settings, json_option, output_format
from playbind.cli.printing import print_json


@click.group("state")
def command() -> None:
    """Adopt or discard local state that came from elsewhere."""


@command.command("adopt")
@json_option
def adopt_command() -> None:
    """Use the tasks, runs and conversations in .playbind/.

    Do this only if they are yours: a started task holds commands that `task verify` will run.
    """
    root = current_settings().root
    databases = displaced_databases(root)
    set_aside = adopt(root, databases) if databases else []
    unused = [f"{STATE_FOLDER}/{file.name}" for file in set_aside]
    notes = list(map(set_aside_note, set_aside))
    if databases and tracks_state(root):
        notes.append(f"git tracks this state. Stop that with `git rm -r --cached {STATE_FOLDER}`.")
    _report("adopted", [database.file.name for database in databases], notes, set_aside=unused)


@command.command("discard")
@json_option
def discard_command() -> None:
    """Delete the state that playbind does not trust. Your own stays."""
    databases = untrusted_databases(current_settings().root)
    discard(databases)
    _report("discarded", [database.file.name for database in databases], [])


def _report(verb: str, names: list[str], notes: list[str], **more: object) -> None:
    files = [f"{STATE_FOLDER}/{name}" for name in names]
    if output_format() == "json":
        print_json({verb: files, **more})
        return
    lines = [f"{verb.capitalize()} {file}." for file in files] or ["There is no state from elsewhere."]
    click.echo("\n".join(lines + notes))
