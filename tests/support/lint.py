"""Lint a temporary project."""

from datetime import date

from playbind.author.lint.run import Linter
from playbind.compile.workspace import Workspace

TODAY = date(2030, 6, 1)


def lint(project, rule=None):
    """Lint's own diagnostics: those of one rule, or all."""
    workspace = Workspace.open(project.root)
    diagnostics = Linter().run(workspace, today=TODAY)
    from_build = workspace.diagnostics if workspace.has_content else ()
    return [finding for finding in diagnostics if rule in (None, finding.code) and finding not in from_build]


def marked(project, rule):
    """The text that each diagnostic of a rule underlines."""
    return [
        project.read(found.path).split("\n")[found.line - 1][found.column - 1 :][: found.width]
        for found in lint(project, rule)
    ]
