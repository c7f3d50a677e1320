"""Regular expressions that are compiled on first use.

One small document needs few of the parser's patterns, and compiling them all takes longer than its build.
"""

import re
from typing import Any, cast


class _LazyPattern:
    def __init__(self, pattern: str, flags: int) -> None:
        self.pattern, self._flags = pattern, flags

    def __getattr__(self, name: str) -> Any:
        # Kept on the instance, so that later calls go straight to the compiled pattern.
        attribute = vars(self)[name] = getattr(re.compile(self.pattern, self._flags), name)
        return attribute


def lazy_pattern(pattern: str, flags: int = 0) -> re.Pattern[str]:
    """Call its methods. The functions of `re` do not accept it."""
    return cast("re.Pattern[str]", _LazyPattern(pattern, flags))
