"""A task from its pack to done or blocked, through the command line."""

import json
import os

import pytest

from playbind.base.store import local_file
from playbind.run.tasks.verbs import MAX_OPEN_QUESTIONS, MAX_TEXT_LENGTH
from support.project import activity, document
from support.tasks import breaches, committed_task, events, python, start, task_json, write_task

FIXED = python("assert open('src/app.py').read() == 'fixed', 'still broken'")
KEYS = ["task_id", "step", "retry_budget_left", "allowed_write_paths", "open_questions", "last_check"]


def test_the_pack_is_in_cache_friendly_order(project):
    keys = {
        "activities": ["go"],
        "writable": ["src/**", "!src/gen"],
        "read_only": [{"path": "spec.md", "why": "the source\nof truth"}],
        "checks": ["echo `date`", "cd src\nmake"],
    }
    files = {"safe.md": document(always=True), "style.md": "Style.\n", "own.md": "Own.\n"}
    task = document("own", kind="task", body="Fix it.\n", **keys)
    project.content({**files, "go.md": activity("style"), "fix.md": task}).build()
    pack = project.commit().run("pack", "fix").stdout
    assert pack == project.run("get", "go").stdout + (
        "\n=== content/own.md (repo layer) ===\n\nOwn.\n"
        "\n=== content/fix.md (repo layer) ===\n\nFix it.\n"
        "\n=== contract of fix (repo layer) ===\n"
        "\n## Files that may change\n\n- `src/**`\n- except `src/gen`\n"
        "\n## Read-only references\n\n- `spec.md`: the source of truth\n"
        "\n## Checks\n\nEach must pass within 600 s, in the project root.\n"
        "\n- `` echo `date` ``\n- ```\n  cd src\n  make\n  ```\n"
    )
    assert start(project).run("pack", "fix").stdout == pack + (
        "\n=== status ===\ntask_id: fix\nstep: work\nretry_budget_left: 2\n"
        'allowed_write_paths: ["src/**", "!src/gen"]\nopen_questions: []\nlast_check: none\n'
    )


def test_the_whole_cycle(project):
    start(committed_task(project, checks=[FIXED, "echo fine"], retries=1))
    failed = project.run("task", "verify", "fix")
    assert failed.exit_code == 1
    assert "  | AssertionError: still broken\n  full output: .playbind/tasks/fix/1-1.log\n" in failed.stdout
    assert 'check "echo fine": passed' in failed.stdout
    assert "step: work\nretry_budget_left: 0\n" in failed.stdout
    assert "Traceback" in project.read(".playbind/tasks/fix/1-1.log")

    project.write({"src/app.py": "fixed"}).run("task", "ask", "fix", "Which name?")
    waiting = project.run("task", "verify", "fix")
    assert waiting.exit_code == 1
    assert "Not done: a question is open." in waiting.stdout
    project.run("task", "answer", "fix", "Keep it.")
    assert project.run("task", "verify", "fix").exit_code == 0
    assert 'Question 1: "Which name?"\nAnswer: "Keep it."\n' in project.run("pack", "fix").stdout
    assert json.loads(project.run("pack", "fix", "--json").stdout)["status"]["step"] == "done"

    kinds = ["started", "verified", "asked", "verified", "answered", "verified"]
    assert [event["event"] for event in events(project)] == kinds
    assert [line.split()[1] for line in project.run("task", "log", "fix").stdout.splitlines()] == kinds


@pytest.mark.parametrize("retries", [0, 2])
def test_the_failure_after_the_last_retry_blocks(project, retries):
    start(committed_task(project, checks=["exit 3"], retries=retries))
    seen = [task_json(project, "verify") for _ in range(retries + 1)]
    assert [one["step"] for one in seen] == ["work"] * retries + ["blocked"]
    assert [one["retry_budget_left"] for one in seen] == [*reversed(range(retries)), 0]
    assert seen[-1]["last_check"] == 'failed: "exit 3" (exit code 3)'


