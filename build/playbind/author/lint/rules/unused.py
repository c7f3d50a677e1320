"""A document that no agent ever receives."""

from collections.abc import Iterator

from playbind.author.lint.project import Project
from playbind.base.diagnostics import Diagnostic, Place, warning
from playbind.compile.unsent import looks_sent


def check_project(project: Project) -> Iterator[Diagnostic]:
    if not (reached := project.reached):
        return  # the compiler says once that there is nothing to deliver, which is enough
    for document in project.documents:
        if document.id in reached:
            continue
        if found := looks_sent(document):
            yield found  # the same as a build's warning, so that it is shown once
            continue
        if document.scope or not project.graph.entries:
            remedy = "write `always: true`, name an activity under `required_by`, or delete the file"
        else:
            remedy = "add `always: true`, require it from an activity, or delete the file"
        message = "no activity, task or workflow reaches this document, so no agent receives it"
        yield warning("unused", Place(document.source), message, remedy)
