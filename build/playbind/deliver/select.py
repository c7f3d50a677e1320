"""The one selection: which documents come in a context, why each does, and what is left out.

`select` decides, from front matter alone, so it serves sources and bundles alike. `select_text` then cuts
the chosen sections out of bundles.
"""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple, Protocol

from playbind.base.vocabulary import AGENT_TOOLS, Layer
from playbind.deliver.moments import SendWhen, holds_match, runs_command
from playbind.deliver.paths import Paths
from playbind.format.bundle import AlwaysBundle, Document, Node, Section, make_bundle, walk

ALWAYS = "always"
CACHED_PASSAGES = 4096

_OPENING_FENCE = r"(?>[ \t]*+\n)*+ {0,3}(`{3,}|~{3,})"


class Context(NamedTuple):
    """What is happening."""

    required: Sequence[str] = ()  # the ids of the activities or the task, or a step's references
    paths: Paths | None = None  # None where any file may be meant
    tool: str | None = None  # a tool that is not known gets every tool's documents
    required_only: bool = False  # no prefix and no trigger
    system_rules: bool = False  # with `required_only`, as in a workflow's step: those come all the same
    command: str | None = None  # shell text that is about to run
    edit: Mapping[str, str] | None = None  # the text that an edit adds, by path; "" is any file
    failure: str | None = None  # the output of a command that failed
    any_moment: bool = False  # every `send_when` counts as fired, to learn all that could come

    def at(self, command: str | None, edit: str | None, failure: str | None) -> Context:
        """The same call at a moment. The edit is to its files, or to any file unless it names only files."""
        files: Sequence[str] = [""]
        if self.paths and self.paths.files and not (self.paths.folders or self.paths.globs):
            files = self.paths.files
        edits = dict.fromkeys(files, edit) if edit else None
        return self._replace(command=command, edit=edits, failure=failure)


class Candidate(Protocol):
    """What `select` reads of a document."""

    @property
    def always(self) -> bool: ...
    @property
    def applies_to(self) -> Sequence[str]: ...
    @property
    def send_when(self) -> SendWhen: ...
    @property
    def agent_tools(self) -> Sequence[str]: ...
    @property
    def layer(self) -> str: ...


def _is_for_tool(document: Candidate, context: Context) -> bool:
    return not document.agent_tools or context.tool not in AGENT_TOOLS or context.tool in document.agent_tools


def _is_for_paths(document: Candidate, context: Context) -> bool:
    return not document.applies_to or context.paths is None or context.paths.touch(document.applies_to)


class Trigger(NamedTuple):
    """A way in which a document comes without being required."""

    name: str  # the reason when it fires, and the cause of leaving the document out when it does not
    is_set: Callable[[Candidate], bool]
    fires: Callable[[Candidate, Context], bool]


def _comes_by_paths(document: Candidate) -> bool:
    return document.always and bool(document.applies_to) and not document.send_when


def _is_for_command(document: Candidate, context: Context) -> bool:
    return context.command is not None and runs_command(document.send_when["command"], context.command)


def _is_for_edit(document: Candidate, context: Context) -> bool:
    for path, text in (context.edit or {}).items():
        is_covered = not path or _is_for_paths(document, Context(paths=Paths((path,))))
        if is_covered and holds_match(document.send_when["edit"], text):
            return True
    return False


def _is_for_failure(document: Candidate, context: Context) -> bool:
    return context.failure is not None and holds_match(document.send_when["failure"], context.failure)


TRIGGERS = (
    Trigger("paths", _comes_by_paths, _is_for_paths),
    Trigger("command", lambda document: "command" in document.send_when, _is_for_command),
    Trigger("edit", lambda document: "edit" in document.send_when, _is_for_edit),
    Trigger("failure", lambda document: "failure" in document.send_when, _is_for_failure),
)


class Cause(NamedTuple):
    """Why a document comes."""

    kind: str  # "always", "required", "system", or a trigger's name
    by: str | None = None  # the document that requires it; None where the context does


