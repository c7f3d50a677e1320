"""A workflow step whose prompt has grown into a process of its own."""

from collections.abc import Iterator

from playbind.author.lint.page import Page
from playbind.author.lint.project import Project
from playbind.base.diagnostics import Diagnostic, Place, warning
from playbind.compile.order import Inclusion

MAX_TOKENS = 400


def check_project(project: Project) -> Iterator[Diagnostic]:
    for workflow in project.of_kind("workflow"):
        for step in project.workspace.bundler.contract(workflow)[0]["steps"]:
            name, slug = step["name"], step.get("section")
            if slug and (tokens := project.tokens(Inclusion(workflow.id, (slug,)))) > MAX_TOKENS:
                yield warning(
                    "long-step",
                    Place(*project.fact(Page.block_place, workflow.id, workflow.headings[slug])),
                    f'the prompt of "{name}" is an estimated {tokens:,} tokens, which is over {MAX_TOKENS}',
                    "split the step, or move its standing rules to a document in the step's `requires`",
                )
