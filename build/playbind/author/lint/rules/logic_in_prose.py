"""Control flow written as prose, which a model follows only most of the time. English only."""

import re
from collections.abc import Iterator

from playbind.author.lint.page import Page
from playbind.base.diagnostics import Diagnostic, warning
from playbind.base.lazy_pattern import lazy_pattern
from playbind.format.markdown.outline import slugify

_COUNT = r"(?:\d{1,2}|two|three|four|five|six|seven|eight|nine|ten)"
_NTH = r"(?:first|second|third|fourth|fifth|\d{1,2}(?:st|nd|rd|th))"
_TIMES = rf"(?:{_COUNT} (?:more )?times|twice)"
_TRIES = r"(?:attempts|retries|tries|rounds)"
_WAY = r"(?: back| ahead| directly| straight)?"
_STEP = rf"(?:steps? #?(?:\d+|one|{_COUNT})|(?P<phase>(?:phase|stage) \d+))"
_NAMED_STEP = r"(?:the [\w`-]+ step|step [`\"][\w-]+)"
_ELSEWHEN = r"(?:later|earlier|already|so far|(?:next|previous|final|last) step|step \d+)"


def _pattern(*alternatives: str) -> re.Pattern[str]:
    """A space also stands for a line break, and for the marks of emphasis."""
    return lazy_pattern(rf"\b(?:{'|'.join(alternatives)})\b".replace(" ", r"[\s*_]{1,12}+"))


# For each kind: the words of which a match holds one, the pattern, and what a workflow has in its place.
_KINDS = {
    "counts attempts": (
        ("times", "twice", "attempt", "tries", "rounds", "retry", "failure", "until"),
        _pattern(
            rf"(?:retry|try|repeat|re-?run|attempt)(?: [a-z,]+){{0,6}}? {_TIMES}",
            rf"(?:call|run|ask)(?: \S+){{1,4}}? more than {_TIMES}",
            rf"(?:after|up to|at most|max(?:imum)?(?: of)?|limit:?|more than) {_COUNT} (?:failed )?{_TRIES}",
            rf"{_COUNT} {_TRIES} (?:max(?:imum)?|at most)",
            rf"(?:fails|failed) {_TIMES}",
            r"retry (?:only )?(?:once|(?:up to )?\d{1,2}x)",
            rf"(?:you (?:have|get)|allow|make) {_COUNT} {_TRIES}",
            rf"(?:max(?:imum)? (?:retries|attempts)|retry (?:limit|count))(?::| is) {_COUNT}",
            rf"after (?:{_COUNT}(?: consecutive)? failures|the {_NTH} (?:failure|failed \w+|retry|attempt))",
            r"(?:retry|keep (?:re)?trying|try again|repeat|loop)(?: (?:it|this|these steps))? until",
        ),
        "`retry` or `max_visits`",
    ),
    "jumps between steps": (
        ("step", "phase", "stage", "start"),
        _pattern(
            rf"(?:(?:go|return|jump|skip|loop){_WAY} to|goto|skip|(?P<onward>proceed|continue|move on){_WAY}"
            rf" (?:to|with|at)|(?:repeat|restart|resume|start (?:again|over))(?: from| at)?) {_STEP}",
            rf"(?:(?:go|loop) back|return|jump{_WAY}|skip{_WAY}) to {_NAMED_STEP}",
            rf"(?P<branch>(?:go{_WAY} to|skip) {_NAMED_STEP}|start (?:again|over) from the \w+)",
        ),
        "`next` with `when`",
    ),
    "asks the model to keep state": (
        ("remember", "track", "keep a", "in mind", "forget"),
        _pattern(
            r"(?:remember|keep track of|keep in mind|(?:don['’]t|do not) forget)"
            r" (?:which|whether|how many|what (?:the \w+|you)|the (?:last time|number of|current step))",
            r"(?:remember|keep track of) (?:the (?:user|customer)['’]s|the \w+ (?:that )?you)",
            r"remember that (?:you|we|they|the \w+|this \w+)",
            rf"remember(?: [\w,'’]+){{0,14}}? {_ELSEWHEN}",
            r"keep a (?:running )?(?:count|tally) of",
        ),
        "a step's `output`",
    ),
}
_CONDITION = lazy_pattern(r"\b(?:if|unless|otherwise|else|when|until)\b")
# Advice on the program that the agent writes, and not on its own work.
_ABOUT_CODE = lazy_pattern(r"\b(?:jitter|idempotent|configure|implement(?! the))\b")


def check_document(page: Page) -> Iterator[Diagnostic]:
    for does, (clues, pattern, key) in _KINDS.items():
        for found in page.search(pattern, clues):
            if _is_control_flow(page, found):
                yield warning(
                    "logic-in-prose",
                    page.place(found.start(), len(found[0])),
                    f"this {does} in prose, where nothing enforces it",
                    f"make the process a `kind: workflow`, in which {key} does this in code",
                )


def _is_control_flow(page: Page, found: re.Match[str]) -> bool:
    before, after = page.sentence(*found.span())
    if page.in_span(found.start()) or before.count('"') % 2 or _ABOUT_CODE.search(f"{before} {after}"):
        return False
    parts = found.groupdict()
    if _CONDITION.search(f"{before} {after}"):
        return True
    # With no condition, going on is no branch, and a phase that is not here belongs to some other process.
    if phase := parts.get("phase"):
        named = slugify(" ".join(phase.split()))
        if not any(named in slug for slug in page.document.headings):
            return False
    return not (parts.get("onward") or parts.get("branch"))
