"""`playbind import`."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import click

from playbind.adopt.importer.draft import Conversion
from playbind.adopt.importer.loads import Difference
from playbind.adopt.importer.move import Comparison
from playbind.adopt.importer.run import Imported, import_files
from playbind.base.text import table
from playbind.base.vocabulary import AGENT_TOOLS
from playbind.cli.options import current_settings, json_option, output_format
from playbind.cli.printing import counted, print_diagnostics, printable
from playbind.deliver.replies import DEFAULT_REPLY_LIMIT

_MOST_NAMED = 8
_ROLES = {
    "activity": ("activity", "activities"),
    "always": ("rule for all work", "rules for all work"),
    "scoped": ("rule for some paths", "rules for some paths"),
    "rule": ("other rule", "other rules"),
    "companion": ("file of a skill", "files of skills"),
}


@click.command("import")
@click.argument("paths", metavar="[PATH]...", nargs=-1, type=click.Path(path_type=Path))
@click.option("--move", is_flag=True, help="Also remove each original that no agent tool would miss.")
@click.option(
    "--without",
    type=click.Choice(sorted(AGENT_TOOLS)),
    multiple=True,
    help="With --move: remove a file even if this tool needs it. May be repeated.",
)
@click.option("--follow-links", is_flag=True, help="Make links to Markdown files requirements too.")
@click.option("--dry-run", is_flag=True, help="Give the report, and write nothing.")
@json_option
@click.pass_context
def command(
    ctx: click.Context,
    paths: tuple[Path, ...],
    move: bool,
    without: tuple[str, ...],
    follow_links: bool,
    dry_run: bool,
) -> None:
    """Import the instruction files that you already have, and build.

    With no PATH, it finds the files that agent tools load in this project. It never overwrites a file, and
    a second run changes nothing. A broken file is named, the others are imported, and the exit status is 1.
    """
    settings = current_settings()
    if ctx.find_root().params["root"]:  # as with git -C, a path counts from there
        paths = tuple(
            path if path.exists() and not (settings.root / path).exists() else settings.root / path
            for path in paths
        )
    result = import_files(
        settings, paths, follow_links=follow_links, move=move, dry_run=dry_run, unused_tools=without
    )
    report, limit = result.report, settings.reply_limit or DEFAULT_REPLY_LIMIT
    print_diagnostics(
        report.diagnostics,
        settings.root,
        output_format(),
        imported=[change._asdict() for change in result.changes],
        activities=[size._asdict() | {"fits_one_reply": size.bytes <= limit} for size in result.activities],
        candidates=[candidate._asdict() for candidate in result.candidates],
        written=report.written,
        removed=report.removed,
        kept=[{"path": path, "reason": reason} for path, reason in result.kept.items()],
        tools=[_as_json(one) for one in result.comparisons],
        dry_run=dry_run,
    )
    if output_format() != "json":
        sections = [lines for lines in _sections(result, limit, move, dry_run) if len(lines) > 1]
        sections.append(list(_closing(result, move, dry_run)))
        click.echo("\n\n".join("\n".join(map(printable, lines)) for lines in sections))
    if not report.ok:
        raise click.exceptions.Exit(1)


def _sections(result: Imported, limit: int, move: bool, dry_run: bool) -> Iterator[list[str]]:
    yield ["What became what:"] + [
        f"  {change.source} -> {change.document} ({_role(change)})" for change in result.changes
    ]
    how = "--follow-links makes them so" if dry_run else "to make one so, add its document to `requires`"
    yield [f"Links that could be requirements ({how}):"] + [
        f"  {one.path}:{one.line} -> {one.target}" for one in result.candidates
    ]
    sizes = []
    for size in result.activities if result.changes else ():
        note = ""
        if size.bytes > limit:
            note = f"too large for one reply ({size.bytes:,} bytes, limit {limit:,})"
        sizes.append((size.name, f"{size.estimated_tokens:,}", note))
    yield ["Estimated tokens for each activity, when the agent names no paths:", *table(sizes, "<><")]
    if result.changes and any(size.bytes > limit for size in result.activities):
        yield [
            "A bundle that is too large comes in pages. Every activity holds all `always` rules, less those",
            "for other paths than the agent names. To slim it, require rules only where they are needed.",
        ]
    if any(change.agent_tools for change in result.changes):
        yield [
            "A rule that only some tools read still goes to those tools alone.",
            "To share one with every tool, delete the `agent_tools` key from its document.",
        ]
    has_originals = result.kept or result.report.removed or result.emptied
    comparisons = result.comparisons if has_originals else ()
    steps = f"`playbind export {' '.join(result.assumed_exports)}` and " * bool(result.assumed_exports)
    yield [f"What each tool loads from the originals, and then after {steps}`playbind import --move`:"] + [
        line for one in comparisons for line in _comparison(one)
    ]
    gone = [
        *result.report.removed,
        *(f"{path} (playbind's block stays)" for path in result.emptied),
    ]
    yield ["Would remove:" if dry_run else "Removed:"] + [f"  {path}" for path in gone]
    yield ["Not removed:"] + [f"  {path}: {reason}" for path, reason in result.kept.items() if move]
    # On a large import the diagnostics themselves have long scrolled away.
    tally = Counter(f"{found.severity}[{found.code}]" for found in result.report.diagnostics)
    rows = [(str(count), label) for label, count in sorted(tally.items())]
    yield ["Check these (each is explained above):", *table(rows, "><")]


def _comparison(one: Comparison) -> Iterator[str]:
    before, after = one.before, one.after
    yield (
        f"  {one.tool}: {before.at_start:,} -> {after.at_start:,} tokens at the start, "
        f"{before.in_all:,} -> {after.in_all:,} in all"
    )
    yield from _grouped("will {}", one.loses)
    yield from _grouped("keeps some originals; without them it would {}", one.would_lose)
    if not (one.loses or one.would_lose):
        yield "    loses nothing"
    yield from _grouped("gains {}", one.gains)


def _grouped(label: str, differences: Sequence[Difference]) -> Iterator[str]:
    for what in dict.fromkeys(one.what for one in differences):
        paths = [one.path for one in differences if one.what == what]
        more = f", and {len(paths) - _MOST_NAMED} more (see --json)" * (len(paths) > _MOST_NAMED)
        heading = label.format("lose" if what == "lose it" else what)
        yield f"    {heading}: {', '.join(paths[:_MOST_NAMED])}{more}"


def _as_json(one: Comparison) -> dict[str, Any]:
    lists = {"loses": one.loses, "would_lose": one.would_lose, "gains": one.gains}
    return {"tool": one.tool, "tokens_before": one.before._asdict(), "tokens_after": one.after._asdict()} | {
        key: [{"path": path, "what": what} for path, what, _ in found] for key, found in lists.items()
    }


def _role(change: Conversion) -> str:
    notes = [f"{change.role} {change.name}".strip()]
    notes += [f"for {', '.join(change.applies_to)}"] * bool(change.applies_to)
    notes += [f"only for {', '.join(change.agent_tools)}"] * bool(change.agent_tools)
    return ", ".join(notes + ["on request"] * change.on_request)


def _closing(result: Imported, move: bool, dry_run: bool) -> Iterator[str]:
    count = len({change.source for change in result.changes})
    gone = len(result.report.removed) + len(result.emptied)
    if count:
        documents = {change.document: change for change in result.changes}
        verb = "Would import" if dry_run else "Imported"
        roles = Counter(_ROLES["scoped" if one.applies_to else one.role] for one in documents.values())
        made = ", ".join(counted(roles[words], *words) for words in _ROLES.values() if roles[words])
        yield f"{verb} {counted(count, 'file')} into {result.settings.content}/: {made}."
    elif result.has_documents or not result.report.ok:
        yield from () if move else ["Nothing new was imported."]
    else:
        yield "Found nothing to import. Name your files with `playbind import PATH`, or run `playbind init`."
    if dry_run:
        yield "This was a dry run: nothing was written."
        return
    if gone:
        yield f"Removed {counted(gone, 'original')}. Commit the result."
    if move and result.kept:
        yield f'Kept {counted(len(result.kept), "original")}. The reasons are under "Not removed".'
    elif move and not gone and result.has_documents:
        yield "No originals are left to remove."
    if count and not move:
        yield f"The bundles are in {result.settings.dist}/."
        yield "Agents get the playbook through `playbind connect TOOL` or `playbind export TOOL`."
    if result.kept and not move:
        yield "The originals are still there. So that no rule comes twice, run `playbind import --move`."
