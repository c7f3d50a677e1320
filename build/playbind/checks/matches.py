"""`forbid_text` and `forbid_code`: the matches that one version of a file has and an earlier one had not."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from playbind.base.diagnostics import Place, spanning
from playbind.checks.code import BadPattern, ParsedCode, Span
from playbind.checks.rules import Check, Violation

if TYPE_CHECKING:
    import regex

_SECONDS_PER_SEARCH = 0.00005  # so that a harmless pattern has time for a long file
_END_CHARACTERS = 20  # a line that keeps this much of its start or its end has been edited, and is not new
_COMMENT_BEFORE_A_LINE = r"[ \t](?:#|//) .{0,300}(?=\n)"


class Hit(NamedTuple):
    place: Place
    what: str
    text: str  # without its layout
    # Of code, the first line and the others. Of a line, its start and its end, each with what matched.
    opening: str
    body: str
    above: str
    below: str


# An old match cancels the new one that it most resembles, so that of two equal lines the right one is named.
# By the last two tests, a long match is not new after an edit that leaves one of its two parts alone.
_RESEMBLANCES: tuple[Callable[[Hit], object], ...] = (
    lambda hit: (hit.above, hit.text, hit.below),
    lambda hit: (hit.above, hit.text),
    lambda hit: (hit.text, hit.below),
    lambda hit: hit.text,
    lambda hit: hit.opening,
    lambda hit: hit.body,
)


class FileText:
    """One version of a file, parsed at most once for all checks."""

    def __init__(self, path: str, text: str, grammar: str) -> None:
        self.path = path
        self.text = text
        self.lines = text.removesuffix("\n").split("\n") if text else []
        self.code = ParsedCode(text, grammar)

    @cached_property
    def line_counts(self) -> Counter[str]:
        return Counter(self.lines)

    def hits(self, check: Check) -> list[Hit]:
        """In order, one for each line or piece of code. Raises `TimeoutError`."""
        if check.kind == "forbid_text":
            return [self._line_hit(index, match) for index, match in _matching_lines(check, self.lines)]
        descriptions: dict[Span, str] = {}
        for pattern in check.values:
            what = f"this code matches `{pattern}`" if isinstance(pattern, str) else "this code is forbidden"
            # The build has seen each pattern work in one of the check's languages, which may be another.
            with suppress(BadPattern):
                descriptions |= dict.fromkeys(self.code.find(pattern), what)
        return [self._code_hit(span, what) for span, what in sorted(descriptions.items())]

    def line(self, number: int) -> str:
        return "".join(self.lines[max(number - 1, 0) : number])

    def passage(self, number: int) -> str:
        """A line with its two neighbours, by which it is known again in another file."""
        return "\n".join(_without_layout(self.line(number + step)) for step in (-1, 0, 1))

    def _line_hit(self, index: int, match: "regex.Match[str]") -> Hit:
        line = self.lines[index]
        place = Place(self.path, index + 1, match.start() + 1, len(match[0]) or 1)
        matched, text = match[0] * line.count(match[0]), _without_layout(line)
        parts = matched + text[:_END_CHARACTERS], matched + text[-_END_CHARACTERS:]
        return self._hit(place, f"this line matches `{match.re.pattern}`", text, *parts)

    def _code_hit(self, span: Span, what: str) -> Hit:
        start, end, line, column = span
        place = spanning(Place(self.path, line + 1, column + 1), self.text[start:end])
        code = re.sub(_COMMENT_BEFORE_A_LINE, "", self.text[start:end])
        opening, _, body = code.partition("\n")
        return self._hit(place, what, code, opening, body if re.search(r"\w", body) else code)

    def _hit(self, place: Place, what: str, *parts: str) -> Hit:
        texts = (*parts, self.line(place.line - 1), self.line(place.line + 1))
        return Hit(place, what, *map(_without_layout, texts))


def new_matches(check: Check, before: FileText, after: FileText) -> list[Violation]:
    """With the excuse that a comment gives. Raises `TimeoutError`."""
    if check.kind == "forbid_text":
        counts = before.line_counts
        added = [line for line, count in after.line_counts.items() if count > counts[line]]
        if not any(_matching_lines(check, added)):
            return []
    hits = after.hits(check)
    if not hits:
        return []
    new, old = hits, before.hits(check)
    for resemblance in _RESEMBLANCES:
        new, old = _without(new, old, resemblance), _without(old, new, resemblance)
    if new and check.kind == "forbid_code" and before.code.syntax_errors:
        # The parser may have missed a match that was there.
        earlier, now = _without_layout(before.text), _without_layout(after.text)
        new = [hit for hit in new if now.count(hit.text) > earlier.count(hit.text)]
    excuses = _excuses(check, after, hits)
    return [Violation(check, hit.what, hit.place, excuses.get(hit, "")) for hit in new]


def _matching_lines(check: Check, lines: Sequence[str]) -> Iterator[tuple[int, "regex.Match[str]"]]:
    from playbind.base.patterns import PATTERN_SECONDS, Matcher  # slow to load

    matcher = Matcher(PATTERN_SECONDS + len(lines) * len(check.values) * _SECONDS_PER_SEARCH)
    for index, line in enumerate(lines):
        # The comment may well name what the rule forbids.
        comment = _exception_in(line, check)
        searched = line[: comment.start()] if comment else line
        for pattern in check.values:
            match = matcher.find(pattern, searched)
            if match:
                yield index, match
                break


def _without_layout(text: str) -> str:
    """What a formatter leaves alone: not spaces, the kind of quotes, or a last comma or semicolon."""
    return re.sub(r"[,;](?=[)\]}]|$)", "", "".join(text.split())).replace("'", '"')


def _without(hits: Sequence[Hit], others: Sequence[Hit], resemblance: Callable[[Hit], object]) -> list[Hit]:
    unpaired = Counter(map(resemblance, others))
    left = []
    for hit in hits:
        if unpaired[resemblance(hit)]:
            unpaired[resemblance(hit)] -= 1
        else:
            left.append(hit)
    return left


def _excuses(check: Check, file: FileText, hits: Sequence[Hit]) -> dict[Hit, str]:
    """Each comment serves one match, which may be an old one."""
    excuses = {}
    used = set()
    for hit in hits:
        # A formatter moves a comment to the last line of a match that it has wrapped.
        for number in (hit.place.line - 1, hit.place.line, hit.place.end_line):
            comment = _exception_in(file.line(number), check)
            if comment and number not in used:
                used.add(number)
                excuses[hit] = re.sub(r"\s*(?:-->|\*/|#\}|%>).*", "", comment[1]).strip()
                break
    return excuses


def _exception_in(line: str, check: Check) -> re.Match[str] | None:
    if check.is_system or "playbind:" not in line:
        return None
    return re.search(rf"playbind:\s*allow\s+{re.escape(check.rule)}\s+because\b:?\s*(\W{{0,3}}\w.*)", line)