@dataclass
class Choice:
    """`prefix` and `rest` hold, by id, the slugs of the sections wanted, with None for the whole document."""

    prefix: dict[str, set[str | None]] = field(default_factory=dict)  # the same in every call of one tool
    rest: dict[str, set[str | None]] = field(default_factory=dict)
    reasons: dict[str, Cause] = field(default_factory=dict)  # for every document that comes
    left_out: dict[str, str] = field(default_factory=dict)  # by id: "tool", "paths", or a trigger's name

    @property
    def ids(self) -> set[str]:
        return set(self.reasons)

    def slugs(self, id: str) -> set[str | None]:
        return self.prefix.get(id, set()) | self.rest.get(id, set())

    def chain(self, id: str) -> list[str]:
        """The ids that lead to a document that comes, each requiring the next."""
        chain = []
        current: str | None = id
        while current is not None:
            chain.append(current)
            current = self.reasons[current].by
        return chain[::-1]


def select(
    documents: Mapping[str, Candidate], requires: Callable[[str], Iterable[str]], context: Context
) -> Choice:
    """`requires` gives a document's references: ids, with `#slug` for a section."""
    choice = Choice()
    always, fired = [], []
    if not context.required_only:
        for id, document in documents.items():
            if document.always and not document.applies_to and not document.send_when:
                always.append((id, Cause("always")))
            for trigger in TRIGGERS:
                if not trigger.is_set(document):
                    continue
                if not _is_for_tool(document, context):
                    choice.left_out[id] = "tool"
                elif (context.any_moment and document.send_when) or trigger.fires(document, context):
                    fired.append((id, Cause(trigger.name)))
                else:
                    choice.left_out.setdefault(id, trigger.name)
    elif context.system_rules:
        # No hook watches a workflow's step, so a system rule cannot wait for its moment there.
        usual = select(
            documents, requires, context._replace(required=(), required_only=False, any_moment=True)
        )
        for id, document in documents.items():
            if document.layer != "system":
                continue
            for slug in usual.slugs(id):
                fired.append((f"{id}#{slug}" if slug else id, Cause("system")))
            if id in usual.left_out:
                choice.left_out[id] = usual.left_out[id]

    def follow(starts: Iterable[tuple[str, Cause]], wanted: dict[str, set[str | None]]) -> None:
        """Breadth first, so that the reasons make a shortest chain."""
        queue = deque(starts)
        while queue:
            reference, cause = queue.popleft()
            id, slug = split_reference(reference, documents)
            if id not in documents or not choice.prefix.get(id, set()).isdisjoint((None, slug)):
                continue
            if id not in wanted:
                # No path changes the prefix, so what it requires comes whatever its own globs say.
                paths_count = wanted is choice.rest and cause.kind == "required"
                if not _is_for_tool(documents[id], context):
                    choice.left_out[id] = "tool"
                    continue
                if paths_count and not _is_for_paths(documents[id], context):
                    choice.left_out[id] = "paths"
                    continue
                choice.reasons.setdefault(id, cause)
                queue.extend((required, Cause("required", id)) for required in requires(id))
            wanted.setdefault(id, set()).add(slug)

    follow(always, choice.prefix)
    follow([(reference, Cause("required")) for reference in context.required] + fired, choice.rest)
    for id in choice.rest:
        choice.left_out.pop(id, None)
    for id, slugs in choice.prefix.items():
        if None in slugs:
            choice.left_out.pop(id, None)
    return choice


def split_reference(reference: str, ids: Container[str]) -> tuple[str, str | None]:
    """An entry of a bundle's `requires`, as id and slug. An id may itself hold "#"."""
    if reference in ids:
        return reference, None
    id, _, slug = reference.rpartition("#")
    return id, slug


class Part(NamedTuple):
    """The smallest thing that can be required: one section without its subsections, or the preamble."""

    slug: str | None  # None for what stands before the first heading
    lines: range  # in the source; the preamble counts from 0
    texts: tuple[str, ...]  # the agent's text of the heading, then of each block or item


