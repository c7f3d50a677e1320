"""For the commands that answer from the playbook as it is now."""

from pathlib import Path

import click

from playbind.base.diagnostics import Place, PlaybindError, warning
from playbind.base.state import untrusted_state
from playbind.cli.printing import print_diagnostics
from playbind.current import Current, current_build, find_project
from playbind.deliver.playbook import Playbook

_STAND_INS = "the playbook has mistakes, so this answer has the last good version of what is broken"


def project_root() -> Path:
    """Unlike `current_settings`, it does not mind a mistake in the settings."""
    ctx = click.get_current_context()
    named = ctx.find_root().params.get("root")
    root = ctx.meta["root"] = Path(named).resolve() if named else find_project(Path.cwd())
    if not root.is_dir():
        raise PlaybindError("no-project", f'there is no folder "{named}"', "name the project's root folder")
    return root


def require_build(*, personal: bool = True) -> Current:
    """It also tells the user what is wrong with the sources."""
    root = project_root()
    current = current_build(root, personal=personal)
    if not current:
        remedy = "run `playbind init` or `playbind import`, or name the project with `playbind -C DIR`"
        raise PlaybindError("no-dist", f"there are no rules and no bundles in {root}", remedy)
    diagnostics = list(current.problems)
    if diagnostics:
        remedy = "fix them; a document that was never good may be left out until then"
        diagnostics.append(warning("last-good", Place(""), _STAND_INS, remedy))
    untrusted = untrusted_state(root)
    if untrusted:
        diagnostics.append(untrusted)
    print_diagnostics(diagnostics, root)
    return current


def current_playbook(store: str | None = None, *, personal: bool = True) -> Playbook:
    return require_build(personal=personal).playbook(store)
