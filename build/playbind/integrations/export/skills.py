"""Make each activity a skill, or a command where a tool cannot keep a skill from its model."""

import json
import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache, partial
from typing import NamedTuple

from playbind.config.paths import unsafe_path
from playbind.diagnostics import Diagnostic, Place, warning
from playbind.files import walk
from playbind.files.protocol import locate
from playbind.integrations.export.catalog import FROM_THE_ROOT, Activity, Readers, Texts
from playbind.integrations.export.origin import (
    originals,
    own_keys,
    usual_files_folder,
    written_for,
)
from playbind.integrations.export.plan import DISTINCT_TOOLS, FILE_LIST, File, Folders, Plan, skill_folders
from playbind.render import menu
from playbind.render.select import Passage
from playbind.render.text import join
from playbind.source.front_matter.data import named_folder
from playbind.tools import all_tools, shared_tool
from playbind.tools.adapter import MANUAL_KEY, SHARED_FOLDER, SKILL_FILE, Tool
from playbind.tools.syntax import Escape, generated_file, quoted

# Running a script or opening a folder leaves these behind, on one machine and not on another.
_LITTER = {".git", "__pycache__", "node_modules", ".DS_Store", "Thumbs.db"}
MAX_SKILL_DESCRIPTION = 1024
# The Agent Skills format allows these beside the name, description and metadata, and rejects any other key.
_PORTABLE_KEYS = ("license", "compatibility", "allowed-tools")
_FROM_ITS_FOLDER = "This skill's own files count from its folder, and other paths from the project root."
# An import adds one of these for readers that are not told where a skill lies.
_FOLDER_NOTE = re.compile(
    r"\n*(?:Files of this skill:|Paths to this skill's own files count from) \[its folder\]\(.*\)\.$",
    re.MULTILINE,
)


class OwnFiles(NamedTuple):
    folder: str  # from the root, as the links in a bundle spell it
    files: Mapping[str, File]  # by path from that folder


class Skill(NamedTuple):
    files: dict[str, File]  # by path from the skill's folder
    changed: list[tuple[str, str]]  # text that a tool will change whatever is done: its source, and the text


def add_skills(plan: Plan, folders: Folders) -> set[str]:
    """Returns the folders below the root that now have exported skills."""
    project = plan.project
    resolve, listed = cache(project.resolve), cache(partial(skill_folders, project))

    def place(skills: str, name: str) -> str | None:
        return listed(skills).get(name, (top := resolve(skills)) and f"{top}/{name}")

    homes = {activity.name: _home(plan, activity, folders) for activity in plan.catalog.activities}
    borrowers = [tool for tool in plan.guests if tool.relies_on_shared_files]
    shared = {
        name: place(posixpath.join(home, shared_tool().skills_folder), name) for name, home in homes.items()
    }
    ignored = plan.ignored([f"{one}/{SKILL_FILE}" for one in shared.values() if one]) if borrowers else ()
    for activity in plan.catalog.activities:
        name, home, own = activity.name, homes[activity.name], _own_files(plan, activity)
        plan.diagnostics += _description_diagnostics(activity)
        places = {tool: place(posixpath.join(home, tool.skills_folder), name) for tool in DISTINCT_TOOLS}
        if f"{shared[name]}/{SKILL_FILE}" not in ignored:
            places |= {tool: shared[name] for tool in borrowers if _is_portable(plan, activity, tool)}
        served: dict[str, list[Tool]] = defaultdict(list)
        for tool in plan.tools:
            if activity.route.on_request and tool.commands:
                path, text = command(plan.texts, activity, tool, own)
                if plan.claim(path := locate(project, path)):
                    plan.write(path, text)
            elif folder := places[tool]:
                served[folder].append(tool)
            else:
                raise unsafe_path(posixpath.join(home, tool.skills_folder, name))
        for folder, tools in served.items():
            if plan.claim(f"{folder}/{SKILL_FILE}"):
                readers = Readers(tuple(tools), tuple(tool for tool in places if places[tool] == folder))
                _add_skill(plan, activity, readers, folder, own)
    return set(homes.values()) - {""}


