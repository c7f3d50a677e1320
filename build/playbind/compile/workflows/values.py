"""Read the values in a workflow's front matter as people type them, JSON Schemas included."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from typing import Any

from playbind.base.diagnostics import Diagnostic, Place, error, nearest
from playbind.compile.references import Pointer
from playbind.format.front_matter.data import FrontMatter, as_list, unquoted
from playbind.format.front_matter.keys import canonical
from playbind.format.front_matter.values import read_boolean, read_seconds, read_whole_number
from playbind.format.models import MAX_SECONDS, Schema

_CHOICES = ("allOf", "anyOf", "oneOf", "then", "else")
_NAMED = ("properties", "patternProperties", "dependentSchemas", "$defs", "definitions")
_INNER = (*_CHOICES, "if", "not", "items", "prefixItems", "contains", "additionalProperties")
_NOTES = (
    "title description default examples deprecated readOnly writeOnly minContains maxContains "
    "id contentEncoding contentMediaType contentSchema"
)
# A condition may read many fields, and each is tried against each pattern.
_PATTERN_SECONDS = 0.05


def suggest(typed: str, known: Collection[str], plural: str) -> str:
    near = nearest(typed[:100], known)
    if near:
        return f'did you mean "{near}"?'
    return f"the {plural} are: {', '.join(known)}"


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
        values: dict[str, Value] = {}
        for typed in self.data:
            key = canonical(typed).replace(" ", "_")
            if key not in known:
                remedy = suggest(key, known, "keys")
                if ":" in key:
                    remedy = "put a space after the colon"
                self[typed].reject_key("unknown-key", f'"{typed}" is not a key here', remedy)
            elif key in values:
                self[typed].reject_key("duplicate-key", f'"{key}" is given twice', "keep one of the two")
            else:
                values[key] = self[typed]
        return {key: value for key, value in values.items() if value.data not in (None, "")}

    def items(self) -> list["Value"]:
        """The entries of a list. Any other value counts as a list of one."""
        if isinstance(self.data, list):
            return [self[index] for index in range(len(self.data))]
        return [self]

    def word(self, example: str) -> str | None:
        if isinstance(self.data, str | int | float):
            return "".join(as_list([self.data]))
        self.expect("one word", example)
        return None

    def words(self, example: str) -> dict[str, "Value"]:
        """The entries of a list or a comma string, each with its place."""
        if not isinstance(self.data, list | dict):
            return dict.fromkeys(as_list(self.data), self)
        words = {item.word(example): item for item in self.items() if item.data is not None}
        return {word: item for word, item in words.items() if word}

    def boolean(self) -> bool | None:
        flag = read_boolean(self._typed)
        if flag is None:
            self.expect("true or false", "true")
        return flag

    def whole_number(self, most: int) -> int | None:
        number = read_whole_number(self._typed)
        if number and number <= most:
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


def read_schema(value: Value) -> Schema | None:
    from playbind.format.json_schema import schema_problems

    if not isinstance(value.data, dict):
        message = f'"{value.pointer[-1]}" takes a JSON Schema, which is a mapping'
        value.reject("bad-schema", message, "for example {type: object, properties: {…}}")
        return None
    problems = schema_problems(value.data)
    for pointer, reason in problems:
        at = replace(value, pointer=(*value.pointer, *pointer))
        remedy = "fix the JSON Schema"
        if reason.startswith("None "):
            remedy = 'put quotes around "null"'
        at.reject("bad-schema", f"this schema cannot be used: {reason}", remedy)
    if problems:
        return None
    _check_keywords(value)
    return value.data


def _check_keywords(value: Value) -> None:
    """JSON Schema ignores a keyword that it does not know, so `requierd` would let any answer through."""
    from jsonschema import Draft7Validator, Draft202012Validator

    if isinstance(value.data, list):
        for item in value.items():
            _check_keywords(item)
    if not isinstance(value.data, dict):
        return
    known = {*Draft202012Validator.VALIDATORS, *Draft7Validator.VALIDATORS, *_NAMED, *_INNER, *_NOTES.split()}
    for key in value.data:
        if key in _INNER:
            _check_keywords(value[key])
        elif key in _NAMED and isinstance(value.data[key], dict):
            for name in value.data[key]:
                _check_keywords(value[key][name])
        elif key == "format":
            _check_format(value[key])
        elif key not in known and not key.startswith(("$", "x-")):
            near = nearest(key[:100], sorted(known))
            remedy = (
                'a field goes under "properties", a note starts with "x-", and text with a comma needs quotes'
            )
            message = f'"{key}" is not a keyword of JSON Schema, so it checks nothing'
            if near:
                remedy = f'did you mean "{near}"? Or else: {remedy}'
            value[key].reject_key("unknown-keyword", message, remedy)


def _check_format(value: Value) -> None:
    from playbind.format.string_formats import FORMATS

    if isinstance(value.data, str) and value.data not in FORMATS:
        message = f'"{value.data}" is not a format of JSON Schema, so it checks nothing'
        remedy = suggest(value.data, FORMATS, "formats")
        value.reject_key("unknown-keyword", message, remedy)


def field_schemas(root: Schema, schemas: list[Any], key: str | int) -> list[Any]:
    """The schemas that describe `key` of a value that `schemas` describe. None do if it cannot be there."""
    options = _options(root, schemas)
    types = {name for option in options for name in _listed(option.get("type", []))}
    if types and ("array" if isinstance(key, int) else "object") not in types:
        return []
    if isinstance(key, int):
        return [{} if "prefixItems" in option else option.get("items", {}) for option in options] or [{}]
    described = [option["properties"][key] for option in options if key in option.get("properties", ())]
    if described:
        return described
    for option in options:
        for pattern, inner in option.get("patternProperties", {}).items():
            if _may_match(pattern, key):
                described.append(inner)
        if option.get("additionalProperties"):
            described.append(option["additionalProperties"])
    names = field_names(root, schemas)
    if not described and (key in names or not names):
        return [{}]
    return described


def _may_match(pattern: str, key: str) -> bool:
    from playbind.base.patterns import Matcher, SlowPattern

    try:
        return Matcher(_PATTERN_SECONDS).search(pattern, key)
    except (SlowPattern, re.error):
        return True  # the run will report the pattern


def field_names(root: Schema, schemas: list[Any]) -> list[str]:
    options = _options(root, schemas)
    names = (
        name for option in options for key in ("properties", "required") for name in _names(option.get(key))
    )
    return list(dict.fromkeys(names))


def enum_values(schemas: list[Any]) -> list[Any]:
    """The only values that a field can have, where its schemas plainly list them."""
    if all(isinstance(schema, dict) and "enum" in schema for schema in schemas):
        return [value for schema in schemas for value in schema["enum"]]
    return []


def _options(root: Schema, schemas: list[Any]) -> list[Schema]:
    """`schemas`, with all that they refer to or combine."""
    options: dict[int, Schema] = {}
    pending = list(schemas)
    while pending:
        schema = pending.pop(0)
        if isinstance(schema, dict) and id(schema) not in options:
            options[id(schema)] = schema
            pending += [inner for key in _CHOICES for inner in _listed(schema.get(key))]
            pending += _referred(root, schema)
    return list(options.values())


def _referred(root: Schema, schema: Schema) -> Iterator[Any]:
    from referencing import Registry
    from referencing.exceptions import Unresolvable
    from referencing.jsonschema import DRAFT202012

    if "$ref" in schema:
        resolver = Registry().resolver_with_root(DRAFT202012.create_resource(root))
        try:
            yield resolver.lookup(schema["$ref"]).contents
        except Unresolvable:  # It counts from an inner `$id`. Any field may be there.
            yield {"additionalProperties": True}


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _names(value: Any) -> list[str]:
    return list(value) if isinstance(value, list | dict) else []
