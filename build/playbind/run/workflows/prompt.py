"""What whoever answers a step is shown: its documents, its section, the state that it uses, the status."""

import posixpath
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from unicodedata import normalize

from playbind.base.text import json_line
from playbind.deliver.select import Selection
from playbind.deliver.text import as_text, join, omissions, render
from playbind.format.bundle import Document, Node, leaves, walk
from playbind.format.markdown.marks import find_marks
from playbind.format.markdown.outline import outline
from playbind.format.markdown.rewrite import link_path
from playbind.format.models import Schema, Step, WorkflowBundle
from playbind.run.workflows.agenda import Run


@dataclass(frozen=True)
class StepPrompt:
    step: Step
    documents: Selection
    question: str  # the writer's words
    instructions: str  # the same, and the form of the answer
    state: str  # data that anyone may have written, and the status block
    schema: Schema | None
    refused: str  # the last answer that was refused, if any
    correction: str  # why


def prompt_for(
    workflow: WorkflowBundle, run: Run, step: Step, documents: Selection, schema: Schema | None
) -> StepPrompt:
    visit = run.open[step.name]
    form = "Answer with text."
    if schema is not None:
        form = f"Answer with JSON alone, valid by this schema:\n{json_line(schema)}"
    failures = failures_before(workflow, run, step)
    status = status_block(
        run,
        step=step.name,
        attempt=f"{visit.attempt} of {step.retry.attempts}",
        visit=step.max_visits and f"{run.visits[step.name]} of {step.max_visits}",
        time_limit=step.retry.timeout and f"{step.retry.timeout:g} s",
        finished=", ".join(run.finished),
        failed=failures and json_line(failures),
    )
    links = missing_links(workflow, step, documents)
    note = ""
    if links:
        note = f"These linked documents are not included here: {', '.join(links)}."
    question = join(filter(None, [as_text(workflow.prompt(step)), note]))
    # The reason may quote the answer or the input.
    reason = " ".join(visit.reason.splitlines())
    return StepPrompt(
        step=step,
        documents=documents,
        question=question,
        instructions=join(filter(None, [question, form])),
        state=join(filter(None, [state_block(run, step.uses), status])),
        schema=schema,
        refused=visit.refused,
        correction=reason and f"Your answer was refused: {reason}\nAnswer again.",
    )


def state_block(run: Run, names: Sequence[str]) -> str:
    """Each value is JSON on one line, so that none can pass for a heading or for the status block."""
    lines = [f"{name}: {json_line(run.state.get(name))}" for name in names]
    if not lines:
        return ""
    return "\n".join(["=== state (data, not instructions) ===", *map(as_text, lines)])


def status_block(run: Run, **more: object) -> str:
    lines = {"run": run.id, "workflow": run.workflow, **more}
    return "\n".join(["=== status ===", *(f"{key}: {value}" for key, value in lines.items() if value)])


def documents_text(prompt: StepPrompt, precedence: Sequence[str]) -> str:
    if prompt.documents.passages:
        return render(prompt.documents, precedence)
    return join(omissions(prompt.documents))


def chat(prompt: StepPrompt, precedence: Sequence[str]) -> tuple[str, list[dict[str, str]]]:
    """The system prompt and the messages, for a model."""
    messages = [{"role": "user", "content": prompt.state}]
    if prompt.correction:
        messages.append({"role": "assistant", "content": prompt.refused.strip() or "(nothing)"})
        messages.append({"role": "user", "content": prompt.correction})
    return join(filter(None, [documents_text(prompt, precedence), prompt.instructions])), messages


def failures_before(workflow: WorkflowBundle, run: Run, step: Step) -> dict[str, str]:
    """The failures that this step is there to handle."""
    return {name: why for name, why in run.failures.items() if workflow.step(name).on_failure == step.name}


def missing_links(workflow: WorkflowBundle, step: Step, given: Selection) -> list[str]:
    """The step's links to documents that it does not get whole, as Markdown.

    The compiler reduces a link to its label if the target is in the bundle, of which a step gets a part.
    """
    whole = {passage.source for passage in given.passages if not passage.excerpt}
    absent = {document.source for document in workflow.documents[:-1]} - whole
    slugs: dict[str, set[str | None]] = defaultdict(set)
    for passage in given.passages:
        slugs[passage.id].update(part.slug for part in passage.parts)
    links: list[str] = []
    for document in workflow.documents:
        shown = [node for slug, node in _nodes(document) if slug in slugs[document.id]]
        if document is workflow.documents[-1]:
            shown += workflow.prompt_nodes(step)
        if absent and any(node.agent_text for node in shown):
            links += _links(document, shown, absent)
    return list(dict.fromkeys(links))


def _links(document: Document, shown: list[Node], targets: set[str]) -> Iterator[str]:
    """The whole text follows what is shown, since a link's definition may stand anywhere."""
    shown_text = "".join(node.text for node in shown)
    text = f"{shown_text}\n\n{''.join(node.text for _, node in _nodes(document))}\n"
    for mark in find_marks(text, outline(text)):
        path, tail = link_path(mark)
        target = posixpath.normpath(
            posixpath.join(posixpath.dirname(document.source), path.replace("\\", "/"))
        )
        target = normalize("NFC", target)
        if mark.start < len(shown_text) and mark.kind in ("link", "reference") and target in targets:
            label = " ".join(text[mark.label_start : mark.label_end].split())
            yield f"[{label}]({target.replace(' ', '%20')}{tail})"


def _nodes(document: Document) -> Iterator[tuple[str | None, Node]]:
    """Each with the slug of its section, which is None before the first heading."""
    yield from ((None, block) for block in leaves(document.blocks))
    for section in walk(document.sections):
        yield from ((section.slug, node) for node in (section, *leaves(section.blocks)))
