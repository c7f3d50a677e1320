"""Put the `always` documents into entry files, in the root and below it, and into path rules."""

import hashlib
import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from playbind.adopt.export.catalog import FROM_THE_ROOT, Catalog, Readers, held_by, is_for, originals, without
from playbind.adopt.export.plan import RULE_PREFIX, TOOLS, OutputFile, Plan
from playbind.adopt.tool_files import first_lost_line, has_words, open_entry, read_shared
from playbind.base.diagnostics import Place, warning
from playbind.base.files import locate
from playbind.base.globs import escape
from playbind.deliver.notices import shorten
from playbind.deliver.select import Passage, Selection
from playbind.deliver.text import closing_notes, join
from playbind.tools import shared_tool
from playbind.tools.adapter import SHARED_FILE, SKILL_FILE, Tool
from playbind.tools.blocks import EntryFile, read_entry
from playbind.tools.syntax import escaped, generated_file

# Those that read an entry file in any folder.
_NESTING_TOOLS = tuple(tool for tool in TOOLS if "/" not in tool.entry_file)
_FOLDER_LIST_LENGTH = 120  # characters, for naming the folders that have an entry file
_BLANK = "\ufeff \t\r\n"
_RELATIVE_LINK = re.compile(r"\][(:] ?<?(?!\w+:|#)")
# Paths in code and addresses, which the comparison of words passes over. An import rewrites a link's label.
_EXACT = re.compile(r"(?<![\[`])`[^`\s]++`(?!\])|\bhttps?://[^\s)>]++")

# By folder and then by tool, the ids of the scoped documents that go into the tool's entry file there.
_Homes = Mapping[str, Mapping[Tool, Sequence[str]]]


class _EntryPlan(NamedTuple):
    folder: str  # that it is for
    path: str
    readers: Readers
    passages: Sequence[Passage]


def add_entries(plan: Plan, earlier_folders: Collection[str]) -> set[str]:
    """Returns the folders below the root that now have an exported entry file."""
    homes = _homes(plan)
    roots = _root_entries(plan, homes)
    nested = list(_nested_entries(plan, homes, roots))
    for root in roots:
        served = set(root.readers.served)
        if plan.leads_into_content(root.path):
            continue
        if served.issubset(plan.guests):
            _add_guest(plan, root)
        else:
            _add_root(plan, root, {entry.folder for entry in nested if served & set(entry.readers.served)})
    for entry in nested:
        _add_nested(plan, entry)
    for folder in earlier_folders:
        _clear(plan, folder)
    for tool in plan.tools:
        _add_rules(plan, tool, _read_by(tool, roots), _read_by(tool, nested))
    return {entry.folder for entry in nested}


def _homes(plan: Plan) -> _Homes:
    homes: dict[str, dict[Tool, list[str]]] = defaultdict(lambda: defaultdict(list))
    for tool in plan.tools:
        if not tool.rules:
            for id, globs in plan.catalog.scoped(tool.name).items():
                homes[plan.folders.home(globs, tool)][tool].append(id)
    return dict(homes)


def _root_entries(plan: Plan, homes: _Homes) -> list[_EntryPlan]:
    catalog = plan.catalog
    paths = {tool: plan.project.resolve(tool.entry_file) for tool in TOOLS}
    imports = {tool: _imported_file(plan, tool) for tool in plan.tools}
    entries: dict[str | None, _EntryPlan] = {}
    for first in plan.tools:
        if paths[first] in entries:
            continue
        path = read_shared(plan.project, first.entry_file)[0]
        served = tuple(tool for tool in plan.tools if paths[tool] == path)
        everyone = tuple(tool for tool in TOOLS if path in (paths[tool], imports.get(tool)))
        # A later reader that has rules gets what is for it alone as a rule, which the others do not read.
        owners = [tool for tool in served if tool is first or not tool.rules]
        prefix = catalog.always.merged(passage for tool in owners for passage in catalog.prefix(tool.name))
        if first in plan.guests and first.fallback_file:
            prefix = []  # git ignores its entry file, so what is for it alone must be a rule
        elif imports[first] in entries:
            prefix = without(prefix, held_by(entries[imports[first]].passages))
        scoped = _scoped_passages(catalog, {tool: homes.get("", {}).get(tool, ()) for tool in owners})
        passages = [*prefix, *without(scoped, held_by(prefix))]
        entries[path] = _EntryPlan("", path, Readers(served, everyone), passages)
    return list(entries.values())


def _imported_file(plan: Plan, tool: Tool) -> str | None:
    """The other tool's entry file that this one's imports, whose text it then need not repeat."""
    if tool in plan.guests:
        return plan.project.resolve(SHARED_FILE)
    if tool.fallback_file and _imports(open_entry(plan.project, tool)[1], tool.fallback_file):
        return plan.project.resolve(tool.fallback_file)
    return None


def _imports(file: EntryFile, path: str) -> bool:
    text = f"{file.own_text}\n{file.parts.get('fallback', '')}"
    return bool(re.search(rf"(?m)^\ufeff?@(\./)?{re.escape(path)}\s*$", text))


