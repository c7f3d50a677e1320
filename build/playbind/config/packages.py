"""What a table under [packages] may hold. The settings may be a stranger's, and these values reach git."""

import posixpath
import re
from collections.abc import Callable, Mapping
from typing import Any
from unicodedata import normalize

from playbind.config.paths import is_git_folder
from playbind.config.settings import Package, Settings
from playbind.diagnostics import Place, PlaybindError, nearest
from playbind.model.vocabulary import MARKDOWN_SUFFIXES, MAX_NAME_LENGTH, NAME_PATTERN

# Every command reads these settings, so a pattern is compiled only when it is needed.
# Up to the last "@" before the path, since people paste passwords without escaping them.
_WITH_SCHEME = r"(?P<scheme>(?:\w+::)?[\w+.-]+://)(?:(?P<user>[^/]*)@)?(?P<rest>.*)"
# What `git check-ref-format` refuses, and what `git fetch` would read as an option or a refspec.
_BAD_REF = r"^[-+/.]|[\s~^:?*\[\\]|\.\.|@\{|//|/\.|[/.]$|\.lock$"


def read_packages(table: object, settings: Settings) -> dict[str, Package]:
    """`settings` say only where each key stands."""
    if not isinstance(table, dict) or not all(isinstance(keys, dict) for keys in table.values()):
        remedy = 'give each its own table: a line such as [packages.company], and then git = "URL"'
        place = settings.place("packages")._replace(width=0)
        raise PlaybindError("bad-settings", "each package needs a name", remedy, place)
    return {
        name: read_package(name, table[name], lambda *keys, name=name: settings.package_place(name, *keys))
        for name in sorted(table)
    }


def read_package(name: str, table: Mapping[str, object], place: Callable[..., Place]) -> Package:
    """No message quotes a value, since a URL may hold a password."""
    if len(name) > MAX_NAME_LENGTH or not re.fullmatch(NAME_PATTERN, name):
        remedy = 'use lower-case letters, digits and hyphens, as in "company" or "web-team"'
        raise PlaybindError("bad-settings", "this cannot be the name of a package", remedy, place())
    values = {}
    for typed, value in table.items():
        key = typed.lower()
        if key not in _READERS:
            near = _SYNONYMS.get(key) or nearest(key, _READERS)
            remedy = f'did you mean "{near}"?' if near else f"its keys are {', '.join(_READERS)}"
            raise PlaybindError("bad-settings", f'a package has no key "{typed}"', remedy, place(typed))
        try:
            values[key] = _READERS[key](value)
        except ValueError as advice:
            message = f'the package "{name}" cannot have this as its "{key}"'
            raise PlaybindError("bad-settings", message, str(advice), place(typed)) from None
    if "git" not in values:
        raise PlaybindError("bad-settings", f'the package "{name}" has no source', 'add git = "URL"', place())
    for key in values.keys() & {"take", "skip"}:
        values[key] = tuple(id.removeprefix(f"{name}:") for id in values[key])
    return Package(**values)


def public_url(url: str) -> str:
    """Without a password, a token or a query. An SSH user's name stays, as part of the address."""
    match = re.fullmatch(_WITH_SCHEME, url)
    if not match or match["scheme"] == "file://":
        return url
    user = (match["user"] or "").partition(":")[0] if "ssh" in match["scheme"].lower() else ""
    return match["scheme"] + (f"{user}@" if user else "") + re.split("[?#]", match["rest"])[0]


def private_parts(url: str) -> list[str]:
    """What `public_url` takes out, the longest first."""
    match = re.fullmatch(_WITH_SCHEME, url)
    if not match or public_url(url) == url:
        return []
    user, _, password = (match["user"] or "").partition(":")
    parts = (match["user"], password or user, "".join(re.split("[?#]", match["rest"], maxsplit=1)[1:]))
    return sorted(filter(None, parts), key=len, reverse=True)


def _text(value: object) -> str:
    if not isinstance(value, str) or not value.strip().isprintable():
        raise ValueError("give it one line of text, in quotes")
    return value.strip()


def _url(value: object) -> str:
    url = _text(value)
    host = url.split("://", 1)[-1].partition("/")[0].rpartition("@")[2].lstrip("[")
    if not url or url.startswith("-") or host.startswith("-"):
        raise ValueError('give the URL or the path of a git repository; it cannot start with "-"')
    if url.lower().startswith(("ext::", "ext://", "fd::", "fd://")):
        raise ValueError("git would run this as a command; give the URL or the path of a repository")
    if "@" in url and re.match(r"[\w+.-]+://[^/@]*:(?!\d*(?:/|$))[^/@\]]*[/].*@", url):
        raise ValueError('write a "/" in a password as %2F, or leave the password to a credential helper')
    return url


def _ref(value: object) -> str:
    ref = _text(value)
    if re.search(_BAD_REF, ref):
        raise ValueError('give the name of a tag or a branch, or a commit, such as "v2" or "main"')
    return "" if ref == "HEAD" else ref


def _folder(value: object) -> str:
    path = posixpath.normpath(_text(value).replace("\\", "/").strip("/") or ".")
    if any(name == ".." or ":" in name or is_git_folder(name) for name in path.split("/")):
        raise ValueError('name a folder inside the repository, such as "content"')
    return "" if path == "." else path


def _ids(value: object) -> tuple[str, ...]:
    """As people copy them from a file tree, with an extension or a leading "./"."""
    typed = [value] if isinstance(value, str) else value
    if not isinstance(typed, list) or not all(isinstance(id, str) and id.strip() for id in typed):
        raise ValueError('give it a list of ids or globs, such as ["rules/**", "activities/review"]')
    paths = (normalize("NFC", id.strip()).replace("\\", "/").removeprefix("./").strip("/") for id in typed)
    return tuple(id.rpartition(".")[0] if id.lower().endswith(MARKDOWN_SUFFIXES) else id for id in paths)


_READERS: dict[str, Callable[[object], Any]] = {
    "git": _url,
    "ref": _ref,
    "path": _folder,
    "take": _ids,
    "skip": _ids,
}
# What other tools call them.
_SYNONYMS = {
    **dict.fromkeys(("url", "repo", "repository", "source"), "git"),
    **dict.fromkeys(("tag", "branch", "rev", "commit", "version"), "ref"),
    **dict.fromkeys(("folder", "subdirectory"), "path"),
    "include": "take",
    "exclude": "skip",
}
