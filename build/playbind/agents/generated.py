"""The marks by which playbind knows the files that it wrote for a tool, or took from one."""

import json
import re

# In an exported skill: the list of the files beside SKILL.md that playbind wrote, which can hold no mark.
FILE_LIST = ".playbind-files"

_MARK = re.compile(r"\ufeff?(?:---\s.*?\n---\s+<!--|#) playbind:generated (\S+)", re.DOTALL)
# YAML forbids these raw, or takes them for line ends. Some readers end the front matter at any "---".
_NEEDS_ESCAPE = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]|(?<=-)-(?=-)")


def quoted(value: object) -> str:
    """YAML on one line, which even a simple reader takes whole. A string is valid TOML too."""
    return _NEEDS_ESCAPE.sub(lambda found: f"\\u{ord(found[0]):04x}", json.dumps(value, ensure_ascii=False))


def mark(name: str) -> str:
    """It holds the file's `name`, so that a copy which someone has made their own is left alone."""
    return f"playbind:generated {name} (edit the sources named below, not this file)"


def generated_file(name: str, front_matter: str, body: str) -> str:
    return f"---\n{front_matter}---\n\n<!-- {mark(name)} -->\n\n{body}"


def generated_name(text: str) -> str | None:
    """The name in the mark, if playbind wrote this."""
    found = _MARK.match(text) if "playbind:generated" in text else None
    return found[1] if found else None
