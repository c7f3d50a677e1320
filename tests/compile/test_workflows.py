"""Compiling a workflow: what its bundle holds, and each error at its line."""

import json

import jsonschema
import pytest

import playbind
from support.project import CHECKOUT
from support.workflows import FLAG, workflow

EXAMPLE = """\
---
kind: workflow
description: Answer a request.
requires: rules/brand
input: {type: object, properties: {text: {type: string}}}
steps:
  classify:
    output: {type: object, properties: {urgent: {type: boolean}, topic: {enum: [refund, other]}}}
    validate: "crm:check"
    retry: {attempts: 2, timeout: 30}
    on_failure: escalate
    next:
      - {when: classify.urgent, to: escalate}
      - {to: lookup}
  lookup: {call: "crm:find", next: answer}
  answer: {uses: [input, lookup], requires: [rules/tone]}
  escalate: {human: true}
---
# Requests

For readers.

## Classify

Sort it.<!-- for writers -->

## Answer

Reply.
"""


@pytest.fixture
def write(project):
    project.content({"rules/tone.md": "Be kind.\n", "rules/brand.md": "Say Acme.\n"})
    return lambda text: project.content({"flow.md": text})


def steps(project):
    assert not [found for found in project.build().diagnostics if found.code != "no-activities"]
    return project.bundle("flow", "workflows")["steps"]


def test_a_steps_requires_matches_in_any_case(write):
    typed = steps(write(EXAMPLE.replace("requires: [rules/tone]", "Requires: [rules/tone]")))
    assert typed == steps(write(EXAMPLE))


def test_a_list_in_a_condition_needs_no_quotes_between_braces(write):
    condition = 'classify.topic in ["refund", "other"]'
    project = write(EXAMPLE.replace("when: classify.urgent", f"when: {condition}"))
    project.build()
    assert project.bundle("flow", "workflows")["steps"][0]["next"][0] == {"when": condition, "to": "escalate"}


@pytest.mark.parametrize(
    ("branch", "code"),
    [
        ('{to: escalate, when: classify.topic in ["refund"]}', "invalid-value"),
        ('{when: classify.topic in ["refnud"], to: escalate}', "bad-condition"),
        ('{when: classify.topic in ["refund"], to: escalte}', "unknown-step"),
        ('{when: classify.topic == "refund" or "other", to: escalate}', "bad-condition"),
    ],
)
def test_a_slip_in_a_branch_is_one_error_at_its_line(write, branch, code):
    project = write(EXAMPLE.replace("{when: classify.urgent, to: escalate}", branch))
    found = json.loads(project.run("build", "--json").stdout)["diagnostics"]
    assert [(one["code"], one["line"]) for one in found if one["severity"] == "error"] == [(code, 13)]


def test_the_bundle_holds_the_graph_and_each_steps_documents(write):
    project = write(EXAMPLE)
    classify, lookup, answer, escalate = steps(project)
    assert classify == {
        "name": "classify",
        "type": "model",
        "section": "classify",
        "uses": ["input"],
        "requires": ["rules/brand"],
        "output": classify["output"],
        "validate": "crm:check",
        "retry": {"attempts": 2, "backoff": 0.5, "timeout": 30},
        "on_failure": "escalate",
        "route": "first",
        "next": [{"when": "classify.urgent", "to": "escalate"}, {"to": "lookup"}],
    }
    assert (lookup["type"], lookup["call"], lookup["next"]) == ("call", "crm:find", [{"to": "answer"}])
    assert (answer["requires"], answer["retry"]["attempts"]) == (["rules/brand", "rules/tone"], 3)
    assert (escalate["type"], escalate["next"]) == ("human", [])
    bundle = project.bundle("flow", "workflows")
    assert [entry["id"] for entry in bundle["documents"]] == ["rules/brand", "rules/tone", "flow"]
    jsonschema.validate(bundle, json.loads((CHECKOUT / "schema/workflow.schema.json").read_bytes()))
    assert project.run("check", "--schemas").exit_code == 0
    loaded = project.playbook().bundle("flow", "workflow")
    assert loaded.prompt(loaded.step("classify")) == "## Classify\n\nSort it.\n\n"


