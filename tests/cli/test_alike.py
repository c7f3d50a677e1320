"""What one command does with a name, a flag or a finding, the others do too."""

import json
from contextlib import closing

import pytest

from playbind.compile import watch
from support.credentials import GITHUB
from support.project import activity, document

FLOW = "---\nkind: workflow\ndescription: Ask.\nsteps: {ask: {}}\n---\n## Ask\n\nAsk.\n"


@pytest.fixture
def built(project):
    project.content({"go.md": activity(), "fix.md": document(kind="task"), "flow.md": FLOW}).build()
    return project


def remedy(project, line):
    result = project.run(*line.split(), "--json")
    assert result.exit_code == 2
    [found] = json.loads(result.stdout)["diagnostics"]
    return found["help"]


@pytest.mark.parametrize("command", ["get", "pack", "task start", "task verify", "run"])
def test_an_unknown_name_may_only_need_a_build(built, command):
    assert remedy(built, f"{command} unbuilt").endswith("if yours is new, run `playbind build`")


@pytest.mark.parametrize(
    ("line", "meant"), [("get fix", "pack fix"), ("pack flow", "run flow"), ("run go", "get go")]
)
def test_a_name_of_another_kind_leads_to_its_command(built, line, meant):
    assert f"`playbind {meant}`" in remedy(built, line)


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("pack", "plain,fix"),
        ("task verify", "plain,fix"),
        ("run", "plain,flow"),
        ("get go --path", "file,"),
    ],
)
def test_the_shell_completes(built, line, offered):
    env = {
        "_PLAYBIND_COMPLETE": "bash_complete",
        "COMP_WORDS": f"playbind -C '{built.root}' {line} ",
        "COMP_CWORD": str(3 + len(line.split())),
    }
    assert built.run(env=env).stdout.split() == [offered]


def test_watch_prints_no_credential_as_json(project, monkeypatch):
    def one_build(*arguments, endless=watch.watch, **options):
        with closing(endless(*arguments, **options)) as rebuilds:
            yield next(rebuilds)

    monkeypatch.setattr(watch, "watch", one_build)
    printed = project.content({"a.md": document(GITHUB)}).run("watch", "--poll", "--json").stdout
    assert "unknown-reference" in printed
    assert GITHUB[4:] not in printed


def test_no_token_without_a_url_is_wrong_usage(project):
    result = project.run("connect", "claude", "--no-token")
    assert (result.exit_code, (project.root / ".mcp.json").exists()) == (2, False)
    assert "--no-token needs --url" in result.stderr


def test_schema_says_what_it_wrote(project):
    assert "wrote schema/activity.schema.json\n" in project.run("schema").stdout
    assert project.run("schema").stdout == "schema/ is up to date.\n"


def test_the_task_log_is_utf8_like_other_json(built):
    built.commit()
    built.run("task", "start", "fix")
    built.run("task", "ask", "fix", "Чому?")
    assert "Чому?" in built.run("task", "log", "fix", "--json").stdout


@pytest.mark.parametrize(
    "line", ["pack", "list --bad", "connect nobody", "run flow --input none.json", "task log"]
)
def test_wrong_usage_is_json_too(project, line):
    assert remedy(project, line).startswith(f"see `playbind {line.split()[0]}")
