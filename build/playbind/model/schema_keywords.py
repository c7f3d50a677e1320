"""The keywords of JSON Schema that jsonschema checks inexactly, or in time without a bound."""

import math
from collections.abc import Hashable, Iterator
from contextvars import ContextVar
from fractions import Fraction
from functools import cache
from typing import Any

from jsonschema.exceptions import ValidationError
from jsonschema.protocols import Validator
from jsonschema.validators import extend
from referencing import Registry

from playbind.model.patterns import Matcher
from playbind.model.string_formats import FORMATS, has_format

Errors = Iterator[ValidationError]

# jsonschema has no way to hand a keyword the state of one validation.
_MATCHER = ContextVar[Matcher]("matcher")


def find_errors(
    dialect: type[Validator], schema: Any, value: Any, matcher: Matcher, *, formats: bool
) -> list[ValidationError]:
    """Raises `SlowPattern`, rather than take a search that was stopped for a match or for none."""
    token = _MATCHER.set(matcher)
    try:
        # An empty registry has no way to fetch; the default one follows file: and http: references.
        return list(_extended(dialect, formats)(schema, registry=Registry()).iter_errors(value))
    finally:
        _MATCHER.reset(token)


@cache
def _extended(dialect: Any, formats: bool) -> Any:
    keywords = {
        "pattern": _pattern,
        "patternProperties": _pattern_properties,
        "additionalProperties": _additional_properties,
        "unevaluatedProperties": _unevaluated_properties,
        "multipleOf": _multiple_of,
        "uniqueItems": _unique_items,
    } | ({"format": _format} if formats else {})
    own = {name: keywords[name] for name in keywords.keys() & dialect.VALIDATORS}
    extended = extend(dialect, own)  # type: ignore[no-untyped-call]
    plain_evolve = extended.evolve

    def evolve(self: Any, **changes: Any) -> Any:
        """On meeting `$schema`, as through `$ref: "#"`, jsonschema goes back to its own keywords."""
        inner = plain_evolve(self, **changes)
        if type(inner) is extended:
            return inner
        other: Any = type(inner)
        # The same arguments that jsonschema's own `evolve` passes on.
        return _extended(other, formats)(inner.schema, registry=inner._registry, _resolver=inner._resolver)

    extended.evolve = evolve
    return extended


def _format(validator: Any, name: str, value: Any, schema: Any) -> Errors:
    if isinstance(value, str) and not has_format(value, name):
        yield ValidationError(f"{value!r} is not in the format {name!r}, as in {FORMATS[name].example!r}")


def _multiple_of(validator: Any, unit: float, value: Any, schema: Any) -> Errors:
    """In the decimals that were written: in binary, 19.99 is no multiple of 0.01."""

    def exact(number: float) -> Fraction:
        return Fraction(number if isinstance(number, int) else repr(number))

    if validator.is_type(value, "number"):
        finite = all(isinstance(number, int) or math.isfinite(number) for number in (value, unit))
        if not finite or exact(value) % exact(unit):
            yield ValidationError(f"{value!r} is not a multiple of {unit}")


def _unique_items(validator: Any, unique: bool, value: Any, schema: Any) -> Errors:
    """jsonschema compares every object with every other."""
    if unique and isinstance(value, list) and len(set(map(_hashable, value))) < len(value):
        yield ValidationError(f"{value!r} has non-unique elements")


def _hashable(value: Any) -> Hashable:
    if isinstance(value, dict):
        return frozenset((key, _hashable(inner)) for key, inner in value.items())
    if isinstance(value, list):
        return "list", *map(_hashable, value)
    return isinstance(value, bool), value  # to Python, true is 1


def _pattern(validator: Any, pattern: str, value: Any, schema: Any) -> Errors:
    if isinstance(value, str) and not _MATCHER.get().search(pattern, value):
        yield ValidationError(f"{value!r} does not match {pattern!r}")


def _pattern_properties(validator: Any, patterns: dict[str, Any], value: Any, schema: Any) -> Errors:
    for pattern, inner in patterns.items():
        for key in value if isinstance(value, dict) else ():
            if _MATCHER.get().search(pattern, key):
                yield from validator.descend(value[key], inner, path=key, schema_path=pattern)


def _additional_properties(validator: Any, inner: Any, value: Any, schema: Any) -> Errors:
    if isinstance(value, dict):
        yield from _check_other_keys(
            validator, inner, value, schema, _named_keys(value, schema), "Additional"
        )


def _unevaluated_properties(validator: Any, inner: Any, value: Any, schema: Any) -> Errors:
    if isinstance(value, dict):
        others = {key: schema[key] for key in schema if key != "unevaluatedProperties"}
        evaluated = _evaluated_keys(validator, value, others)
        yield from _check_other_keys(validator, inner, value, schema, evaluated, "Unevaluated")


def _check_other_keys(
    validator: Any, inner: Any, value: dict[str, Any], schema: Any, known: set[str], adjective: str
) -> Errors:
    others = sorted(value.keys() - known)
    if inner is not False:
        for key in others:
            yield from validator.descend(value[key], inner, path=key)
    elif others:
        unexpected = f"{', '.join(map(repr, others))} {'were' if others[1:] else 'was'} unexpected"
        patterns = " or ".join(map(repr, schema.get("patternProperties", ())))
        hint = f"; a name may match {patterns}" if patterns else ""
        yield ValidationError(f"{adjective} properties are not allowed ({unexpected}{hint})")


def _named_keys(value: dict[str, Any], schema: Any) -> set[str]:
    """The keys that `properties` or `patternProperties` describe."""
    named, patterns = schema.get("properties", ()), schema.get("patternProperties", ())
    search = _MATCHER.get().search
    return {key for key in value if key in named or any(search(pattern, key) for pattern in patterns)}


def _evaluated_keys(validator: Any, value: dict[str, Any], schema: Any) -> set[str]:
    """The keys that `schema` describes, itself or through the schemas that it applies to the same value."""
    if not isinstance(schema, dict):
        return set()
    if "additionalProperties" in schema or "unevaluatedProperties" in schema:
        return set(value)

    def fits(inner: Any) -> bool:
        return next(validator.descend(value, inner), None) is None

    applied = [inner for key in ("allOf", "anyOf", "oneOf") for inner in schema.get(key, ()) if fits(inner)]
    applied += [inner for key, inner in schema.get("dependentSchemas", {}).items() if key in value]
    if "if" in schema:
        applied += [schema["if"], schema.get("then")] if fits(schema["if"]) else [schema.get("else")]
    keys = _named_keys(value, schema).union(*(_evaluated_keys(validator, value, one) for one in applied))
    for keyword in schema.keys() & {"$ref", "$dynamicRef", "$recursiveRef"}:
        # jsonschema gives a keyword no public way to follow a reference.
        target = validator._resolver.lookup(schema[keyword])
        there = validator.evolve(schema=target.contents, _resolver=target.resolver)
        keys |= _evaluated_keys(there, value, target.contents)
    return keys
