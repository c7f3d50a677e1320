"""What a hook asks: which task is under way, may it write this file, and does it pass at the stop."""

import json
import os
import subprocess
import sys

import pytest

from playbind.run.tasks.scope import active_tasks
from playbind.run.tasks.verbs import verify_at_stop
from support.hooks import Hooks
from support.project import Project, document
from support.tasks import FILES, committed_task, start, task_json, write_task


def test_a_task_is_active_until_it_passes_or_is_stopped(project):
    assert active_tasks(project.root) == []
    assert not (project.root / ".playbind").exists()
    assert active_tasks(committed_task(project).root) == []
    assert active_tasks(start(project).root)[0].name == "fix"
    task_json(project, "verify")
    assert active_tasks(project.root) == []
    task_json(project.write({"other.txt": "new"}), "verify")
    project.git("clean", "-xfd")
    assert active_tasks(project.root)[0].name == "fix"
    assert task_json(project, "stop")["step"] == "stopped"
    assert active_tasks(project.root) == []
    assert task_json(project, "verify")["verification"] is None
    assert '"other.txt": modified, not writable' in project.run("task", "start", "fix").stdout
    assert active_tasks(project.root)[0].name == "fix"


def test_a_task_is_active_for_as_long_as_it_is_not_done(project):
    start(committed_task(project))
    steps = []
    for words in (
        ["ask", "A?"],
        ["verify"],
        ["answer", "Yes."],
        ["ask", "B?"],
        ["start", "--again"],
        ["stop"],
    ):
        steps.append((task_json(project, *words)["step"], bool(active_tasks(project.root))))
    work = ("work", True)
    assert steps == [work, work, ("done", False), work, work, ("stopped", False)]


def test_to_start_another_task_does_not_lift_the_scope(project):
    committed_task(project.content({"wide.md": document(kind="task", writable=["**"])}))
    start(project).run("task", "start", "wide")
    assert 'not writable in the task "fix"' in Hooks(project).edit("other.txt")


def refusals(project, *paths):
    [task] = active_tasks(project.root)
    return [(task.refusal(path) or "").partition(" in the task")[0] for path in paths]


def test_an_edit_is_refused_where_verify_would_count_it(project):
    inner = write_task(Project(project.root / "web"), read_only=["src/spec.md", ".env"]).write(FILES)
    project.write({".gitignore": "*.log\n.env\n", "web/kept.log": ""}).commit().git(
        "add", "-f", "web/kept.log"
    )
    start(inner)
    assert refusals(inner, "src/new.py", inner.root / "src/app.py", "a.log", "../../plan.md") == [""] * 4
    assert refusals(inner, "src/../other.txt", "src/spec.md", ".env", "kept.log", "../a", ".playbind/a") == [
        '"other.txt" is not writable',
        '"src/spec.md" is read-only',
        '".env" is read-only',
        '"kept.log" is not writable',
        '"../a" is not writable',
        '".playbind/a" is not writable',
    ]


@pytest.mark.skipif(os.name != "posix", reason="needs links")
def test_an_edit_is_judged_by_where_a_link_leads(project):
    committed_task(project, read_only=["config"])
    (project.root / "config").symlink_to("src/app.py")
    (project.root / "src/out").symlink_to("../other.txt")
    assert refusals(start(project), "config", "src/app.py", "src/out") == [
        '"config" is read-only',
        '"config" is read-only',
        '"other.txt" is not writable',
    ]


def test_a_failure_is_sent_back_while_retries_last(project):
    start(committed_task(project, retries=1))
    assert verify_at_stop(project.root, "fix") is None
    task_json(project.write({"other.txt": "new"}), "ask", "May I?")
    assert verify_at_stop(project.root, "fix") is None
    task_json(project, "answer", "No.")
    for step in ("work", "blocked"):
        status, verified = verify_at_stop(project.root, "fix")
        assert (status.step, [one.path for one in verified.breaches]) == (step, ["other.txt"])
    assert verify_at_stop(project.root, "fix") is None


def test_the_stop_hook_does_not_finish_a_task_that_breaks_a_rule(project):
    project.content({"rules/todo.md": "---\nenforce: {forbid_text: TODO}\n---\nFinish it.\n"})
    start(committed_task(project))
    event = {"session_id": "one", "cwd": str(project.root)}
    project.write({"src/app.py": "# TODO\n"})  # before the turn, so that only the task can object
    for name in ("UserPromptSubmit", "Stop"):
        given = json.dumps(event | {"hook_event_name": name})
        project.run("hook", "claude", "--enforce", "--verify", input=given)
    assert task_json(project, "status")["last_check"] == "failed: a rule is broken"


def test_asking_loads_nothing_heavy(project):
    code = (
        "import pathlib, sys; from playbind.run.tasks.scope import active_tasks;"
        "assert not active_tasks(pathlib.Path.cwd())[0].refusal('src/a.py');"
        "print({'pydantic', 'filelock', 'wcmatch', 'subprocess'} & sys.modules.keys())"
    )
    root = start(committed_task(project)).root
    assert subprocess.check_output([sys.executable, "-c", code], cwd=root, text=True) == "set()\n"