def _is_portable(plan: Plan, activity: Activity, tool: Tool) -> bool:
    """Whether the shared copy of the skill gives this tool all that a copy of its own would."""
    has_keys = activity.route.on_request or (
        tool.name in written_for(activity.entry) and own_keys(activity.entry)
    )
    return not has_keys and plan.catalog.own(activity, tool.name) == plan.catalog.own(
        activity, shared_tool().name
    )


def _home(plan: Plan, activity: Activity, folders: Folders) -> str:
    """A skill that was imported from a team's folder goes back there, where tools offer it only for that."""
    scope = activity.entry.scope or ""
    starts = (f"{scope}/{SHARED_FOLDER}/", *(f"{scope}/{tool.folder}/" for tool in all_tools()))
    came_from_scope = any(path.startswith(starts) for path in originals(activity.entry))
    return scope if came_from_scope and plan.catalog.on_demand and folders.is_usable(scope) else ""


def _add_skill(plan: Plan, activity: Activity, readers: Readers, folder: str, own: OwnFiles | None) -> None:
    files, changed = skill(plan.texts, activity, readers, folder, own)
    text = files.pop(SKILL_FILE).data.decode()
    files = {name: file for name, file in files.items() if _may_copy(plan, f"{folder}/{name}", file)}
    if files:
        # The list goes first, so that an export which is killed leaves no file that is not known as ours.
        names = "".join(f"{name}\n" for name in sorted(files))
        plan.write(f"{folder}/{FILE_LIST}", f"# playbind:generated {activity.name}\n{names}")
        plan.files |= {f"{folder}/{name}": file for name, file in files.items()}
    plan.write(f"{folder}/{SKILL_FILE}", text)
    for source, found in changed:
        message = f"the agent tool changes {found} in a skill, and has no way to keep it as it is"
        remedy = "say it in other words, or move it into a file that the skill links to"
        plan.advice.append(warning("expanded-by-tool", Place(source, width=0), message, remedy))
    if activity.route.on_request:
        for tool in plan.tools:
            plan.advice += _not_manual(plan, activity, tool, readers, folder)


def _may_copy(plan: Plan, path: str, file: File) -> bool:
    project, kind = plan.project, plan.project.kind(path)
    is_free = path in plan.ours or not kind or (kind == "file" and project.read(path) == file.data)
    if is_free and locate(project, path) == path:
        return True
    message = f"playbind did not write {path}, so the skill keeps it in place of its own file of that name"
    plan.diagnostics.append(warning("export-blocked", Place(path, width=0), message, "delete or rename it"))
    return False


def _own_files(plan: Plan, activity: Activity) -> OwnFiles | None:
    project, source = plan.project, activity.entry.source
    named, beside = activity.entry.front_matter.get("skill_files"), posixpath.dirname(source)
    folder = named_folder(source, activity.entry.front_matter) or usual_files_folder(activity.entry)
    real = project.resolve(folder) if folder and folder.startswith(f"{beside}/") else None
    if not folder or not real or project.kind(real) != "folder":
        if named is not None:
            message = f'"skill_files" names no folder below {beside}/, so the skill gets no files'
            remedy = f"name the folder from this document's own, as in skill_files: .{activity.name}"
            plan.diagnostics.append(warning("no-skill-files", Place(source, width=0), message, remedy))
        return None
    return OwnFiles(folder, dict(_files_below(plan, real)))


def _files_below(plan: Plan, folder: str) -> Iterator[tuple[str, File]]:
    project = plan.project
    for path, kind in walk(project, folder, _LITTER.__contains__):
        name = path.removeprefix(f"{folder}/")
        if kind == "folder" or posixpath.basename(name) in _LITTER or name in (SKILL_FILE, FILE_LIST):
            continue
        real = project.resolve(path) if kind == "link" else path
        if real is not None and project.kind(real) == "file" and name.isprintable():
            yield name, File(project.read(real), project.is_executable(real))
        else:
            message = "this is not a plain file of the project, so the exported skill goes without it"
            remedy = "put a copy in its place, under a printable name"
            plan.diagnostics.append(warning("no-skill-files", Place(path, width=0), message, remedy))


