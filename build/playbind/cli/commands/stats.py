"""`playbind stats`."""

import time
from collections.abc import Iterator, Mapping
from dataclasses import asdict

import click

from playbind.base.store import open_store
from playbind.base.text import table
from playbind.cli.bundles import current_playbook
from playbind.cli.options import json_option, output_format, store_option
from playbind.cli.printing import counted, print_json, printable
from playbind.deliver.guard import DAY, STATISTICS_DAYS
from playbind.deliver.select import ALWAYS
from playbind.deliver.stats import QUICK_SECONDS, WAYS, Stats, read_stats

_MOST_SWITCHES = 10
_MOST_NAMED = 20


@click.command("stats")
@click.option(
    "--days",
    type=click.IntRange(1, STATISTICS_DAYS),
    default=STATISTICS_DAYS,
    show_default=True,
    help="How far back to count.",
)
@store_option
@json_option
def command(days: int, store_url: str | None) -> None:
    """Show which activities agents choose, and how each rule reaches them.

    It counts what hooks deliver, the calls over MCP, and other calls that name a conversation.
    Nothing leaves the store.
    """
    playbook = current_playbook()
    with open_store(playbook.root, store_url) as store:
        rules = [passage.id for passage in playbook.offered(ALWAYS, None)]
        stats = read_stats(store, playbook.manifest, time.time() - days * DAY, rules)
    if output_format() == "json":
        print_json({"days": days, **asdict(stats)})
    elif stats.conversations:
        click.echo("\n\n".join(filter(None, _paragraphs(stats, days))))
    else:
        click.echo(f"No calls in the last {counted(days, 'day')}. `playbind connect` points an agent here.")


def _paragraphs(stats: Stats, days: int) -> Iterator[str]:
    conversations = counted(stats.conversations, "conversation")
    yield f"{counted(stats.calls, 'call')} in {conversations} in the last {counted(days, 'day')}."
    yield _counts("Calls per activity:", stats.activities)
    yield _counts("Calls per task:", stats.tasks)
    if stats.never_chosen:
        yield f"Never chosen: {', '.join(stats.never_chosen)}"
    yield _counts(
        f"Followed by another within {QUICK_SECONDS} seconds, a sign of unclear descriptions:",
        {f"{pair.first} -> {pair.then}": pair.count for pair in stats.quick_switches[:_MOST_SWITCHES]},
    )
    yield from _rules(stats)
    early = {
        "refused until the rules were read": stats.edits_refused,
        "sent back at the stop": stats.stops_sent_back,
    }
    yield _counts("Edits that came before their rules:", early if any(early.values()) else {})
    guard = {
        "repeats stopped": stats.repeats_stopped,
        "resets": stats.resets,
        "estimated tokens sent": stats.estimated_tokens_sent,
        "estimated tokens spared": stats.estimated_tokens_spared,
    }
    yield _counts("Repeats and tokens:", guard)


def _rules(stats: Stats) -> Iterator[str]:
    delivered = {printable(id): ways for id, ways in stats.rules.items() if any(ways.values())}
    if delivered:
        rows = [[id, *(f"{ways[way]:,}" for way in WAYS)] for id, ways in delivered.items()]
        lines = table([["", *WAYS], *rows], "<" + ">" * len(WAYS))
        yield "\n".join(["Deliveries of each rule, by the way it came:", *lines])
    never = [printable(id) for id, ways in stats.rules.items() if not any(ways.values())]
    if never:
        rest = f", and {len(never) - _MOST_NAMED:,} more (see --json)" if len(never) > _MOST_NAMED else ""
        yield f"Never delivered: {', '.join(never[:_MOST_NAMED])}{rest}"


def _counts(title: str, counts: Mapping[str, int]) -> str:
    if not counts:
        return ""
    rows = [(printable(name), f"{count:,}") for name, count in counts.items()]
    return "\n".join([title, *table(rows, "<>")])
