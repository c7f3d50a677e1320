"""What a hook pays to find the store and the active task, in CPU time. Usage: bench_state.py"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from playbind.base.store import local_file
from playbind.run.tasks.scope import active_tasks
from support.project import Project
from support.tasks import committed_task, start

CALLS = 1000
RUNS = 15
IMPORT = (
    "import time, click, playbind.base.settings_file; began = time.process_time();"
    "import playbind.run.tasks.scope; print(began, time.process_time())"
)


def microseconds(call):
    began = time.process_time()
    for _ in range(CALLS):
        call()
    return f"{(time.process_time() - began) / CALLS * 1e6:,.0f} µs"


def main():
    with tempfile.TemporaryDirectory() as folder:
        os.environ["XDG_STATE_HOME"] = str(Path(folder, "home"))
        root = start(committed_task(Project(Path(folder, "project").resolve()))).root
        [task] = active_tasks(root)
        print("Find the store:", microseconds(lambda: local_file(root, "store")))
        print("Find the active task:", microseconds(lambda: active_tasks(root)))
        print("Allow an edit:", microseconds(lambda: task.refusal("src/app.py")))
    runs = [subprocess.check_output([sys.executable, "-c", IMPORT]).split() for _ in range(RUNS)]
    added = median(float(after) / float(before) - 1 for before, after in runs)
    print(f"Import, on top of a process with click and the settings: {added:.0%}")


if __name__ == "__main__":
    main()
