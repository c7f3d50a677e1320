"""`playbind get`."""

import click

from playbind.base.vocabulary import AGENT_TOOLS
from playbind.cli.bundles import current_playbook
from playbind.cli.options import (
    complete_names,
    json_option,
    moment_options,
    output_format,
    path_option,
    store_option,
)
from playbind.cli.printing import print_json, print_text
from playbind.deliver.paths import also_from_here
from playbind.deliver.text import render
from playbind.deliver.tokens import estimate_tokens


@click.command("get")
@click.argument("activities", metavar="[ACTIVITY]...", nargs=-1, shell_complete=complete_names("activity"))
@path_option("A file, folder or glob that the work touches. Rules for other files are left out.")
@moment_options
@click.option(
    "--tool",
    metavar="NAME",
    help=f"Leave out what is only for other agent tools. One of: {', '.join(AGENT_TOOLS)}.",
)
@click.option(
    "--conversation",
    metavar="ID",
    help="Any name for this conversation: skip what it already has, and print a long reply in pages.",
)
@click.option(
    "--context-was-reset", is_flag=True, help="The conversation has lost its instructions: send all."
)
@click.option("--cursor", metavar="CURSOR", help="The next page, from the `more:` line of the last one.")
@store_option
@json_option
def command(
    activities: tuple[str, ...],
    paths: tuple[str, ...],
    tool: str | None,
    conversation: str | None,
    context_was_reset: bool,
    cursor: str | None,
    store_url: str | None,
    **moment: str | None,
) -> None:
    """Print the instructions for some paths, activities or both, as an agent receives them."""
    if cursor and conversation is None:
        raise click.UsageError("--cursor needs the --conversation that it came from.")
    playbook = current_playbook(store_url)
    tool = tool and tool.lower()
    if tool and tool not in AGENT_TOOLS:
        known = ", ".join(AGENT_TOOLS)
        click.echo(f"warning: {tool!r} is not one of {known}, so it gets every tool's instructions", err=True)
    files = also_from_here(playbook.root, paths)
    selection = playbook.select(activities, files, tool=tool, remote=False, **moment)
    result: dict[str, object] = {"activities": activities, "left_out": selection.left_out}
    if selection.other_moments:
        result["left_out_triggers"] = selection.other_moments
    if conversation is None:
        text = render(selection, playbook.settings.precedence)
        result["documents"] = list(dict.fromkeys(passage.id for passage in selection.passages))
    else:
        reply = playbook.reply(
            activities,
            files,
            tool=tool,
            conversation=conversation,
            context_was_reset=context_was_reset,
            cursor=cursor,
            **moment,
        )
        text = reply.text
        result |= {"documents": reply.documents, "skipped": reply.skipped, "more": reply.more}
    if output_format() == "json":
        print_json(result | {"estimated_tokens": estimate_tokens(text), "text": text})
    else:
        print_text(text)
