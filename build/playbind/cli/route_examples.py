"""`playbind route --test`: run the activities' examples, and report each at its place in the Markdown."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import click

from playbind.author.route_examples import (
    Chooser,
    Example,
    check_example,
    confusions,
    diagnose_ranking,
    diagnose_trial,
    examples_of,
    run_trials,
)
from playbind.base.diagnostics import Diagnostic, Place, PlaybindError, has_errors, warning
from playbind.base.text import table
from playbind.cli.options import output_format
from playbind.cli.printing import counted, print_diagnostics, printable
from playbind.cli.sources import current_graph
from playbind.compile.bundler import manifest_json
from playbind.compile.encoding import to_json
from playbind.deliver import menu
from playbind.deliver.playbook import Playbook
from playbind.deliver.ranking import ActivityIndex
from playbind.format.bundle import Manifest
from playbind.format.document import DocumentInfo
from playbind.format.models import from_json
from playbind.run.llm.api import ToolDefinition

if TYPE_CHECKING:
    from playbind.run.llm.client import ModelClient

_PAIRS_SHOWN = 10


@dataclass(frozen=True)
class _Suite:
    playbook: Playbook
    examples: list[Example]
    sources: Mapping[str, DocumentInfo]  # by activity
    warnings: list[Diagnostic]

    def place(self, example: Example) -> Place:
        return self.sources[example.activity].front_matter.place(example.key, example.position)


def check_ranking(*, strict: bool) -> None:
    suite = _load()
    index = ActivityIndex(suite.playbook.activities)
    diagnostics, details = list(suite.warnings), []
    for example in suite.examples:
        failure = check_example(index, example)
        if failure:
            diagnostics.append(diagnose_ranking(failure, suite.place(example)))
            ranking = {"rank": failure.rank, "winner": failure.winner, "words": failure.words}
            details.append(_as_json(example) | ranking)
    total, passed = len(suite.examples), len(suite.examples) - len(details)
    summary = [f"{passed:,} of {counted(total, 'example')} passed."]
    _print(suite, diagnostics, summary, examples=total, passed=passed, failures=details)
    if has_errors(diagnostics, strict=strict):
        raise click.exceptions.Exit(1)


def check_model(client: "ModelClient", concurrency: int, min_accuracy: float, *, strict: bool) -> None:
    from playbind.serve.mcp.instructions_tool import tools
    from playbind.serve.mcp.tool import ServerOptions

    suite = _load()
    if not suite.examples:
        raise PlaybindError("no-examples", "there is no example to test", "add `choose_for` to an activity")
    offered = [
        ToolDefinition(tool.name, tool.description, tool.schema)
        for tool in tools(suite.playbook, ServerOptions())
    ]
    agent = Chooser(client, offered, ActivityIndex(suite.playbook.activities))
    running, total = run_trials(agent, suite.examples, concurrency), len(suite.examples)
    with click.progressbar(running, total, label="Asking the model", show_pos=True, file=sys.stderr) as bar:
        by_example = {trial.example: trial for trial in bar}
    wrong = [by_example[example] for example in suite.examples if not by_example[example].is_right]
    passed, pairs = total - len(wrong), confusions(wrong)
    summary = [f"The model was right for {passed:,} of {counted(total, 'example')} ({passed / total:.1%})."]
    unanswered = sum(bool(trial.error) for trial in wrong)
    if unanswered:
        summary += [f"It gave no answer for {unanswered:,}, which count as wrong."]
    if pairs:
        summary += ["Most often confused:"]
        summary += table(
            ((str(count), f"{meant} -> {chosen}") for meant, chosen, count in pairs[:_PAIRS_SHOWN]), "><"
        )
    _print(
        suite,
        suite.warnings + [diagnose_trial(trial, suite.place(trial.example)) for trial in wrong],
        summary,
        examples=total,
        passed=passed,
        unanswered=unanswered,
        accuracy=round(passed / total, 4),
        confused=[{"expected": meant, "chosen": chosen, "count": count} for meant, chosen, count in pairs],
        failures=[_as_json(trial.example) | {"chosen": trial.chosen} for trial in wrong],
    )
    if 100 * passed < min_accuracy * total or (strict and suite.warnings):
        raise click.exceptions.Exit(1)


def _load() -> _Suite:
    """From the Markdown, so that a writer can edit an example and test it without a build."""
    graph = current_graph()
    manifest = from_json(Manifest, to_json(manifest_json(graph)))
    playbook = Playbook(graph.settings.dist_folder, graph.settings.root, manifest)
    sources = {name: document for (kind, name), document in graph.entries.items() if kind == "activity"}
    examples = list(examples_of(menu.offered(playbook.activities)))
    warnings = [problem for document in sources.values() for problem in _untested(document)]
    if not examples:
        remedy = "add `choose_for`, a list of requests that it suits, to each activity's front matter"
        warnings.append(warning("no-examples", Place(""), "there is no example to test", remedy))
    return _Suite(playbook, examples, sources, warnings)


def _untested(activity: DocumentInfo) -> Iterator[Diagnostic]:
    front_matter = activity.front_matter
    for key in ("choose_for", "not_for"):
        if activity.on_request and key in front_matter.values:
            message = "these examples are not tested, because an `on_request` activity is never ranked"
            remedy = "remove them, or `on_request`"
            yield warning("untested-examples", front_matter.key_place(key), message, remedy)


def _print(suite: _Suite, diagnostics: Sequence[Diagnostic], summary: list[str], **fields: object) -> None:
    print_diagnostics(sorted(diagnostics), suite.playbook.root, output_format(), **fields)
    if output_format() != "json":
        click.echo("\n".join(map(printable, summary)))


def _as_json(example: Example) -> dict[str, object]:
    return {"activity": example.activity, "key": example.key, "request": example.request}
