import json

import pytest

from playbind import PlaybindError


def with_schema(project, text):
    project.content({"a.md": "---\ntags:\n  - a\n  - 2\n---\n"})
    return project.write({"playbind.toml": 'front_matter_schema = "team.json"', "team.json": text})


def test_each_violation_has_its_place(project):
    schema = {"required": ["owner"], "properties": {"tags": {"items": {"type": "string"}}}}
    missing, wrong = with_schema(project, json.dumps(schema)).errors()
    assert (missing.line, wrong.path, wrong.line, wrong.column) == (1, "content/a.md", 4, 5)
    assert "owner" in missing.message
    assert "tags.1" in wrong.message


@pytest.mark.parametrize(("text", "said"), [("{", "not valid JSON"), ('{"type": 3}', "#/type in team.json")])
def test_a_schema_that_cannot_be_used_is_named(project, text, said):
    with pytest.raises(PlaybindError, match=said):
        with_schema(project, text).build()
