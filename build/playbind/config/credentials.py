"""What is probably a credential, and the one way to hide it in a diagnostic or a quoted line."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterator

from playbind.config.key_formats import Secret, find_secrets, has_long_word, is_placeholder

# These read lower-case text. Each opens with its clue, which lets the search skip ahead.
_VALUE = r"""(?P<value>[\w+/=.~!@#%^&*-]{8,500}+)(?![(\[{$])"""
_ASSIGNED = rf"""[*"'`]{{0,3}}[ \t]{{0,3}}(?::=|=>|[:=]| is )[*]{{0,2}}[ \t]{{0,3}}["'`]?{_VALUE}"""
_PATTERNS = (
    ("a password in a URL", "://", r"[^\s/:@]{0,64}+:(?P<value>[^\s/@<>{}$\[\]]{6,}+)@(?!localhost|127\.)"),
    ("a signed token", "eyj", r"(?<![\w-]eyj)[\w-]{8,}+\.eyj[\w-]{8,}+\.[\w-]{20,}+"),
    ("a bearer token", "bearer ", _VALUE),
    ("a password", "authorization: basic ", _VALUE),
    ("a password", "pass", rf"(?:word|wd|phrase){_ASSIGNED}"),
    ("a secret", "secret", rf"(?:[_ -]?(?:access[_ -]?)?key)?{_ASSIGNED}"),
    ("a token", "token", _ASSIGNED),
    ("an API key", "api", rf"[_ -]?key{_ASSIGNED}"),
    ("an access key", "access", rf"[_ -]?key{_ASSIGNED}"),
    ("a private key", "private", rf"[_ -]?key{_ASSIGNED}"),
)
_PIECE = r"[A-Z]?[a-z]+|[A-Z]+|[0-9]+"
# People choose passwords such as Winter2024!, which are not random and yet are no names from code.
# A message may make a file's name of one.
_CHOSEN = r"(?>[A-Za-z]++[!@#%&*]?[0-9]++)++[!@#%&*]*(?:\.md)?"
_MADE_UP = r"(?i)\Atest|pass|secret|abc123|12345|abcde|\.\.\.|\*\*\*|SflKxwRJSMeKKF2QT4"

# A message may quote a credential without its label, cut short, or in lower case as part of a slug. To hide
# too much costs little there, so these need less evidence. A folder's name and a commit's hash stay.
_LONG_WORD = r"(?<![A-Za-z0-9])(?![0-9a-f]++\b)[A-Za-z0-9]{20,}+(?![\w.-]{0,80}+[/\\])"
_URL_PASSWORD = r"://[^\s/:@]{0,64}+:(?![$<{%])([^\s/]{1,500})@"
_IN_SLUG = r"(?i)(password|passwd|passphrase|secret|token|key)-++((?=[a-z]*+\d)(?=\d*+[a-z])[a-z\d]{10,}+)"
# A name that the project has. A section's slug is not one, since it is made from the text of a heading.
_SUGGESTED_NAME = r'did you mean "([^"#]+)"\?'
# Without one of these or a long word, a text holds nothing to hide.
_CLUES = ("://", "eyj", "bearer ", "basic ", "pass", "secret", "token", "key")


def find_credentials(text: str) -> list[Secret]:
    """The kinds that fail a build and the likely ones, in order and without overlaps."""
    found = find_secrets(text)
    for likely in _likely(text):
        index = bisect_right(found, likely)
        if all(
            other.end <= likely.start or likely.end <= other.start
            for other in found[max(0, index - 1) : index + 1]
        ):
            found.insert(index, likely)
    return found


def redacted(text: str) -> str:
    """`text` with stars over whatever may be a credential, at the same length and with the same lines."""
    lower = text.lower()
    if not (has_long_word(text) or any(map(lower.__contains__, _CLUES))):
        return text
    spans = [(found.start, found.end) for found in find_credentials(text)]
    spans += (word.span() for word in re.finditer(_LONG_WORD, text) if _is_no_name(word[0]))
    spans += (match.span(1) for match in re.finditer(_URL_PASSWORD, text))
    for match in re.finditer(_IN_SLUG, text):
        if match[1].lower().startswith("pass") or len(re.findall(_PIECE, match[2])) > 2:
            spans.append(match.span(2))
    parts, position = [], 0
    for start, end in sorted(spans):
        parts += [text[position:start], re.sub(".", "*", text[max(start, position) : end])]
        position = max(end, position)
    return "".join(parts) + text[position:]


def suggested_name(help: str) -> str:
    """The name that a diagnostic's help suggests, unless it is surely a credential."""
    match = re.match(_SUGGESTED_NAME, help) if help.startswith("did you mean") else None
    if match is None or find_secrets(match[1]):
        return ""
    return match[1]


def redacted_lines(text: str) -> Callable[[int], str | None]:
    """Gives a line of a file by its number, fit to be quoted, or None if there is no such line."""
    # Only a private key spans lines, so in other files the lines that nobody asks for need no search.
    lines = [redacted(text) if "PRIVATE KEY" in text else text]  # the last is all that is not yet split
    known: dict[int, str] = {}

    def line(number: int) -> str | None:
        if number >= len(lines):
            lines.extend(lines.pop().split("\n", 2 * number))
        if number not in known and 0 < number <= len(lines):
            known[number] = redacted(lines[number - 1])
        return known.get(number)

    return line


def lower_case(text: str) -> str:
    """At the same length: the dotted capital I is the one letter that would grow."""
    return text.replace("İ", "i").lower()


def _likely(text: str) -> Iterator[Secret]:
    lower = lower_case(text)
    for kind, clue, pattern in _PATTERNS:
        # Each pattern is compiled on first use, and most are never needed.
        for found in re.finditer(clue + pattern, lower, re.ASCII) if clue in lower else ():
            start, end = found.span(found.lastgroup or 0)
            value = text[start:end].rstrip(".*")
            is_chosen = kind.startswith("a password") and re.fullmatch(_CHOSEN, value)
            is_real = (is_chosen or _looks_random(value)) and not is_placeholder(value)
            if is_real and not re.search(_MADE_UP, value[:200]):
                yield Secret(start, start + len(value), kind, False)


def _looks_random(value: str) -> bool:
    """Names break into words, and random text into scraps."""
    pieces = re.findall(_PIECE, value)
    if len(pieces) < 4 or not any(map(str.isdigit, pieces)) or all(map(str.isdigit, pieces)):
        return False
    return sum(map(len, pieces)) / len(pieces) <= (3.5 if len(value) >= 24 else 2.7)


def _is_no_name(word: str) -> bool:
    if is_placeholder(word):
        return False
    if word.islower() or word.isupper():
        return len(word) >= 32 or not word.isalpha()
    return len(word) / len(re.findall(_PIECE, word)) <= 3
