"""Whether a text arrives in another, although links, imports, comments and escapes have been rewritten."""

import re
from collections.abc import Sequence
from functools import lru_cache

from playbind.tools import all_tools

# What an import or an export has reason to rewrite. The words around it must stay as they are.
_REWRITTEN = re.compile(
    r"<!--(?s:.*?)-->"
    r"|^ {0,3}\[[^\]\n]*+\]:.*+"  # a link's definition
    r"|\[[^\[\]\n/]*+/[^\[\]\n]*+(?=\])"  # a label that is a path
    r"|\[[^\[\]\s:]++:[^\[\]\s]++(?=\]\([^)\n]*?\.instructions/)"  # or the id of a scope's document
    r"|\]\([^)\n]*+\)|\]\[[^\]\n]*+\]"  # a link's target
    r"|`[^`\s./]*+[./][^`\s]*+`"  # a path as code
    r"|^[-*+ \t]*+(?=@)|@(?>(?:\\ |\S)+)"  # an import
    + "".join(f"|{tool.variables}" for tool in all_tools() if tool.variables),
    re.MULTILINE,
)
_MARKS = re.compile(r"[\s\\`\[\]\u200b-\u200d\u2060]+")


def first_lost_line(text: str, others: Sequence[str]) -> int | None:
    """The number of the first line of `text` whose words are in none of the others."""
    haystacks, position = list(map(_bare, others)), 0
    for number, words in _pieces(text):
        # The next piece nearly always follows the last one, which keeps the search linear.
        if haystacks and (found := haystacks[0].find(words, position)) >= 0:
            position = found + len(words)
        elif holder := next((one for one in haystacks if words in one), None):
            haystacks.remove(holder)
            haystacks.insert(0, holder)
            position = holder.index(words) + len(words)
        else:
            return number
    return None


def has_words(text: str) -> bool:
    return bool(_pieces(text))


@lru_cache(maxsize=2048)
def _pieces(text: str) -> tuple[tuple[int, str], ...]:
    cut = _REWRITTEN.sub(lambda found: "\0" + "\n" * found[0].count("\n"), text)
    lines = enumerate(cut.split("\n"), 1)
    bare = ((number, _MARKS.sub("", piece)) for number, line in lines for piece in line.split("\0"))
    return tuple(one for one in bare if one[1])


@lru_cache(maxsize=2048)
def _bare(text: str) -> str:
    return _MARKS.sub("", text)
