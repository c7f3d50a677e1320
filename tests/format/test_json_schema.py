"""A repository's own JSON Schemas."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from playbind.format.json_schema import schema_problems, violations

DRAFT = "http://json-schema.org/draft-0{}/schema#"


@pytest.mark.parametrize(
    "schema",
    [
        True,
        {},
        {"$defs": {"a/b": {"type": "string"}}, "items": {"$ref": "#/$defs/a~1b"}},
        {"$defs": {"a": {"$anchor": "a"}}, "$ref": "#a"},
        {"$id": "urn:example:a", "properties": {"child": {"$ref": "#"}}},
        {"properties": {"$ref": {"const": {"$ref": "data, not a reference"}}}},
        {"$schema": DRAFT.format(7), "items": [{"$ref": "#/items/1"}, {}]},
    ],
)
def test_sound_schemas(schema):
    assert schema_problems(schema) == []


@pytest.mark.parametrize(
    ("schema", "pointer", "said"),
    [
        ([], (), "not of type"),
        ({"properties": {"a": {"type": "text"}}}, ("properties", "a", "type"), "text"),
        ({"pattern": "("}, ("pattern",), "regex"),
        ({"patternProperties": {"(": {}}}, ("patternProperties",), "regex"),
        ({"pattern": "a{99999999999}"}, (), "pattern"),
        ({"$ref": "other.json"}, ("$ref",), '"#"'),
        ({"allOf": [{"$dynamicRef": "other.json#a"}]}, ("allOf", 0, "$dynamicRef"), '"#"'),
        ({"$ref": "#/$defs/absent"}, ("$ref",), "matches nothing"),
        ({"$ref": "#absent"}, ("$ref",), "matches nothing"),
        ({"$ref": "#/title", "title": "a"}, ("$ref",), "no schema"),
        ({"$ref": "#/own", "own": {"$ref": "other.json"}}, ("own", "$ref"), '"#"'),
        ({"$schema": "//["}, (), "URI"),
        ({"$schema": DRAFT.format(3)}, ("$schema",), "draft 3"),
        ({"$schema": DRAFT.format(7), "dependencies": {"a": {}, "b": ["a"]}}, (), "dependencies"),
    ],
)
def test_faulty_schemas(schema, pointer, said):
    [(at, message)] = schema_problems(schema)
    assert at == pointer
    assert said in message


def test_violations_are_sorted_and_point_into_the_value():
    schema = {"required": ["z"], "additionalProperties": {"items": {"type": "integer"}}}
    found = violations(schema, {"b": [1, 1, "x", *[1] * 7, "x"], "a": ["x"]})
    assert [pointer for pointer, _ in found] == [(), ("a", 0), ("b", 2), ("b", 10)]


def test_a_bad_pattern_that_draft_4_lets_through():
    [(_, message)] = violations({"$schema": DRAFT.format(4), "patternProperties": {"(": {}}}, {"a": 1})
    assert "regular expression" in message


def test_no_file_is_fetched(tmp_path):
    (tmp_path / "any.json").write_text("{}")
    [(_, message)] = violations({"$ref": (tmp_path / "any.json").as_uri()}, 1)
    assert "does not resolve" in message


@pytest.mark.parametrize(
    "schema", [{"$ref": "#"}, {"$ref": "#/$defs/a", "$defs": {"a": {"anyOf": [{"$ref": "#"}]}}}]
)
def test_a_loop_is_reported(schema):
    assert "itself" in schema_problems(schema)[0][1]
    assert "itself" in violations(schema, 1)[0][1]


KEYWORDS = [
    "$ref",
    "$id",
    "$schema",
    "$defs",
    "$anchor",
    "a",
    "items",
    "allOf",
    "not",
    "properties",
    "pattern",
]
LEAVES = [True, 1, None, "a", "(", "#", "#a", "#/a", "#/allOf/0", "#/allOf/x", "#/$defs/a", "#/a/a"]
JSON = st.recursive(
    st.sampled_from(LEAVES),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(KEYWORDS), inner, max_size=3),
    max_leaves=8,
)


@given(JSON, JSON)
def test_a_schema_without_faults_can_judge_any_value(schema, value):
    if not schema_problems(schema):
        assert not any("schema" in message.split() for _, message in violations(schema, value))
