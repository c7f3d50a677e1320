"""Change the [packages] tables of the settings, and nothing else: comments and layout stay."""

import re
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from copy import deepcopy
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError

from playbind.config.paths import text_of
from playbind.config.settings import SETTINGS_FILE, Package
from playbind.diagnostics import Place, PlaybindError

Table = dict[str, Any]

_HEADER = re.compile(r"\s*\[([^\[\]]+)\]\s*(?:#.*)?")


def as_table(package: Package) -> Table:
    values = {
        key: value for key, value in package._asdict().items() if value != Package._field_defaults.get(key)
    }
    return {key: list(value) if isinstance(value, tuple) else value for key, value in values.items()}


def with_package(data: bytes, file: str, name: str, changes: Mapping[str, Any] | None) -> bytes:
    """Sets these keys of a package, adding it if need be. With None, takes the package out."""
    text = text_of(data, file)
    current = tomllib.loads(text)
    keys = ["tool", "playbind"] if file != SETTINGS_FILE or list(current) == ["tool"] else []
    keys += [next((key for key in _at(current, keys) if key.lower() == "packages"), "packages"), name]
    wanted = deepcopy(current)
    _change(wanted, keys, changes)
    is_new = name not in _at(current, keys[:-1])
    for edited in _attempts(text, keys, changes, is_new):
        with suppress(tomllib.TOMLDecodeError):
            result = tomllib.loads(edited)
            _at(result, keys[:-1])  # an empty table of packages is as good as none
            if result == wanted:
                mark = "\ufeff" * data.startswith(b"\xef\xbb\xbf")
                return (mark + (edited.replace("\n", "\r\n") if b"\r\n" in data else edited)).encode()
    remedy = f"give the package a table of its own, [{'.'.join(keys)}], and run `playbind package update`"
    raise PlaybindError(
        "bad-settings", f"{file} has a layout that cannot be edited safely", remedy, Place(file, width=0)
    )


def _attempts(text: str, keys: list[str], changes: Mapping[str, Any] | None, is_new: bool) -> Iterator[str]:
    """Whole lines come first, since tomlkit gives the comment above a table to the table before it."""
    lines = text.removesuffix("\n").split("\n") if text else []
    headers = {}
    for at, line in enumerate(lines):
        match = _HEADER.fullmatch(line)
        if match:
            headers[at] = re.sub(r"""["'\s]""", "", match[1])
    starts = [at for at, line in enumerate(lines) if at in headers or line.lstrip().startswith("[[")]

    def end_of(start: int) -> int:
        """Before the blank lines and comments that lead up to the next table."""
        end = next((at for at in starts if at > start), len(lines))
        while end > start + 1 and not lines[end - 1].partition("#")[0].strip():
            end -= 1
        return end

    if changes is None:
        for start in (at for at, header in headers.items() if header == ".".join(keys)):
            gap = start > 0 and not lines[start - 1].strip()
            yield "".join(f"{line}\n" for line in lines[: start - gap] + lines[end_of(start) :])
    elif is_new:
        table = [f"[{'.'.join(keys)}]", *tomlkit.dumps(changes).splitlines()]
        # In a file that other tools share, it goes after playbind's last table.
        ours = [at for at, header in headers.items() if f"{header}.".startswith("tool.playbind.")]
        at = end_of(ours[-1]) if ours else len(lines)
        gap_lines = [""] if at and lines[at - 1].strip() else []
        yield "".join(f"{line}\n" for line in lines[:at] + gap_lines + table + lines[at:])
    with suppress(TOMLKitError, ValueError):
        document = tomlkit.parse(text)
        if is_new:  # among inline tables
            table_value = tomlkit.inline_table()
            table_value.update(changes or {})
            _at(document, keys[:-1])[keys[-1]] = table_value
        else:
            _change(document, keys, changes)
        yield tomlkit.dumps(document)


def _change(document: Any, keys: list[str], changes: Mapping[str, Any] | None) -> None:
    if changes is None:
        del _at(document, keys[:-1])[keys[-1]]
        return
    table = _at(document, keys)
    for key, value in changes.items():
        table[next((typed for typed in table if typed.lower() == key), key)] = value


def _at(document: Any, keys: list[str]) -> Any:
    for key in keys:
        if key not in document:
            document[key] = {}
        document = document[key]
    return document
