"""Judge a change by every kind of check, and run the commands that it calls for. No hook comes here."""

from collections.abc import Callable, Sequence

from playbind.base.change import Change
from playbind.base.globs import FileIndex
from playbind.base.settings import Settings
from playbind.checks.branch import CurrentBranch
from playbind.checks.changes import find_violations, without_merged
from playbind.checks.passes import has_passed, is_noted, pending, run_required
from playbind.checks.records import with_lifts
from playbind.checks.rules import Check, Verdict, verdict_of


def verify_change(
    checks: Sequence[Check],
    change: Change,
    settings: Settings,
    branch: CurrentBranch,
    on_start: Callable[[str], object],
    *,
    is_final: bool = False,
) -> Verdict:
    """`on_start` hears of each command. A verdict that `is_final`, as in CI, knows no `playbind allow`."""
    root = settings.root
    violations, problems = find_violations(checks, change, settings, branch)
    if not is_final:
        violations = without_merged(violations, settings, branch)
    files = FileIndex(change.paths)
    for check in checks:
        if check.kind != "require_pass" or not _may_run(check, settings):
            continue
        is_due = check.paths_in(files) or is_noted(check, root)
        if not is_due and (has_passed(check, root) or not check.paths_in(FileIndex(branch.change.paths))):
            continue
        lifted = with_lifts([pending(check)], root)
        if lifted[0].excuse and not is_final:
            violations += lifted
        else:
            violations += run_required(check, root, on_start)
    if not is_final:
        violations = with_lifts(violations, root)
    return verdict_of(violations, problems)


def _may_run(check: Check, settings: Settings) -> bool:
    """The build has an error for such a check, but an old commit or a broken build may still hold it."""
    package = settings.packages.get(check.rule.partition(":")[0]) if ":" in check.rule else None
    return package is None or package.allow_commands
