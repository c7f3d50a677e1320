"""`playbind route`."""

from typing import Any, BinaryIO

import click

from playbind.base.diagnostics import Diagnostic, PlaybindError
from playbind.base.text import decode
from playbind.base.vocabulary import MAX_FILE_BYTES
from playbind.cli.bundles import current_playbook
from playbind.cli.options import check_needs, diagnostic_options, output_format, path_option
from playbind.cli.printing import print_json, print_json_line, printable
from playbind.deliver import menu
from playbind.deliver.paths import also_from_here, read_paths
from playbind.deliver.ranking import ActivityIndex, Match

_NEEDS = {
    "strict": "test",
    "model": "test",
    "base_url": "model",
    "max_tokens": "model",
    "concurrency": "model",
    "min_accuracy": "model",
}


@click.command("route")
@click.argument("request", nargs=-1)
@path_option("A file that the work touches.")
@click.option(
    "--top", type=click.IntRange(1), metavar="N", help="How many activities to show.  [default: 10]"
)
@click.option(
    "--requests",
    type=click.File("rb"),
    metavar="FILE",
    help="Read one request a line, and print one line of JSON for each; - reads stdin.",
)
@click.option(
    "--test", is_flag=True, help="Test the choose_for and not_for examples. Exits with 1 if one fails."
)
@click.option(
    "--model", metavar="MAKER:MODEL", help="With --test: ask openai:MODEL or anthropic:MODEL instead."
)
@click.option("--base-url", metavar="URL", help="Another server that has the same API.")
@click.option("--max-tokens", type=click.IntRange(1), metavar="N", help="The most tokens in one answer.")
@click.option(
    "--concurrency", type=click.IntRange(1, 64), metavar="N", help="The most calls at a time.  [default: 4]"
)
@click.option(
    "--min-accuracy",
    type=click.FloatRange(0, 100),
    metavar="PERCENT",
    help="With --model: exit with 1 if fewer of its choices are right.  [default: 100]",
)
@diagnostic_options
def command(
    request: tuple[str, ...],
    paths: tuple[str, ...],
    top: int | None,
    requests: BinaryIO | None,
    test: bool,
    strict: bool,
    model: str | None,
    base_url: str | None,
    max_tokens: int | None,
    concurrency: int | None,
    min_accuracy: float | None,
) -> None:
    """Rank the activities for a request, best first, or test their example requests.

    \b
    playbind route "the login page crashes"
    playbind route --test

    Only --model uses the network. Put -- before a request that starts with a dash.
    """
    _check_usage(click.get_current_context().params)
    if not test:
        _rank(" ".join(request), requests, paths, top)
        return
    from playbind.cli import route_examples

    if model is None:
        route_examples.check_ranking(strict=strict)
        return
    from playbind.run.llm.client import ModelClient

    client = ModelClient(model, base_url, max_tokens=max_tokens)
    route_examples.check_model(
        client, concurrency or 4, 100 if min_accuracy is None else min_accuracy, strict=strict
    )


def _check_usage(options: dict[str, Any]) -> None:
    given = {name for name, value in options.items() if value is not False and value not in (None, ())}
    check_needs(given, _NEEDS)
    if len(given & {"request", "requests", "test"}) != 1:
        raise click.UsageError("Give one of these: a request, --requests FILE or --test.")
    if "test" in given and given & {"paths", "top"}:
        raise click.UsageError("--path and --top go with a request, not with --test.")
    if "test" not in given and output_format() == "github":
        raise click.UsageError("--format github needs --test.")


def _rank(request: str, requests: BinaryIO | None, typed_paths: tuple[str, ...], top: int | None) -> None:
    playbook = current_playbook(personal=False)
    paths = read_paths(playbook.root, also_from_here(playbook.root, typed_paths), on_demand=True)
    index, limit = ActivityIndex(playbook.activities), top or 10
    if requests:
        for line in _lines(requests):
            print_json_line(_as_json(index.search(line, paths, limit=limit)))
        return
    matches = index.search(request, paths, limit=limit)
    if output_format() == "json":
        print_json(_as_json(matches))
    elif matches:
        click.echo(
            "\n".join(f"{match.score:6.1f}  {printable(menu.entry(match.route))}" for match in matches)
        )
    else:
        click.echo("No activity matches. Try other words, or see them all with `playbind list`.", err=True)


def _lines(file: BinaryIO) -> list[str]:
    """Blank lines too, so that each result has its request's line number."""
    text = decode(file.read(MAX_FILE_BYTES + 1), str(getattr(file, "name", "<stdin>")))
    if isinstance(text, Diagnostic):
        raise PlaybindError(text.code, f"{text.path}:{text.line}: {text.message}", text.help)
    return text.removesuffix("\n").split("\n") if text else []


def _as_json(matches: "list[Match]") -> dict[str, object]:
    return {"activities": [{"name": match.route.name, "score": round(match.score, 3)} for match in matches]}
