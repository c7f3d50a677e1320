"""Run every rule that is on, and redo only what has changed since the last run."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import date
from operator import attrgetter
from typing import NamedTuple

from playbind.author.lint.page import Page
from playbind.author.lint.project import (
    LintCache,
    Project,
    Record,
    Tree,
    fact_name,
    load_lint_cache,
    save_lint_cache,
)
from playbind.author.lint.rules import RULES, SAFETY_RULES
from playbind.base.diagnostics import Diagnostic, PlaybindError, Severity, nearest, replacement, warning
from playbind.base.lazy_pattern import lazy_pattern
from playbind.base.settings import Settings
from playbind.compile.scan import Source, write_entry
from playbind.compile.workers import map_sources
from playbind.compile.workspace import Workspace
from playbind.format.info import DocumentInfo

_STALE_DAYS = "stale-days"
_LEVELS: dict[str, Severity | None] = {"off": None, "warn": "warning", "warning": "warning", "error": "error"}
# A reason may follow the names, after a colon, a dash or a bracket.
_SILENCER = lazy_pattern(r"<!--\s*playbind[-_: ]+disable\b:?((?:[\w\s,\"'`]|(?<=\w)-(?=\w))*)", re.IGNORECASE)
_NAME = lazy_pattern(r"[\w-]+")


class Options(NamedTuple):
    severities: Mapping[str, Severity]  # of the rules that are on
    stale_days: int


def read_options(settings: Settings) -> Options:
    levels: dict[str, Severity | None] = dict.fromkeys(RULES, "warning")
    stale_days = 365
    seen = set()
    for typed, value in settings.lint.items():
        key = _spelling(typed)
        problem = None
        if key in seen:
            problem = f'"{key}" is set twice', "keep one of the two"
        elif key == _STALE_DAYS:
            stale_days = value
            if type(value) is not int or value < 1:
                problem = f'"{typed}" cannot be {value!r}', "give it a whole number of days, without quotes"
        elif key not in RULES:
            problem = _unknown_rule(typed, _STALE_DAYS)
        elif isinstance(value, bool):
            levels[key] = "warning" if value else None
        elif isinstance(value, str) and value.strip().lower() in _LEVELS:
            levels[key] = _LEVELS[value.strip().lower()]
        else:
            age = "; the age is set by stale_days" if key == "stale" else ""
            problem = f'"{typed}" cannot be {value!r}', f'write "off", "warning" or "error"{age}'
        if problem:
            raise PlaybindError("bad-settings", *problem, settings.place("lint", typed))
        seen.add(key)
    return Options({name: level for name, level in levels.items() if level}, stale_days)


def silenced_rules(page: Page) -> tuple[set[str], list[Diagnostic]]:
    """The rules named in `<!-- playbind-disable unused, stale -->`, and what is wrong in such comments."""
    document, names, diagnostics = page.document, set(), []
    for mark in document.marks:
        if mark.kind != "comment" or not (comment := _SILENCER.match(document.text, mark.start, mark.end)):
            continue
        typed_names = list(_NAME.finditer(document.text, *comment.span(1)))
        if not typed_names:
            remedy = "name each one, as in <!-- playbind-disable unused, stale -->"
            place = page.place(mark.start, len(comment[0]))
            diagnostics.append(
                warning("unknown-rule", place, "this comment names no rule to silence", remedy)
            )
        for typed in typed_names:
            if _spelling(typed[0]) in RULES:
                names.add(_spelling(typed[0]))
            else:
                place = page.place(typed.start(), len(typed[0]))
                near = nearest(_spelling(typed[0]), RULES)
                fix = replacement(place, near) if near else None
                diagnostics.append(warning("unknown-rule", place, *_unknown_rule(typed[0]), fix))
                break  # the rest may be a reason, with no colon before it
    return names, diagnostics


def _spelling(name: str) -> str:
    return name.lower().replace("_", "-")


def _unknown_rule(typed: str, *other_keys: str) -> tuple[str, str]:
    near = nearest(_spelling(typed), [*RULES, *other_keys])
    remedy = f"the rules are {', '.join(RULES)}; what `build` reports cannot be turned off"
    return f'there is no lint rule "{typed}"', f'did you mean "{near}"?' if near else remedy


# By path, the tools that read each instruction file that playbind does not know. Lint knows of no tool.
FindUnknown = Callable[[Workspace], Mapping[str, Sequence[str]]]

# Working out this many results again costs less than writing the cache.
_FEW = 8
# A diagnostic's own order, at a fraction of the cost.
_ORDER = attrgetter("path", "line", "column", "severity", "code", "message", "help", "width")


class Linter:
    """Keep one for as long as a project is open, and give it each new state of the workspace.

    For one thread at a time. What it remembers never changes what it says.
    """

    def __init__(self, *, use_cache: bool = False, find_unknown: FindUnknown | None = None) -> None:
        """With `use_cache`, it starts from .playbind/lint. `unknown-instructions` needs `find_unknown`."""
        self._use_cache = use_cache
        self._find_unknown = find_unknown
        self._settings: Settings | None = None
        self._cache = LintCache()
        self._tree: Tree | None = None
        self._unknown: Mapping[str, Sequence[str]] | None = None

    def run(
        self, workspace: Workspace, *, today: date | None = None, same_paths: bool = False
    ) -> list[Diagnostic]:
        """The compiler's diagnostics and lint's, sorted. Bad `[lint]` settings raise `PlaybindError`.

        With `same_paths`, as after a keystroke, the folders are not listed again. What the last run found in
        them stands, and so does its answer from `find_unknown`.
        """
        settings = workspace.settings
        options = read_options(settings)
        if settings != self._settings:
            self._settings, self._tree = settings, None
            self._cache = load_lint_cache(settings) if self._use_cache else LintCache()
        if not (same_paths and self._tree):
            self._tree, self._unknown = Tree(workspace.files), None
        cache = self._cache
        _update_records(cache, workspace, options)
        if self._unknown is None and self._find_unknown and "unknown-instructions" in options.severities:
            self._unknown = self._find_unknown(workspace)
        today = today or date.today()
        project = Project(workspace, self._tree, cache, today, options.stale_days, self._unknown or {})
        diagnostics = [*workspace.diagnostics]
        # A package's document that is skipped or replaced has a record, but is not in the graph.
        index = workspace.graph.index
        records = [record for id, record in cache.records.items() if id in index]
        diagnostics += (found for record in records for found in record.diagnostics)
        silenced = {record.source: record.silenced for record in records}
        for name in options.severities:
            if check := RULES[name].check_project:
                kept = (found for found in check(project) if name not in silenced.get(found.path, ()))
                diagnostics += _with_severity(kept, options)
        cache.results = project.results
        by_order = dict(zip(map(_ORDER, diagnostics), diagnostics, strict=True))
        return [by_order[key] for key in sorted(by_order)]

    def record(self) -> None:
        """Save what has been learnt, for the next process."""
        if self._settings and self._cache.news > _FEW:
            save_lint_cache(self._settings, self._cache)


def skipped_rules(document: DocumentInfo) -> Collection[str]:
    """The rules that say nothing of a document: the style rules, if the team may not edit it."""
    return RULES.keys() - SAFETY_RULES if document.package else ()


def _update_records(cache: LintCache, workspace: Workspace, options: Options) -> None:
    sources, records = workspace.scan.sources, {}
    for id, source in sources.items():
        known = cache.records.get(id)
        if known and known.digest == source.digest and known.source == source.file.source:
            records[id] = known
    jobs = [(one, (workspace.settings, options)) for id, one in sources.items() if id not in records]
    results = map_sources(_read, jobs, "Linting", workspace.progress)
    for (source, _), (index_line, *found) in zip(jobs, results, strict=True):
        source.index_line = source.index_line or index_line
        records[source.file.id] = Record._make([source.file.source, source.digest, *found])
    cache.records = records
    cache.news += len(jobs)


def _read(
    source: Source, job: tuple[Settings, Options]
) -> tuple[bytes, list[Diagnostic], list[str], dict[str, object]]:
    """The index's line, which saves the workspace a second parse, and the rest of a `Record`."""
    (settings, options), document = job, source.parsed[0]
    index_line = write_entry(*source.parsed)
    if document is None:
        return index_line, [], [], {}
    page = Page(document, settings)
    silenced, diagnostics = silenced_rules(page)
    if skipped := skipped_rules(document):
        silenced, diagnostics = set(skipped), []  # its own comments have no say
    facts: dict[str, object] = {}
    for name in options.severities:
        rule = RULES[name]
        if rule.check_document and name not in silenced:
            diagnostics += _with_severity(rule.check_document(page), options)
        facts |= {fact_name(fact): fact(page) for fact in rule.facts}
    if document.package and diagnostics:
        from playbind.compile.packages import as_foreign

        diagnostics = [as_foreign(found, document.package) for found in diagnostics]
    return index_line, diagnostics, sorted(silenced), facts


def _with_severity(diagnostics: Iterable[Diagnostic], options: Options) -> Iterator[Diagnostic]:
    for found in diagnostics:
        severity = options.severities[found.code]
        yield found if severity == found.severity else replace(found, severity=severity)
