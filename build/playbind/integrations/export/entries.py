"""Put the `always` documents into entry files, in the root and below it, and into path rules."""

import hashlib
import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from playbind.diagnostics import Place, warning
from playbind.files.protocol import locate
from playbind.globs import escape
from playbind.integrations.export.catalog import (
    FROM_THE_ROOT,
    Activity,
    Catalog,
    Readers,
    Texts,
    escaped,
    held_by,
    is_for,
    without,
)
from playbind.integrations.export.origin import originals
from playbind.integrations.export.plan import DISTINCT_TOOLS, RULE_PREFIX, File, Folders, Plan
from playbind.integrations.tool_files import open_entry, read_shared
from playbind.integrations.wording import first_lost_line, has_words
from playbind.render import menu
from playbind.render.menu import COMMAND_POINTER
from playbind.render.notices import shorten
from playbind.render.select import Passage, Selection
from playbind.render.text import closing_notes, join
from playbind.tools import shared_tool
from playbind.tools.adapter import SHARED_FILE, SKILL_FILE, Tool
from playbind.tools.blocks import EntryFile, read_entry
from playbind.tools.syntax import generated_file

# Those that read an entry file in any folder.
_NESTING_TOOLS = tuple(tool for tool in DISTINCT_TOOLS if "/" not in tool.entry_file)
# By folder and then by tool, the scoped documents that go into the tool's entry file there.
_Homes = Mapping[str, Mapping[Tool, Sequence[str]]]
_LINKS_FROM_THE_ROOT = "Links below count from the project root."
_FOLDERS_ROOM = 120  # characters, for naming the folders that have an entry file
# Paths in code and addresses, which the comparison of words passes over. An import rewrites a link's label.
_EXACT = re.compile(r"(?<![\[`])`[^`\s]++`(?!\])|\bhttps?://[^\s)>]++")


class _Entry(NamedTuple):
    folder: str  # that it is for
    path: str
    readers: Readers
    passages: Sequence[Passage]


def add_entries(plan: Plan, folders: Folders, earlier: Collection[str]) -> set[str]:
    """Returns the folders below the root that now have an exported entry file. `earlier` may have had one."""
    homes = _homes(plan, folders)
    roots = list(_root_entries(plan, homes))
    nested = list(_nested_entries(plan, folders, homes, roots))
    for root in roots:
        served = set(root.readers.served)
        if served.issubset(plan.guests):
            _add_guest(plan, root)
            continue
        _add_root(plan, root, {one.folder for one in nested if not served.isdisjoint(one.readers.served)})
    for folder, path, readers, passages in nested:
        entry = _open(plan, path)
        passages, notes = not_in_original(plan, path, entry.own_text, passages)
        text = nested_text(plan.texts, passages, readers, folder) if passages else ""
        _put(plan, path, entry, join(filter(None, (text, *notes))))
    for folder in earlier:
        _clear(plan, folders, folder)
    for tool in plan.tools:
        if tool.rules:
            add_rules(
                plan,
                tool,
                [passage for one in roots if tool in one.readers.all for passage in one.passages],
                [passage for one in nested if tool in one.readers.all for passage in one.passages],
            )
    return {one.folder for one in nested}


def _homes(plan: Plan, folders: Folders) -> _Homes:
    homes: dict[str, dict[Tool, list[str]]] = defaultdict(lambda: defaultdict(list))
    for tool in plan.tools:
        if plan.catalog.on_demand and not tool.rules:
            for id, globs in plan.catalog.scoped(tool.name).items():
                homes[folders.home(globs, tool)][tool].append(id)
    return dict(homes)


def _root_entries(plan: Plan, homes: _Homes) -> Iterator[_Entry]:
    catalog, project = plan.catalog, plan.project
    paths = {tool: project.resolve(tool.entry_file) for tool in DISTINCT_TOOLS}
    imports = {tool: _imported_file(plan, tool) for tool in plan.tools}
    made: dict[str | None, _Entry] = {}
    for tool in plan.tools:
        if paths[tool] in made:
            continue
        path = read_shared(project, tool.entry_file)[0]
        served = tuple(one for one in plan.tools if paths[one] == path)
        everyone = tuple(one for one in DISTINCT_TOOLS if path in (paths[one], imports.get(one)))
        # A later reader that has rules gets what is for it alone as a rule, which the others do not read.
        takers = [one for one in served if one is tool or not one.rules]
        passages = catalog.always.merged(one for taker in takers for one in catalog.prefix(taker.name))
        if tool in plan.guests and tool.fallback_file:
            passages = []  # git ignores its entry file, so what is for it alone must be a rule
        elif imports[tool] in made:
            passages = without(passages, held_by(made[imports[tool]].passages))
        scoped = _scoped_passages(plan, {one: homes.get("", {}).get(one, ()) for one in takers})
        made[path] = _Entry(
            "", path, Readers(served, everyone), [*passages, *without(scoped, held_by(passages))]
        )
    yield from made.values()


