"""A value that keeps changing, in the text that prompt caches need to stay the same."""

from bisect import bisect_right
from collections.abc import Iterator

from playbind.author.lint.page import Page
from playbind.author.lint.project import Project
from playbind.base.diagnostics import Diagnostic, warning
from playbind.base.lazy_pattern import lazy_pattern
from playbind.compile.order import Inclusion

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = r"\d\d?(?:st|nd|rd|th)?"
_DATE = (
    rf"(?:\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{{4}}|"
    rf"(?:{_DAY} )?{_MONTH}(?: {_DAY},?)? \d{{4}})"
)
_IS = r"(?:[ \t*_:=`\"]|\b(?:is|on|at)\b|\b[a-z]{3,6}day,){1,8}"
_SERIAL = r"(?=[a-f]{0,20}\d)[0-9a-f][0-9a-f-]{2,}+(?!\w|\.\w| \w)"
_UNSTABLE = lazy_pattern(
    r"\b(?:"
    r"(?<!['\"])\d{4}-\d\d-\d\d[t ]\d\d:\d\d(?::\d\d)?"
    r"|(?:last[ _-](?:updated?|modified|edited|synced|reviewed)|(?:generated|updated|built)(?: by \S+)?"
    rf"|today(?:['’]s date)?|(?:current|the) (?:date|time)|date(?=[*_]*:)"
    rf"|now|as of(?= \d{{4}})|timestamp){_IS}{_DATE}"
    rf"|(?:current time|time now|timestamp){_IS}(?:\d\d?:\d\d|\d{{10,13}})\b"
    rf"|(?:session|run|request|trace|job|conversation|build|commit)(?=[*_]*:| #){_IS}#?{_SERIAL}"
    rf"|(?:(?:session|run|request|trace|job|conversation|build)[ _-]?(?:id|number)|current commit){_IS}"
    r"(?=[a-z_-]{0,20}\d)[\w-]{3,}"
    r")"
    r"|(?:\{\{|\$\{|\$\() ?(?:current_?)?"
    r"(?:date|time|datetime|timestamp|now|today|(?:session|run|request)_?id) ?[})]+"
    r"|\$(?:current_)?(?:date|timestamp|now|today|(?:session|run)_id)\b"
)
_CLUES = ("20", "id", "number", "commit", "{", "$", "time", ": ", "#")
_EXAMPLE = lazy_pattern(r"\b(?:e\.g\.|examples?|such as|like|format\w*|as in|iso|rfc)(?!\w)")


def check_project(project: Project) -> Iterator[Diagnostic]:
    head = list(project.head.prefix)
    # Unless they are sent on demand, the `always` documents for some paths follow the prefix.
    if project.graph.settings.scoped_rules == "all":
        head += (Inclusion(requirement.id) for requirement in project.head.scoped)
    values = project.facts(_changing_values, (id for id, _ in head))
    for id, slugs in head:
        for block, found in values[id]:
            if slugs is None or any(block in project.graph.index[id].section(slug) for slug in slugs):
                yield found


def _changing_values(page: Page) -> list[tuple[int, Diagnostic]]:
    """Each with the index of its block."""
    message = "this value is at the head of every bundle, so each change to it empties prompt caches"
    remedy = "delete it, or move it to a comment or to `reviewed`, which agents never receive"
    return [
        (
            bisect_right(page.document.blocks, found.start(), key=lambda block: block.start) - 1,
            warning("unstable-prefix", page.place(found.start(), len(found[0])), message, remedy),
        )
        for found in page.search(_UNSTABLE, _CLUES)
        if not page.in_span(found.start()) and not _EXAMPLE.search(page.sentence(*found.span())[0])
    ]