def _nested_entries(plan: Plan, homes: _Homes, roots: Sequence[_EntryPlan]) -> Iterator[_EntryPlan]:
    # By folder and tool, what its entry file there holds: a file below need not say that again.
    held = {("", tool): held_by(root.passages) for root in roots for tool in root.readers.served}

    def new_passages(folder: str, tool: Tool) -> list[Passage]:
        passages = _scoped_passages(plan.catalog, {tool: homes[folder][tool]})
        while folder:
            folder = posixpath.dirname(folder)
            passages = without(passages, held.get((folder, tool), {}))
        return passages

    for folder in sorted(filter(None, homes)):
        paths = {tool: plan.folders.entry_file(folder, tool) for tool in _NESTING_TOOLS}
        paths |= dict.fromkeys(plan.guests, plan.folders.entry_file(folder, shared_tool()))
        for path in dict.fromkeys(paths[tool] for tool in homes[folder]):
            everyone = tuple(tool for tool in paths if paths[tool] == path)
            served = tuple(tool for tool in everyone if tool in homes[folder])
            passages = plan.catalog.always.merged(
                passage for tool in served for passage in new_passages(folder, tool)
            )
            if path and passages:
                held |= {(folder, tool): held_by(passages) for tool in served}
                yield _EntryPlan(folder, path, Readers(served, everyone), passages)


def _scoped_passages(catalog: Catalog, ids: Mapping[Tool, Sequence[str]]) -> list[Passage]:
    return catalog.always.merged(
        passage for tool in ids for id in ids[tool] for passage in catalog.rule(id, tool.name)
    )


def _read_by(tool: Tool, entries: Sequence[_EntryPlan]) -> list[Passage]:
    return [passage for entry in entries if tool in entry.readers.all for passage in entry.passages]


def _add_root(plan: Plan, root: _EntryPlan, folders: Collection[str]) -> None:
    """`folders` have an entry file of their own."""
    tool = root.readers.served[0]
    file = open_entry(plan.project, tool)[1]
    passages, notes = _not_in_original(plan, root, file)
    pieces = plan.catalog.entry_texts(passages, root.readers.all)
    if pieces and "/" in tool.entry_file:  # a file in the root need not say where paths start
        pieces.insert(0, FROM_THE_ROOT)
    pieces += _closing_notes(plan.catalog, [tool.name for tool in root.readers.served])
    if folders:
        pieces.append(_folders_note(root.readers, folders))
    pieces += notes
    # Each tool lists its skills itself.
    if any(not activity.route.on_request for activity in plan.catalog.activities):
        pieces.append(
            f"Use each skill that fits your work, or read its `{tool.skills_folder}/NAME/{SKILL_FILE}`.\n"
        )
    elif plan.catalog.activities:
        pieces.append("Only a person starts this project's activities.\n")
    _put(plan, root.path, file, pieces)


def _closing_notes(catalog: Catalog, tools: Sequence[str]) -> list[str]:
    """For all that these tools get, in whatever file."""
    passages: list[Passage] = []
    for tool in tools:
        passages += catalog.prefix(tool)
        for id in catalog.scoped(tool):
            passages += catalog.rule(id, tool)
        for activity in catalog.activities:
            passages += catalog.own(activity, tool)
    other_tools: set[str] = set()
    for document in catalog.documents.values():
        if not any(is_for(document, tool) for tool in tools):
            other_tools.update(document.agent_tools)
    selection = Selection(tuple(passages), other_tools=tuple(sorted(other_tools)))
    return closing_notes(selection, catalog.settings.precedence)


def _folders_note(readers: Readers, folders: Collection[str]) -> str:
    files = " or ".join(f"`{tool.entry_file}`" for tool in readers.served if not tool.rules)
    globs = shorten([f"{escape(folder)}/**" for folder in sorted(folders)], _FOLDER_LIST_LENGTH)
    note = f"Before you touch a file, read the {files} in each folder above it. More applies to {globs}."
    return escaped(note, dict.fromkeys(rule for tool in readers.all for rule in tool.entry_escapes))


def _add_guest(plan: Plan, root: _EntryPlan) -> None:
    """The tool reads AGENTS.md, so its own entry file holds only what that lacks."""
    tool = root.readers.served[0]
    file = open_entry(plan.project, tool)[1]
    if not tool.fallback_file:
        passages, notes = _not_in_original(plan, root, file)
        pieces = plan.catalog.entry_texts(passages, root.readers.all)
        if pieces:
            pieces.insert(0, FROM_THE_ROOT)
        _put(
            plan,
            root.path,
            file,
            [*pieces, f"The project's other instructions are in `{SHARED_FILE}`.\n", *notes],
        )
    elif file.own_text.strip(_BLANK) or "connect" in file.parts:
        # One person's file hides every AGENTS.md. That of the root tells the agent to read the others.
        _put(plan, root.path, file, [] if _imports(file, tool.fallback_file) else [f"@{tool.fallback_file}"])
    elif file.parts:
        plan.ours.add(root.path)


