"""The rules about tasks and workflows."""

from collections.abc import Iterator

from playbind.author.lint.page import Page
from playbind.author.lint.project import Project
from playbind.base.diagnostics import Diagnostic, Place, warning
from playbind.compile.order import Inclusion
from playbind.format.markdown.outline import slugify

MAX_STEP_TOKENS = 400


def no_checks(page: Page) -> Iterator[Diagnostic]:
    task = page.document
    if task.kind == "task" and not task.front_matter.values.get("checks"):
        message = "this task has no checks, so `task verify` cannot tell whether the work is right"
        remedy = "list the commands that must pass, as in `checks: [make test]`"
        yield warning("no-checks", task.front_matter.place("kind"), message, remedy)


def no_writable(page: Page) -> Iterator[Diagnostic]:
    task = page.document
    if task.kind == "task" and not task.front_matter.values.get("writable"):
        message = "this task does not say which paths it may change"
        remedy = "list them, as in `writable: [src/report/**, tests/**]`"
        yield warning("no-writable", task.front_matter.place("kind"), message, remedy)


def no_escalation(page: Page) -> Iterator[Diagnostic]:
    task = page.document
    if task.kind != "task":
        return
    title = page.settings.task_heading("escalation")
    slug = slugify(title)
    place = task.front_matter.place("kind")
    if slug not in task.headings:
        message = f'this task has no "{title}" section, so the agent is not told when to stop and ask'
        yield warning("no-escalation", place, message, f'add "## {title}", and under it what needs a person')
        return
    span = task.section(slug)
    heading = task.blocks[span.start]
    if not page.uncommented[heading.end : task.blocks[span[-1]].end].strip():
        place = page.block_place(span.start)
        yield warning("no-escalation", place, "this section is empty", "list what needs a person")


def long_step(project: Project) -> Iterator[Diagnostic]:
    for workflow in project.of_kind("workflow"):
        for step in workflow.workflow["steps"]:
            name, slug = step["name"], step.get("section")
            tokens = project.tokens(Inclusion(workflow.id, (slug,))) if slug else 0
            if tokens > MAX_STEP_TOKENS:
                yield warning(
                    "long-step",
                    Place(*project.fact(Page.block_place, workflow.id, workflow.headings[slug])),
                    f'the prompt of "{name}" is an estimated {tokens:,} tokens, over {MAX_STEP_TOKENS}',
                    "split the step, or move its standing rules to a document in the step's `requires`",
                )
