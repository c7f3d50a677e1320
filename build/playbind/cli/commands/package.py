"""`playbind package`."""

import click

from playbind.cli.editing import finish_interrupted
from playbind.cli.options import format_option, json_option, output_format
from playbind.cli.package_report import carry_out
from playbind.cli.printing import print_diagnostics, printable
from playbind.cli.sources import current_workspace
from playbind.config.packages import public_url
from playbind.diagnostics import Place, warning
from playbind.packages import commands
from playbind.packages.commands import Standing

_dry_run = click.option("--dry-run", is_flag=True, help="Show what would change, and write nothing.")
_format = format_option("markdown", help="How to print the result; markdown suits a pull request.")


@click.group("package")
def command() -> None:
    """Use rules that another git repository shares.

    A package's files are copied into the content folder, and playbind.lock records them. Commit both. A build
    then needs no network.
    """


@command.command()
@click.argument("name")
@click.argument("url")
@click.option("--ref", help="A tag, a branch or a commit. By default, the repository's default branch.")
@click.option("--path", metavar="FOLDER", help="The folder in the repository that holds the rules.")
@click.option("--take", multiple=True, metavar="ID", help="Take only this id or glob. May be repeated.")
@click.option("--skip", multiple=True, metavar="ID", help="Leave out this id or glob. May be repeated.")
@_dry_run
@_format
def add(
    name: str,
    url: str,
    ref: str | None,
    path: str | None,
    take: tuple[str, ...],
    skip: tuple[str, ...],
    dry_run: bool,
) -> None:
    """Copy the rules at URL into this project, as the package NAME.

    URL is anything that git can clone. The repository may hold playbind documents, or plain skills or rules.
    """
    identity = f"package add {name} {public_url(url)} {ref} {path} {take} {skip}"
    if not dry_run and finish_interrupted(identity):
        return
    given = {"ref": ref, "path": path, "take": list(take), "skip": list(skip)}
    plan = commands.add(
        current_workspace(), name, {"git": url} | {key: value for key, value in given.items() if value}
    )
    message, remedy = (
        "the credential in this URL is not saved",
        "for updates, give it to a git credential helper",
    )
    notes = [warning("secret", Place(""), message, remedy)] if public_url(url) != url else []
    carry_out(plan, identity, dry_run=dry_run, notes=notes)


@command.command()
@click.argument("names", metavar="[NAME]...", nargs=-1)
@click.option("--ref", help="Move the package to this tag, branch or commit.")
@click.option("--locked", is_flag=True, help="Stay at the locked commit, and only copy the files again.")
@click.option("--allow-moved-tag", is_flag=True, help="Follow a tag that now points at another commit.")
@_dry_run
@_format
def update(
    names: tuple[str, ...], ref: str | None, locked: bool, allow_moved_tag: bool, dry_run: bool
) -> None:
    """Fetch packages again, and show what changes for agents.

    With no NAME, it updates every package. If the project would not build, nothing is changed.
    """
    if ref is not None and (len(names) != 1 or locked):
        raise click.UsageError("--ref needs the NAME of one package, and does not go with --locked.")
    identity = f"package update {names} {ref} {locked}"
    if not dry_run and finish_interrupted(identity):
        return
    plan = commands.update(
        current_workspace(), names, ref=ref, locked=locked, allow_moved_tag=allow_moved_tag
    )
    carry_out(plan, identity, dry_run=dry_run)


@command.command()
@click.argument("names", metavar="[NAME]...", nargs=-1)
@json_option
def outdated(names: tuple[str, ...]) -> None:
    """Show which packages have newer commits or tags. Nothing is changed."""
    workspace = current_workspace()
    standings, errors = commands.outdated(workspace, names)
    print_diagnostics(
        errors, workspace.files.root, output_format(), packages=[standing._asdict() for standing in standings]
    )
    if output_format() != "json" and (standings or not errors):
        click.echo(
            "\n".join(printable(_standing(standing)) for standing in standings)
            or "This project has no packages."
        )
    if errors:
        raise click.exceptions.Exit(2)


@command.command()
@click.argument("name")
@_dry_run
@_format
def remove(name: str, dry_run: bool) -> None:
    """Remove a package.

    This takes NAME out of the settings and the lock, and deletes its copy.
    """
    identity = f"package remove {name}"
    if not dry_run and finish_interrupted(identity):
        return
    carry_out(commands.remove(current_workspace(), name), identity, dry_run=dry_run)


def _standing(standing: Standing) -> str:
    commits, update = (
        f"{(standing.locked or '')[:12]} -> {standing.latest[:12]}",
        f"playbind package update {standing.name}",
    )
    said = {
        "current": f"{standing.ref} has not changed." if standing.newer_tag else "up to date.",
        "outdated": f"{standing.ref or 'the default branch'} has moved ({commits}). Run `{update}`.",
        "moved-tag": f"the tag {standing.ref} has moved ({commits}). Ask its publisher why.",
        "not-locked": f"the settings differ from the lock. Run `{update}`.",
    }[standing.status]
    return f"{standing.name}: {said}" + (
        f" There is a newer tag: `{update} --ref {standing.newer_tag}`." if standing.newer_tag else ""
    )
