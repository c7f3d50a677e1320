"""Show what a package command does. It joins packages/ to explain/ and lint/, which that may not import."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, replace

import click

from playbind.cli.options import output_format
from playbind.cli.printing import counted, print_diagnostics, printable
from playbind.compiler.graph import link
from playbind.config.text import normal_form
from playbind.diagnostics import Diagnostic
from playbind.explain.diff import Difference, as_markdown, as_text, compare
from playbind.lint.page import Page
from playbind.lint.rules import hidden_text, secret
from playbind.packages.plan import Plan, Summary, summarise, write_plan
from playbind.render.text import code_span
from playbind.source.document import Document, secret_diagnostics
from playbind.source.front_matter.data import FrontMatter
from playbind.workspace.packages import as_foreign, package_at

_BEFORE = "the last lock"
_MOST_LISTED = 100  # in Markdown, which must fit in a pull request


def carry_out(plan: Plan, command: str, *, dry_run: bool, notes: Sequence[Diagnostic] = ()) -> None:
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


def _difference(plan: Plan) -> Difference:
    before = plan.start.workspace
    after = plan.after.graph if plan.after.has_content else link({}, {}, (), plan.start.settings)[0]
    return replace(compare(before.graph if before.has_content else None, after), packages=())


def _safety_warnings(plan: Plan) -> Iterator[Diagnostic]:
    """For every new text, a skill's scripts too, whatever the project's lint settings say."""
    settings = plan.start.settings
    for path, data in plan.edits.files.items():
        if (name := package_at(path, settings)) and isinstance(text := normal_form(data, path), str):
            document = Document(
                id=path, source=path, hash="", front_matter=FrontMatter(), text=text, blocks=(), marks=()
            )
            page = Page(document, settings)
            found = [*hidden_text.check_document(page), *secret.check_document(page)]
            if path in plan.after.scan.locked:  # in a document, these fail the build
                found += secret_diagnostics(document)
            yield from (as_foreign(replace(one, severity="warning", width=0), name) for one in found)


def _as_json(summary: Summary) -> dict[str, object]:
    return summary._asdict() | {
        "notable": [one._asdict() for one in summary.notable],
        "changed_originals": [one._asdict() for one in summary.changed_originals],
    }


def _text(plan: Plan, summaries: Sequence[Summary], difference: Difference, dry_run: bool) -> Iterator[str]:
    if not summaries:
        yield "This project has no packages. Add one with `playbind package add NAME URL`."
        return
    for one in summaries:
        yield _headline(one, str)
        yield from (f"  {line}" for line in _details(one, str))
    if not (plan.edits.files or plan.edits.removed):
        return
    is_restored = all(one.status in ("restored", "unchanged") for one in summaries)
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
    for one in summaries:
        lines += [f"- {_headline(one, code_span)}", *(f"  - {line}" for line in _details(one, code_span))]
    # A reviewer must see these, and would not look in the job's log.
    warnings = [
        f"- **warning** {code_span(f'{one.path}:{one.line}: ' * bool(one.path) + one.message)}"
        for one in diagnostics
    ]
    yield from ("### Packages", "")
    for part in (lines, warnings):
        yield from part[:_MOST_LISTED]
        yield from [f"- and {len(part) - _MOST_LISTED:,} more"] if part[_MOST_LISTED:] else []
    used = sum(len(line) for part in (lines, warnings) for line in part[:_MOST_LISTED])
    yield from ("", *as_markdown(difference, _BEFORE, used))


def _headline(one: Summary, quote: Callable[[str], str]) -> str:
    name, before, after = quote(one.name), (one.before or "")[:12], (one.after or "")[:12]
    if one.status == "removed":
        return f"{name}: removed."
    if one.status in ("unchanged", "restored"):
        return f"{name}: {'up to date' if one.status == 'unchanged' else 'restored'} at {after}."
    commits = f"{before} -> {after}" if before not in ("", after) else after
    source = quote(one.git) + (f" at {quote(one.ref)}" if one.ref else "")
    left_out = f", {one.left_out:,} left out" if one.left_out else ""
    return f"{name}: {one.status} from {source} ({commits}), {counted(one.documents, 'document')}{left_out}."


def _details(one: Summary, quote: Callable[[str], str]) -> Iterator[str]:
    for id, reasons in one.notable:
        yield f"New: {quote(id)} ({quote('; '.join(reasons))})"
    for id, source, ours in one.changed_originals:
        yield f"{quote(id)} has changed, and {quote(ours)} replaces it: compare with {quote(source)}"
    if one.not_taken:
        more = f", and {len(one.not_taken) - _MOST_LISTED:,} more" if one.not_taken[_MOST_LISTED:] else ""
        yield f"Not taken: {', '.join(map(quote, one.not_taken[:_MOST_LISTED]))}{more}"