@dataclass(frozen=True)
class Passage:
    """What is delivered of one document, under one line."""

    id: str
    source: str
    hash: str
    layer: Layer
    applies_to: tuple[str, ...]
    parts: tuple[Part, ...]
    excerpt: bool
    in_prefix: bool
    continued: bool = False  # an earlier passage holds other sections of this document
    replaces: Literal["this document", "these sections"] | None = None  # of what a conversation holds
    from_bundle: bool = False  # and not made for the occasion, as a task's contract is

    @property
    def has_text(self) -> bool:
        return any(text.strip() for part in self.parts for text in part.texts)

    def __hash__(self) -> int:
        """Quick, since what is worked out from a passage is cached under it."""
        return hash((self.id, self.hash, len(self.parts)))


@dataclass(frozen=True)
class Selection:
    """The text that a call gets."""

    passages: tuple[Passage, ...]
    other_files: tuple[tuple[str, ...], ...] = ()  # the globs of each document that the paths ruled out
    outside: tuple[str, ...] = ()  # the paths named that are not in the project
    other_tools: tuple[str, ...] = ()  # those for which documents were left out
    bundles: tuple[str, ...] = ()  # what it was drawn from, by `bundle_key`
    tool: str | None = None
    choice: Choice = field(default_factory=Choice, compare=False)
    inner_projects: tuple[str, ...] = ()  # folders with settings of their own that hold a path named
    other_moments: tuple[SendWhen, ...] = field(default=(), compare=False)  # of the documents still to come

    @property
    def left_out(self) -> tuple[str, ...]:
        """All the globs of `other_files`."""
        return tuple(dict.fromkeys(glob for globs in self.other_files for glob in globs))


# By the bundle's key, the document's place in it, the slugs wanted, and whether that is for the prefix.
PassageCache = dict[tuple[str, int, frozenset[str | None], bool], Passage]


def select_text(
    bundles: Sequence[AlwaysBundle], context: Context, cache: PassageCache | None = None
) -> Selection:
    """`bundles` come from one build, and their entry points count as required unless `required_only`.

    A caller that asks often of one build keeps a `cache` for it.
    """
    documents: dict[str, Document] = {}
    requires: dict[str, tuple[str, ...]] = {}
    required = list(context.required)
    for bundle in bundles:
        documents.update((document.id, document) for document in bundle.documents)
        requires.update(bundle.requires)
        if not context.required_only and bundle_key(bundle) != ALWAYS:
            required.append(bundle.documents[-1].id)
    choice = select(documents, lambda id: requires.get(id, ()), context._replace(required=required))
    return chosen_text(bundles, choice, context, cache)


def chosen_text(
    bundles: Sequence[AlwaysBundle], choice: Choice, context: Context, cache: PassageCache | None = None
) -> Selection:
    """The text for a choice that `select` has made."""
    if cache is None:
        cache = {}
    documents = {document.id: document for bundle in bundles for document in bundle.documents}
    other_files, other_moments, other_tools = [], [], set[str]()
    for id, document in documents.items():
        if choice.left_out.get(id) == "paths":
            other_files.append(document.applies_to)
        elif choice.left_out.get(id) == "tool":
            other_tools.update(document.agent_tools)
        elif id in choice.left_out:
            other_moments.append(document.send_when)
    # The compiler leaves out of the rest whatever the prefix holds, but this call may not get all of that.
    has_whole_prefix = not context.required_only and not other_tools
    prefix: dict[str, Passage] = {}
    rest: dict[str, Passage] = {}
    for bundle in bundles:
        key = bundle_key(bundle)
        for index, document in enumerate(bundle.documents):
            id = document.id
            if index < bundle.prefix and id in choice.prefix and id not in prefix:
                prefix[id] = _cached(cache, (key, index, frozenset(choice.prefix[id]), True), document)
            if id in choice.rest and not (index < bundle.prefix and has_whole_prefix):
                passage = _cached(cache, (key, index, frozenset(choice.rest[id]), False), document)
                rest[id] = merge_passages(rest.get(id, passage), passage)
    for id in prefix.keys() & rest.keys():
        rest[id] = continuation(rest[id], prefix[id])
    return Selection(
        # A heading line with nothing under it would only tempt the agent to open the file.
        tuple(passage for passage in (*prefix.values(), *rest.values()) if passage.has_text),
        other_files=tuple(dict.fromkeys(other_files)),
        outside=context.paths.outside if context.paths else (),
        other_tools=tuple(sorted(other_tools)),
        bundles=tuple(map(bundle_key, bundles)),
        tool=context.tool,
        choice=choice,
        other_moments=tuple(other_moments),
    )


