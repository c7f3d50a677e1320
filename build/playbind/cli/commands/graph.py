"""`playbind graph`."""

from dataclasses import asdict

import click

from playbind.author.drawing import draw, is_too_large, mermaid
from playbind.author.why import find_entry
from playbind.base.diagnostics import Place, warning
from playbind.base.vocabulary import ENTRY_FOLDERS
from playbind.cli.options import complete_names, json_option, output_format
from playbind.cli.printing import print_diagnostics, print_json, print_text
from playbind.cli.sources import current_graph


@click.command("graph")
@click.argument("name", required=False, shell_complete=complete_names(*ENTRY_FOLDERS))
@json_option
def command(name: str | None) -> None:
    """Draw which document requires which, and each workflow's steps, as a Mermaid flowchart.

    With the NAME of an activity, task or workflow, only what its bundle holds.
    """
    graph = current_graph()
    drawing = draw(graph, find_entry(graph, name) if name else None)
    diagram = mermaid(drawing)
    if output_format() == "json":
        print_json({**asdict(drawing), "mermaid": diagram})
        return
    print_text(diagram)
    if is_too_large(diagram):
        message = "this is more than Mermaid draws by default"
        remedy = "name one activity, or look at it in `playbind preview`"
        print_diagnostics([warning("large-graph", Place(""), message, remedy)], graph.settings.root)