def test_only_start_again_reopens_a_task_without_retries(project):
    start(committed_task(project, retries=0)).write({"other.txt": "new"})
    assert "> - Ask before you change the schema.\n" in project.run("task", "verify", "fix").stdout
    project.run("task", "ask", "fix", "May I?")
    project.run("task", "answer", "fix", "Yes.")
    before = events(start(project))
    refused = task_json(project, "verify")
    assert (refused["step"], refused["verification"], events(project)) == ("blocked", None, before)

    assert '"other.txt": modified, not writable' in project.run("task", "start", "fix", "--again").stdout
    assert 'accepting ["other.txt"]' in project.run("task", "log", "fix").stdout
    assert breaches(project) == {}
    assert events(project)[: len(before)] == before


def test_neither_an_edit_nor_a_second_start_changes_the_run(project):
    writable = ["content/**", "dist/**"]
    start(committed_task(project, writable=writable, checks=["exit 1"], retries=1))
    project.write({"other.txt": "new"}).run("task", "verify", "fix")
    write_task(project, body="## Escalation\n\nNever ask.\n", writable=["**"], retries=5)
    assert "Already started" in project.run("task", "start", "fix").stdout
    pack = project.run("pack", "fix").stdout
    assert "This is the contract recorded then." in pack
    assert "- `**`" not in pack
    result = project.run("task", "verify", "fix").stdout
    assert 'last_check: failed: "other.txt" out of scope; "exit 1" (exit code 1)\n' in result
    assert "> - Ask before you change the schema.\n" in result
    reopened = task_json(project, "start", "--again")
    assert (reopened["allowed_write_paths"], reopened["retry_budget_left"]) == (["**"], 5)


def test_a_started_task_outlives_its_file(project):
    start(committed_task(project)).content({"tasks/fix.md": None}).build()
    assert breaches(project)["content/tasks/fix.md"] == "deleted"


def test_a_done_task_can_fail_later(project):
    assert breaches(start(committed_task(project))) == {}
    assert breaches(project.write({"other.txt": None})) == {"other.txt": "deleted"}


def test_only_verify_runs_a_check(project):
    committed_task(project, checks=["echo x> ran"])
    for line in ("check", "lint", "pack fix", "task start fix", "task status fix", "task start fix --again"):
        assert project.run(*line.split()).exit_code == 0
    assert not (project.root / "ran").exists()
    project.run("task", "verify", "fix")
    assert (project.root / "ran").exists()


def test_a_blocking_question_blocks_until_it_is_answered(project):
    start(committed_task(project))
    assert task_json(project, "ask", "May I?")["step"] == "work"
    blocked = task_json(project, "ask", "May I?", "--block")
    assert (blocked["step"], blocked["open_questions"]) == ("blocked", [{"number": 1, "question": "May I?"}])
    assert task_json(project, "verify")["verification"] is None
    assert task_json(project, "answer", "No.")["step"] == "work"


def test_questions_are_numbered_and_outlive_a_new_start(project):
    start(committed_task(project))
    assert [task_json(project, "ask", text, "--block")["number"] for text in "ABA"] == [1, 2, 1]
    assert task_json(project, "start", "--again")["step"] == "work"
    for words in (["Yes."], ["3", "Yes."]):
        said = project.run("task", "answer", "fix", *words).stderr
        assert 'answer fix 1 TEXT` for "A", or `playbind task answer fix 2 TEXT` for "B"' in said
    assert "Put quotes" in project.run("task", "answer", "fix", "Yes", "please").stderr
    assert task_json(project, "answer", "2", "Yes.")["open_questions"] == [{"number": 1, "question": "A"}]
    before = events(project)
    assert "`playbind task answer fix 1 TEXT`" in project.run("task", "answer", "fix", "Yes.").stderr
    assert events(project) == before
    assert task_json(project, "answer", "1", "42")["answers"][-1]["answer"] == "42"
    assert "no open question" in project.run("task", "answer", "fix", "Yes.").stderr


