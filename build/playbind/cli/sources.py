"""For the commands that answer from the Markdown, so that they are right while dist/ is stale."""

from playbind.base.files import Disk
from playbind.cli.options import current_settings
from playbind.cli.printing import exit_on_errors, progress_bar
from playbind.compile.graph import Graph
from playbind.compile.workspace import Workspace


def current_workspace() -> Workspace:
    return Workspace(Disk(current_settings().root), use_cache=True, progress=progress_bar())


def sound_workspace() -> Workspace:
    """Exits with 1 if the sources have errors. A broken budget is not one: these commands help to fix it."""
    workspace = current_workspace()
    exit_on_errors(workspace.graph_diagnostics, workspace.settings.root)
    return workspace


def current_graph() -> Graph:
    return sound_workspace().graph