def _imported_file(plan: Plan, tool: Tool) -> str | None:
    """The other tool's entry file that this one's imports, whose text it then need not repeat."""
    if tool in plan.guests:
        return plan.project.resolve(SHARED_FILE)
    if not tool.fallback_file or not plan.catalog.on_demand:
        return None
    is_imported = _imports(open_entry(plan.project, tool)[1], tool.fallback_file)
    return plan.project.resolve(tool.fallback_file) if is_imported else None


def _imports(entry: EntryFile, path: str) -> bool:
    text = f"{entry.own_text}\n{entry.parts.get('fallback', '')}"
    return bool(re.search(rf"(?m)^\ufeff?@(\./)?{re.escape(path)}\s*$", text))


def _nested_entries(plan: Plan, folders: Folders, homes: _Homes, roots: Sequence[_Entry]) -> Iterator[_Entry]:
    # By folder and tool, what its entry file there holds: a file below need not say that again.
    held = {("", tool): held_by(root.passages) for root in roots for tool in root.readers.served}

    def new_passages(folder: str, tool: Tool) -> list[Passage]:
        passages = _scoped_passages(plan, {tool: homes[folder][tool]})
        while folder:
            folder = posixpath.dirname(folder)
            passages = without(passages, held.get((folder, tool), {}))
        return passages

    for folder in sorted(filter(None, homes)):
        paths = {tool: folders.entry_file(folder, tool) for tool in _NESTING_TOOLS}
        paths |= dict.fromkeys(plan.guests, folders.entry_file(folder, shared_tool()))
        for path in dict.fromkeys(paths[tool] for tool in homes[folder]):
            everyone = tuple(tool for tool in paths if paths[tool] == path)
            served = tuple(tool for tool in everyone if tool in homes[folder])
            passages = plan.catalog.always.merged(
                one for tool in served for one in new_passages(folder, tool)
            )
            if path and passages:
                held |= {(folder, tool): held_by(passages) for tool in served}
                yield _Entry(folder, path, Readers(served, everyone), passages)


def _scoped_passages(plan: Plan, ids: Mapping[Tool, Sequence[str]]) -> list[Passage]:
    catalog = plan.catalog
    return catalog.always.merged(
        one for tool in ids for id in ids[tool] for one in catalog.rule(id, tool.name)
    )


def _add_root(plan: Plan, root: _Entry, folders: Collection[str]) -> None:
    """The list of activities gives way, step by step, until the file fits its tool's limit."""
    _, path, readers, passages = root
    entry = open_entry(plan.project, readers.served[0])[1]
    passages, notes = not_in_original(plan, path, entry.own_text, passages)
    rules = entry_text(plan.texts, passages, readers, folders)
    texts = [join(filter(None, (rules, *notes, router))) for router in routers(plan.catalog, readers)]
    limit = plan.reader(readers.served[0]).chain_limit
    fitting = (
        one for one in texts if not limit or len(str(entry.with_part("export", one)).encode()) <= limit
    )
    # If none fits, the rules are too long, and a shorter list would only lose more.
    text = next(fitting, texts[0])
    if COMMAND_POINTER in text and COMMAND_POINTER not in rules:
        message = f"the activities are too many to describe in {path}, so it points to `playbind route`"
        remedy = 'agents then need playbind; raise `router_limit`, or set scoped_rules = "on-demand"'
        plan.advice.append(warning("too-large-for-tool", Place(path, width=0), message, remedy))
    if not plan.leads_into_content(path):
        _put(plan, path, entry, text)


def _add_guest(plan: Plan, root: _Entry) -> None:
    """The tool reads AGENTS.md, so its own entry file holds only what that lacks."""
    _, path, readers, passages = root
    tool = readers.served[0]
    entry = open_entry(plan.project, tool)[1]
    if plan.leads_into_content(path):
        return
    if not tool.fallback_file:
        passages, notes = not_in_original(plan, path, entry.own_text, passages)
        _put(plan, path, entry, join([guest_text(plan.texts, passages, readers), *notes]))
    elif entry.own_text.strip("\ufeff \t\r\n") or "connect" in entry.parts:
        # One person's file hides every AGENTS.md. That of the root tells the agent to read the others.
        _put(plan, path, entry, "" if _imports(entry, tool.fallback_file) else f"@{tool.fallback_file}")
    elif entry.parts:
        plan.ours.add(path)