def continuation(passage: Passage, earlier: Passage) -> Passage:
    """What `passage` adds to an earlier one of the same document."""
    slugs = {part.slug for part in earlier.parts}
    parts = tuple(part for part in passage.parts if part.slug not in slugs)
    return replace(passage, parts=parts, continued=True)


def bundle_key(bundle: AlwaysBundle) -> str:
    """Such as "activity review", or ALWAYS."""
    kind, name = getattr(bundle, "kind", ALWAYS), getattr(bundle, "name", "")
    return f"{kind} {name}".rstrip()


def prefix_of(bundle: AlwaysBundle) -> tuple[Passage, ...]:
    return tuple(
        passage_of(document, {None}, in_prefix=True) for document in bundle.documents[: bundle.prefix]
    )


def always_part(bundle: AlwaysBundle | None) -> AlwaysBundle:
    """What always.json holds, cut from any other bundle of the same build."""
    if not bundle:
        return make_bundle(prefix=0, requires={}, documents=())
    by_id = {document.id: document for document in bundle.documents}
    ids = select(by_id, lambda id: bundle.requires.get(id, ()), Context(any_moment=True)).ids
    documents = tuple(document for document in bundle.documents if document.id in ids)
    return make_bundle(prefix=bundle.prefix, requires=bundle.requires, documents=documents)


def _cached(
    cache: PassageCache, key: tuple[str, int, frozenset[str | None], bool], document: Document
) -> Passage:
    if key not in cache:
        cache[key] = passage_of(document, set(key[2]), in_prefix=key[3])
    return cache[key]


def passage_of(document: Document, slugs: set[str | None], *, in_prefix: bool) -> Passage:
    return Passage(
        id=document.id,
        source=document.source,
        hash=document.hash,
        layer=document.layer,
        applies_to=document.applies_to,
        parts=tuple(_parts(document, slugs)),
        excerpt=document.excerpt or None not in slugs,
        in_prefix=in_prefix,
        from_bundle=True,
    )


def _parts(document: Document, slugs: set[str | None]) -> Iterator[Part]:
    sections: list[Section] = list(walk(document.sections))
    if None in slugs:
        if document.blocks:
            yield _part(None, 0, _leaves(document))
    else:
        kept = {inner.slug for outer in sections if outer.slug in slugs for inner in walk((outer,))}
        sections = [section for section in sections if section.slug in kept]
    for section in sections:
        yield _part(section.slug, section.line, [section, *_leaves(section)])


def _leaves(parent: Document | Section) -> list[Node]:
    return [node for block in parent.blocks for node in block.items or (block,)]


def _part(slug: str | None, line: int, nodes: list[Node]) -> Part:
    length = sum(node.text.count("\n") for node in nodes)
    texts = (node.delivered + _missing_fence(node) for node in nodes if node.delivered)
    return Part(slug, range(line, line + length), tuple(texts))


def _missing_fence(node: Node) -> str:
    """The end of its file closes a fence. In a reply, all the later documents would read as code."""
    opening = vars(node).get("type") == "code" and re.match(_OPENING_FENCE, node.delivered)
    if not opening:
        return ""
    fence = opening[1]
    closer = re.compile(rf"\n {{0,3}}{fence[0]}{{{len(fence)},}}+[ \t]*+\n")
    return "" if closer.search(node.delivered, opening.end()) else f"{fence}\n"


def merge_passages(first: Passage, second: Passage) -> Passage:
    if first is second:
        return first
    # A whole document's parts win over an excerpt's, which may spell out a link's definition.
    weaker, stronger = (first, second) if first.excerpt else (second, first)
    parts = {part.slug: part for part in (*weaker.parts, *stronger.parts)}
    return replace(stronger, parts=tuple(sorted(parts.values(), key=lambda part: part.lines.start)))
