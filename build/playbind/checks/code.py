"""Find code by its syntax, with ast-grep."""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ast_grep_py import SgNode

# A search cannot be stopped once it runs, so the size of a file is what limits its time.
MAX_CODE_CHARACTERS = 1_000_000

# Alone, a call reads as a conversion in Go and as a declaration in C. In a function it reads as a call.
_CALL_CONTEXTS = {"go": "func f() { %s }", "c": "void f() { %s; }", "cpp": "void f() { %s; }"}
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

    def find(self, pattern: str | dict[str, Any]) -> Iterator[tuple[int, int]]:
        """The offsets at which each match starts and ends. Raises `BadPattern`."""
        # With many checks, most name something that the file does not.
        if isinstance(pattern, str) and _longest_word(pattern) not in self.text:
            return
        try:
            nodes = self._root.find_all(self._config(pattern))
        except Exception as problem:  # the library raises this very class
            causes = str(problem).partition("\n\nStack backtrace")[0]
            raise BadPattern(" ".join(re.split(r"\n +\d+: ", causes)[-1].split())) from None
        for node in nodes:
            span = node.range()
            yield span.start.index, span.end.index

    def _config(self, pattern: str | dict[str, Any]) -> Any:
        if isinstance(pattern, dict):
            # In the form of ast-grep's own files, `constraints` and `utils` stand beside `rule`.
            return pattern if "rule" in pattern else {"rule": pattern}
        if self.grammar in _CALL_CONTEXTS and re.fullmatch(r"[\w$.:>-]+\(.*\)", pattern):
            context = _CALL_CONTEXTS[self.grammar] % pattern
            return {"rule": {"pattern": {"context": context, "selector": "call_expression"}}}
        return {"rule": {"pattern": pattern}}


def instance_of(pattern: str) -> str:
    """Code that the pattern should match."""
    return re.sub(_METAVARIABLE, "x", pattern)


def _longest_word(pattern: str) -> str:
    words = re.findall(r"[A-Za-z_]\w*", re.sub(_METAVARIABLE, " ", pattern))
    return str(max(words, key=len, default=""))