def _not_manual(
    plan: Plan, activity: Activity, tool: Tool, readers: Readers, folder: str
) -> Iterator[Diagnostic]:
    """A portable skill cannot hold the key that keeps other tools' models from starting it."""
    name, reader = activity.name, plan.reader(tool)
    if tool.commands and tool in readers.all and name not in reader.disabled_skills:
        remedy = f'add "{name}" to skills.disabled in {reader.settings_file}'
    elif _borrows(tool, readers) and not any(one.obeys_keys for one in readers.all):
        remedy = f"its own copy is manual-only; check in {tool.name} that it uses that one"
    else:
        return
    message = f'{tool.name} reads {folder}/ too, so its model may start "{name}" by itself'
    yield warning("not-manual-only", Place(activity.entry.source, width=0), message, remedy)


def _borrows(tool: Tool, readers: Readers) -> bool:
    folders = {one.skills_folder for one in readers.all}
    return any(source.borrowed and source.folder in folders for source in tool.sources)


def _description_diagnostics(activity: Activity) -> Iterator[Diagnostic]:
    if (length := len(activity.description)) > MAX_SKILL_DESCRIPTION:
        yield warning(
            "too-large-for-tool",
            Place(activity.entry.source, width=0),
            f"this description has {length:,} characters; a skill allows {MAX_SKILL_DESCRIPTION:,}",
            "shorten it, or tools may skip the skill; nothing was cut",
        )


def skill(texts: Texts, activity: Activity, readers: Readers, folder: str, own: OwnFiles | None) -> Skill:
    """`folder` is where it goes."""
    pieces, changed = [], []
    for passage in _passages(texts, activity, readers):
        escapes = _escapes(texts, passage, readers.all, lambda tool: tool.skill_escapes)
        if own:  # whoever names the skill's folder then means it
            escapes = [one for one in escapes if one not in _folder_escapes()]
        text = texts.text(passage, readers.all, escapes)
        for one in escapes:
            if one.replacement is None and (found := re.search(one.pattern, texts.text(passage, (), ()))):
                changed.append((passage.source, found[0]))
        pieces.append(text)
    body = join([_FROM_ITS_FOLDER if own else FROM_THE_ROOT, *pieces])
    if own:
        body = _FOLDER_NOTE.sub("", body)
        body = re.sub(rf"(\]\(<?|\]: *<?){_link_pattern(own.folder)}/(?=[^\s)>])", r"\1", body)
    if own or originals(activity.entry):
        body = _with_folder(body, folder, readers.all)
    files = dict(own.files if own else {})
    if activity.route.on_request:
        for tool in readers.served:
            if tool.policy_file:
                policy = files.get(tool.policy_file, File(b""))
                files[tool.policy_file] = policy._replace(data=_manual_policy(policy.data, tool.policy_key))
    description = _description(activity, texts.catalog.on_demand)
    text = generated_file(activity.name, "".join(_front_matter(activity, description, readers.all)), body)
    return Skill({**files, SKILL_FILE: File(text.encode())}, changed)


def _manual_policy(data: bytes, key: str) -> bytes:
    """A skill's own policy file, changed so that only a person starts the skill."""
    import yaml

    values = None
    with suppress(yaml.YAMLError, ValueError, RecursionError):  # the tool ignores a file that it cannot read
        values = yaml.safe_load(data)
    if not isinstance(values, dict):
        values = {}
    if not isinstance(values.get("policy"), dict):
        values["policy"] = {}
    if values["policy"].get(key) is False:
        return data
    values["policy"] = values["policy"] | {key: False}
    return yaml.safe_dump(values, allow_unicode=True, sort_keys=False).encode()


