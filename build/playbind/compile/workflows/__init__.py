"""Compile a workflow's steps, and check them together: their sections, their order and what they read."""

import ast
import re
from collections.abc import Iterator, Mapping
from graphlib import CycleError, TopologicalSorter
from typing import Any

from playbind.base.diagnostics import Diagnostic, Place, error, nearest, warning
from playbind.compile.encoding import Json
from playbind.compile.graph import Graph, show_chain
from playbind.compile.workflows.steps import StepDraft, read_steps
from playbind.compile.workflows.values import (
    Value,
    enum_values,
    field_names,
    field_schemas,
    read_schema,
    suggest,
)
from playbind.format.condition import BadCondition, Field, identifier, parse_condition, path_of, paths_in
from playbind.format.document import Document
from playbind.format.markdown.outline import slugify
from playbind.format.models import INPUT, Schema, reachable

_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL)
_NUMBER = re.compile(r"^(step-)?[0-9]+-")
_COMMAND_OUTPUT = {"properties": {"exit_code": {"type": "integer"}, "output": {"type": "string"}}}


def workflow_fields(graph: Graph, workflow: Document) -> tuple[Json, list[Diagnostic]]:
    diagnostics: list[Diagnostic] = []
    top = Value(workflow.front_matter.values, (), workflow.front_matter, diagnostics)
    input_schema = None
    if "input" in top.data:
        input_schema = read_schema(top["input"])
    drafts = read_steps(top)
    sections = _find_sections(workflow, drafts, diagnostics)
    _check_state(drafts, input_schema, _check_flow(drafts))

    steps = []
    for name, draft in drafts.items():
        requires = (
            str(requirement)
            for requirement in graph.requires[workflow.id]
            if requirement.pointer[0] == "requires" or requirement.pointer[1] == name
        )
        step = {
            "name": name,
            "type": draft.type,
            "section": sections.get(name),
            "call": draft.call,
            "run": draft.run,
            "uses": list(draft.uses),
            "requires": list(dict.fromkeys(requires)),
            "output": draft.output,
            "validate": draft.validate,
            "retry": draft.retry,
            "max_visits": draft.max_visits,
            "on_failure": draft.on_failure,
            "route": draft.route,
            "next": [_present({"when": branch.when}) | {"to": branch.to} for branch in draft.next],
        }
        step = _present(step)
        if "on_failure" in draft.keys:
            step["on_failure"] = draft.on_failure  # null ends the branch
        steps.append(step)
    return _present({"input": input_schema, "steps": steps}), diagnostics


def _present(fields: Json) -> Json:
    return {key: value for key, value in fields.items() if value is not None}


def _find_sections(
    workflow: Document, drafts: Mapping[str, StepDraft], diagnostics: list[Diagnostic]
) -> dict[str, str]:
    """Each step's slug, for those that have a section."""
    by_title: dict[str, list[str]] = {}
    for slug, index in workflow.headings.items():
        title = _folded(workflow.blocks[index].title)
        for spelling in {title, _NUMBER.sub("", title)}:
            by_title.setdefault(spelling, []).append(slug)

    sections = {}
    for name, draft in drafts.items():
        slugs = by_title.get(_folded(name), [])
        # A page's title may be the same word as a step under it.
        if len(slugs) > 1 and workflow.headings[slugs[1]] in workflow.section(slugs[0]):
            if workflow.blocks[workflow.headings[slugs[0]]].level == 1:
                slugs = slugs[1:]
            else:
                slugs = slugs[:1]
        if len(slugs) > 1:
            message = f'an earlier section is also named after the step "{name}"'
            diagnostics.append(
                error("duplicate-section", _place(workflow, slugs[1]), message, "merge the two")
            )
        if slugs:
            sections[name] = slugs[0]
        if draft.type == "model" and draft.sound and not (slugs and _has_text(workflow, slugs[0])):
            near = not slugs and nearest(_folded(name), by_title)
            remedy = f'write its prompt under a heading "## {name}", or give it `call`, `run` or `human`'
            if near:
                remedy += f'; is the heading "{near}" meant for it?'
            message = f'the step "{name}" is for a model, but has no section with a prompt'
            draft.value.reject_key("missing-section", message, remedy)
    if drafts:
        diagnostics += _unused(workflow, set(sections.values()))
    return sections


def _unused(workflow: Document, used: set[str]) -> list[Diagnostic]:
    """A title and its introduction are for readers. Any other section looks like an instruction."""
    spans = [workflow.section(slug) for slug in used]
    diagnostics = []
    for slug, index in workflow.headings.items():
        span = workflow.section(slug)
        is_title = index == next(iter(workflow.headings.values())) and workflow.blocks[index].level == 1
        if not is_title and not any(index in other or other.start in span for other in spans):
            message = f'no step is named "{workflow.blocks[index].title}", so no model sees this section'
            remedy = "name it after a step, move it to a rule that steps require, or make it a comment"
            diagnostics.append(warning("unused-section", _place(workflow, slug), message, remedy))
    return diagnostics


def _has_text(workflow: Document, slug: str) -> bool:
    blocks = (workflow.blocks[index] for index in workflow.section(slug)[1:])
    return any(_COMMENT.sub("", workflow.text[block.start : block.end]).strip() for block in blocks)


def _folded(title: str) -> str:
    return re.sub(r"[-_]+", "-", slugify(" ".join(title.split()))).strip("-")