@pytest.mark.parametrize(
    ("old", "new", "code", "line", "remedy"),
    [
        ("{to: lookup}", "{to: lokup}", "unknown-step", 14, '"lookup"'),
        ("on_failure: escalate", "on_failure: escalat", "unknown-step", 11, '"escalate"'),
        ("uses: [input, lookup]", "uses: [input, lokup]", "unknown-step", 16, '"lookup"'),
        ("uses: [input, lookup]", "uses: [escalate]", "unknown-field", 16, "leads to this one"),
        (", next: answer}", "}", "unreachable-step", 16, "`next`"),
        ("## Answer\n\nReply.\n", "", "missing-section", 16, "## answer"),
        ("## Answer", "## Anwser", "missing-section", 16, '"anwser"'),
        ("Reply.\n", "", "missing-section", 16, "## answer"),
        ("Reply.\n", "<!-- to do -->\n", "missing-section", 16, "## answer"),
        ("Reply.\n", "Reply.\n\n## Answer\n\nAgain.\n", "duplicate-section", 31, "merge"),
        ("{type: boolean}", "{type: bool}", "bad-schema", 8, "fix"),
        ("{type: boolean}", "{type: [boolean, null]}", "bad-schema", 8, 'quotes around "null"'),
        ("{type: boolean}", '{$ref: "other.json"}', "bad-schema", 8, "fix"),
        ("{type: string}}}", "{type: text}}}", "bad-schema", 5, "fix"),
        ("{human: true}", "{human: true, output: text}", "bad-schema", 17, "type: object"),
        ("classify.urgent,", "classify.urgent and,", "bad-condition", 13, "comparisons"),
        ("classify.urgent,", "classify.urgent = true,", "bad-condition", 13, '"=="'),
        ("classify.urgent,", "classify.urgent && true,", "bad-condition", 13, '"and"'),
        ("classify.urgent,", "len(input.text) > 3,", "bad-condition", 13, "`call`"),
        ("classify.urgent,", "classify.urgent is null,", "bad-condition", 13, '"=="'),
        ("classify.urgent,", '"classify.urgent > 100,000",', "bad-condition", 13, "without commas"),
        ("classify.urgent,", '"9 ** 9 ** 9",', "bad-condition", 13, "comparisons"),
        ("classify.urgent,", "not " * 200 + "true,", "bad-condition", 13, "`call`"),
        ("classify.urgent,", "classify.topic == 'refnud',", "bad-condition", 13, '"refund"'),
        ("classify.urgent,", "classify.urgnet,", "unknown-field", 13, '"urgent"'),
        ("classify.urgent,", "classify.urgent.very,", "unknown-field", 13, "`output`"),
        ("classify.urgent,", "input.txt,", "unknown-field", 13, '"text"'),
        ("classify.urgent,", "lookup.found,", "unknown-field", 13, "leads to it"),
        ("classify.urgent,", "classify.topic == refund,", "unknown-field", 13, "text in quotes"),
        ("{to: lookup}", "{when: not classify.urgent, to: lookup}", "no-fallback", 12, "to: end"),
        ("{when: classify.urgent, to: escalate}", "{to: escalate}", "misplaced-fallback", 13, "when: true"),
        ("{when: classify.urgent, to", "{when: , to", "invalid-value", 13, "when:"),
        ("{to: lookup}", "{goto: lookup}", "unknown-key", 14, '"to"'),
        ("requires: [rules/tone]}", "next: lookup}", "unbounded-loop", 15, "max_visits"),
        ("{human: true}", "{human: true, on_failure: escalate}", "unbounded-loop", 17, "max_visits"),
        ("on_failure:", "on_falure:", "unknown-key", 11, '"on_failure"'),
        ("requires: [rules/tone]", "require: [rules/tone]", "unknown-key", 16, '"requires"'),
        ("requires: [rules/tone]", "requires: [[rules/tone]]", "invalid-value", 16, "rules/tone"),
        ("requires: [rules/tone]", "requires: [rules/ton]", "unknown-reference", 16, "rules/tone"),
        ("attempts: 2", "atempts: 2", "unknown-key", 10, '"attempts"'),
        ("attempts: 2", "attempts: 0", "invalid-value", 10, "attempts: 3"),
        ("timeout: 30", "timeout: soon", "invalid-value", 10, "timeout: 30"),
        ("{attempts: 2, timeout: 30}", "2", "invalid-value", 10, "attempts: 3"),
        ("on_failure: escalate", "route: any", "invalid-value", 11, "route: all"),
        ('"crm:find"', "crm.find", "invalid-value", 15, "crm:find_customer"),
        ('"crm:find"', "crm.py:find", "invalid-value", 15, "crm:find_customer"),
        ("{human: true}", '{human: true, call: "a:b"}', "invalid-value", 17, "two steps"),
        ("{human: true}", "{human: maybe}", "invalid-value", 17, "human: true"),
        ("escalate: {human: true}", "escalate: human", "invalid-value", 17, "escalate:"),
    ],
)
def test_a_fault_is_one_error_at_its_line(write, old, new, code, line, remedy):
    assert old in EXAMPLE
    [found] = write(EXAMPLE.replace(old, new)).errors()
    assert (found.code, found.path, found.line) == (code, "content/flow.md", line)
    assert remedy in found.help


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("\n", "\r\n"),
        ("on_failure: escalate", "On-Failure: Escalate"),
        ("on_failure: escalate", "on failure: escalate\n    route: First\n    max_visits:"),
        ("human: true", "human: yes"),
        ("timeout: 30", "timeout: 30s"),
        ("timeout: 30", "timeout: 0.5 min"),
        ("attempts: 2", 'attempts: "2"'),
        ('"crm:check"', "“crm:check”"),
        ("uses: [input, lookup]", 'uses: "input, lookup"'),
        ("requires: [rules/tone]", "requires: rules/tone.md"),
        ("- {to: lookup}", "- lookup"),
        ("next: answer", "next: [answer]"),
        ("## Classify", "## CLASSIFY:"),
        ("## Classify", "## `classify`"),
    ],
)
def test_steps_are_read_as_people_type_them(write, old, new):
    clean = steps(write(EXAMPLE))
    assert steps(write(EXAMPLE.replace(old, new))) == clean