def _add_nested(plan: Plan, entry: _EntryPlan) -> None:
    file = _open(plan, entry.path)
    passages, notes = _not_in_original(plan, entry, file)
    # A document for the whole folder needs no globs: the file's place says it.
    whole = {f"{start}{escape(entry.folder)}/**{end}" for start in ("", "/", "./") for end in ("", "/*")}
    passages = [
        replace(passage, applies_to=()) if whole.issuperset(passage.applies_to) else passage
        for passage in passages
    ]
    pieces = plan.catalog.entry_texts(passages, entry.readers.all)
    if any(map(_RELATIVE_LINK.search, pieces)):
        pieces.insert(0, "Links below count from the project root.")
    _put(plan, entry.path, file, [*pieces, *notes])


def _open(plan: Plan, path: str) -> EntryFile:
    return read_entry(read_shared(plan.project, path)[1] or "", path)


def _put(plan: Plan, path: str, file: EntryFile, pieces: Sequence[str]) -> None:
    if pieces or plan.project.kind(path):
        plan.files[path] = OutputFile(str(file.with_part("export", join(pieces).strip())).encode())
        if file.own_text.strip(_BLANK).split() not in [tool.entry_head.split() for tool in TOOLS]:
            plan.shared.add(path)


def _clear(plan: Plan, folder: str) -> None:
    """Take the export out of the entry files here that no longer need one. A team's own text stays."""
    paths = [plan.folders.entry_file(folder, tool) for tool in _NESTING_TOOLS]
    for path in [plan.folders.entry_file(folder, tool) for tool in plan.tools if not tool.rules]:
        if not path or path in plan.files:
            continue
        file = _open(plan, path)
        if "export" not in file.parts:
            continue
        rest = str(file.with_part("export", ""))
        if rest.strip(_BLANK) or paths.count(path) > 1:  # a link to it must lead somewhere
            plan.files[path] = OutputFile(rest.encode())
            plan.shared.add(path)
        else:
            plan.ours.add(path)


def _not_in_original(plan: Plan, entry: _EntryPlan, file: EntryFile) -> tuple[Sequence[Passage], list[str]]:
    """The sections that the file does not say already, and a note on the others.

    Until `import --move`, an entry file still has the text that was imported from it.
    """
    original = file.own_text
    if not original.strip():
        return entry.passages, []
    held = {}
    for passage in entry.passages:
        if entry.path in map(plan.project.resolve, originals(plan.catalog.documents[passage.id])):
            slugs = frozenset(part.slug for part in passage.parts if _says(original, "".join(part.texts)))
            if slugs:
                held[passage.id] = slugs
    if not held:
        return entry.passages, []
    sources = ", ".join(f"`{passage.source}`" for passage in entry.passages if passage.id in held)
    return without(entry.passages, held), [
        f"Text that stands outside this block is not repeated from {sources}."
    ]


def _says(original: str, text: str) -> bool:
    """Anything that a writer has changed since the import must still be exported."""
    if not has_words(text) or first_lost_line(text, [original]) is not None:
        return False
    return all(exact in original for exact in _EXACT.findall(text))


def _add_rules(plan: Plan, tool: Tool, in_root: Sequence[Passage], nested: Sequence[Passage]) -> None:
    """A path rule for each document that the tool does not get from these passages of entry files."""
    if not tool.rules:
        return
    names = set()
    for id, globs, passages in _rules(plan.catalog, tool, in_root, nested):
        name = RULE_PREFIX + re.sub(r"\W+", "-", id.removeprefix("rules/").lower()).strip("-")[:60]
        if name in names:
            name += "-" + hashlib.sha256(id.encode()).hexdigest()[:8]
        names.add(name)
        path = locate(plan.project, f"{tool.rules.folder}/{name}{tool.rules.suffix}")
        if plan.claim(path):
            text = join([FROM_THE_ROOT, *plan.catalog.entry_texts(passages, [tool])])
            plan.write(path, generated_file(name, tool.rules.front_matter(globs), text))
        excluded = [glob[1:] for glob in globs if glob.startswith("!")]
        if excluded:
            message = f"{tool.name} cannot exclude paths, so it also loads this for {excluded[0]}"
            remedy = "the rule's first line states the exclusion; to be exact, list the paths to include"
            place = Place(plan.catalog.documents[id].source, width=0)
            plan.advice.append(warning("glob-widened", place, message, remedy))


def _rules(
    catalog: Catalog, tool: Tool, in_root: Sequence[Passage], nested: Sequence[Passage]
) -> Iterator[tuple[str, Sequence[str], Sequence[Passage]]]:
    """Each document's id, its globs, and what goes into its file."""
    at_start, below = held_by(in_root), held_by(nested)
    for passage in without(catalog.prefix(tool.name), at_start):
        yield passage.id, (), [passage]
    for id, globs in catalog.scoped(tool.name).items():
        passages = without(catalog.rule(id, tool.name), at_start)
        is_nested = id in below and not without(passages, below)
        if passages and not is_nested:
            yield id, globs, catalog.always.merged(passages)