def _open(plan: Plan, path: str) -> EntryFile:
    return read_entry(read_shared(plan.project, path)[1] or "", path)


def _put(plan: Plan, path: str, entry: EntryFile, text: str) -> None:
    if text or plan.project.kind(path):
        plan.files[path] = File(str(entry.with_part("export", text)).encode())
        if entry.own_text.strip("\ufeff \t\r\n") not in {tool.entry_head.strip() for tool in DISTINCT_TOOLS}:
            plan.shared.add(path)


def _clear(plan: Plan, folders: Folders, folder: str) -> None:
    """Take the export out of the entry files here that no longer need one. A team's own text stays."""
    paths = [folders.entry_file(folder, tool) for tool in _NESTING_TOOLS]
    for tool in plan.tools:
        path = None if tool.rules else folders.entry_file(folder, tool)
        if path and path not in plan.files and "export" in (entry := _open(plan, path)).parts:
            rest = str(entry.with_part("export", ""))
            if rest.strip("\ufeff \t\r\n") or paths.count(path) > 1:  # a link to it must lead somewhere
                plan.files[path] = File(rest.encode())
                plan.shared.add(path)
            else:
                plan.ours.add(path)


def entry_text(texts: Texts, prefix: Sequence[Passage], readers: Readers, folders: Collection[str]) -> str:
    """The root's entry file, but for the activities. `folders` have an entry file of their own."""
    catalog, names = texts.catalog, [tool.name for tool in readers.served]
    everything = tuple(passage for name in names for passage in _everything(catalog, name))
    others = {
        other
        for document in catalog.documents.values()
        if not any(is_for(document, name) for name in names)
        for other in document.agent_tools
    }
    selection = Selection(everything, other_tools=tuple(sorted(others)))
    notes = closing_notes(selection, catalog.settings.precedence)
    if folders:
        files = " or ".join(f"`{tool.entry_file}`" for tool in readers.served if not tool.rules)
        globs = shorten([f"{escape(folder)}/**" for folder in sorted(folders)], _FOLDERS_ROOM)
        note = f"Before you touch a file, read the {files} in each folder above it. More applies to {globs}."
        notes.append(_as_text(note, readers))
    # On demand every byte counts towards a limit, and a file in the root need not say where paths start.
    is_evident = catalog.on_demand and "/" not in readers.served[0].entry_file
    opening = [FROM_THE_ROOT] if prefix and not is_evident else []
    return join([*opening, *texts.in_entry(prefix, readers.all), *notes])


def guest_text(texts: Texts, passages: Sequence[Passage], readers: Readers) -> str:
    """The entry file of a tool that also reads the shared one."""
    note = f"The project's other instructions are in `{SHARED_FILE}`.\n"
    return join([FROM_THE_ROOT, *texts.in_entry(passages, readers.all), note]) if passages else note


def routers(catalog: Catalog, readers: Readers) -> list[str]:
    """Ways to tell an agent of the activities, from the fullest to the shortest."""
    offered = [activity for activity in catalog.activities if not activity.route.on_request]
    path = f"{readers.served[0].skills_folder}/NAME/{SKILL_FILE}"
    if not offered:
        return ["Only a person starts this project's activities.\n" if catalog.activities else ""]
    if catalog.on_demand:  # each tool lists its skills itself
        return [f"Use each skill that fits your work, or read its `{path}`.\n"]
    opening = (
        "## Activities\n\n"
        "Before you start any work here, use the skill of each activity that fits it (the closest one, "
        f"if none does), or read `{path}`. It holds all else that the work needs.\n\n"
    )
    pointer = f"{opening}{menu.COMMAND_POINTER}\n"
    names = ", ".join(activity.name for activity in offered)
    listing = _as_text("".join(map(_menu_line, offered)), readers)
    limit = catalog.settings.router_limit or menu.DEFAULT_ROUTER_LIMIT
    return [
        *[opening + listing] * (len(listing.encode()) <= limit),
        *[f"{pointer}\nThe activities: {names}.\n"] * (len(names) <= limit),
        pointer,
    ]


