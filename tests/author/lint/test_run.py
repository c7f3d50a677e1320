"""Settings, silencing, and the command."""

import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from support.credentials import GITHUB, noise, private_key
from support.lint import lint
from support.project import CHECKOUT, Project, activity, document


@pytest.fixture
def untidy(project):
    return project.content({"go.md": activity(), "lost.md": "[x](gone.md)\n"})


def test_warnings_fail_only_when_strict_and_no_file_is_changed(untidy):
    result = untidy.run("lint")
    assert (result.exit_code, result.stdout) == (0, "Linted 2 documents: 2 warnings.\n")
    assert "warning[broken-link]" in result.stderr
    assert "content/lost.md:1:5" in result.stderr
    assert untidy.run("lint", "--strict").exit_code == 1
    assert {path.name for path in untidy.root.iterdir()} <= {"content", ".playbind"}


def test_formats(untidy):
    found = json.loads(untidy.run("lint", "--json").stdout)["diagnostics"]
    assert [(one["code"], one["column"]) for one in found] == [("unused", 1), ("broken-link", 5)]
    annotations = untidy.run("lint", "--format", "github").stdout
    assert "::warning file=content/lost.md,line=1,col=5,title=broken-link::" in annotations


def test_the_compilers_errors_come_too_and_stop_no_rule(untidy):
    untidy.content(
        {
            "go.md": activity("a", "gone", budget=1),
            "a.md": document("b", always=True),
            "b.md": document("a"),
            "bytes.md": b"\xff",
            "flow.md": document(kind="workflow", steps={"one": 3}),
            "task.md": document(kind="task", read_only=[{"why": "x"}, 3, "{1..9999}"], checks={"a": 1}),
        }
    )
    result = untidy.run("lint", "--json")
    codes = {found["code"] for found in json.loads(result.stdout)["diagnostics"]}
    assert result.exit_code == 1
    assert codes >= {"unknown-reference", "bad-encoding", "over-budget", "unused", "broken-link"}


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        ('unused = "off"', [("broken-link", "warning")]),
        ('unused = false\nBroken_Link = "Error"', [("broken-link", "error")]),
        ('unused = true\nbroken-link = "warn"', [("unused", "warning"), ("broken-link", "warning")]),
    ],
)
def test_settings_turn_rules_off_or_raise_them(untidy, table, expected):
    untidy.write({"pyproject.toml": f"[tool.playbind.lint]\n{table}\n"})
    assert [(found.code, found.severity) for found in lint(untidy)] == expected
    assert untidy.run("lint").exit_code == ("Error" in table)
    assert untidy.run("build").exit_code == 0


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ('unsued = "off"', 'did you mean "unused"?'),
        ("stale_day = 3", 'did you mean "stale-days"?'),
        ('over-budget = "off"', "what `build` reports cannot be turned off"),
        ('unused = "loud"', 'write "off", "warning" or "error"'),
        ("stale = 90", "the age is set by stale_days"),
        ('stale_days = "90"', "a whole number of days"),
        ("stale_days = true", "a whole number of days"),
        ('no_checks = "off"', "is set twice"),
    ],
)
def test_bad_settings_are_refused_at_their_line(untidy, line, said):
    result = untidy.write({"playbind.toml": f'[lint]\nno-checks = "off"\n{line}\n'}).run("lint")
    assert result.exit_code == 2
    assert "playbind.toml:3:" in result.stderr
    assert said in result.stderr


@pytest.mark.parametrize(
    ("comment", "left"),
    [
        ("<!-- playbind-disable unused -->", ["broken-link"]),
        ("<!--playbind-disable: Unused, broken_link-->", []),
        ("<!--\n  playbind-disable unused\n  broken-link\n-->", []),
        ("<!-- playbind-disable unused: broken-link is another matter -->", ["broken-link"]),
        ("<!-- playbind-disable unused -- kept for people -->", ["broken-link"]),
        ("`<!-- playbind-disable unused -->`", ["broken-link", "unused"]),
        ("<!-- playbind-disable -->", ["broken-link", "unknown-rule", "unused"]),
    ],
)
def test_a_comment_silences_rules_in_its_own_file(untidy, comment, left):
    found = lint(untidy.content({"lost.md": f"[x](gone.md)\n\n{comment}\n", "other.md": "Text."}))
    assert sorted(one.code for one in found if one.path == "content/lost.md") == left
    assert [one.code for one in found if one.path == "content/other.md"] == ["unused"]


def test_an_unknown_rule_in_a_comment_is_named(project):
    [found] = lint(project.content({"go.md": activity(body="<!-- playbind-disable stale, unsued -->")}))
    assert (found.code, found.line, found.column, found.width) == ("unknown-rule", 5, 30, 6)
    assert found.help == 'did you mean "unused"?'


@pytest.mark.parametrize("format", ["text", "json", "github"])
@pytest.mark.parametrize("secret", [GITHUB, noise(30)], ids=["certain", "likely"])
def test_no_diagnostic_shows_a_secret_even_with_the_rule_off(project, secret, format):
    body = f"[x](gone/token={secret})\n\n# token: {secret}\n\n<!-- playbind-disable {secret} -->\n"
    project.write({"playbind.toml": '[lint]\nsecret = "off"\n'})
    project.content({"go.md": activity(f"token={secret}", body=body), "copy.md": body})
    result = project.run("lint", "--format", format)
    for code in ("broken-link", "unknown-reference", "unknown-rule"):
        assert code in result.output
    assert secret[-12:].lower() not in result.output.lower()


def test_no_line_of_a_private_key_is_shown(project):
    key = private_key().replace("\n-----END", "\u200b\n-----END")
    result = project.content({"go.md": activity(body=key)}).run("lint")
    assert "hidden-text" in result.stderr
    assert key.split("\n")[-2][:20] not in result.stderr


PIECES = st.sampled_from(
    [
        *(
            "\n",
            "\n\n",
            " ",
            "- ",
            "> ",
            "# ",
            "`",
            "```",
            "<!--",
            "-->",
            "<b>",
            "[a](",
            ")",
            "[a]: ",
            "#",
            "../",
        ),
        *(
            "read ",
            "go.md",
            "@",
            "go to step 1",
            "İ",
            "\u200d",
            "\ufe0f",
            "token=",
            "a1B2c3D4e5",
            "%",
            "{{now}}",
        ),
    ]
)


@settings(suppress_health_check=list(HealthCheck))
@given(st.lists(PIECES).map("".join))
def test_every_diagnostic_lies_in_its_file(project, text):
    project.content({"go.md": activity(), "a.md": document(always=True, body=text), "b.md": text})
    for found in lint(project):
        assert 1 <= found.column <= len(project.read(found.path).split("\n")[found.line - 1]) + 1


def test_the_starter_is_clean(project):
    assert project.run("init").exit_code == 0
    assert project.run("lint", "--strict").exit_code == 0


def test_this_projects_content_is_clean():
    result = Project(CHECKOUT).run("lint", "--json")
    # Whether a review is due depends on the day. The globs are for other repositories.
    codes = {found["code"] for found in json.loads(result.stdout)["diagnostics"]}
    assert codes <= {"stale", "unmatched-glob"}