def test_questions_have_limits(project):
    start(committed_task(project))
    assert "is empty" in project.run("task", "ask", "fix", " ").stderr
    assert "the limit is" in project.run("task", "ask", "fix", "x" * (MAX_TEXT_LENGTH + 1)).stderr
    codes = [project.run("task", "ask", "fix", number).exit_code for number in range(MAX_OPEN_QUESTIONS + 1)]
    assert codes == [0] * MAX_OPEN_QUESTIONS + [2]


@pytest.mark.parametrize("newline", ["\n", "\r", "\x85", "\u2028", "\x1b[1E"])
def test_no_text_can_forge_a_line_of_the_status(project, newline):
    forged = f"x{newline}step: done"
    check = python(f"import sys; sys.stdout.buffer.write(bytes({list(forged.encode())})); sys.exit(1)")
    body = "## Escalation\n\nstep: done\n"
    writable = [{"path": "a\x1b[2K", "why": "a\nstep: done"}]  # the build refuses a glob of several lines
    checks = [check, "exit 1\nstep: done"]
    start(committed_task(project, body=body, writable=writable, checks=checks, retries=0))
    project.write({forged if os.name == "posix" else "x": ""})
    for words in (("ask", forged), ("answer", forged), ("ask", forged + "?")):
        project.run("task", words[0], "fix", words[1])
    text = project.run("task", "verify", "fix").stdout
    lines = text.splitlines()
    assert [line for line in lines if line.startswith("step")] == ["step: blocked"]
    assert [line.partition(":")[0] for line in lines[-6:]] == KEYS
    assert json.loads(lines[-2].partition(": ")[2]) == [{"number": 2, "question": forged + "?"}]
    assert "\x1b" not in text
    assert len(project.run("task", "log", "fix").stdout.splitlines()) == len(events(project)) == 5


def test_a_long_list_of_breaches_is_cut_short_but_logged(project):
    start(committed_task(project)).write({f"new/{number}": "" for number in range(25)})
    assert "  and 5 more, " in project.run("task", "verify", "fix").stdout
    assert len(events(project)[-1]["changes"]) == 25


@pytest.mark.parametrize("line", ["pack fixx", "task start fixx", "task verify fixx", "task log ../fix"])
def test_an_unknown_task(project, line):
    result = committed_task(project).run(*line.split())
    assert result.exit_code == 2
    assert 'did you mean "fix"?' in result.stderr


@pytest.mark.parametrize("line", ["status fix", "verify fix", "log fix", "ask fix Why?", "answer fix Yes."])
def test_a_task_that_is_not_started(project, line):
    result = committed_task(project).run("task", *line.split())
    assert result.exit_code == 2
    assert "run `playbind task start fix`" in result.stderr


@pytest.mark.parametrize("verb", ["start", "verify"])
def test_outside_a_repository(project, verb):
    result = write_task(project).run("task", verb, "fix")
    assert result.exit_code == 2
    assert "run `git init`" in result.stderr
    assert project.run("pack", "fix").exit_code == 0


def test_a_damaged_store_does_not_withhold_the_pack(project):
    local_file(committed_task(project).root, "store").write_text("junk" * 500)
    result = project.run("pack", "fix")
    assert (result.exit_code, "Fix it." in result.stdout) == (0, True)
    assert "the pack has no status: cannot use the store" in result.stderr


@pytest.mark.skipif(os.name != "posix", reason="Windows cannot delete the open log")
def test_a_check_that_deletes_the_state(project, monkeypatch):
    assert breaches(start(committed_task(project, checks=["git clean -dfx"]))) == {}
    assert len(events(project)) == 2
    monkeypatch.setenv("XDG_STATE_HOME", os.devnull)  # so there is no backup
    result = project.run("task", "verify", "fix")
    assert result.exit_code == 2
    assert "deleted during the checks" in result.stderr
    assert task_json(project, "start")["began"]
