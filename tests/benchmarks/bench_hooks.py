"""A hook's time as a multiple of `python -c "import click"`, and how the stop grows with the change."""

import json
import os
import platform
import subprocess
import sys
import tempfile
import time
from itertools import count
from pathlib import Path
from statistics import median

from benchmarks.projects import rule_bodies
from support.project import Project, activity, document

RUNS = int(os.environ.get("RUNS", 21))
QUIET_AIM, ANSWER_AIM = 1.6, 2.5
PLAYBIND = Path(sys.executable).with_name("playbind")
GLOBS = ("pkg{0}/**", "services/s{0}/**/*.{{ts,tsx}}", "**/*.x{0}")
START = {"hook_event_name": "SessionStart", "source": "startup"}
STOP = {"hook_event_name": "Stop"}


def main():
    print(
        f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores; Python {sys.version.split()[0]}."
    )
    if b"playbind.__main__" not in PLAYBIND.read_bytes():
        sys.exit(f"{PLAYBIND} is from an older install; install the package again")
    print(f"Medians of {RUNS} runs, each beside a run of the baseline.\n")
    print("| Project | Event | ms | Times the baseline | By CPU time | Aim |\n|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name).resolve()
        for rules in (20, 2000):
            report(f"{rules:,} rules", with_rules(folder / str(rules), rules), rule_cases)
        project = Project(folder / "2000")
        assert project.run("export", "claude").exit_code == 0
        report("2,000 rules, exported", project.commit(), exported_cases)
        print("\n| Scopes | Changed files | CPU seconds at the stop |\n|---|---|---|")
        for scopes in (200, 2000):
            print(f"| {scopes:,} | {10 * scopes:,} | {time_stop(folder / f'stop-{scopes}', scopes):.2f} |")


def report(name, project, cases):
    for case, events, expected, aim in cases(project):
        ms, wall, cpu = measure(project, events, expected)
        print(f"| {name} | {case} | {ms:.0f} | {wall:.2f} | {cpu:.2f} | {aim} |", flush=True)


def with_rules(root, rules):
    """Real instruction files: one in the prefix, and the others each for paths of their own."""
    project = Project(root).write({"playbind.toml": "auto_build = true\n", "pkg3/a.py": ""})
    for number, (name, body) in enumerate(rule_bodies(rules)):
        globs = {"applies_to": [GLOBS[number % len(GLOBS)].format(number)]} if number else {}
        project.content({f"rules/{name}.md": document(body=body, always=True, **globs)})
    return project.content({"go.md": activity()}).write({".gitignore": "dist/\n"}).commit()


def call(tool, event="PreToolUse", **arguments):
    return {"hook_event_name": event, "tool_name": tool, "tool_input": arguments}


EDIT = call("Edit", file_path="pkg3/a.py")
READ = call("Read", "PostToolUse", file_path="pkg3/a.py")
SESSIONS = (f"session-{number}" for number in count())


def in_new_session(*events):
    """A function that gives the events of one run, of which the last is timed."""
    return lambda: [event | {"session_id": name} for name in [next(SESSIONS)] for event in events]


def after(project, *earlier):
    """The same for one event, in a session that has had these."""
    session = {"session_id": next(SESSIONS)}
    for event in earlier:
        hook(project, event | session)
    return lambda event: lambda: [event | session]


def rule_cases(project):
    held = after(project, START, *[EDIT] * 5)
    yield "an edit whose rules are held", held(EDIT), "", QUIET_AIM
    yield "an edit of a file with no rules", held(call("Edit", file_path="README.md")), "", QUIET_AIM
    yield "a command", held(call("Bash", command="npm test")), "", QUIET_AIM
    yield "a read in a shell", held(call("Bash", "PostToolUse", command="cat pkg3/a.py")), "", QUIET_AIM
    yield "the end of a batch of calls", held({"hook_event_name": "PostToolBatch"}), "", QUIET_AIM
    yield "a stop with nothing changed", held(STOP), "", QUIET_AIM
    yield "the start", in_new_session(START), "=== content/", ANSWER_AIM
    yield "a read that brings rules", in_new_session(START, READ), "=== content/", ANSWER_AIM
    yield "an edit that is refused", in_new_session(START, EDIT), "=== content/", ANSWER_AIM


def exported_cases(project):
    after(project, START)
    yield "the start", in_new_session(START), "", ANSWER_AIM
    yield "the first read of a file", in_new_session(START, READ), "", ANSWER_AIM


def time_stop(root, scopes):
    project = Project(root).write({"playbind.toml": ""})
    for number in range(scopes):
        project.content({f"{number}.md": document(always=True, applies_to=[f"pkg{number}/**"])})
    stop = after(project.commit(), START, START)(STOP)
    project.write({f"pkg{number}/{file}.py": "" for number in range(scopes) for file in range(10)})
    output, _, cpu = hook(project, *stop())
    assert "=== content/" in output, output
    return cpu


def hook(project, event):
    return timed([PLAYBIND, "hook", "claude", "--enforce"], project, json.dumps(event))


def timed(command, project, text=""):
    """The output, and the seconds by the clock and of the CPU."""
    import resource

    def cpu():
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    # As in an installed package, compiled modules are kept.
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    variables["CLAUDE_PROJECT_DIR"] = str(project.root)
    before, started = cpu(), time.perf_counter()
    done = subprocess.run(
        command, input=text, cwd=project.root, env=variables, capture_output=True, text=True, check=True
    )
    return done.stdout, time.perf_counter() - started, cpu() - before


def measure(project, events, expected):
    runs = []
    for _ in range(RUNS):
        *_, (output, wall, cpu) = (hook(project, event) for event in events())
        assert (expected in output) if expected else not output, output
        _, base_wall, base_cpu = timed([sys.executable, "-c", "import click"], project)
        runs.append((wall * 1000, wall / base_wall, cpu / base_cpu))
    return map(median, zip(*runs, strict=True))


if __name__ == "__main__":
    main()
