import os
import re
import shutil
import subprocess
import sys

import pytest

import playbind
from playbind.cli import printing as progress
from playbind.compile import workers
from playbind.format import parse
from support.project import CHECKOUT, activity


@pytest.fixture
def framework(project):
    """Has excerpts, links, a prefix and a workflow."""
    shutil.copytree(CHECKOUT / "content", project.root / "content")
    return project.content({"warns.md": "<!-- never closed\n"})


def test_any_number_of_workers_gives_the_same_bytes_and_diagnostics(framework, monkeypatch):
    alone = framework.build().diagnostics, framework.files()
    shutil.rmtree(framework.root / "dist")
    monkeypatch.setenv("PLAYBIND_WORKERS", "3")
    parsed_here, real = [], parse.parse_document
    monkeypatch.setattr(parse, "parse_document", lambda *given: parsed_here.append(given[0]) or real(*given))
    assert (framework.build(cache=False).diagnostics, framework.files()) == alone
    assert not [id for id in parsed_here if id.startswith("rules/")]


def test_workers_find_the_same_drift(framework, monkeypatch):
    framework.build()
    framework.write({"content/rules/testing.md": "New.\n\n" + framework.read("content/rules/testing.md")})
    framework.write({"dist/activities/commit.json": "{}"})
    alone = playbind.check(framework.root).diagnostics
    assert {"content/rules/testing.md", "dist/activities/commit.json"} <= {found.path for found in alone}
    monkeypatch.setenv("PLAYBIND_WORKERS", "2")
    assert playbind.check(framework.root).diagnostics == alone


def test_results_come_in_order_from_other_processes():
    jobs = [f"{number}, __import__('os').getpid()" for number in range(100)]
    numbers, processes = zip(*workers.run_jobs(eval, jobs, 2), strict=True)
    assert numbers == tuple(range(100))
    assert os.getpid() not in processes


def test_the_work_of_a_worker_that_dies_is_done_all_the_same():
    jobs = [f"__import__('os').getpid() == {os.getpid()} or __import__('os')._exit(1)"] * 20
    assert list(workers.run_jobs(eval, jobs, 2)) == [True] * 20


def test_the_work_is_done_where_no_process_can_start(monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "executable", str(tmp_path / "missing"))
    assert list(workers.run_jobs(abs, [-1, -2], 2)) == [1, 2]


def test_a_fault_in_a_job_is_raised_in_the_caller():
    with pytest.raises(ValueError, match="seven"):
        list(workers.run_jobs(int, ["1", "seven"], 2))


def test_only_large_builds_start_workers_and_they_use_every_core(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(8), raising=False)
    assert [workers.worker_count(size) for size in (0, 500_000, 3_000_000, 10**9)] == [1, 1, 3, 8]


@pytest.mark.parametrize("typed", ["0", "-1", "many", "100000"])
def test_a_bad_number_of_workers_is_named(project, monkeypatch, typed):
    monkeypatch.setenv("PLAYBIND_WORKERS", typed)
    with pytest.raises(playbind.PlaybindError, match="PLAYBIND_WORKERS"):
        project.content({"go.md": activity()}).build()


def test_workers_run_neither_the_callers_script_nor_the_projects_code(project, tmp_path):
    project.content({"go.md": activity("a"), "a.md": "A.\n"})
    project.write({f"{name}.py": "open('ran', 'w')" for name in ("pickle", "mistune", "playbind")})
    script = tmp_path / "script.py"
    script.write_text("import playbind\nprint(playbind.build().ok)\n")
    environment = {**os.environ, "PLAYBIND_WORKERS": "2"}
    assert subprocess.check_output([sys.executable, script], cwd=project.root, env=environment).split() == [
        b"True"
    ]
    assert not (project.root / "ran").exists()


@pytest.mark.skipif(os.name == "nt", reason="needs a pseudo-terminal")
def test_a_terminal_gets_a_bar_that_is_then_wiped(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    ours, theirs = os.openpty()
    with os.fdopen(ours, "rb", buffering=0) as screen, os.fdopen(theirs, "w") as terminal:
        monkeypatch.setattr(sys, "stderr", terminal)
        bar = progress.progress_bar(delay=0)
        for done in range(1, 5):
            bar("Parsing", done, 4)
        print("end", file=terminal, flush=True)
        shown = b""
        while b"end" not in shown:
            shown += screen.read(4096)
    assert re.search(rb"Parsing +\[#+-+\] +50%", shown)
    assert b"\033[?25h\r\n\033[A\033[Kend" in shown


def test_a_build_reports_progress_and_a_pipe_gets_no_bar(framework, capsys):
    framework.build(progress=progress.progress_bar(delay=0))
    assert capsys.readouterr().err == ""
    steps = []
    total = framework.build(cache=False, progress=lambda *step: steps.append(step)).documents
    assert steps[:total] == [("Parsing", done, total) for done in range(1, total + 1)]
