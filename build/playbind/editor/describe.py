"""What the editor shows of a document: the text of a hover, and the outline."""

from collections.abc import Sequence

from lsprotocol import types

from playbind.compiler.calls import select_in
from playbind.compiler.graph import Graph
from playbind.compiler.order import Inclusion
from playbind.editing.move import title_bounds
from playbind.editing.references import Target
from playbind.editing.revision import CallTokens, parts_of
from playbind.editor.positions import Text
from playbind.render.select import Context
from playbind.render.tokens import estimate_tokens
from playbind.source.document import Document
from playbind.workspace.workspace import Workspace

_MOST_NAMED = 20


def hover_text(workspace: Workspace, targets: Sequence[Target]) -> str:
    """Plain text, so that nothing in a description is read as markup."""
    if len(targets) > 1:
        total = sum(_tokens(workspace, target) for target in targets)
        return f"{len(targets):,} documents, about {total:,} tokens\n{_some([str(one) for one in targets])}"
    (target,), graph = targets, workspace.graph
    document = graph.index[target.id]
    lines = [f"{target} ({document.kind}), about {_tokens(workspace, target):,} tokens", document.description]
    if document.is_entry:
        total = CallTokens(workspace).of(document.id)
        lines.append(f"With all that it brings, a call with no paths gets about {total:,} tokens.")
    else:
        lines.append(_who_gets(graph, target))
    lines.append(f"Only for {', '.join(document.applies_to)}" if document.applies_to else "")
    lines.append(f"Only for the tools {', '.join(document.agent_tools)}" if document.agent_tools else "")
    origin = graph.packages.origins.get(document.package)
    lines.append(f"From {origin}" if origin else "")
    return "\n".join(filter(None, lines))


def outline(document: Document, text: Text) -> list[types.DocumentSymbol]:
    top: list[types.DocumentSymbol] = []
    around = [(range(len(document.blocks)), top)]
    for slug, span in document.sections.items():
        while span.start not in around[-1][0]:
            around.pop()
        heading, end = document.blocks[span.start], document.blocks[span[-1]].end
        children: list[types.DocumentSymbol] = []
        around[-1][1].append(
            types.DocumentSymbol(
                name=heading.title or "#",
                detail=f"{estimate_tokens(document.text[heading.start : end]):,} tokens",
                kind=types.SymbolKind.String,
                range=text.span(heading.start, end - 1),
                selection_range=text.span(*title_bounds(document, slug)),
                children=children,
            )
        )
        around.append((span, children))
    return top


def _tokens(workspace: Workspace, target: Target) -> int:
    return workspace.bundler.tokens(Inclusion(target.id, None if target.slug is None else (target.slug,)))


def _who_gets(graph: Graph, target: Target) -> str:
    def gets(context: Context) -> bool:
        slugs = select_in(graph, context).slugs(target.id)
        return any(target.slug is None or target in parts_of(graph, Target(target.id, one)) for one in slugs)

    if gets(Context()):
        return "Every activity gets it, and so does a call by paths alone."
    names = [
        name if kind == "activity" else f"{name} ({kind})"
        for (kind, name), entry in graph.entries.items()
        if gets(Context([entry.id], required_only=True))
    ]
    return f"Activities that get it: {_some(names)}" if names else "No activity gets it."


def _some(names: Sequence[str]) -> str:
    more = len(names) - _MOST_NAMED
    return ", ".join(names[:_MOST_NAMED]) + (f", and {more:,} more" if more > 0 else "")
