"""A value in a workflow's front matter, with its place, read as people type it."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

from playbind.compiler.references import Pointer
from playbind.diagnostics import Diagnostic, Place, error, nearest
from playbind.model.workflow import MAX_SECONDS
from playbind.source.front_matter.data import FrontMatter, as_list, unquoted
from playbind.source.front_matter.keys import canonical
from playbind.source.front_matter.values import read_boolean, read_seconds, read_whole_number


def suggest(typed: str, known: Collection[str], plural: str) -> str:
    near = nearest(typed[:100], known)
    return f'did you mean "{near}"?' if near else f"the {plural} are: {', '.join(known)}"


@dataclass(frozen=True)
class Value:
    """Each reader reports a bad value to `diagnostics`, and returns None for it."""

    data: Any
    pointer: Pointer
    front_matter: FrontMatter
    diagnostics: list[Diagnostic]

    def __getitem__(self, key: str | int) -> "Value":
        return replace(self, data=self.data[key], pointer=(*self.pointer, key))

    @property
    def key_place(self) -> Place:
        return self.front_matter.key_place(*self.pointer)

    def reject(self, code: str, message: str, remedy: str) -> None:
        self.diagnostics.append(error(code, self.front_matter.place(*self.pointer), message, remedy))

    def reject_key(self, code: str, message: str, remedy: str) -> None:
        self.diagnostics.append(error(code, self.key_place, message, remedy))

    def expect(self, wanted: str, example: str) -> None:
        key = next(key for key in reversed(self.pointer) if isinstance(key, str))
        self.reject("invalid-value", f'"{key}" takes {wanted}', f'for example "{key}: {example}"')

    def keys(self, known: Collection[str], example: str) -> dict[str, "Value"]:
        """A mapping's values by their keys' normal spelling. An empty one counts as absent."""
        if not isinstance(self.data, dict):
            self.expect("a mapping", example)
            return {}
        found: dict[str, Value] = {}
        for typed in self.data:
            key = canonical(typed).replace(" ", "_")
            if key not in known:
                remedy = "put a space after the colon" if ":" in key else suggest(key, known, "keys")
                self[typed].reject_key("unknown-key", f'"{typed}" is not a key here', remedy)
            elif key in found:
                self[typed].reject_key("duplicate-key", f'"{key}" is given twice', "keep one of the two")
            else:
                found[key] = self[typed]
        return {key: value for key, value in found.items() if value.data not in (None, "")}

    def word(self, example: str) -> str | None:
        if isinstance(self.data, str | int | float):
            return "".join(as_list([self.data]))
        self.expect("one word", example)
        return None

    def words(self, example: str) -> dict[str, "Value"]:
        """The entries of a list or a comma string, each with its place."""
        if not isinstance(self.data, list | dict):
            return dict.fromkeys(as_list(self.data), self)
        items = [self[at] for at in range(len(self.data))] if isinstance(self.data, list) else [self]
        return {word: item for item in items if item.data is not None and (word := item.word(example))}

    def boolean(self) -> bool | None:
        if (found := read_boolean(self._typed)) is None:
            self.expect("true or false", "true")
        return found

    def whole_number(self, most: int) -> int | None:
        if (number := read_whole_number(self._typed)) and number <= most:
            return number
        self.expect(f"a whole number from 1 to {most}", "3")
        return None

    def seconds(self, *, zero: bool) -> float | None:
        number = read_seconds(self._typed)
        if number is not None and number <= MAX_SECONDS and (number or zero):
            return number
        self.expect(f"a number of seconds, {'from' if zero else 'above'} 0 and up to {MAX_SECONDS}", "30")
        return None

    @property
    def _typed(self) -> str:
        return unquoted(str(self.data))