def nested_text(texts: Texts, passages: Iterable[Passage], readers: Readers, folder: str) -> str:
    """A document for the whole folder needs no globs: the file's place says it."""
    whole = {f"{start}{escape(folder)}/**{end}" for start in ("", "/", "./") for end in ("", "/*")}
    bare = (replace(one, applies_to=()) if whole.issuperset(one.applies_to) else one for one in passages)
    text = join(texts.in_entry(bare, readers.all))
    return join([_LINKS_FROM_THE_ROOT, text]) if re.search(r"\][(:] ?<?(?!\w+:|#)", text) else text


def rule_files(
    texts: Texts, tool: Tool, rules: Iterable[tuple[str, Sequence[str], Sequence[Passage]]]
) -> Iterator[tuple[str, str]]:
    """Each path with its text. A rule is a document's id, its globs, and what goes into the file."""
    assert tool.rules
    taken = set()
    for id, globs, passages in rules:
        name = RULE_PREFIX + re.sub(r"\W+", "-", id.removeprefix("rules/").lower()).strip("-")[:60]
        if name in taken:
            name += "-" + hashlib.sha256(id.encode()).hexdigest()[:8]
        taken.add(name)
        text = join([FROM_THE_ROOT, *texts.in_entry(passages, [tool])])
        path = f"{tool.rules.folder}/{name}{tool.rules.suffix}"
        yield path, generated_file(name, tool.rules.front_matter(globs), text)


def _everything(catalog: Catalog, tool: str) -> Iterator[Passage]:
    yield from catalog.prefix(tool)
    for id in catalog.scoped(tool):
        yield from catalog.rule(id, tool)
    for activity in catalog.activities:
        yield from catalog.own(activity, tool)


def _menu_line(activity: Activity) -> str:
    return f"- `{activity.name}`{menu.entry(activity.route).removeprefix(activity.name)}\n"


def _as_text(text: str, readers: Readers) -> str:
    return escaped(text, dict.fromkeys(one for tool in readers.all for one in tool.entry_escapes))


def add_rules(plan: Plan, tool: Tool, in_root: Sequence[Passage], nested: Sequence[Passage]) -> None:
    """`in_root` and `nested` are in the entry files that the tool reads, some perhaps through links."""
    for path, text in rule_files(plan.texts, tool, _rules(plan, tool, in_root, nested)):
        if plan.claim(path := locate(plan.project, path)):
            plan.write(path, text)


def _rules(
    plan: Plan, tool: Tool, in_root: Sequence[Passage], nested: Sequence[Passage]
) -> Iterator[tuple[str, Sequence[str], Sequence[Passage]]]:
    catalog, at_start, below = plan.catalog, held_by(in_root), held_by(nested)
    for passage in without(catalog.prefix(tool.name), at_start):
        yield passage.id, (), [passage]
    for id, globs in catalog.scoped(tool.name).items():
        passages = without(catalog.rule(id, tool.name), at_start)
        if id in below and not without(passages, below):
            continue
        if passages:
            yield id, globs, catalog.always.merged(passages)
            if excluded := next((glob[1:] for glob in globs if glob.startswith("!")), None):
                message = f"{tool.name} cannot exclude paths, so it also loads this for {excluded}"
                remedy = "the rule's first line states the exclusion; to be exact, list the paths to include"
                place = Place(catalog.documents[id].source, width=0)
                plan.advice.append(warning("glob-widened", place, message, remedy))


def not_in_original(
    plan: Plan, path: str, own_text: str, passages: Sequence[Passage]
) -> tuple[Sequence[Passage], list[str]]:
    """The sections that the file at `path` does not say already, and a note on the others."""
    if not plan.catalog.on_demand or not own_text.strip():
        return passages, []
    held: dict[str, frozenset[str | None]] = {}
    for passage in passages:
        if path in map(plan.project.resolve, originals(plan.catalog.documents[passage.id])):
            slugs = frozenset(part.slug for part in passage.parts if _says(own_text, "".join(part.texts)))
            held |= {passage.id: slugs} if slugs else {}
    sources = ", ".join(f"`{one.source}`" for one in passages if one.id in held)
    notes = [f"Text that stands outside this block is not repeated from {sources}."] if held else []
    return without(passages, held), notes


def _says(original: str, text: str) -> bool:
    """Anything that a writer has changed since the import must still be exported."""
    if not has_words(text) or first_lost_line(text, [original]) is not None:
        return False
    return all(exact in original for exact in _EXACT.findall(text))
