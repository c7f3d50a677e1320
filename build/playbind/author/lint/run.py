"""Run every rule that is on, and redo only what has changed since the last run."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import date
from functools import cached_property
from operator import attrgetter
from typing import NamedTuple
from unicodedata import normalize

from playbind.adopt.discovery import own_text, unknown_files
from playbind.author.lint.history import GitHistory
from playbind.author.lint.page import Page
from playbind.author.lint.project import (
    LintCache,
    PageRecord,
    Project,
    fact_name,
    load_lint_cache,
    save_lint_cache,
)
from playbind.author.lint.rules import RULES
from playbind.author.lint.tree import Tree
from playbind.base.diagnostics import Diagnostic, PlaybindError, Severity, nearest, replacement, warning
from playbind.base.files import Files
from playbind.base.fingerprint import digest
from playbind.base.lazy_pattern import lazy_pattern
from playbind.base.repository import Ignored
from playbind.base.settings import Settings
from playbind.base.vocabulary import MAX_FILE_BYTES
from playbind.compile.discover import SourceFile
from playbind.compile.index import write_entry
from playbind.compile.packages import as_foreign
from playbind.compile.scan import Source
from playbind.compile.workers import map_sources
from playbind.compile.workspace import Workspace, settings_among
from playbind.format.document import Parsed, code_examples
from playbind.format.parse import parse_document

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
        comment = _SILENCER.match(document.text, mark.start, mark.end)
        if mark.kind != "comment" or not comment:
            continue
        typed_names = list(_NAME.finditer(document.text, *comment.span(1)))
        if not typed_names:
            remedy = "name each one, as in <!-- playbind-disable unused, stale -->"
            place = page.place(mark.start, len(comment[0]))
            message = "this comment names no rule to silence"
            diagnostics.append(warning("unknown-rule", place, message, remedy))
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


class _ToolFile(Source):
    """An agent tool's own file, without what playbind wrote into it. Its front matter is not judged."""

    @cached_property
    def parsed(self) -> Parsed:
        id, path = self.file.id, self.file.source
        text = own_text(self.data, path)
        if isinstance(text, Diagnostic):
            return None, [text]
        document, diagnostics = parse_document(id, path, text.encode())
        if document is None:  # with another first line, front matter that is not YAML is read as text
            document, diagnostics = parse_document(id, path, text.replace("---", "___", 1).encode())
        if document:
            diagnostics = [problem for problem in diagnostics if problem.code in ("merge-conflict", "secret")]
        return document, diagnostics


def _tool_files(files: Files, paths: Iterable[str]) -> dict[str, Source]:
    """By an id that no document can have."""
    sources: dict[str, Source] = {}
    for path in paths:
        with suppress(OSError):
            file = SourceFile(f"/{path}", normalize("NFC", path), path)
            sources[file.id] = _ToolFile(file, digest(files.read(path, MAX_FILE_BYTES + 1)), None, files)
    return sources


# Working out this many results again costs less than writing the cache.
_FEW = 8
# A diagnostic's own order, at a fraction of the cost.
_ORDER = attrgetter("path", "line", "column", "severity", "code", "message", "help", "width")
_START = attrgetter("path", "line", "column")


class Linter:
    """Keep one for as long as a project is open, and give it each new state of the workspace.

    For one thread at a time. What it remembers never changes what it says.
    """

    def __init__(self, *, use_cache: bool = False) -> None:
        """With `use_cache`, it starts from .playbind/lint."""
        self._use_cache = use_cache
        self.project: Project | None = None  # as of the last run
        self.has_playbook = True

    def run(
        self, workspace: Workspace, *, today: date | None = None, same_paths: bool = False
    ) -> list[Diagnostic]:
        """The compiler's diagnostics and lint's, sorted. Bad `[lint]` settings raise `PlaybindError`.

        With `same_paths`, as after a keystroke, what the last run learnt of the folders and from git stands.
        """
        settings = workspace.settings if workspace.has_content else settings_among(workspace.files)
        options = read_options(settings)
        project = self._survey(workspace, settings, options, today or date.today(), same_paths)
        diagnostics = list(workspace.diagnostics) if self.has_playbook else []
        ids = [*project.sources, *(f"/{path}" for path in project.unknown_files)]
        records = {record.source: record for record in map(project.cache.records.get, ids) if record}
        diagnostics += (diagnostic for record in records.values() for diagnostic in record.diagnostics)
        for name in options.severities:
            rule = RULES[name]
            if rule.check_project and (self.has_playbook or rule.for_tool_files):
                diagnostics += _kept(rule.check_project(project), records, options)
        project.cache.results = project.results
        by_order = {_ORDER(diagnostic): diagnostic for diagnostic in _without_repeats(diagnostics)}
        return [by_order[key] for key in sorted(by_order)]

    def record(self) -> None:
        """Save what has been learnt, for the next process."""
        if self.project and (self.project.cache.news > _FEW or self.project.history.has_news):
            save_lint_cache(self.project.settings, self.project.cache)

    def _survey(
        self, workspace: Workspace, settings: Settings, options: Options, today: date, same_paths: bool
    ) -> Project:
        last, files = self.project, workspace.files
        if last and last.settings == settings:
            cache = last.cache
        else:
            last = None
            cache = load_lint_cache(settings) if self._use_cache else LintCache()
        sources = dict(workspace.scan.sources) if workspace.has_content else {}
        # This comes before the graph is asked for, which would otherwise parse each document as well.
        records = _records(cache, sources, workspace, settings, options)
        documents = workspace.graph.index if workspace.has_content else {}
        if last and same_paths:
            tree, history, unknown = last.tree, last.history, last.unknown_files
        else:
            tree, history = Tree(files), GitHistory(files.root, cache.states.setdefault("history", {}))
            front_matters = [document.front_matter.values for document in documents.values()]
            unknown = unknown_files(files, settings, front_matters, Ignored(files.root))
        # With no settings and nothing to deliver, content/ may well hold the pages of a web site.
        delivers = any(document.always or document.is_entry for document in documents.values())
        self.has_playbook = workspace.has_content and bool(settings.file or delivers or not unknown)
        if not (self.has_playbook or unknown):
            message = f"{files.root} has no {settings.content}/ folder, and no instructions such as AGENTS.md"
            raise PlaybindError("no-content", message, "name the project with `playbind -C DIR`")
        # A package's document that is skipped or replaced has a record, but is not in the graph.
        sources = {id: sources[id] for id in documents} if self.has_playbook else {}
        tool_files = _tool_files(files, unknown)
        cache.records = records | _records(cache, tool_files, workspace, settings, options)
        sources |= {id: source for id, source in tool_files.items() if cache.records[id].is_readable}
        self.project = Project(
            workspace, settings, sources, tree, history, cache, today, options.stale_days, unknown
        )
        return self.project


