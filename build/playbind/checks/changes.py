"""Judge a change: `forbid_text`, `forbid_code`, `protect` and `require_change`."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from itertools import groupby
from typing import TYPE_CHECKING

from playbind.base.change import Change
from playbind.base.diagnostics import Diagnostic, Place, PlaybindError, error, warning
from playbind.base.git import run_git
from playbind.base.globs import FileIndex
from playbind.base.languages import grammar_of_file, language_of
from playbind.base.vocabulary import SCOPE_FOLDER
from playbind.checks.branch import CurrentBranch
from playbind.checks.code import MAX_CODE_CHARACTERS
from playbind.checks.matches import FileText, new_matches
from playbind.checks.records import with_lifts
from playbind.checks.rules import Check, Verdict, Violation, verdict_of

if TYPE_CHECKING:
    from playbind.base.settings import Settings

# Nobody expects these to be read, so they are not named as unchecked.
_BINARY = r"(?i)\.(?:png|jpe?g|gif|webp|avif|ico|pdf|woff2?|[ot]tf|zip|t?gz|jar|mp[34]|wasm|pyc|so|exe)$"
# How `export` marks a file as its own, and its block in a file of the team's.
_GENERATED_FILE = r"(?s)(?:---\s.*?\n---\s+<!--|#) playbind:generated "
_GENERATED_BLOCK = r"(?ms)^(?:<!--|#) playbind:begin\b.*?^(?:<!--|#) playbind:end\b[^\n]*"
_MOST_FAILURES = 3  # of one check, which could be as slow on every other file
_SKILL_FILE_LIST = ".playbind-files"


def judge_edit(checks: Iterable[Check], change: Change, settings: "Settings") -> Verdict:
    """An edit that is not made yet. It may always put back what git has."""
    checks = list(checks)
    branch = CurrentBranch(settings.root)
    matches, problems = _judge_texts(checks, change, settings)
    violations = []
    for path in dict.fromkeys(violation.path for violation in matches):
        if not _is_ignored(branch, path):
            violations += _not_in_head([match for match in matches if match.path == path], change, branch)
    for violation in _protected(checks, change):
        path, check = violation.path, violation.check
        if not branch.in_git or _is_ignored(branch, path):
            at_start = None if change.paths[path] == "added" else change.before(path)
        else:
            at_start = branch.text_at(branch.start, path)
        if change.after(path) != at_start and not (check.allow_new and at_start is None):
            violations.append(_with_trailer(violation, branch))
    return verdict_of(with_lifts(violations, settings.root), problems)


def judge_change(
    checks: Iterable[Check], change: Change, settings: "Settings", since: str = "", message: str = ""
) -> Verdict:
    """What has been done in the work tree. See `CurrentBranch` for `since` and `message`."""
    branch = CurrentBranch(settings.root, since, message)
    violations, problems = find_violations(checks, change, settings, branch)
    return verdict_of(with_lifts(violations, settings.root), problems)


def find_violations(
    checks: Iterable[Check], change: Change, settings: "Settings", branch: CurrentBranch
) -> tuple[list[Violation], list[Diagnostic]]:
    """With the excuses that are part of the branch, and without those of `playbind allow`."""
    checks = list(checks)
    violations, problems = _judge_texts(checks, change, settings)

    def whole() -> Change:
        return branch.change if branch.in_git else change

    for violation in _protected(checks, change):
        how = whole().paths.get(violation.path)
        if how and not (violation.check.allow_new and how == "added"):
            violations.append(_with_trailer(violation, branch))
    files, all_files = FileIndex(change.paths), cache(lambda: FileIndex(whole().paths))
    for check in checks:
        if check.kind != "require_change":
            continue
        causes = [path for path in check.paths_in(files) if path in whole().paths]
        if causes and not any(all_files().matching(check.values)):
            what = f"this file changed, and none that matches {' or '.join(check.values)} did"
            violations.append(_with_trailer(Violation(check, what, Place(causes[0], width=0)), branch))
    return violations, problems


def _protected(checks: Sequence[Check], change: Change) -> Iterator[Violation]:
    """Each change to a protected file, before the rest of the branch is looked at."""
    files = FileIndex(change.paths)
    for check in checks:
        for path in check.paths_in(files) if check.kind == "protect" else ():
            what = f"this file is protected, and may not be {change.paths[path]}"
            yield Violation(check, what, Place(path, width=0))


def _with_trailer(violation: Violation, branch: CurrentBranch) -> Violation:
    if violation.check.is_system:
        return violation
    return violation._replace(excuse=branch.excuse(violation.check.rule))


def _is_ignored(branch: CurrentBranch, path: str) -> bool:
    """A file that git tracks is never ignored."""
    return branch.in_git and not run_git(branch.root, "check-ignore", "--quiet", f"./{path}").returncode


def _not_in_head(violations: list[Violation], change: Change, branch: CurrentBranch) -> list[Violation]:
    """An agent moves code in two edits, of which the second would look like new code."""
    path = violations[0].path
    committed = branch.in_git and branch.text_at("HEAD", change.renames.get(path, path))
    if not committed:
        return violations
    before, after = _file_text(path, committed), _file_text(path, change.after(path))
    kept = []
    for check, own in groupby(violations, key=lambda violation: violation.check):
        with suppress(TimeoutError):
            still_new = {after.line(match.line).strip() for match in new_matches(check, before, after)}
            kept += [violation for violation in own if after.line(violation.line).strip() in still_new]
    return kept


def _judge_texts(
    checks: Sequence[Check], change: Change, settings: "Settings"
) -> tuple[list[Violation], list[Diagnostic]]:
    violations: list[Violation] = []
    problems: list[Diagnostic] = []
    failed: list[Check] = []
    for path, readers in sorted(_readers_by_path(checks, change).items()):
        if change.paths[path] == "deleted" or re.search(_BINARY, path) or _is_playbinds(path, settings):
            continue
        try:
            before, after = _file_text(path, change.before(path)), _file_text(path, change.after(path))
        except PlaybindError as problem:
            problems.append(_unchecked(path, problem.diagnostic.message))
            continue
        if any(check.kind == "forbid_code" for check in readers):
            if max(len(before.text), len(after.text)) > MAX_CODE_CHARACTERS:
                problems.append(_unchecked(path, f"it has over {MAX_CODE_CHARACTERS:,} characters of code"))
                readers = [check for check in readers if check.kind == "forbid_text"]
            elif after.code.syntax_errors and not before.code.syntax_errors:
                problems.append(_unchecked(path, f"line {after.code.syntax_errors[0]} cannot be parsed"))
        for check in readers:
            if failed.count(check) == _MOST_FAILURES:
                continue
            try:
                violations += new_matches(check, before, after)
            except TimeoutError as problem:
                message = f'the check of "{check.rule}" has failed on {path}: {problem}'
                problems.append(error("check-failed", check.place, message, "write a simpler pattern"))
                failed.append(check)
    return violations, problems


def _readers_by_path(checks: Sequence[Check], change: Change) -> dict[str, list[Check]]:
    files = FileIndex(change.paths)
    readers: dict[str, list[Check]] = {}
    for check in checks:
        for path in check.paths_in(files) if check.kind in ("forbid_text", "forbid_code") else ():
            if check.kind == "forbid_text" or language_of(grammar_of_file(path)) in check.languages:
                readers.setdefault(path, []).append(check)
    return readers


def _unchecked(path: str, cause: str) -> Diagnostic:
    message = f"{path} is not fully checked: {cause.removeprefix(f'{path}: ')}"
    remedy = 'review it yourself, or leave it out of the rule\'s `applies_to` with "!"'
    return warning("unchecked-file", Place(path, width=0), message, remedy)


def _file_text(path: str, text: str | None) -> FileText:
    """Generated text is blanked, so that the other lines keep their numbers."""
    text = text or ""
    if "playbind:" in text and re.match(_GENERATED_FILE, text):
        text = ""
    elif "playbind:begin" in text and path.endswith((".md", ".gitattributes")):
        text = re.sub(_GENERATED_BLOCK, lambda block: "\n" * block[0].count("\n"), text)
    return FileText(path, text, grammar_of_file(path))


def _is_playbinds(path: str, settings: "Settings") -> bool:
    """Whether it is a source, which quotes what it forbids, or a copy of one."""
    if path.startswith((f"{settings.content}/", f"{settings.dist}/")) or f"/{SCOPE_FOLDER}/" in path:
        return True
    skill = re.match(r"(.*/skills/[^/]+)/(.+)", path)
    if skill:
        with suppress(OSError):
            listing = settings.root / skill[1] / _SKILL_FILE_LIST
            return skill[2] in listing.read_text("utf-8", "replace").splitlines()
    return False
