"""Lint against a cold build, and in an editor. Usage: bench_lint.py [RULES]

The generated rules repeat the corpus, so most of their text is a copy. The second project gives most words
of each copy an ending of their own, so that few passages are the same.
"""

import gc
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from benchmarks.projects import generate, sample_folder, write
from playbind.author.lint.run import Linter
from playbind.base.files import Edits
from playbind.base.overlay import Overlay
from playbind.compile.workspace import Workspace

RUNS = 3
EDITED = "content/rules/rule-00005.md"
TYPED = "Run the whole test suite before every commit, and read each failure with great care"


def make_unique(root):
    originals = len(list(sample_folder().rglob("*.md")))
    for number, path in enumerate(sorted(root.glob("content/rules/*.md"))):
        front_matter, fence, body = path.read_text(encoding="utf-8").partition("\n---\n")
        if copy := number // originals:
            ending = "".join(chr(ord("a") + int(digit)) for digit in str(copy))
            write(path, front_matter + fence + re.sub(r"(?<= )[a-z]{3,}(?= )", rf"\g<0>{ending}", body))


def seconds(root, verb):
    start = time.perf_counter()
    subprocess.run([sys.executable, "-m", "playbind", "-C", root, verb], capture_output=True, check=True)
    return time.perf_counter() - start


def cold(root, verb):
    for folder in ("dist", ".playbind"):
        shutil.rmtree(root / folder, ignore_errors=True)
    return seconds(root, verb)


def after_an_edit(root):
    text = (root / EDITED).read_text(encoding="utf-8")
    write(root / EDITED, text.replace("\n---\n", f"\n---\n\n{TYPED}.\n", 1))
    taken = seconds(root, "lint")
    write(root / EDITED, text)
    return taken


def keystrokes(root):
    """The time from each new text to all the project's diagnostics, and their number."""
    workspace, linter = Workspace.open(root), Linter(use_cache=True)
    disk, text, times = workspace.files, (root / EDITED).read_text(encoding="utf-8"), []
    linter.run(workspace)
    gc.freeze()  # as a server should, once it has read the project
    for length in range(len(TYPED) - 30, len(TYPED)):
        data = text.replace("\n---\n", f"\n---\n\n{TYPED[:length]}\n", 1).encode()
        start = time.perf_counter()
        workspace.files = Overlay(disk, Edits({EDITED: data}))
        workspace.refresh(only=[EDITED])
        found = linter.run(workspace, same_paths=True)
        times.append(time.perf_counter() - start)
    return times, len(found)


def main(rules=2000):
    print(f"Median of {RUNS} runs, in turn. The aims: 3 and 0.25 times a cold build, and 100 ms.\n")
    print(
        "| Project | Diagnostics | Cold build | Cold lint | Lint after an edit | Keystroke: median, worst |"
    )
    print("|---|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        root = generate(Path(folder), rules)
        for name in ("mostly copies", "reworded"):
            if name == "reworded":
                make_unique(root)
            runs = [(cold(root, "build"), cold(root, "lint"), after_an_edit(root)) for _ in range(RUNS)]
            build, *lints = map(median, zip(*runs, strict=True))
            times, count = keystrokes(root)
            ratios = " | ".join(f"{lint:.2f} s, {lint / build:.2f}×" for lint in lints)
            typing = f"{median(times) * 1000:.0f} ms, {max(times) * 1000:.0f} ms"
            print(f"| {rules:,} rules, {name} | {count:,} | {build:.2f} s | {ratios} | {typing} |")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
