"""The CPU time of planning an export, as a project doubles. Usage: bench_export.py [RULES]

One project has a scoped rule for each folder, and ten activities. The other has an activity for each rule,
and ten scoped rules. Each bundle holds every `always` document, so dist/ grows with the product of the two.
"""

import sys
import tempfile
import time
from pathlib import Path

from playbind.adopt.export.run import plan_exports
from playbind.base.files import Disk
from playbind.base.publish import publish
from playbind.compile.workspace import Workspace
from support.project import Project, activity, document

TEXT = "# Topic\n\n" + "- Keep each change small, and say in its message why it is needed.\n" * 25
SETTINGS = 'scoped_rules = "on-demand"\nexports = ["claude", "codex", "gemini"]\n'


def seconds(root, scoped, activities):
    """With the last export in place, as in a build after an edit."""
    rules = {
        f"rules/r{at}.md": document(body=TEXT, always=True, applies_to=f"p{at // 50}/q{at}/**")
        for at in range(scoped)
    }
    own = {f"own/r{at}.md": TEXT for at in range(activities)}
    entries = {f"activities/a{at}.md": activity(f"own/r{at}", body=TEXT) for at in range(activities)}
    Project(root).write({"playbind.toml": SETTINGS}).content(rules | own | entries)
    workspace = Workspace(Disk(root))
    bundles = dict(workspace.bundles)
    publish(root, plan_exports(workspace.settings, workspace.files, bundles)[0])
    start = time.process_time()
    edits, _ = plan_exports(workspace.settings, workspace.files, bundles)
    return time.process_time() - start, len(edits.files)


def main(most=2000):
    for size in (most // 4, most // 2, most):
        for scoped, activities in ((size, 10), (10, size)):
            with tempfile.TemporaryDirectory() as folder:
                taken, files = seconds(Path(folder).resolve(), scoped, activities)
            print(f"{scoped:5} scoped rules, {activities:5} activities: {taken:5.2f} s for {files:,} files")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
