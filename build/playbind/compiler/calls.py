"""What a call really gets of a bundle, by the same rule that answers agents."""

from collections.abc import Iterable, Mapping

from playbind.compiler.graph import Graph
from playbind.render.reach import Facts, Paths, without_paths
from playbind.source.info import DocumentInfo


def facts_of(graph: Graph, ids: Iterable[str], entry: DocumentInfo | None = None) -> dict[str, Facts]:
    """For a call of `entry`. A workflow's steps get `always` documents only by requiring them."""
    always = entry is None or entry.kind != "workflow"
    documents = map(graph.index.__getitem__, ids)
    return {
        one.id: Facts(
            tuple(map(str, graph.requires[one.id])), always and one.always, one.applies_to, one.agent_tools
        )
        for one in documents
    }


def own_paths(graph: Graph, entry: DocumentInfo | None) -> Paths | None:
    """What a call for this entry point touches if it names no paths. None leaves nothing out."""
    paths = without_paths(graph.settings.scoped_rules)
    if paths is None or entry is None or entry.kind != "task":
        return paths
    writable = entry.front_matter.values.get("writable", ())
    return Paths(globs=tuple(one if isinstance(one, str) else one["path"] for one in writable))


def requirements_only(facts: Mapping[str, Facts]) -> dict[str, Facts]:
    """As if no document were `always`, which shows what an entry point itself brings."""
    return {id: one._replace(always=False) for id, one in facts.items()}