@pytest.mark.parametrize("name", ["input", "2nd", "two words", "not", "null", "Go_on"])
def test_a_name_that_a_condition_could_not_use_is_refused(write, name):
    faults = write(workflow({"go-on": {"next": name}, name: {"human": True}}, "## Go on\n\nGo.\n")).errors()
    assert "bad-step-name" in [found.code for found in faults]


@pytest.mark.parametrize(("count", "code"), [(0, "no-steps"), (201, "too-many-steps")])
def test_the_number_of_steps_is_bounded(write, count, code):
    [found] = write(workflow({f"s{n}": {} for n in range(count)})).errors()
    assert found.code == code


def test_every_loop_needs_its_own_bound(write):
    again = [{"when": "true", "to": "b"}, {"to": "a"}]
    loops = {"a": {"max_visits": 2, "next": "b"}, "b": {"next": "c"}, "c": {"next": again}}
    [found] = write(workflow(loops)).errors()
    assert found.message.endswith("b -> c -> b")
    loops["c"]["max_visits"] = 5
    assert [step.get("max_visits") for step in steps(write(workflow(loops)))] == [2, None, 5]


@pytest.mark.parametrize(
    ("output", "condition", "fine"),
    [
        (None, "look_up == 'yes'", True),
        (None, "look_up.ok", False),
        (FLAG, "look-up.ok", False),
        ({"type": "object"}, "look_up.anything", True),
        ({"required": ["ok"]}, "look_up.ok", True),
        ({"$defs": {"flag": FLAG}, "$ref": "#/$defs/flag"}, "look_up.ok", True),
        ({"$defs": {"flag": FLAG}, "$ref": "#/$defs/flag"}, "look_up.no", False),
        ({"anyOf": [{"type": "null"}, FLAG]}, "look_up['ok']", True),
        ({"type": "array", "items": FLAG}, "look_up[0].ok", True),
        ({"type": "array", "items": FLAG}, "look_up[0].no", False),
        ({"type": "array", "items": FLAG}, "look_up.ok", False),
    ],
)
def test_a_conditions_fields_follow_the_schema(write, output, condition, fine):
    step = {"output": output, "next": [{"when": condition, "to": "end"}, {"to": "end"}]}
    assert (write(workflow({"look-up": step})).run("build").exit_code == 0) is fine


@pytest.mark.parametrize(
    ("old", "new", "code", "line"),
    [
        ("Reply.\n", "Reply.\n\n## Rules\n\nNever lie.\n", "unused-section", 31),
        ("output: {type: object,", "output: {requierd: [urgent], type: object,", "unknown-keyword", 8),
        ("{text: {type: string}}", "{text: {type: string, format: datetime}}", "unknown-keyword", 5),
    ],
)
def test_what_would_have_no_effect_is_reported(write, old, new, code, line):
    report = playbind.build(write(EXAMPLE.replace(old, new)).root)
    assert report.ok == (code == "unused-section")
    found = report.diagnostics
    assert [(one.code, one.line) for one in found if one.code != "no-activities"] == [(code, line)]


def test_a_slow_pattern_cannot_hang_the_check_of_a_condition(write):
    output = {"properties": {"ok": {}}, "patternProperties": {"^(a|aa)+$": {}}}
    branches = [{"when": f"a.{'a' * 80}b", "to": "end"}, {"to": "end"}]
    assert write(workflow({"a": {"output": output, "next": branches}})).build().ok


def test_sections_may_be_numbered_nested_or_share_the_title(write):
    body = "# Fix\n\nAbout.\n\n## 1. Find\n\nLook.\n\n### How\n\nHard.\n\n### Step 2: fix\n\nMend.\n"
    project = write(workflow({"find": {"next": "fix"}, "fix": {}}, body))
    steps(project)
    bundle = project.playbook().bundle("flow", "workflow")
    assert [bundle.prompt(step) for step in bundle.steps] == [
        "## 1. Find\n\nLook.\n\n### How\n\nHard.\n\n",
        "### Step 2: fix\n\nMend.\n",
    ]


def test_compiling_imports_no_code(write):
    assert write(EXAMPLE).content({"crm.py": "raise SystemExit('imported')\n"}).build().ok


@pytest.mark.parametrize(
    ("typed", "code"),
    [
        ("steps:\n  - read: {}\n  - reply: {}", "invalid-value"),
        ("Steps: read", "invalid-value"),
        ("steps: []", "no-steps"),
        ("steps:", "no-steps"),
        ("", "no-steps"),
    ],
)
def test_steps_that_are_no_mapping_get_one_error(project, typed, code):
    text = f"---\nkind: workflow\ndescription: Go.\n{typed}\n---\n## Read\n\nRead.\n"
    result = project.content({"flow.md": text}).run("lint", "--json")
    assert [found["code"] for found in json.loads(result.stdout)["diagnostics"]] == [code]
