"""Print a verdict: as diagnostics in any of their formats, or as SARIF."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from urllib.parse import quote

import click

from playbind import __version__
from playbind.base.credentials import redacted
from playbind.base.diagnostics import Diagnostic
from playbind.base.paths import locate_work_tree
from playbind.checks.rules import Verdict, Violation, lasting_exception
from playbind.cli.options import output_format
from playbind.cli.printing import print_diagnostics, print_json, printable

_SARIF_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"


@dataclass(frozen=True, kw_only=True)
class RuleDiagnostic(Diagnostic):
    rule: str

    def as_json(self) -> dict[str, Any]:
        return super().as_json() | {"rule": self.rule}


def print_verdict(verdict: Verdict, root: Path) -> None:
    format = output_format()
    if format == "sarif":
        print_json(_sarif(verdict, root))
        return
    diagnostics = [*verdict.problems, *map(_diagnostic, verdict.violations)]
    if format == "text":
        diagnostics = list(map(_without_output, diagnostics))
    exceptions = [
        {
            "rule": excused.check.rule,
            "path": excused.path,
            "line": excused.line,
            "reason": redacted(excused.excuse),
        }
        for excused in verdict.excused
    ]
    print_diagnostics(diagnostics, root, format, exceptions=exceptions)
    if format != "json":
        for exception in exceptions:
            click.echo(printable('Exception to "{rule}" at {path}:{line}: {reason}'.format_map(exception)))


def _diagnostic(violation: Violation) -> RuleDiagnostic:
    check = violation.check
    advice = check.reason or f"see {check.source}"
    exception = lasting_exception(violation)
    if exception:
        advice += f"\n(If the rule does not fit here, {exception}.)"
    return RuleDiagnostic(
        severity=check.severity,
        code="violation",
        rule=check.rule,
        message=f"{check.rule}: {violation.what}",
        help=advice,
        **violation.place._asdict(),
    )


def _without_output(diagnostic: Diagnostic) -> Diagnostic:
    """A failed command's last lines are printed first, as lines."""
    message, *output = diagnostic.message.split("\n")
    for line in output:
        click.echo(f"  | {printable(line)}", err=True)
    return replace(diagnostic, message=message)


def _sarif(verdict: Verdict, root: Path) -> dict[str, Any]:
    """Version 2.1.0. Its paths count from the top of the repository, as code scanning needs."""
    _, folder = locate_work_tree(root) or (root, "")
    rules = {
        violation.check.rule: {
            "id": violation.check.rule,
            "shortDescription": {"text": violation.check.rule},
            "help": {"text": _diagnostic(violation).help},
        }
        for violation in (*verdict.violations, *verdict.excused)
    }
    results = []
    for violation in (*verdict.violations, *verdict.excused):
        result = {"ruleId": violation.check.rule, **_sarif_entry(_diagnostic(violation), folder)}
        if violation.excuse:
            suppression = {"kind": "inSource", "justification": redacted(violation.excuse)}
            result |= {"level": "note", "suppressions": [suppression]}
        results.append(result)
    run = {
        "tool": {"driver": {"name": "playbind", "version": __version__, "rules": list(rules.values())}},
        "invocations": [_sarif_invocation(verdict.problems, folder)],
        "columnKind": "unicodeCodePoints",
        "results": results,
    }
    return {"$schema": _SARIF_SCHEMA, "version": "2.1.0", "runs": [run]}


def _sarif_invocation(problems: Sequence[Diagnostic], folder: str) -> dict[str, Any]:
    return {
        "executionSuccessful": all(problem.severity != "error" for problem in problems),
        "toolExecutionNotifications": [_sarif_entry(problem, folder) for problem in problems],
    }


def _sarif_entry(diagnostic: Diagnostic, folder: str) -> dict[str, Any]:
    # In a message, SARIF reads "[text](1)" as a link.
    text = f"{diagnostic.message}\n{diagnostic.help}".replace("](", "] (")
    entry: dict[str, Any] = {"level": diagnostic.severity, "message": {"text": text}}
    if diagnostic.path:
        region = {"startLine": diagnostic.line}
        if diagnostic.width:
            region |= {"startColumn": diagnostic.column, "endLine": diagnostic.end_line}
            region["endColumn"] = diagnostic.end_column
        uri = quote(folder + diagnostic.path, errors="surrogateescape")
        entry["locations"] = [{"physicalLocation": {"artifactLocation": {"uri": uri}, "region": region}}]
    return entry
