"""`playbind package`."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, replace

import click

from playbind.adopt.packages import commands
from playbind.adopt.packages.commands import Standing
from playbind.adopt.packages.plan import PackagePlan, Summary, summarise, write_plan
from playbind.author.diff import Difference, as_markdown, as_text, compare
from playbind.author.lint.page import Page
from playbind.author.lint.text import hidden_text, secret
from playbind.base.diagnostics import Diagnostic, Place, warning
from playbind.base.settings import public_url
from playbind.base.text import normal_form
from playbind.cli.editing import finish_interrupted
from playbind.cli.options import format_option, json_option, output_format
from playbind.cli.printing import counted, print_diagnostics, printable
from playbind.cli.sources import current_workspace
from playbind.compile.graph import link
from playbind.compile.packages import as_foreign, package_at
from playbind.deliver.moments import code_span
from playbind.format.document import Document, secret_diagnostics
from playbind.format.front_matter.data import FrontMatter

_BEFORE = "the last lock"
_MOST_LISTED = 100  # in Markdown, which must fit in a pull request


def carry_out(plan: PackagePlan, command: str, *, dry_run: bool, notes: Sequence[Diagnostic] = ()) -> None:
    """Exits with 1, and writes nothing, if the project would not build."""
    root, format = plan.start.settings.root, output_format()
    diagnostics = sorted({*plan.diagnostics, *notes, *_safety_warnings(plan)})
    if not plan.ok:
        print_diagnostics(diagnostics, root, format, written=[], removed=[])
        click.echo("Nothing was changed, because the project would not build.", err=True)
        raise click.exceptions.Exit(1)
    summaries, difference = list(summarise(plan)), _difference(plan)
    if not dry_run:
        write_plan(plan, command)
    print_diagnostics(
        diagnostics,
        root,
        format,
        packages=list(map(_as_json, summaries)),
        changes=asdict(difference)["changes"],
        written=list(plan.edits.files),
        removed=plan.edits.removed,
        dry_run=dry_run,
    )
    if format == "markdown":
        lines = _markdown(summaries, difference, diagnostics)
    else:
        lines = _text(plan, summaries, difference, dry_run)
    if format != "json":
        click.echo("\n".join(map(printable, lines)))


def _difference(plan: PackagePlan) -> Difference:
    before = plan.start.workspace
    after = plan.after.graph if plan.after.has_content else link({}, {}, (), plan.start.settings)[0]
    return replace(compare(before.graph if before.has_content else None, after), packages=())


def _safety_warnings(plan: PackagePlan) -> Iterator[Diagnostic]:
    """For every new text, a skill's scripts too, whatever the project's lint settings say."""
    settings = plan.start.settings
    for path, data in plan.edits.files.items():
        name, text = package_at(path, settings), normal_form(data, path)
        if name and isinstance(text, str):
            document = Document(
                id=path, source=path, hash="", front_matter=FrontMatter(), text=text, blocks=(), marks=()
            )
            page = Page(document, settings)
            diagnostics = [*hidden_text(page), *secret(page)]
            if path in plan.after.scan.locked:  # in a document, these fail the build
                diagnostics += secret_diagnostics(document)
            yield from (
                as_foreign(replace(diagnostic, severity="warning", width=0), name)
                for diagnostic in diagnostics
            )


def _as_json(summary: Summary) -> dict[str, object]:
    return summary._asdict() | {
        "notable": [item._asdict() for item in summary.notable],
        "changed_originals": [item._asdict() for item in summary.changed_originals],
    }


def _text(
    plan: PackagePlan, summaries: Sequence[Summary], difference: Difference, dry_run: bool
) -> Iterator[str]:
    if not summaries:
        yield "This project has no packages. Add one with `playbind package add NAME URL`."
        return
    for summary in summaries:
        yield _headline(summary, str)
        yield from (f"  {line}" for line in _details(summary, str))
    if not (plan.edits.files or plan.edits.removed):
        return
    is_restored = all(summary.status in ("restored", "unchanged") for summary in summaries)
    yield from ("", *as_text(difference, "the edited copy" if is_restored else _BEFORE), "")
    if plan.old_errors:
        yield f"The project still has {counted(len(plan.old_errors), 'error')} from before."
    yield (
        "This was a dry run: nothing was written."
        if dry_run
        else "Run `playbind build`, and commit the result."
    )


def _markdown(
    summaries: Sequence[Summary], difference: Difference, diagnostics: Sequence[Diagnostic]
) -> Iterator[str]:
    lines = []
    for summary in summaries:
        lines.append(f"- {_headline(summary, code_span)}")
        lines += [f"  - {line}" for line in _details(summary, code_span)]
    # A reviewer must see these, and would not look in the job's log.
    warnings = []
    for diagnostic in diagnostics:
        place = f"{diagnostic.path}:{diagnostic.line}: " if diagnostic.path else ""
        warnings.append(f"- **warning** {code_span(place + diagnostic.message)}")
    yield from ("### Packages", "")
    for part in (lines, warnings):
        yield from part[:_MOST_LISTED]
        yield from [f"- and {len(part) - _MOST_LISTED:,} more"] if part[_MOST_LISTED:] else []
    used = sum(len(line) for part in (lines, warnings) for line in part[:_MOST_LISTED])
    yield from ("", *as_markdown(difference, _BEFORE, used))


def _headline(summary: Summary, quote: Callable[[str], str]) -> str:
    name, before, after = quote(summary.name), (summary.before or "")[:12], (summary.after or "")[:12]
    if summary.status == "removed":
        return f"{name}: removed."
    if summary.status in ("unchanged", "restored"):
        return f"{name}: {'up to date' if summary.status == 'unchanged' else 'restored'} at {after}."
    commits = f"{before} -> {after}" if before not in ("", after) else after
    source = quote(summary.git) + (f" at {quote(summary.ref)}" if summary.ref else "")
    left_out = f", {summary.left_out:,} left out" if summary.left_out else ""
    documents = counted(summary.documents, "document")
    return f"{name}: {summary.status} from {source} ({commits}), {documents}{left_out}."


def _details(summary: Summary, quote: Callable[[str], str]) -> Iterator[str]:
    for id, reasons in summary.notable:
        yield f"New: {quote(id)} ({quote('; '.join(reasons))})"
    for id, source, ours in summary.changed_originals:
        yield f"{quote(id)} has changed, and {quote(ours)} replaces it: compare with {quote(source)}"
    if summary.not_taken:
        more = (
            f", and {len(summary.not_taken) - _MOST_LISTED:,} more"
            if summary.not_taken[_MOST_LISTED:]
            else ""
        )
        yield f"Not taken: {', '.join(map(quote, summary.not_taken[:_MOST_LISTED]))}{more}"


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
@click.option("--allow-commands", is_flag=True, help="Let `verify` run the commands that its rules require.")
@_dry_run
@_format
def add(
    name: str,
    url: str,
    ref: str | None,
    path: str | None,
    take: tuple[str, ...],
    skip: tuple[str, ...],
    allow_commands: bool,
    dry_run: bool,
) -> None:
    """Copy the rules at URL into this project, as the package NAME.

    URL is anything that git can clone. The repository may hold playbind documents, or plain skills or rules.
    """
    identity = f"package add {name} {public_url(url)} {ref} {path} {take} {skip}"
    if not dry_run and finish_interrupted(identity):
        return
    given = {
        "ref": ref,
        "path": path,
        "take": list(take),
        "skip": list(skip),
        "allow_commands": allow_commands,
    }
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
