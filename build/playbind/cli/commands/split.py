"""`playbind split`."""

import sys
from pathlib import Path

import click

from playbind.author.editing.places import project_files
from playbind.author.editing.propose import propose
from playbind.author.editing.split import Splitter, savings, tokens_at_start
from playbind.author.editing.split_plan import read_plan, write_plan
from playbind.author.why import find_document
from playbind.base.paths import text_of
from playbind.base.text import table
from playbind.base.vocabulary import AGENT_TOOLS, MAX_FILE_BYTES
from playbind.cli.editing import carry_out, editing_options, finish_interrupted, from_root
from playbind.cli.options import current_settings, output_format
from playbind.cli.printing import print_json, print_text, printable
from playbind.cli.sources import sound_workspace


@click.command("split")
@click.argument("id")
@click.option("--plan", "plan_file", metavar="FILE", help="Carry out this plan; - reads standard input.")
@editing_options
def command(id: str, plan_file: str | None, dry_run: bool) -> None:
    """Split a long document, so that agents get only the sections that they need.

    Prints a plan in TOML, which lists the sections and list items, and suggests where some should go. Save
    it, edit it, and give it back with --plan. With --dry-run alone, it tries the proposed plan.
    """
    name, text = "", ""
    if plan_file:
        name, text = _read(plan_file, current_settings().root)
    identity = f"split {id} {text}"
    if not dry_run and finish_interrupted(identity):
        return
    workspace = sound_workspace()
    graph, files = workspace.graph, project_files(workspace.files)
    document = graph.documents[find_document(graph, *from_root(workspace.settings, id)).id]
    if not plan_file:
        text = write_plan(document, propose(graph, document, files))
        if not dry_run:
            if output_format() == "json":
                print_json({"plan": text})
            else:
                print_text(text)
            return
    splitter = Splitter(workspace, document, read_plan(text, name, document), files)
    proven = splitter.split()
    starts, lines = [], [""]
    tools_differ = any(rule.agent_tools for rule in proven.after.graph.index.values())
    for tool in AGENT_TOOLS if tools_differ else [None]:
        before, after = tokens_at_start(workspace, tool), tokens_at_start(proven.after, tool)
        starts.append({"tool": tool, "before": before, "after": after})
        where = f" in {tool}" if tool else ""
        lines.append(f"A conversation{where} starts with {before:,} tokens before, and {after:,} after.")
    calls = list(savings(workspace, proven.after, document, splitter.documents, files))
    rows = [("Activity", "Path", "Tokens before", "After")]
    for activity, path, before, after in map(dict.values, calls):
        rows.append((activity or "(none)", printable(path or "(none)"), f"{before:,}", f"{after:,}"))
    lines += ["", *table(rows, "<<>>", indent=""), ""]
    carry_out(proven, identity, dry_run=dry_run, lines=lines, start=starts, tokens=calls)


def _read(typed: str, root: Path) -> tuple[str, str]:
    """A name for messages, and the text. As with git's -C, the path counts from the root if that is given."""
    if typed == "-":
        return "<stdin>", text_of(sys.stdin.buffer.read(MAX_FILE_BYTES + 1), "<stdin>")
    places = [Path(typed), root / typed]
    if click.get_current_context().find_root().params.get("root"):
        places.reverse()
    path = next((place for place in places if place.exists() and not place.is_dir()), None)
    if path is None:
        return typed, text_of(None, typed)
    real = path.resolve()
    name = real.relative_to(root).as_posix() if real.is_relative_to(root) else typed
    with path.open("rb") as file:
        return name, text_of(file.read(MAX_FILE_BYTES + 1), name)
