"""`playbind why`."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict

import click

from playbind.author.why import Link, Reason, find_document, find_entry, why
from playbind.base.state import personal_folder
from playbind.base.text import table
from playbind.base.vocabulary import AGENT_TOOLS, ENTRY_FOLDERS
from playbind.cli.bundles import project_root
from playbind.cli.options import complete_names, json_option, moment_options, output_format, path_option
from playbind.cli.printing import counted, exit_on_errors, print_json, printable
from playbind.cli.sources import current_workspace
from playbind.compile.order import context_of, writable_globs
from playbind.compile.private import PrivateBuilder
from playbind.compile.workspace import Workspace
from playbind.current import has_markdown
from playbind.deliver.moments import describe_moment
from playbind.deliver.paths import also_from_here, read_paths, read_writable

_CAUSES = {
    "paths": "no --path brings it in",
    "tool": "it is for other tools",
    "moment": "its moment has not come",
}


@click.command("why")
@click.argument("activity", metavar="[ACTIVITY]", shell_complete=complete_names(*ENTRY_FOLDERS))
@click.argument("id", metavar="ID", required=False)
@path_option("Answer for a call that names this file, folder or glob.")
@moment_options
@click.option(
    "--tool", type=click.Choice(AGENT_TOOLS, case_sensitive=False), help="Answer for this agent tool."
)
@json_option
def command(
    activity: str, id: str | None, paths: tuple[str, ...], tool: str | None, **moment: str | None
) -> None:
    """Show the chain that brings the document ID into ACTIVITY, and what it costs.

    ACTIVITY may also be a task or a workflow. Leave it out to ask about a call that names only paths. ID may
    be the path of a file.
    """
    workspace = _workspace()
    graph, settings = workspace.graph, workspace.settings
    entry = find_entry(graph, activity) if id else None
    typed, on_demand = also_from_here(settings.root, paths), settings.scoped_rules == "on-demand"
    context = context_of(graph, entry)._replace(tool=tool)
    if paths:
        context = context._replace(paths=read_paths(settings.root, typed, on_demand=on_demand))
    if entry and entry.kind == "task":  # as `pack` reads them
        writable = read_writable(settings.root, writable_globs(entry))
        named = context.paths if paths else None
        context = context._replace(paths=writable.union(named) if on_demand else None)
    reason = why(workspace.bundler, entry, find_document(graph, id or activity), context.at(**moment))
    if output_format() == "json":
        print_json(asdict(reason))
    else:
        click.echo("\n".join(map(printable, (*_lines(reason), *_origin(reason)))))


def _workspace() -> Workspace:
    """With a person's own rules, as `get` has them."""
    own_rules, team = personal_folder(), current_workspace()
    root = project_root()
    is_playbook = has_markdown(root, had_build=False)
    if is_playbook or not own_rules:
        exit_on_errors(team.graph_diagnostics, team.settings.root)
        if not own_rules and not team.scan.personal.files:
            return team
    return PrivateBuilder(root, "current", None, is_playbook).workspace(own_rules)


def _lines(reason: Reason) -> Iterator[str]:
    name = reason.name or "a call with no activity"
    if not reason.included:
        yield f"{reason.id} is not in {name}: nothing there requires it."
        return
    if reason.chain:
        verb = "can come with" if reason.left_out_by else "is in"
        yield from (f"{reason.id} {verb} {name} because", *_rows(reason.chain))
    else:
        yield f"{reason.id} is the {reason.kind} itself."
    if reason.other_links:
        yield from ("and also because", *_rows(reason.other_links))
    total, budget = reason.bundle_estimated_tokens, f" (budget {reason.budget:,})" if reason.budget else ""
    cost = counted(reason.estimated_tokens, "token")
    yield ""
    if reason.left_out_by:
        yield f"This call does not get it, since {_CAUSES[reason.left_out_by]}."
        yield f"It would add an estimated {cost} to {total:,}{budget}."
    else:
        share = reason.estimated_tokens / (total or 1)
        yield f"It costs an estimated {cost}: {share:.0%} of {total:,}{budget}."
    if reason.brings:
        yield f"It alone brings in {reason.brings_estimated_tokens:,} more: {', '.join(reason.brings)}."
    if reason.agent_tools:
        yield f"It is only for {', '.join(reason.agent_tools)}."
    if reason.sections:
        yield f"Only these sections come: {', '.join(f'#{slug}' for slug in reason.sections)}."
    if reason.send_when:
        yield f"It is sent {describe_moment(reason.send_when, reason.applies_to)}."
    elif reason.applies_to:
        yield f"It applies to {', '.join(reason.applies_to)}."


def _origin(reason: Reason) -> Iterator[str]:
    if reason.origin:
        yield f"It comes from the package {reason.origin.package}: {reason.origin}."
    if reason.replaces:
        yield f"It is this project's own, and replaces {reason.replaces}."


def _rows(links: Sequence[Link]) -> list[str]:
    claims = [
        f"{link.by} requires {link.reference}" if link.by else f"{link.reference} has `{link.key}`"
        for link in links
    ]
    return table(zip(claims, (f"{link.path}:{link.line}" for link in links), strict=True), "<<")
