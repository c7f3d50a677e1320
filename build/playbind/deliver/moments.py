"""The moments that `send_when` names: whether one has come, and how to say it.

When in doubt, as with a pattern that runs out of time, the moment has come: to send is the lesser harm.
The shell parser and the regular expressions load only when a pattern needs them, since every hook comes here.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from unicodedata import normalize

from playbind.base.diagnostics import PlaybindError

SendWhen = Mapping[str, Sequence[str]]

# Long text is searched in windows, which bounds the memory that backtracking takes.
_WINDOW = 1 << 18
_OVERLAP = 1 << 13  # a match of up to this length is found wherever it lies
_COLOURS_AND_RETURNS = r"\x1b\[[0-9;]*[A-Za-z]|\r(?=\n)"


def runs_command(patterns: Sequence[str], shell_text: str) -> bool:
    from playbind.base.command_line import CommandPattern
    from playbind.base.shell import may_name

    parsed = [CommandPattern.parse(pattern) for pattern in patterns]
    if not may_name(shell_text, [pattern.line.program for pattern in parsed]):
        return False
    try:
        commands = _commands_in(shell_text)
    except PlaybindError:
        return True
    return any(pattern.matches(words) for pattern in parsed for words in commands)


@lru_cache(maxsize=1)
def _commands_in(shell_text: str) -> list[tuple[str, ...]]:
    from playbind.base.shell import shell_commands

    return [command.words for command in shell_commands(shell_text)]


def holds_match(patterns: Sequence[str], text: str) -> bool:
    """`^` and `$` match at each line."""
    from playbind.base.patterns import Matcher, SlowPattern

    matcher = Matcher()
    patterns = [normalize("NFC", f"(?m){pattern}") for pattern in patterns]
    try:
        return any(matcher.search(pattern, window) for window in _windows(text) for pattern in patterns)
    except SlowPattern:
        return True


def _windows(text: str) -> Iterator[str]:
    """Whole lines, unless one is longer than the overlap."""
    start = 0
    while start < len(text):
        end = _next_line(text, start + _WINDOW)
        window = text[start : _next_line(text, end + _OVERLAP)]
        yield normalize("NFC", re.sub(_COLOURS_AND_RETURNS, "", window))
        start = end


def _next_line(text: str, offset: int) -> int:
    return text.find("\n", offset, offset + _OVERLAP) + 1 or offset


def describe_moment(send_when: SendWhen, applies_to: Sequence[str] = ()) -> str:
    """A clause on one line, such as "before you run `git commit` or `gh pr create`"."""
    clauses = []
    if send_when.get("command"):
        clauses.append(f"before you run {_either(send_when['command'])}")
    if send_when.get("edit"):
        files = f" to {', '.join(map(code_span, applies_to))}" if applies_to else ""
        clauses.append(f"before you add text that matches {_either(send_when['edit'])}{files}")
    if send_when.get("failure"):
        clauses.append(f"when a command fails with {_either(send_when['failure'])}")
    return ", or ".join(clauses)


def _either(patterns: Iterable[str]) -> str:
    return " or ".join(code_span(r"\n".join(pattern.splitlines())) for pattern in patterns)


def code_span(text: str) -> str:
    """A code span, in which no markup, mention or link is live."""
    longest = max(map(len, re.findall("`+", text)), default=0)
    fence, space = "`" * (longest + 1), " " * bool(longest)
    return f"{fence}{space}{text}{space}{fence}"
