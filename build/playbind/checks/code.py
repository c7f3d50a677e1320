"""Find code by its syntax, with ast-grep."""

import json
import re
import subprocess
import sys
from contextlib import suppress
from functools import cached_property
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from playbind.base.diagnostics import Diagnostic, Place, error

if TYPE_CHECKING:
    from ast_grep_py import SgNode

# A search cannot be stopped once it runs, so the size of a file is what limits its time. A rule that walks a
# node's siblings takes quadratic time, so in all but small files it runs in a process that can be ended.
MAX_CODE_CHARACTERS = 1_000_000
_SMALL_CHARACTERS = 10_000
_SIBLING_SECONDS = 5

# The offsets of a match's two ends, and the line and column of its start, which count from 0.
Span = tuple[int, int, int, int]

# Alone, a call reads as a conversion in Go and as a declaration in C. In a function it reads as a call.
_CALL_CONTEXTS = {"go": "func f() { %s }", "c": "void f() { %s; }", "cpp": "void f() { %s; }"}
# In these, either quote makes the same string, and ast-grep tells them apart.
_TWO_QUOTES = ("python", "javascript", "typescript", "tsx")
_METAVARIABLE = r"\$\$\$[A-Z0-9_]*|\$\$?[A-Z_][A-Z0-9_]*"


class BadPattern(Exception):
    """ast-grep refuses the pattern, at least for this language."""


class ParsedCode:
    def __init__(self, text: str, grammar: str) -> None:
        self.text = text
        self.grammar = grammar

    @cached_property
    def _root(self) -> "SgNode":
        from ast_grep_py import SgRoot  # slow to load, and most edits are under no code check

        return SgRoot(self.text, self.grammar).root()

    @cached_property
    def syntax_errors(self) -> list[int]:
        """Their lines. The code around them is still searched."""
        return [node.range().start.line + 1 for node in self._root.find_all(kind="ERROR")]

    def find(self, pattern: str | dict[str, Any]) -> list[Span]:
        """Raises `BadPattern`, or `TimeoutError`."""
        # With many checks, most name something that the file does not.
        if isinstance(pattern, str) and _longest_word(pattern) not in self.text:
            return []
        walks_siblings = re.search(r'"(?:follows|precedes)": .*"stopBy": ', json.dumps(pattern))
        if walks_siblings and len(self.text) > _SMALL_CHARACTERS:
            return self._find_in_process(pattern)
        if isinstance(pattern, str) and self.grammar in _TWO_QUOTES:
            spellings = {pattern, pattern.translate(str.maketrans("'\"", "\"'"))}
            return sorted({span for spelling in spellings for span in self._find(spelling)})
        return self._find(pattern)

    def _find_in_process(self, pattern: str | dict[str, Any]) -> list[Span]:
        # With -P, a file in the project cannot stand in for a module.
        command = [sys.executable, "-P", "-m", __name__]
        request = json.dumps([self.text, self.grammar, pattern]).encode()
        try:
            done = subprocess.run(
                command, input=request, stdout=subprocess.PIPE, timeout=_SIBLING_SECONDS, check=True
            )
        except subprocess.SubprocessError:
            raise TimeoutError(f"the search did not finish in {_SIBLING_SECONDS} seconds") from None
        return list(map(tuple, json.loads(done.stdout)))

    def _find(self, pattern: str | dict[str, Any]) -> list[Span]:
        try:
            nodes = self._root.find_all(self._config(pattern))
        except Exception as problem:  # the library raises this very class
            causes = str(problem).partition("\n\nStack backtrace")[0]
            raise BadPattern(" ".join(re.split(r"\n +\d+: ", causes)[-1].split())) from None
        ranges = [node.range() for node in nodes]
        return [(span.start.index, span.end.index, span.start.line, span.start.column) for span in ranges]

    def _config(self, pattern: str | dict[str, Any]) -> Any:
        if isinstance(pattern, dict):
            # In the form of ast-grep's own files, `constraints` and `utils` stand beside `rule`.
            return pattern if "rule" in pattern else {"rule": pattern}
        if self.grammar in _CALL_CONTEXTS and re.fullmatch(r"[\w$.:>-]+\(.*\)", pattern):
            context = _CALL_CONTEXTS[self.grammar] % pattern
            return {"rule": {"pattern": {"context": context, "selector": "call_expression"}}}
        return {"rule": {"pattern": pattern}}


def has_parser() -> bool:
    """It is installed only on the Pythons for which it has a ready build."""
    return find_spec("ast_grep_py") is not None


def missing_parser(place: Place) -> Diagnostic:
    remedy = "install playbind on Python 3.14 or older, or add ast-grep-py to its environment"
    return error("missing-parser", place, "forbid_code needs ast-grep-py, which is not installed", remedy)


def instance_of(pattern: str) -> str:
    """Code that the pattern should match."""
    return re.sub(_METAVARIABLE, "x", pattern)


def _longest_word(pattern: str) -> str:
    words = re.findall(r"[A-Za-z_]\w*", re.sub(_METAVARIABLE, " ", pattern))
    return str(max(words, key=len, default=""))


def _answer_request() -> None:
    """The other half of `_find_in_process`."""
    text, grammar, pattern = json.load(sys.stdin)
    spans = []
    with suppress(BadPattern):
        spans = ParsedCode(text, grammar)._find(pattern)
    json.dump(spans, sys.stdout)


if __name__ == "__main__":
    _answer_request()