def _place(workflow: Document, slug: str) -> Place:
    heading = workflow.blocks[workflow.headings[slug]]
    return workflow.place(heading.start, len(workflow.text[heading.start : heading.end].partition("\n")[0]))


def _check_flow(drafts: Mapping[str, StepDraft]) -> dict[str, set[str]]:
    """Returns, for each step, the steps that can have run before it."""
    _check_loops(drafts)
    earlier = {name: set(drafts) for name in drafts}
    # A branch that could not be read may have led anywhere, and has its own error.
    if not drafts or not all(draft.sound for draft in drafts.values()):
        return earlier
    later = {name: reachable(drafts[name].targets, lambda step: drafts[step].targets) for name in drafts}
    entry = next(iter(drafts))
    for name, draft in drafts.items():
        if name == entry or name in later[entry]:
            earlier[name] = {other for other in drafts if name in later[other]}
        else:
            message = f'nothing leads from the first step, "{entry}", to "{name}"'
            remedy = "name it in a `next` or an `on_failure`, or remove it: steps do not run in written order"
            draft.value.reject_key("unreachable-step", message, remedy)
    return earlier


def _check_loops(drafts: Mapping[str, StepDraft]) -> None:
    unbounded = {name: draft.targets for name, draft in drafts.items() if "max_visits" not in draft.keys}
    while True:
        try:
            TopologicalSorter(unbounded).prepare()
        except CycleError as cycle:
            loop = cycle.args[1][:0:-1]
        else:
            return
        start = loop.index(next(name for name in drafts if name in loop))
        loop = [*loop[start:], *loop[: start + 1]]
        message = f"these steps could repeat for ever: {show_chain(loop)}"
        drafts[loop[0]].value.reject_key("unbounded-loop", message, "give one of them `max_visits`")
        del unbounded[loop[0]]


def _check_state(
    drafts: Mapping[str, StepDraft], input_schema: Schema | None, earlier: Mapping[str, set[str]]
) -> None:
    gives = {INPUT: input_schema or {}} | {identifier(name): _gives(draft) for name, draft in drafts.items()}
    for name, draft in drafts.items():
        for used, value in draft.uses.items():
            if used != INPUT and used not in drafts:
                remedy = suggest(used, [INPUT, *drafts], "choices")
                value.reject("unknown-step", f'"{used}" is neither the input nor a step', remedy)
            elif used != INPUT and used not in earlier[name]:
                message = f'"{used}" never runs before "{name}", so it would always be null'
                value.reject("unknown-field", message, "use a step that leads to this one")
        finished = {identifier(step) for step in (INPUT, name, *earlier[name])}
        for branch in draft.next:
            if branch.when and branch.condition:
                _check_condition(branch.when, branch.condition, gives, finished)


def _gives(draft: StepDraft) -> Schema:
    if "run" in draft.keys:
        return _COMMAND_OUTPUT
    if draft.type == "call" or "output" in draft.keys or not draft.sound:
        return draft.output or {}
    return {"type": "string"}


def _check_condition(text: str, value: Value, gives: Mapping[str, Schema], finished: set[str]) -> None:
    try:
        tree = parse_condition(text)
    except BadCondition as problem:
        value.reject("bad-condition", f"this condition cannot be used: {problem}", problem.remedy)
        return
    described = {}
    for path in dict.fromkeys(paths_in(tree)):
        if path[0] in finished:
            described[path] = _describe(path, gives[str(path[0])], value)
        elif path[0] in gives:
            message = f'"{path[0]}" cannot have run when this condition is tested'
            value.reject("unknown-field", message, "test the input, this step, or a step that leads to it")
        else:
            remedy = suggest(str(path[0]), sorted(finished), "choices")
            remedy += " (write a field as step.field, and text in quotes)"
            value.reject("unknown-field", f'"{path[0]}" is neither the input nor a step', remedy)
    for path, word in _compared_words(tree):
        choices = enum_values(described.get(path, []))
        if choices and word not in choices:
            remedy = suggest(word, [str(choice) for choice in choices], "values")
            value.reject("bad-condition", f'"{_show(path)}" is never "{word}"', remedy)


def _describe(path: Field, root: Schema, value: Value) -> list[Any]:
    schemas: list[Any] = [root]
    for depth, key in enumerate(path[1:], 1):
        parent, schemas = schemas, field_schemas(root, schemas, key)
        if not schemas:
            names = field_names(root, parent)
            remedy = "describe it in that step's `output`"
            if names:
                remedy = suggest(str(key), names, "fields")
            value.reject("unknown-field", f'"{_show(path[:depth])}" gives no field "{key}"', remedy)
            break
    return schemas


def _compared_words(tree: ast.expr) -> Iterator[tuple[Field, str]]:
    """Each field that is compared with a piece of text for equality."""
    for node in ast.walk(tree):
        match node:
            case ast.Compare(ops=[ast.Eq() | ast.NotEq()], comparators=others):
                pass
            case ast.Compare(
                ops=[ast.In() | ast.NotIn()], comparators=[ast.List(elts=others) | ast.Tuple(elts=others)]
            ):
                pass
            case _:
                continue
        path = path_of(node.left)
        for other in others:
            if path and isinstance(other, ast.Constant) and type(other.value) is str:
                yield path, other.value


def _show(path: Field) -> str:
    return ".".join(map(str, path))
