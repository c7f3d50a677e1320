"""Each bundle as the page lists it. The figures are those of its budget and of `why`."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict

from playbind.compiler.calls import context_of, select_in
from playbind.compiler.order import Inclusion, gather
from playbind.compiler.references import Requirement
from playbind.compiler.tree import Json
from playbind.explain.passages import Passages
from playbind.explain.steps import Step, steps_of
from playbind.source.info import DocumentInfo

# The id of the bundle that a call with no activity gets. No document can have it.
ALWAYS_ID = "/"


def bundle_json(passages: Passages, entry: DocumentInfo | None) -> Json:
    """With no entry point, of the `always` documents."""
    bundler = passages.bundler
    if entry is None:
        about: Json = {"id": ALWAYS_ID, "kind": "always", "name": "No activity"}
    else:
        budget = entry.front_matter.values.get("budget")
        about = {"id": entry.id, "kind": entry.kind, "name": entry.name, "budget": budget}
    if entry and entry.kind == "workflow":
        steps = [_step(passages, entry, step) for step in steps_of(bundler.graph, entry)]
        return about | {"inclusions": _required(passages, entry, [Requirement(entry.id)]), "steps": steps}
    references = [entry.id] if entry else []
    return about | {"inclusions": _rows(passages, entry, bundler.plan(entry), references)}


def _step(passages: Passages, workflow: DocumentInfo, step: Step) -> Json:
    requirements = [
        one
        for one in passages.bundler.graph.requires[workflow.id]
        if one.pointer[0] != "steps" or one.pointer[1] == step.name
    ]
    inclusions = _required(passages, workflow, requirements) if step.type != "call" else []
    return asdict(step) | {"inclusions": inclusions}


def _required(passages: Passages, workflow: DocumentInfo, requirements: Sequence[Requirement]) -> list[Json]:
    """A workflow's steps get only what they require."""
    plan = gather(passages.bundler.graph, requirements)
    return _rows(passages, workflow, plan, map(str, requirements))


def _rows(
    passages: Passages,
    entry: DocumentInfo | None,
    plan: Sequence[Inclusion],
    references: Iterable[str],
) -> list[Json]:
    """`comes` is false for a document that only a call with matching paths gets."""
    graph = passages.bundler.graph
    context = context_of(graph, entry)._replace(required=list(references))
    delivered = select_in(graph, context, (id for id, _ in plan)).ids
    prefix = 0 if entry and entry.kind == "workflow" else len(passages.bundler.head.prefix)
    return [
        {
            **one._asdict(),
            "tokens": passages.of(one).tokens,
            "prefix": at < prefix,
            "comes": one.id in delivered,
        }
        for at, one in enumerate(plan)
    ]