def _records(
    cache: LintCache,
    sources: Mapping[str, Source],
    workspace: Workspace,
    settings: Settings,
    options: Options,
) -> dict[str, PageRecord]:
    records = {}
    for id, source in sources.items():
        known = cache.records.get(id)
        if known and known.digest == source.digest and known.source == source.file.source:
            records[id] = known
    jobs = [(source, (settings, options)) for id, source in sources.items() if id not in records]
    results = map_sources(_read, jobs, "Linting", workspace.progress)
    for (source, _), (index_line, record) in zip(jobs, results, strict=True):
        source.index_line = source.index_line or index_line
        records[source.file.id] = record._replace(digest=source.digest)
    cache.news += len(jobs)
    return records


def _read(source: Source, job: tuple[Settings, Options]) -> tuple[bytes, PageRecord]:
    """The record, and the index's line, which saves the workspace a second parse."""
    (settings, options), (document, problems) = job, source.parsed
    index_line, is_tool_file = write_entry(document, problems), isinstance(source, _ToolFile)
    record = PageRecord(source.file.source, "", document is not None, [], [], [], {})
    if is_tool_file:  # no build reads it, so lint has to say what is wrong with it
        record.diagnostics.extend(replace(problem, severity="warning") for problem in problems)
    if document is None:
        return index_line, record
    page = Page(document, settings)
    if document.package:  # its own comments and examples have no say
        record.silenced.extend(name for name, rule in RULES.items() if not rule.for_packages)
    else:
        silenced, mistakes = silenced_rules(page)
        record.silenced.extend(sorted(silenced))
        record.diagnostics.extend(mistakes)
        record.example_lines.extend(_bad_example_lines(page))
    for name in options.severities:
        rule = RULES[name]
        if is_tool_file and not rule.for_tool_files:
            continue
        if rule.check_page:
            record.diagnostics.extend(_kept(rule.check_page(page), {record.source: record}, options))
        if rule.fact:
            record.facts[fact_name(rule.fact)] = rule.fact(page)
    if document.package:
        record.diagnostics[:] = [as_foreign(finding, document.package) for finding in record.diagnostics]
    return index_line, record


def _bad_example_lines(page: Page) -> Iterator[int]:
    if page.document.has_checks:
        for example in code_examples(page.document):
            if example.is_bad:
                first = example.place.line + 1
                yield from range(first, first + example.code.count("\n"))


def _kept(
    findings: Iterable[Diagnostic], records: Mapping[str, PageRecord], options: Options
) -> Iterator[Diagnostic]:
    """Those that their files do not silence, with the severity that the settings give them."""
    for finding in findings:
        record, severity = records.get(finding.path), options.severities[finding.code]
        if not record or not (finding.code in record.silenced or finding.line in record.example_lines):
            yield finding if severity == finding.severity else replace(finding, severity=severity)


def _without_repeats(diagnostics: list[Diagnostic]) -> Iterator[Diagnostic]:
    """Of a link to a file that was moved, `stale-reference` has more to say than `broken-link`."""
    explained = {_START(diagnostic) for diagnostic in diagnostics if diagnostic.code == "stale-reference"}
    for diagnostic in diagnostics:
        is_link_warning = diagnostic.code == "broken-link" and diagnostic.severity == "warning"
        if not (is_link_warning and _START(diagnostic) in explained):
            yield diagnostic
