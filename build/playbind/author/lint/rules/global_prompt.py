"""An `always` prefix so large that choosing an activity saves little."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache

from playbind.author.lint.project import Project
from playbind.base.diagnostics import Diagnostic, warning
from playbind.base.vocabulary import AGENT_TOOLS
from playbind.compile.calls import select_in
from playbind.compile.order import Inclusion, plan_bundle
from playbind.deliver.select import Context

# Below this the prefix costs too little to matter, however short the activities are.
MIN_TOKENS = 200


def check_project(project: Project) -> Iterator[Diagnostic]:
    tokens = cache(project.tokens)
    # What is written once for each tool is not all sent to any one of them.
    tools = AGENT_TOOLS if any(document.agent_tools for document in project.documents) else (None,)
    for tool in tools:
        if found := _check_for(project, tool, tokens):
            yield found
            return


def _check_for(project: Project, tool: str | None, tokens: Callable[[Inclusion], int]) -> Diagnostic | None:
    graph = project.graph

    def delivered(plan: Sequence[Inclusion], *entries: str) -> list[Inclusion]:
        ids = select_in(graph, Context(entries, tool=tool), (id for id, _ in plan)).ids
        return [inclusion for inclusion in plan if inclusion.id in ids]

    by_size = sorted(delivered(project.head.prefix), key=tokens, reverse=True)
    prefix = sum(map(tokens, by_size))
    if prefix < MIN_TOKENS or not (activities := list(project.of_kind("activity"))):
        return None
    largest_bundle = 0
    for activity in activities:
        plan = delivered(plan_bundle(graph, project.head, activity), activity.id)
        largest_bundle = max(largest_bundle, sum(map(tokens, plan)))
        if largest_bundle >= 2 * prefix:
            return None
    marked = next(document for id, _ in by_size if (document := graph.index[id]).always)
    sizes = ", ".join(f"{inclusion.id} ({tokens(inclusion):,})" for inclusion in by_size[:3])
    return warning(
        "global-prompt",
        marked.front_matter.key_place("always"),
        f"the `always` documents are an estimated {prefix:,} tokens{f' for {tool}' if tool else ''}, "
        f"at least {100 * prefix // largest_bundle}% of every activity's bundle",
        f"give a document `applies_to`, or let the activities that need it require it; the largest: {sizes}",
    )
