"""Formats, exact numbers, and patterns that cannot hang."""

import pytest
from hypothesis import given
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

from playbind.base.patterns import Matcher, SlowPattern
from playbind.format.json_schema import FORMATS, TOO_SLOW, find_errors, violations

SLOW, ENDLESS = "^(a|aa)+$", "a" * 80 + "!"
DRAFT_7 = "http://json-schema.org/draft-07/schema#"
DRAFT_2019 = "https://json-schema.org/draft/2019-09/schema"

# By format: texts that fit it, beside its example, and texts that do not.
TEXTS = {
    "date": (["2024-02-29"], ["next Tuesday", "2026-02-29", "20260309", "2026-03-09\n", "২০২৬-03-09"]),
    "time": (["23:59:60Z", "08:00:00.25+02:00"], ["14:30", "24:00:00Z", "14:30:00"]),
    "date-time": (
        ["2026-03-09t14:30:00-05:00"],
        ["2026-03-09", "2026-03-09T14:30:00", "2026-13-09T14:30:00Z"],
    ),
    "duration": (["P2W", "PT0S", "P1Y2M"], ["P", "PT", "P1DT", "P1H", "P1Y2W", "1 day"]),
    "email": (
        ['"a b"@example.com', "a.b+c@[192.0.2.1]"],
        ["@", "a b@example.com", "a..b@example.com", "é@a.b"],
    ),
    "idn-email": (["é@bücher.example"], ["é"]),
    "hostname": (["localhost"], ["", "-a.example", "a_b", "a..b", "a" * 64, "bücher.example"]),
    "idn-hostname": (["bücher.example"], ["two words"]),
    "ipv4": (["0.0.0.0"], ["256.0.0.1", "1.2.3", "01.2.3.4"]),
    "ipv6": (["::"], ["1::2::3", "fe80::1%eth0"]),
    "uri": (
        ["urn:a:b", "http://u:p@[::1]:80/a?b#c"],
        ["example.com", "http://a b", "http://a:b/", "a:%z", "a:é"],
    ),
    "uri-reference": (["", "//example.com", "a/b:c"], ["a b", "1:a", "#a#b"]),
    "iri": (["https://bücher.example/é"], ["/é"]),
    "iri-reference": (["é"], ["\\é"]),
    "uri-template": (["a{?b,c}"], ["a{b"]),
    "uuid": ([], ["3e4666bfd5e54aa7b8cecefe41c7568a"]),
    "json-pointer": (["", "/a~1b"], ["a", "/a~"]),
    "relative-json-pointer": (["0#"], ["/a", "01/a"]),
    "regex": ([], ["(", "a{99999999999999999999}"]),
}


@pytest.mark.parametrize("name", FORMATS)
def test_a_format_takes_what_fits_it_and_nothing_else(name):
    good, bad = TEXTS[name]
    tried = [FORMATS[name].example, 7, *good, *bad]
    assert [text for text in tried if violations({"format": name}, text, formats=True)] == bad
    assert not any(violations({"format": name}, text) for text in bad)


def test_a_format_that_is_not_known_checks_nothing():
    assert not violations({"format": "colour"}, "7", formats=True)


@pytest.mark.parametrize(
    ("unit", "value", "fits"),
    [
        (0.01, 19.99, True),
        (0.1, 0.3, True),
        (0.01, -0.07, True),
        (0.01, 19.999, False),
        (0.01, 1e308, True),
        (0.01, 10**400, True),
        (0.3, 10**400, False),
        (10**400, 1.5, False),
        (2, 2**53 + 1, False),
        (1e-8, 5e-324, False),
        (float("inf"), 1, False),
        (0.01, "text", True),
    ],
    ids=lambda value: str(value)[:12],
)
def test_multiples_are_exact_at_any_size(unit, value, fits):
    assert (not violations({"multipleOf": unit}, value)) == fits


@pytest.mark.parametrize(
    ("schema", "value"),
    [
        ({"pattern": SLOW}, ENDLESS),
        ({"not": {"pattern": SLOW}}, ENDLESS),
        ({"propertyNames": {"pattern": SLOW}}, {ENDLESS: 1}),
        ({"patternProperties": {SLOW: {}}}, {ENDLESS: 1}),
        ({"additionalProperties": False, "patternProperties": {SLOW: {}}}, {ENDLESS: 1}),
        (
            {
                "unevaluatedProperties": False,
                "$ref": "#/$defs/a",
                "$defs": {"a": {"patternProperties": {SLOW: {}}}},
            },
            {ENDLESS: 1},
        ),
        ({"$schema": DRAFT_7, "items": {"$ref": "#"}, "pattern": SLOW}, [ENDLESS]),
        (
            {
                "items": {
                    "$schema": DRAFT_2019,
                    "unevaluatedProperties": False,
                    "patternProperties": {SLOW: {}},
                }
            },
            [{ENDLESS: 1}],
        ),
        ({"items": {"pattern": SLOW}}, ["a" * 16 + "!"] * 100_000),
        ({"pattern": "((a{1000}){1000}){1000}"}, "a"),
    ],
)
def test_a_slow_pattern_is_stopped_wherever_it_stands(schema, value):
    with pytest.raises(SlowPattern):
        find_errors(Draft202012Validator, schema, value, Matcher(0.02), formats=True)


def test_a_slow_pattern_is_named():
    [(_, message)] = violations({"pattern": SLOW}, ENDLESS)
    assert (SLOW in message, message.endswith(TOO_SLOW)) == (True, True)


def test_many_objects_are_told_apart():
    objects = [{"n": n} for n in range(30_000)]
    assert not violations({"uniqueItems": True}, objects)
    assert violations({"uniqueItems": True}, [*objects, {"n": 7.0}])


_KEYS = st.sampled_from(["a", "ab", "b", "c"])
_VALUES = st.recursive(
    st.sampled_from([0, 1, 1.0, True, "a", "b", None]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(_KEYS, inner, max_size=3),
    max_leaves=5,
)


def _schemas(inner):
    keywords = {
        "properties": st.dictionaries(_KEYS, inner, max_size=2),
        "patternProperties": st.dictionaries(st.sampled_from(["^a", "b$"]), inner, max_size=2),
        "dependentSchemas": st.dictionaries(_KEYS, inner, max_size=1),
        **dict.fromkeys(["allOf", "anyOf", "oneOf"], st.lists(inner, min_size=1, max_size=2)),
        **dict.fromkeys(["additionalProperties", "unevaluatedProperties", "if", "then", "else"], inner),
    }
    pairs = st.one_of(st.tuples(st.just(name), values) for name, values in keywords.items())
    return st.lists(pairs, max_size=3).map(dict)


_SIMPLE = [True, False, {"pattern": "^a"}, {"uniqueItems": True}, {"type": "integer"}, {"$ref": "#/$defs/a"}]


@hypothesis_settings(max_examples=200)
@given(_schemas(st.recursive(st.sampled_from(_SIMPLE), _schemas, max_leaves=4)), st.booleans(), _VALUES)
def test_the_keywords_agree_with_jsonschemas_own(schema, closed, value):
    schema = schema | {"$defs": {"a": {"properties": {"a": True}}}}
    schema |= {"unevaluatedProperties": False} if closed else {}
    assert (not violations(schema, value)) == Draft202012Validator(schema).is_valid(value)
