"""What tomllib does not give: the place of a mistake, and the line of each key."""

import re
import tomllib
from typing import Any

from playbind.diagnostics import Place

_TABLE_OR_KEY = re.compile(r"""\s*(?:\[{1,2}(?P<table>[^\[\]]+)\]|(?P<key>[\w."' -]+)=)""")
_NAME = re.compile(r""""([^"]*)"|'([^']*)'|([^.\s]+)""")


class BadToml(Exception):
    """`line` is the text of the line at `place`."""

    def __init__(self, cause: str, place: Place, line: str) -> None:
        super().__init__(cause)
        self.place, self.line = place, line


def parse_toml(text: str, path: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as problem:
        cause, _, where = str(problem).partition(" (at ")
        number, column, *_ = *map(int, re.findall(r"\d+", where) or [text.rstrip().count("\n") + 1]), 1
        line = text.split("\n")[number - 1]
        if line[column - 1 :].startswith("\xa0"):
            cause = "this is a non-breaking space, where a plain one belongs"
        elif line.startswith("```"):
            cause = "this line is a code fence of Markdown's, so delete it"
        raise BadToml(cause, Place(path, number, column), line) from None


def key_lines(text: str) -> dict[tuple[str, ...], int]:
    """The first line of each table and key, by the names that lead to it."""
    lines: dict[tuple[str, ...], int] = {}
    table: tuple[str, ...] = ()
    for number, line in enumerate(text.split("\n"), 1):
        match = _TABLE_OR_KEY.match(line)
        if match:
            names = tuple(map("".join, _NAME.findall(match["table"] or match["key"])))
            table = names if match["table"] else table
            keys = names if match["table"] else (*table, *names)
            for end in range(len(keys)):
                lines.setdefault(keys[: end + 1], number)
    return lines
