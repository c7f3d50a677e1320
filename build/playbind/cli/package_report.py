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
from playbind.packages.plan import PackagePlan, Summary, summarise, write_plan
from playbind.render.text import code_span
from playbind.source.document import Document, secret_diagnostics
from playbind.source.front_matter.data import FrontMatter
from playbind.workspace.packages import as_foreign, package_at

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
            diagnostics = [*hidden_text.check_document(page), *secret.check_document(page)]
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
