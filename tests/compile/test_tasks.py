import pytest

from support.project import activity, document
from support.tasks import write_task


def test_the_contract_has_one_spelling_and_its_defaults(project):
    keys = "Writable: src/**, cafe\u0301/*\nread-only: [{path: a.md, why: truth}]\nchecks: a, b\n"
    project.content({"fix.md": f"---\nkind: task\n{keys}---\n"}).build()
    assert project.bundle("fix", "tasks")["contract"] == {
        "writable": [{"path": "src/**"}, {"path": "caf\u00e9/*"}],
        "read_only": [{"path": "a.md", "why": "truth"}],
        "checks": ["a, b"],
        "retries": 2,
        "check_timeout": 600,
    }
    assert project.run("check", "--schemas").exit_code == 0


def test_no_retries_stay_none(project):
    write_task(project, retries=0, check_timeout=1.5)
    contract = project.bundle("fix", "tasks")["contract"]
    assert (contract["retries"], contract["check_timeout"]) == (0, 1.5)


def test_the_escalation_heading_follows_the_settings(project):
    project.write({"playbind.toml": '[task_headings]\nescalation = "Ескалація"\n'})
    assert "escalation" not in write_task(project).bundle("fix", "tasks")
    assert (
        write_task(project, body="## Ескалація\n\nСпитай.\n").bundle("fix", "tasks")["escalation"]
        == "ескалація"
    )


def test_check_finds_a_contract_that_was_widened_in_the_bundle(project):
    write_task(project)
    project.write({"dist/tasks/fix.json": project.read("dist/tasks/fix.json").replace("src/**", "**", 1)})
    assert project.run("check").exit_code == 1


@pytest.mark.parametrize(
    ("limit", "code"), [({"budget": 1}, "over-budget"), ({"domains": ["web"]}, "wrong-domain")]
)
def test_limits_count_what_the_activities_bring(project, limit, code):
    task = document(kind="task", activities=["go"], body="", **limit)
    project.content({"sql.md": document(domain="data"), "go.md": activity("sql"), "fix.md": task})
    assert [(found.code, found.path) for found in project.errors()] == [(code, "content/fix.md")]


@pytest.mark.parametrize("glob", ["../x", "a/../../x", "..\\x", "{a,../b}", "~/x", "C:\\x", "!.."])
def test_a_glob_cannot_leave_the_root(project, glob):
    project.content({"fix.md": f"---\nkind: task\nread_only:\n  - a..b/[...c]\n  - '{glob}'\n---\n"})
    assert [(found.code, found.line) for found in project.errors()] == [("unsafe-path", 5)]
