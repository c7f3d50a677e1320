"""Compile a task as it stood at a commit, for `task verify --base`. `tasks/` itself reads only bundles."""

from pathlib import Path

from playbind.diagnostics import PlaybindError, nearest
from playbind.files.git_tree import GitTree
from playbind.model.task import Contract, TaskBundle
from playbind.model.validation import from_json
from playbind.workspace.revision import find_commit
from playbind.workspace.workspace import Workspace


def contract_at(root: Path, revision: str, name: str) -> tuple[str, Contract]:
    """The commit, and the task's contract there. It comes from the Markdown, since dist/ may be absent."""
    commit = find_commit(root, revision)
    workspace = Workspace(GitTree(root, commit)) if commit else None
    tasks = []
    if commit and workspace and workspace.has_content:
        errors = [diagnostic for diagnostic in workspace.diagnostics if diagnostic.severity == "error"]
        if errors:
            message = f"the content at {revision} does not build: {errors[0].path}: {errors[0].message}"
            raise PlaybindError("old-errors", message, "fix it on that branch, or give another base")
        bundle = workspace.bundles.get(f"tasks/{name}.json")
        if bundle:
            return commit, from_json(TaskBundle, bundle).contract
        tasks = [Path(path).stem for path in workspace.bundles if path.startswith("tasks/")]
    near = nearest(name, tasks)
    remedy = f'did you mean "{near}"?' if near else "commit the task before the work, and give that commit"
    raise PlaybindError("unknown-task", f'there was no task "{name}" at {revision}', remedy)