def command(texts: Texts, activity: Activity, tool: Tool, own: OwnFiles | None) -> tuple[str, str]:
    """The path and the text. A command has no folder, so its links lead into the content folder."""
    commands = tool.commands
    assert commands
    pieces = (
        texts.text(one, [tool], _escapes(texts, one, [tool], lambda _: commands.escapes))
        for one in _passages(texts, activity, Readers((tool,), (tool,)))
    )
    body = join([FROM_THE_ROOT, *pieces])
    body = _with_folder(body, own.folder, [tool]) if own else body
    path = posixpath.join(commands.folder, activity.name + commands.suffix)
    return path, commands.file(activity.name, activity.description, body)


def _passages(texts: Texts, activity: Activity, readers: Readers) -> list[Passage]:
    """Only what an entry file or a path-scoped rule gives is left out."""
    catalog, found = texts.catalog, list[Passage]()
    for tool in readers.served:
        found += catalog.own(activity, tool.name)
        if not catalog.on_demand and not all(one.rules for one in readers.all):
            found += (one for id in catalog.scoped(tool.name) for one in catalog.rule(id, tool.name))
    return activity.contents.merged(found)


def _escapes(
    texts: Texts, passage: Passage, tools: Sequence[Tool], of: Callable[[Tool], Sequence[Escape]]
) -> list[Escape]:
    if not (found := [(tool, one) for tool in tools for one in of(tool)]):
        return []
    meant = written_for(texts.catalog.documents[passage.id], as_skill=True)
    return [one for tool, one in found if tool.name not in meant]


def _folder_escapes() -> list[Escape]:
    return [tool.folder_variable for tool in all_tools() if tool.folder_variable]


def _with_folder(body: str, folder: str, tools: Sequence[Tool]) -> str:
    """Where a reader does not know a tool's variable for the skill's folder, the path takes its place."""
    for variable in _folder_escapes():
        if any(tool.folder_variable != variable for tool in tools):
            body = re.sub(variable.pattern, lambda _: folder, body)
    return body


def _link_pattern(path: str) -> str:
    return "".join(
        f"(?:{re.escape(one)}|%{ord(one):02X})" if one in " %#?" else re.escape(one) for one in path
    )


def _description(activity: Activity, on_demand: bool) -> str:
    """On demand the tool's own list of skills is the only one, so it must say where an activity is of use."""
    with_globs = menu.entry(activity.route).removeprefix(f"{activity.name}: ")
    is_wanted = on_demand and not originals(activity.entry) and len(with_globs) <= MAX_SKILL_DESCRIPTION
    return with_globs if is_wanted else activity.description


def _front_matter(activity: Activity, description: str, tools: Sequence[Tool]) -> Iterator[str]:
    kept = own_keys(activity.entry)
    meant = written_for(activity.entry)
    values = {key: kept[key] for key in _PORTABLE_KEYS if isinstance(kept.get(key), str)}
    if isinstance(kept.get("metadata"), dict) and (meant or originals(activity.entry)):
        values["metadata"] = kept["metadata"]
    if is_own := any(tool.obeys_keys and tool.name in meant for tool in tools):
        values |= kept
    if activity.route.on_request:
        if keys := [MANUAL_KEY for tool in tools if tool.obeys_keys]:
            values |= dict.fromkeys(keys, True)
        else:  # some reader of a portable skill may let a model pick it, which must gain it no approvals
            values.pop("allowed-tools", None)
    yield f"name: {_scalar(activity.name)}\ndescription: {quoted(description)}\n"
    for key, value in values.items():
        if key == "metadata" and value and isinstance(value, dict):  # a strict reader refuses braces
            yield "metadata:\n"
            for name, one in value.items():
                is_nested = isinstance(one, dict | list) and not is_own
                yield f"  {_scalar(name)}: {quoted(json.dumps(one) if is_nested else one)}\n"
        elif key not in ("name", "description", "metadata"):
            yield f"{_scalar(key)}: {quoted(value)}\n"


def _scalar(name: str) -> str:
    """Bare, if every YAML reader takes it as text."""
    is_word = re.fullmatch(r"[^\W\d_][\w-]*", name) and "---" not in name
    is_value = name.lower() in ("true", "false", "null", "yes", "no", "on", "off", "y", "n")
    return name if is_word and not is_value else quoted(name)
