"""Times whole processes: playbind in turn with rulesync and Hugo. docs/performance.md has the method."""

import argparse
import os
import platform
import shutil
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from statistics import median

from benchmarks import peers
from benchmarks.projects import generate, sample_folder
from support.project import CHECKOUT

PLAYBIND = shutil.which("playbind", path=Path(sys.executable).parent)
PEERS = {
    "rulesync": (peers.install_rulesync, peers.lay_out_rulesync),
    "Hugo": (peers.install_hugo, peers.lay_out_hugo),
    "Hugo, rendering": (peers.install_hugo, peers.lay_out_rendering_hugo),
}
COLD, CHECK, SAME, EDIT = "cold `build`", "`check`", "`build`, no change", "`build`, one edit"
SHARED, WATCH, GET = "`build`, edit in every bundle", "`watch`, save to bundle", "`get`"
MEMORY, CHECK_MEMORY = "peak memory, cold `build`", "peak memory, `check`"
FIRST, EXPORTED = "`build`, no change, first after a cold one", "the same, with `exports`"
START = '`python -c "import click"`'
ROWS = (COLD, CHECK, SAME, FIRST, EXPORTED, EDIT, SHARED, WATCH, GET, START, *PEERS, MEMORY, CHECK_MEMORY)
# An installed package has its bytecode, so an editable one must be allowed to write it.
ENVIRONMENT = {key: value for key, value in os.environ.items() if key != "PYTHONDONTWRITEBYTECODE"}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[0, 200, 2000, 20000], help="0 is content/")
    parser.add_argument("--repeats", type=int, help="by default 5, and 1 above 5,000 rules")
    parser.add_argument("--peers", nargs="*", choices=list(PEERS), default=list(PEERS), help="by default all")
    options = parser.parse_args()
    installed = {}
    for name in options.peers:
        try:
            installed[name] = PEERS[name][0]()
        except peers.Unavailable as reason:
            print(f"**{name} was not measured:** {reason}\n")
    tools = [f"Python {platform.python_version()}", *sorted({peer.version for peer in installed.values()})]
    print(f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores; {'; '.join(tools)}.")
    print(f"Rules are copies of the files in {sample_folder().name}/.\n")
    results = {}
    for rules in options.sizes:
        with tempfile.TemporaryDirectory() as folder:
            repeats = options.repeats or (5 if rules <= 5000 else 1)
            results[rules] = measure(Path(folder), rules, repeats, installed if rules else {})
            print(f"{rules or 'content/'}: {results[rules]}", file=sys.stderr)  # in case the run is cut short
    print_figures(results)
    print_targets(*(defaultdict(float, results.get(size, {})) for size in (0, 2000, 20000)))


def measure(folder, rules, repeats, installed):
    """The median of each row, in seconds or megabytes."""
    project = folder / "playbind"
    if rules:
        generate(project, rules)
    else:
        shutil.copytree(CHECKOUT / "content", project / "content")
    for name in installed:
        PEERS[name][1](folder / name, rules)
    activity = "activity-0000" if rules else "refactor"
    edited = project / "content" / ("rules/rule-00000.md" if rules else "activities/refactor.md")
    shared = project / "content/in-every-bundle.md"
    shared.write_bytes(b"---\nalways: true\n---\nBe brief.\n")
    times = defaultdict(list)

    def playbind(row, *arguments, says):
        seconds, output = timed([PLAYBIND, *arguments], project)
        assert says in output, f"{row}: {output}"
        times[row].append(seconds)

    # The runs for memory come first, and so also warm the disk's cache and write the bytecode.
    memory = {MEMORY: peak_memory(["build"], project), CHECK_MEMORY: peak_memory(["check"], project)}
    for repeat in range(repeats):
        print(f"{rules or 'content/'}: round {repeat + 1} of {repeats}", file=sys.stderr)
        for state in ("dist", ".playbind"):
            shutil.rmtree(project / state)
        playbind(COLD, "build", says=" written")
        playbind(FIRST, "build", says=": no change")
        for name, peer in installed.items():
            shutil.rmtree(folder / name / peer.output, ignore_errors=True)
            times[name].append(timed(peer.command, folder / name)[0])
            assert len(list((folder / name / peer.output).rglob(peer.pattern))) == rules, (
                f"{name} left some out"
            )
        playbind(CHECK, "check", says=" is up to date")
        for _ in range(3):
            times[START].append(timed([sys.executable, "-c", "import click"], project)[0])
            playbind(SAME, "build", says=": no change")
            add_line(edited)
            playbind(EDIT, "build", says=": 1 written")
        add_line(shared)
        playbind(SHARED, "build", says=" written")
    # As many at every size: the largest has one round, and a few short runs are mostly noise.
    for _ in range(25):
        playbind(GET, "get", activity, says="One more line")
        times[START].append(timed([sys.executable, "-c", "import click"], project)[0])
    times[WATCH] = watch_delays(project, edited, project / f"dist/activities/{activity}.json")
    (project / "playbind.toml").write_bytes(b'exports = ["claude"]\n')
    for _ in range(min(repeats, 3)):
        for state in ("dist", ".playbind", ".claude"):
            shutil.rmtree(project / state, ignore_errors=True)
        timed([PLAYBIND, "build"], project)
        playbind(EXPORTED, "build", says=": no change")
    return {row: median(values) for row, values in times.items()} | memory


def timed(command, folder):
    started = time.perf_counter()
    done = subprocess.run(command, cwd=folder, env=ENVIRONMENT, capture_output=True, encoding="utf-8")
    seconds = time.perf_counter() - started
    assert done.returncode == 0, done.stdout + done.stderr[-2000:]
    return seconds, done.stdout


def add_line(file):
    line = f"\nOne more line, {time.time_ns()}.\n".encode()
    with file.open("ab") as opened:
        opened.write(line)
    return line.strip()


def start(arguments, project, stdout=subprocess.DEVNULL):
    command = [PLAYBIND, *arguments]
    return subprocess.Popen(command, cwd=project, env=ENVIRONMENT, stdout=stdout, stderr=subprocess.DEVNULL)


def peak_memory(arguments, project):
    """The most that the peak resident sizes of playbind and its live workers add up to. Linux only."""
    most = 0
    with start(arguments, project) as process:
        while process.poll() is None:
            with suppress(OSError, IndexError):  # one of them has just ended
                children = Path(f"/proc/{process.pid}/task").glob("*/children")
                pids = [process.pid, *(pid for file in children for pid in file.read_text().split())]
                # Until a child starts its program, it shows its parent's memory as its own.
                commands = {Path(f"/proc/{pid}/cmdline").read_bytes() for pid in pids[1:]}
                if Path(f"/proc/{process.pid}/cmdline").read_bytes() not in commands:
                    states = [Path(f"/proc/{pid}/status").read_text() for pid in pids]
                    most = max(most, sum(int(state.split("VmHWM:")[1].split()[0]) for state in states))
            time.sleep(0.005)
    assert process.returncode == 0
    return most * 1024 / 1e6 or None


def watch_delays(project, edited, bundle, saves=15):
    """From just before each save until the bundle that holds it is in place."""
    delays = []
    with start(["watch"], project, subprocess.PIPE) as process:
        try:
            for _ in range(saves):
                assert b"uilt" in process.stdout.readline()
                time.sleep(0.3)
                before, started = bundle.stat().st_mtime_ns, time.perf_counter()
                line = add_line(edited)
                while bundle.stat().st_mtime_ns == before:
                    assert time.perf_counter() - started < 60, "watch missed a save"
                    time.sleep(0.001)
                delays.append(time.perf_counter() - started)
                assert line in bundle.read_bytes()
        finally:
            process.kill()
    return delays


def print_figures(results):
    def cell(row, value):
        if value is None:
            return ""
        return f"{value:,.0f} MB" if row in (MEMORY, CHECK_MEMORY) else f"{value * 1000:,.0f} ms"

    heads = [f"{rules:,} rules" if rules else "content/" for rules in results]
    print_table(["", *heads], [[row, *(cell(row, one.get(row)) for one in results.values())] for row in ROWS])


def print_targets(small, at, large):
    def ratio(one, other):
        return one and other and one / other

    targets = [
        (f"content/: {SAME} ÷ start", ratio(small[SAME], small[START]), 1.6),
        (f"content/: {EDIT} ÷ start", ratio(small[EDIT], small[START]), 3),
        (f"content/: {GET} ÷ start", ratio(small[GET], small[START]), 2),
        (f"{COLD} ÷ Hugo", ratio(at[COLD], at["Hugo"]), 3),
        (f"{COLD} ÷ Hugo, rendering", ratio(at[COLD], at["Hugo, rendering"]), 1),
        (f"{FIRST} ÷ Hugo", ratio(at[FIRST], at["Hugo"]), 0.4),
        (f"{EXPORTED} ÷ Hugo", ratio(at[EXPORTED], at["Hugo"]), 0.4),
        (f"{COLD} ÷ rulesync", ratio(at[COLD], at.get("rulesync")), 1),
        (f"{CHECK} ÷ {COLD}", ratio(at[CHECK], at[COLD]), 1.5),
        (f"{SAME} ÷ Hugo", ratio(at[SAME], at.get("Hugo")), 1 / 3),
        (f"{EDIT} ÷ Hugo", ratio(at[EDIT], at.get("Hugo")), 0.75),
        (f"{WATCH}, in ms", at[WATCH] * 1000, 50),
        (f"{MEMORY}, in MB", at[MEMORY], 300),
        *(
            (f"{row}: 20,000 ÷ 2,000", ratio(large.get(row), at[row]), 12)
            for row in (COLD, SAME, EDIT, MEMORY)
        ),
        (f"{GET}: 20,000 ÷ 2,000", ratio(large.get(GET), at[GET]), 1.1),
    ]
    rows = [
        [
            name,
            f"{most:.3g}",
            *([f"{value:.3g}", "yes" if value <= most else "**no**"] if value else ["", ""]),
        ]
        for name, value, most in targets
    ]
    print_table(["At 2,000 rules, unless it says content/", "At most", "Measured", "Met"], rows)


def print_table(heads, rows):
    for cells in (heads, ["---", *["--:"] * (len(heads) - 1)], *rows):
        print(f"| {' | '.join(cells)} |")
    print()


if __name__ == "__main__":
    main()
