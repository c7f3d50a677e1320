"""Which documents a pack holds."""

import json

import pytest

from support.project import document
from support.tasks import committed_task, start, write_task

RULES = {"web": ["web/**"], "forms": ["web/forms/**"], "api": ["api/**"], "sql": ["*.sql"]}


@pytest.fixture
def mono(project):
    project.write({"playbind.toml": 'scoped_rules = "on-demand"\n'})
    return project.content(
        {f"{name}.md": document(always=True, applies_to=globs) for name, globs in RULES.items()}
    )


def pack(project, *options):
    return json.loads(project.run("pack", "fix", "--json", *options).stdout)


def rules(project, *options):
    result = pack(project, *options)
    held = {name for name in RULES if f"=== content/{name}.md" in result["text"]}
    assert held == RULES.keys() & result["documents"]
    assert set(result["left_out"]) == {RULES[name][0] for name in RULES.keys() - held}
    assert all(glob in result["text"].partition("Left out:")[2] for glob in result["left_out"])
    return held


@pytest.mark.parametrize(
    ("writable", "expected"),
    [
        (["web/**"], {"web", "forms", "sql"}),
        (["web/**/*.ts", "!web/forms"], {"web"}),
        (["api/app.py"], {"api"}),
        ([], set()),
    ],
)
def test_a_pack_follows_what_the_task_may_write(mono, writable, expected):
    assert rules(write_task(mono, writable=writable)) == expected


def test_by_default_a_pack_holds_every_rule(mono):
    assert rules(write_task(mono.write({"playbind.toml": None}), writable=["api/app.py"])) == RULES.keys()


@pytest.mark.parametrize("path", ["web/forms/a.ts", "web/forms/*.ts"])
def test_what_was_left_out_can_be_asked_for(mono, path):
    assert rules(write_task(mono, writable=["web/*.ts", "!web/forms"]), "--path", path) == {"web", "forms"}


def test_a_run_keeps_the_rules_of_its_own_contract_until_it_is_stopped(mono):
    start(committed_task(mono, writable=["api/app.py"]))
    assert rules(write_task(mono, writable=["a.sql"])) == {"api"}
    mono.run("task", "stop", "fix")
    assert rules(mono) == {"sql"}


def test_a_document_for_one_tool(project):
    write_task(project.content({"mine.md": document(always=True, agent_tools=["claude"])}))
    held = ["mine" in pack(project, *options)["documents"] for options in ([], ["--tool", "claude"])]
    assert held == [True, True]
    other = pack(project, "--tool", "codex")
    assert "mine" not in other["documents"]
    assert "For other agent tools: instructions for claude." in other["text"]
