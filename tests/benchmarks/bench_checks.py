"""A hook's time under 300 checks as a multiple of `python -c "import click"`, and how `verify` grows."""

import tempfile
from pathlib import Path
from statistics import median

from benchmarks.bench_hooks import PLAYBIND, RUNS, START, after, call, report, timed
from support.checks import example, rule
from support.project import Project

HARMLESS_AIM, FORBIDDEN_AIM, CODE_AIM = 1.6, 2.5, 3
FUNCTION = (
    "def work_{0}(items):\n    total = sum(item.size for item in items)\n    return log(total, {0})\n\n\n"
)
MODULE = "".join(map(FUNCTION.format, range(60)))


def main():
    print(f"Medians of {RUNS} runs, each beside a run of the baseline.\n")
    print("| Project | Event | ms | Times the baseline | By CPU time | Aim |\n|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name).resolve()
        report("300 checks", generate(folder / "hooks", 10), hook_cases)
        print("\n| Files | Changed | CPU ms of `verify` | of `verify --base` |\n|---|---|---|---|")
        for files in (2000, 20_000):
            project = generate(folder / str(files), files)
            for changed in (10, 100):
                work_tree, branch = time_verify(project, changed)
                print(f"| {files:,} | {changed} | {work_tree:.0f} | {branch:.0f} |", flush=True)


def generate(root, files):
    """A hundred checks of each kind, of which all those of text and code cover every file."""
    project = Project(root).write({"playbind.toml": ""})
    project.write({f"src/{number % 200}/{number}.py": f"a = {number}\n" for number in range(files)})
    project.write({"src/a.py": MODULE})
    quiet = {"always": False, "applies_to": ["src/**/*.py"]}
    for number in range(100):
        bad = example("bad", f"call{number}(1)")
        rules = {
            "command": rule({"forbid_command": f"git verb{number} --force"}, always=False),
            "text": rule({"forbid_text": rf"\bword{number}\b"}, **quiet),
            "code": rule({"forbid_code": f"call{number}($$$)"}, f"No.\n{bad}", **quiet),
        }
        project.content({f"{kind}{number}.md": text for kind, text in rules.items()})
    return project.commit()


def hook_cases(project):
    event = after(project, START, START)

    def edit(code):
        return event(call("Write", file_path="src/a.py", content=f"{MODULE}{code}\n"))

    yield "a harmless command", event(call("Bash", command="git status")), "", HARMLESS_AIM
    yield "a forbidden command", event(call("Bash", command="git verb7 --force")), "deny", FORBIDDEN_AIM
    yield "an edit that passes", edit("log(1)"), "", CODE_AIM
    yield "an edit that breaks a code check", edit("call7(1)"), "deny", CODE_AIM


def time_verify(project, changed):
    def cpu_ms(*options):
        return 1000 * median(timed([PLAYBIND, "verify", *options], project)[2] for _ in range(5))

    project.git("switch", "--quiet", "--create", f"work-{changed}", "main")
    project.write({f"src/{number}/{number}.py": MODULE for number in range(changed)})
    work_tree = cpu_ms()
    project.commit()
    return work_tree, cpu_ms("--base", "main")


if __name__ == "__main__":
    main()
