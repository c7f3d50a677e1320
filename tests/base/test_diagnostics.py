"""A diagnostic's ends, its fix, and the credentials that it hides."""

import json
import pickle

import pytest

import playbind
from playbind.author.lint.run import Linter
from playbind.base.diagnostics import Place, PlaybindError, error, from_cache, place_at, replacement, to_cache
from playbind.compile.workspace import Workspace
from support.credentials import GITHUB, TOKENS, noise
from support.fixes import fixed
from support.project import activity, document

TASK = "kind: task\n"
FIXES = [
    ("descripton: Tea", "description: Tea"),
    ('"laier": user', '"layer": user'),
    ("layer: sytem", "layer: system"),
    ("agent_tools: [codex, 'clade']", "agent_tools: [codex, 'claude']"),
    ("requires: [rules/tesing]", "requires: [rules/testing]"),
    ('requires: "rules/testing#use, rules/tesing#use"', 'requires: "rules/testing#use, rules/testing#use"'),
    ("requires:\n  - rules/testing#ues", "requires:\n  - rules/testing#use"),
    ("requires: [Rules/Testing#Use]", "requires: [rules/testing#use]"),
    ("requires: [rules]", "requires: [rules/*]"),
    ("requires: rules/testing #use", "requires: rules/testing#use"),
    ("require: [rules/testing]", "requires: [rules/testing]"),
    ("required_by: [reveiw]", "required_by: [review]"),
    (TASK + "activities: [reveiw]", TASK + "activities: [review]"),
    (TASK + "name: Big Job", TASK + "name: big-job"),
    ("always: true\napplies_to: **/*.ts", "always: true\napplies_to: '**/*.ts'"),
    ("applies_to: [a.ts]", "always: true\napplies_to: [a.ts]"),
    ("description: Tea: it's hot", "description: 'Tea: it''s hot'"),
    ("description: Use shade #4", "description: 'Use shade #4'"),
    ("description: [draft]", "description: '[draft]'"),
    ("description: &more tea", "description: '&more tea'"),
    ("layer: user\ndescription:Tea", "layer: user\ndescription: Tea"),
    ("layer: user\ndescription：Tea", "layer: user\ndescription: Tea"),
    ('description = "Tea"', 'description: "Tea"'),
    ("requires:\n\t- rules/testing", "requires:\n  - rules/testing"),
    ("layer: user\nrequires:\n-rules/testing", "layer: user\nrequires:\n- rules/testing"),
]


def diagnostics(project, keys):
    files = {"review.md": activity(), "rules/testing.md": "# Use\n", "a.md": f"---\n{keys}\n---\nText.\n"}
    return playbind.build(project.content(files).root).diagnostics


@pytest.mark.parametrize(("typed", "meant"), FIXES)
def test_a_fix_writes_what_was_meant_and_ends_the_diagnostic(project, typed, meant):
    [fix] = [found.fix for found in diagnostics(project, typed) if found.fix]
    assert [found.fix for found in playbind.build(project.root).diagnostics if found.fix] == [fix]
    assert fixed(project.read("content/a.md"), fix) == f"---\n{meant}\n---\nText.\n"
    assert diagnostics(project, meant) == ()


@pytest.mark.parametrize(
    "keys", ["layer: user\nlaier: user", 'requires: ["rules/t\\x65sing"]', "requires: [nothing-like-it]"]
)
def test_there_is_no_fix_where_it_would_be_a_guess(project, keys):
    assert [found.fix for found in diagnostics(project, keys)] == [None]


def test_a_value_of_several_lines_ends_on_its_last(project):
    [found] = diagnostics(project, "description:\n  - one\n  - three\nlayer: user")
    assert (found.line, found.column, found.width, found.end_line, found.end_column) == (3, 3, 5, 4, 10)
    assert place_at("a", "ab\ncd\n", 1, 5) == Place("a", 1, 2, 1, 2, 3)


def test_json_has_the_end_and_the_fix(project):
    diagnostics(project, "layer: sytem")
    [found] = json.loads(project.run("build", "--json").stdout)["diagnostics"]
    span = {"line": 2, "column": 8, "end_line": 2, "end_column": 13}
    assert span.items() <= found.items()
    assert found["fix"] == {"title": 'Write "system"', "edits": [span | {"text": "system"}]}


def test_the_cache_keeps_all_of_a_diagnostic():
    place = Place("a.md", 2, 3, 4, 5, 6)
    found = error("code", place, "message", "help", replacement(place, "text"))
    assert vars(from_cache(json.loads(json.dumps(to_cache(found))))) == vars(found)


@pytest.mark.parametrize("secret", [token for _, token in TOKENS], ids=range(len(TOKENS)))
def test_the_constructor_hides_a_token(secret):
    found = error("code", Place("a"), f'"{secret}"', f"not {secret}", replacement(Place("a"), secret))
    problem = PlaybindError("code", secret, secret)
    assert secret[-12:] not in repr(found) + repr(problem) + str(pickle.loads(pickle.dumps(problem)))


