"""Find the entry point or the document that someone named on the command line."""

from unicodedata import normalize

from playbind.compiler.graph import Graph
from playbind.compiler.references import without_suffix
from playbind.diagnostics import PlaybindError, nearest
from playbind.source.front_matter.values import name_from
from playbind.source.info import DocumentInfo


def find_entry(graph: Graph, typed: str) -> DocumentInfo:
    """By name, or else by id. Where kinds share a name, the activity comes first."""
    named = [entry for (_, name), entry in graph.entries.items() if name == name_from(typed)]
    if (found := named[0] if named else _by_id(graph, typed)) and found.is_entry:
        return found
    names = [name for _, name in graph.entries]
    near = nearest(typed.lower(), names)
    raise PlaybindError(
        "unknown-activity",
        f'no activity, task or workflow is called "{typed}"',
        f'did you mean "{near}"?' if near else f"the names are: {', '.join(names) or 'none'}",
    )


def find_document(graph: Graph, typed: str) -> DocumentInfo:
    if found := _by_id(graph, typed) or _by_id(graph, typed.rpartition("#")[0]):
        return found
    if typed in graph.packages.left_out:
        message = f'"{typed}" reaches no agent, since `take` or `skip` leaves it out'
        remedy = f"change them under [packages.{typed.partition(':')[0]}], and run `playbind package update`"
        raise PlaybindError("not-taken", message, remedy)
    near = next((id for id in graph.index if id.endswith((f"/{typed}", f":{typed}"))), None)
    near = near or nearest(typed, graph.index)
    raise PlaybindError(
        "unknown-document",
        f'no document is called "{typed}"',
        f'did you mean "{near}"?' if near else f"give its path in {graph.settings.content}/",
    )


def _by_id(graph: Graph, typed: str) -> DocumentInfo | None:
    """Also takes the file's path, as a shell completes it."""
    path = normalize("NFC", typed).replace("\\", "/").removeprefix("./").casefold()
    path = path.removeprefix(f"{graph.settings.root.as_posix()}/".casefold())
    inside = path.removeprefix(f"{graph.settings.content}/".casefold())
    folded = {id.casefold(): document for id, document in graph.index.items()}
    folded |= {
        document.source.casefold(): document for document in graph.index.values() if ":" in document.id
    }
    folded |= {id.casefold(): graph.index[ours] for id, ours in graph.packages.replaced.items()}
    spellings = (path, without_suffix(path), without_suffix(inside))
    return next((folded[spelling] for spelling in spellings if spelling in folded), None)
