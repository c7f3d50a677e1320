"""The base of the bundle's types, and a reader for them that needs no library.

Importing Pydantic takes longer than all the rest of `playbind get`. So the types are light dataclasses, which
`read_record` fills and checks. Pydantic uses the same types to explain a damaged file and to write schemas.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from inspect import get_annotations
from types import UnionType
from typing import Annotated, Any, Literal, TypeVar, dataclass_transform, get_args, get_origin

Model = TypeVar("Model")
Reader = Callable[[Any], Any]

# Unknown fields are ignored, so that a later playbind may add some within one format.
PYDANTIC_CONFIG: Any = {"extra": "ignore", "strict": True, "use_attribute_docstrings": True}


@dataclass_transform(kw_only_default=True)
class Record:
    """A dataclass whose methods are shared, because generating them for each class would slow every hook."""

    __pydantic_config__ = PYDANTIC_CONFIG

    def __init_subclass__(cls) -> None:
        dataclass(init=False, repr=False, eq=False, match_args=False, kw_only=True)(cls)

    def __init__(self, **fields: object) -> None:
        vars(self).update(fields)

    def _fields(self) -> dict[str, object]:
        return {name: getattr(self, name) for name in vars(type(self))["__dataclass_fields__"]}

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and self._fields() == other._fields()

    def __hash__(self) -> int:
        return hash(tuple(self._fields().values()))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._fields()})"


_LIMITS: dict[str, Callable[[Any, Any], object]] = {
    "ge": lambda value, limit: value >= limit,
    "le": lambda value, limit: value <= limit,
    "min_length": lambda value, limit: len(value) >= limit,
    "max_length": lambda value, limit: len(value) <= limit,
    "pattern": lambda value, limit: re.fullmatch(limit, value),
}


class Limits:
    """In `Annotated`, what Pydantic's `Field` would say."""

    def __init__(self, **limits: int | str) -> None:
        self.limits = limits

    def __get_pydantic_core_schema__(self, source: Any, handler: Any) -> Any:
        return handler(source) | self.limits


class NeverNull(Limits):
    """In `Annotated`, for a field that is left out of the file where it is None."""

    def __get_pydantic_json_schema__(self, nullable: Any, handler: Any) -> Any:
        return handler(nullable["schema"])


def read_record(model: type[Model], data: object) -> Model:
    """Any class with annotated fields, from parsed JSON. The ValueError is terse."""
    if type(data) is not dict:
        raise ValueError(f"{model.__name__} is not an object")
    record = model()
    for name, reader, required in _field_readers(model):  # type: ignore[arg-type]
        if name in data:
            setattr(record, name, reader(data[name]))
        elif required:
            raise ValueError(f"{model.__name__} has no {name}")
    return record


@cache
def _field_readers(model: type) -> list[tuple[str, Reader, bool]]:
    kinds = {name: kind for base in reversed(model.__mro__) for name, kind in get_annotations(base).items()}
    return [(name, _reader(kind, model), not hasattr(model, name)) for name, kind in kinds.items()]


def _reader(kind: Any, owner: type) -> Reader:
    origin, arguments = get_origin(kind), get_args(kind)
    if kind is Any:
        return lambda value: value
    if kind in (str, int, bool):
        return partial(_of_type, kind)
    if kind == owner.__name__:  # a class that holds others of its own type
        return partial(read_record, owner)
    if origin is None:
        return partial(read_record, kind)
    if origin is Literal:
        return partial(_one_of, arguments)
    if origin is dict:
        read_value = _reader(arguments[1], owner)
        return lambda data: {key: read_value(value) for key, value in _of_type(dict, data).items()}
    inner = _reader(arguments[0], owner)
    if origin is Annotated:
        return lambda value: _within(arguments[1], inner(value))
    if origin is UnionType:
        return lambda value: None if value is None else inner(value)
    return lambda items: tuple(map(inner, _of_type(list, items)))


def _of_type(kind: type, value: Any) -> Any:
    if type(value) is not kind:
        raise ValueError(f"a value is not a {kind.__name__}")
    return value


def _one_of(choices: tuple[object, ...], value: object) -> object:
    if value not in choices:
        raise ValueError(f"a value is not one of {choices}")
    return value


def _within(limits: Limits, value: object) -> object:
    for name, limit in limits.limits.items():
        if not _LIMITS[name](value, limit):
            raise ValueError(f"a value breaks the limit {name}={limit}")
    return value