@pytest.mark.parametrize(
    ("keys", "secret"),
    [
        ("budget: [postgresql://app:Zq8vLm2xTr9w@db.example.com/app", "Zq8vLm2xTr9w"),
        ("layer: postgresql://app:horsebattery@localhost/app", "horsebattery"),
        (f"layer: a value that is long enough to be cut short {GITHUB}", GITHUB[4:14]),
        ("requires: ['password=Winter2024!']", "Winter2024"),
        ("requires: [keys#none]", "winter2024"),
        ("requires: [keys#none]", noise(30).lower()),
    ],
    ids=range(6),
)
def test_no_verb_shows_a_credential_that_a_message_or_a_line_quotes(project, keys, secret):
    project.content({"keys.md": f"# Password: Winter2024!\n\n# Use {noise(30)}\n"})
    said = repr(diagnostics(project, keys))
    for line in (["build"], ["check", "--json"], ["lint"], ["lint", "--format", "github"]):
        said += project.run(*line).output
    assert "content/a.md" in said
    assert secret not in said


@pytest.mark.parametrize(
    "text",
    [
        "no commit 3f786850e387550fdab836ed7e6dc881de23001b",
        "AbstractSingletonProxyFactoryBean2 and internationalization",
        "/var/folders/zz/zyxvpxvq6csfxvn4n0000000000000/T/project",
        "https://user:$PASSWORD@example.com and rules/token-handling",
        "rules/api-key-rotation2024#token-lifetime2025",
    ],
)
def test_names_hashes_and_folders_stay_readable(text):
    assert error("code", Place(""), text, "").message == text


@pytest.mark.parametrize("id", ["api-key-rotation2024", "password-rotation2024", "oauth2authorizationflows"])
def test_a_suggested_id_and_its_fix_are_not_hidden(project, id):
    project.content({f"{id}.md": "Text.\n"})
    [diagnostic] = diagnostics(project, f"requires: [{id[:2]}{id[3:]}]")
    assert diagnostic.help == f'did you mean "{id}"?'
    assert diagnostic.fix.edits[0].text == id


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ("applies_to: ['src/!(test)/**']", '"!(test)"'),
        (TASK + "writable: [{path: 'a/+(b|c)', why: Ours}]", '"+(b|c)"'),
        (f"applies_to: ['{'@(a|b|c|d)' * 6}']", "alternatives"),
    ],
)
def test_a_glob_that_cannot_be_matched_is_an_error(project, keys, said):
    [found] = diagnostics(project, keys)
    assert (found.code, found.severity) == ("unsupported-glob", "error")
    assert said in found.message


def test_parentheses_that_can_be_matched_are_not_reported(project):
    assert diagnostics(project, "always: true\napplies_to: ['app/(shop)/**', '*.@(ts|js)']") == ()


def test_a_glob_that_leaves_its_scope_is_an_error(project):
    files = {
        "playbind.toml": 'scopes = ["web"]\n',
        "web/.instructions/a.md": document(applies_to=["../api/**"]),
    }
    [found] = project.write(files).errors()
    assert (found.code, found.line) == ("unsupported-glob", 2)


def test_a_backslash_in_double_quotes_is_named_as_the_cause(project):
    text = '---\nalways: true\napplies_to: ["app/\\[slug\\]/**"]\n---\nText.\n'
    helps = [found.help for found in playbind.build(project.content({"a.md": text}).root).diagnostics]
    assert "put single quotes around each entry" in helps


ON_DEMAND = {"playbind.toml": 'scoped_rules = "on-demand"\n', "content/base.md": document(always=True)}


@pytest.mark.parametrize(
    "key",
    ["globs: '*.sql'", "paths: ['*.sql']", "applyTo: '**'", "alwaysApply: true"],
)
def test_a_rule_with_only_another_tools_key_gets_one_warning(project, key):
    project.write(ON_DEMAND | {"content/sql.md": f"---\n{key}\n---\nText.\n", "a.sql": ""})
    [found] = project.build().diagnostics
    assert (found.code, found.path, found.severity) == ("unused", "content/sql.md", "warning")
    assert f"`{key.partition(':')[0]}` alone" in found.message
    assert [one for one in Linter().run(Workspace.open(project.root)) if one.code == "unused"] == [found]


@pytest.mark.parametrize(
    "files",
    [
        {"content/go.md": activity(requires=["sql"])},
        {"content/sql.md": document(applies_to=["*.sql"], always=False)},
        {"content/sql.md": document(applies_to=["*.sql"], always=True)},
        {"content/sql.md": document(applies_to=["*.sql"], required_by=["go"]), "content/go.md": activity()},
    ],
)
def test_a_rule_that_is_sent_or_held_back_on_purpose_gets_none(project, files):
    project.write(ON_DEMAND | {"content/sql.md": document(applies_to=["*.sql"])} | files)
    assert project.build().diagnostics == ()
