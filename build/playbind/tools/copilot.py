"""GitHub Copilot, in VS Code."""

from collections.abc import Mapping, Sequence
from typing import Any

from playbind.tools import edits, events, settings
from playbind.tools.adapter import SHARED_FILE, SHARED_FOLDER, RuleFormat, Source, Tool, skill_sources
from playbind.tools.events import Answer, Event, Json, field
from playbind.tools.settings import SERVER_NAME, Config, Connection
from playbind.tools.syntax import portable_globs, quoted

_RULES = Source(".github/instructions", "**/*.instructions.md", "by-keys", ("applyto",))
_PROMPTS = Source(".github/prompts", "**/*.prompt.md", "by-name", ("name",), manual=True)

_EDITS = (
    "apply_patch",
    "create_file",
    "createFile",
    "edit_notebook_file",
    "editFiles",
    "insert_edit_into_file",
    "multi_replace_string_in_file",
    "replace_string_in_file",
)
_READS = ("read_file", "readFile")
_EVENTS = ("SessionStart", "SubagentStart", "PreCompact", "PreToolUse", "PostToolUse", "Stop")
_TEXT_LIMIT = 7_500  # VS Code moves a larger result to a file


def _configure(tool: Tool, data: Mapping[str, Any]) -> Tool:
    sources = list(tool.sources)
    for kind, source in (("instructions", _RULES), ("prompt", _PROMPTS)):
        for folder in settings.setting_names(data, f"chat.{kind}FilesLocations"):
            sources.append(source._replace(folder=folder.removeprefix("./").strip("/")))
    return tool._replace(sources=tuple(sources))


def _rule_front_matter(globs: Sequence[str]) -> str:
    """VS Code has no backslash escapes, but a bracket may stand in a class."""
    paths = portable_globs(globs, lambda character: f"[{character}]" if character in "[]" else "?")
    return f"applyTo: {quoted(','.join(paths))}\n"


def _add_server(data: Json, connection: Connection) -> None:
    if connection.url:
        entry = {"type": "http", "url": connection.url, **connection.headers("${env:%s}")}
    else:
        entry = {"type": "stdio", **connection.local(root_variable="${workspaceFolder}")}
    settings.put_server(data, TOOL.servers_key, connection, entry)


def _remove_server(data: Json) -> None:
    settings.drop(data, TOOL.servers_key, SERVER_NAME)


def _add_hooks(data: Json, connection: Connection) -> None:
    flags = settings.hook_flags(data, TOOL.name, connection)
    if not flags:
        _remove_hooks(data)
        return
    command = f"{settings.hook_command(TOOL.name, connection, flags)}; exit 0"
    wanted = {}
    for event in _EVENTS:
        timeout = settings.seconds_allowed(flags, at_stop=event == "Stop")
        wanted[event] = {"type": "command", "command": command, "cwd": ".", "timeout": timeout}
    settings.put_hooks(data, TOOL.name, connection, wanted)


def _remove_hooks(data: Json) -> None:
    settings.remove_hooks(data, TOOL.name)


def _read_event(given: Json) -> Event | None:
    name, tool = _event_name(given), given.get("tool_name")
    event = events.new_event(given, _TEXT_LIMIT)._replace(moment="start")
    if name == "PreToolUse" and tool in _EDITS:
        return event.before_edit(*map(edits.FileEdit, _paths(events.tool_input(given))))
    if name == "PostToolUse" and tool in _READS:
        return event.after_read(_paths(events.tool_input(given)))
    if name == "PreCompact":
        return event._replace(moment="forget")
    if name == "Stop":
        return event._replace(moment="stop")
    if name in ("SessionStart", "SubagentStart"):
        return event
    return None


def _event_name(given: Json) -> str:
    """Its documentation has given both spellings."""
    return str(field(given, "hook_event_name", "hookEventName"))


def _paths(arguments: Json) -> tuple[str, ...]:
    if isinstance(arguments.get("input"), str):
        return tuple(edit.path for edit in edits.patched(arguments["input"]))
    files = arguments.get("files") or arguments.get("replacements")
    if not isinstance(files, list):
        files = [arguments]
    return tuple(field(file, "filePath", "path") if isinstance(file, dict) else str(file) for file in files)


def _write_answer(given: Json, event: Event, answer: Answer) -> Json:
    reply = events.common_answer(_event_name(given), event.moment, answer)
    if event.moment == "stop":
        return events.specific_output("Stop", **reply)
    return reply


TOOL: Tool = Tool(
    name="copilot",
    folder=".github",
    sources=(
        Source(".github", "copilot-instructions.md", "always"),
        _RULES,
        _PROMPTS,
        *skill_sources(".github"),
        Source("", SHARED_FILE, "always", borrowed=True),
        Source("", "CLAUDE.md", "always", borrowed=True),
        Source(".claude/rules", "**/*.md", "always", ("paths",), borrowed=True),
        *skill_sources(SHARED_FOLDER, borrowed=True),
        *skill_sources(".claude", borrowed=True),
    ),
    settings_file=".vscode/settings.json",
    configure=_configure,
    obeys_keys=True,
    rule_keys=("excludeagent",),
    placeholders=r"(?<!\\)\$\{(?:input:|selection\}|file\})",
    entry_file=".github/copilot-instructions.md",
    skills_folder=".github/skills",
    rules=RuleFormat(_RULES.folder, ".instructions.md", _rule_front_matter),
    reserved_folders=(".github/agents", _RULES.folder, _PROMPTS.folder, ".github/skills"),
    configs=(
        Config(".vscode/mcp.json", "jsonc", _add_server, _remove_server),
        Config(".github/hooks/playbind.json", "json", _add_hooks, _remove_hooks),
    ),
    servers_key="servers",
    next_step='In VS Code, run "MCP: List Servers" and start playbind.',
    reply_limits={"visual studio code": _TEXT_LIMIT, "github-copilot": 19_000, "copilot": 19_000},
    read_event=_read_event,
    write_answer=_write_answer,
)
