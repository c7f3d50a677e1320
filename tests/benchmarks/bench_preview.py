"""How the preview feels in a large project, measured in Chromium against a `playbind preview` process."""

import json
import subprocess
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks.projects import generate
from support.browser import chromium
from support.project import Project

SIZES = (50, 2000)
RUNS = 3


def measure(page, project, server, launched):
    def seconds(act, selector):
        started = time.perf_counter()
        act()
        page.wait_for_selector(selector, timeout=300_000)
        return time.perf_counter() - started

    def visit(address, selector):
        return seconds(lambda: page.evaluate("address => location.hash = address", address), selector)

    url = json.loads(b"".join(server.stdout.readline() for _ in range(3)))["url"]
    seconds(lambda: page.goto(url), ".bundles")
    yield "From the command to the first page, after a build", time.perf_counter() - launched
    yield "Open a document while lint runs", visit("#/document/rules%2Frule-00008", ".prose")
    page.wait_for_selector("text=Lint is still running", state="detached", timeout=300_000)
    yield "From the command to lint's problems", time.perf_counter() - launched
    yield "Search all text", seconds(lambda: page.fill("#search", "rule 7."), "text=/\\d+ results?/")
    yield "Open the graph", visit("#/graph", ".diagram")
    yield "Try a call for a file", visit("#/call?path=src/app.py", ".delivered")
    yield "Open the map of folders", visit("#/folders", ".map")
    yield "Open a document", visit("#/document/rules%2Frule-00007", ".prose")
    path, saves, lints = "content/rules/rule-00007.md", [], []
    for run in range(RUNS):
        files = {path: project.read(path) + f"\n[Edit number {run}](nowhere-{run}.md)\n"}
        saves.append(seconds(lambda files=files: project.write(files), f".agent >> text=Edit number {run}"))
        lints.append(saves[-1] + seconds(lambda: None, f".problem >> text=nowhere-{run}"))
    yield f"From a save to its text, median of {RUNS}", median(saves)
    yield f"From a save to its diagnostic, median of {RUNS}", median(lints)
    saved = project.root / "preview.html"
    project.run("preview", "--out", saved)
    yield (
        "Open the file that `--out` writes",
        seconds(lambda: page.goto(saved.as_uri(), timeout=0), ".bundles"),
    )


def main():
    columns = []
    with chromium() as browser:
        for size in SIZES:
            with TemporaryDirectory() as folder:
                project = Project(generate(Path(folder).resolve(), size))
                project.build()
                command = project.command("preview", "--port", 0, "--json")
                page, launched = browser.new_page(), time.perf_counter()
                with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
                    try:
                        columns.append(dict(measure(page, project, server, launched)))
                    finally:
                        server.terminate()
    print("| Seconds |", " | ".join(f"{size:,} rules" for size in SIZES), "|")
    print("|---|" + "--:|" * len(SIZES))
    for row in columns[0]:
        print(f"| {row} |", " | ".join(f"{column[row]:.2f}" for column in columns), "|")


if __name__ == "__main__":
    main()
