"""Cursor."""

import json
from collections.abc import Sequence
from contextlib import suppress

from playbind.tools import edits, events, settings
from playbind.tools.adapter import SHARED_FILE, SHARED_FOLDER, RuleFormat, Source, Tool, skill_sources
from playbind.tools.events import Answer, Event, Json, field
from playbind.tools.settings import SERVER_NAME, Config, Connection
from playbind.tools.syntax import portable_globs

_RULES = Source(".cursor/rules", "**/*.mdc", "by-keys", ("globs", "alwaysapply"))
_ROOT = "${workspaceFolder}"

_EDITS = ("Write", "StrReplace", "Delete")
_EVENTS = {
    "sessionStart": (),
    "preCompact": (),
    "preToolUse": (*_EDITS, "Shell"),
    "postToolUse": (*_EDITS, "Shell", "Read"),
    "postToolUseFailure": ("Shell",),
    "stop": (),
}
_TEXT_LIMIT = 9_800  # it documents no limit, so this is the smallest that another tool has for added text


def _rule_front_matter(globs: Sequence[str]) -> str:
    """Not YAML: Cursor wants the globs bare, with commas between them, so no glob may hold a comma."""
    import bracex

    paths = (path.replace(",", "?") for glob in portable_globs(globs) for path in bracex.expand(glob))
    return f"globs: {','.join(dict.fromkeys(paths))}\nalwaysApply: false\n"


def _add_server(data: Json, connection: Connection) -> None:
    if connection.url:
        entry = {"type": "http", "url": connection.url, **connection.headers("${env:%s}")}
    else:
        # Cursor does not promise to start a server in the project.
        in_root = connection._replace(command=(*connection.command, "-C", _ROOT))
        entry = {"type": "stdio", **in_root.local(root_variable=_ROOT)}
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
    for event, tools in _EVENTS.items():
        hook = {"command": command, "timeout": settings.seconds_allowed(flags, at_stop=event == "stop")}
        if tools:
            hook["matcher"] = "|".join(tools)
        wanted[event] = hook
    data.setdefault("version", 1)
    settings.put_hooks(data, TOOL.name, connection, wanted)


def _remove_hooks(data: Json) -> None:
    had_hooks = "hooks" in data
    settings.remove_hooks(data, TOOL.name)
    if had_hooks and list(data) == ["version"]:
        data.clear()


def _read_event(given: Json) -> Event | None:
    name, tool = field(given, "hook_event_name"), given.get("tool_name")
    event = events.new_event(given, _TEXT_LIMIT)._replace(can_warn=False)
    event = event._replace(session=field(given, "conversation_id", "session_id"))
    if tool in _EVENTS.get(name, ()):
        return _read_call(given, event)
    if name == "preCompact":
        return event._replace(moment="forget")
    if name == "stop" and given.get("status", "completed") == "completed":  # never after the user's own stop
        return event._replace(moment="stop")
    if name == "sessionStart":
        return event._replace(moment="start")
    return None


def _read_call(given: Json, event: Event) -> Event:
    tool, arguments = given["tool_name"], events.tool_input(given)
    is_before = given["hook_event_name"] == "preToolUse"
    if tool == "Shell":
        event = event.in_folder(arguments.get("working_directory") or arguments.get("cwd"))
        if is_before:
            return event.before_command(field(arguments, "command"))
        return event.after_command(field(arguments, "command"), _failure(given))
    path = field(arguments, "file_path", "path")
    if tool == "Read":
        return event.after_read([path])
    if not is_before:
        return event.after_read([])
    if tool == "Delete":
        return event.before_edit(edits.deleted(path))
    if "old_string" in arguments:
        old, new = arguments["old_string"], arguments.get("new_string")
        return event.before_edit(edits.replaced(path, old, new, everywhere=arguments.get("replace_all")))
    return event.before_edit(edits.written(path, arguments.get("content", arguments.get("contents"))))


def _failure(given: Json) -> str:
    """A command's result is JSON in a string."""
    with suppress(ValueError, TypeError, KeyError):
        result = json.loads(given["tool_output"])
        if result["exitCode"]:
            return "\n".join(text for text in result.values() if isinstance(text, str))
    return events.optional_text(given, "error_message")


def _write_answer(given: Json, event: Event, answer: Answer) -> Json:
    if event.moment in ("edit", "command"):
        return {"permission": "deny", "agent_message": answer.text, "user_message": answer.text}
    if event.moment == "stop":
        return {"followup_message": answer.text}
    return {"additional_context": answer.text}


TOOL: Tool = Tool(
    name="cursor",
    folder=".cursor",
    sources=(
        Source("", ".cursorrules", "always"),
        _RULES,
        _RULES._replace(pattern="*/RULE.md"),
        _RULES._replace(pattern="**/*.md", unread="a rule's name must end in .mdc"),
        Source(".cursor/commands", "**/*.md", "by-name", manual=True),
        *skill_sources(".cursor"),
        Source("", SHARED_FILE, "always", borrowed=True),
        *skill_sources(SHARED_FOLDER, borrowed=True),
        *skill_sources(".claude", borrowed=True),
    ),
    import_depth=1,
    imports_in=("by-keys",),
    obeys_keys=True,
    relies_on_shared_files=True,
    entry_file=".cursor/rules/playbind.mdc",
    entry_head="---\nalwaysApply: true\n---\n",
    skills_folder=".cursor/skills",
    rules=RuleFormat(_RULES.folder, ".mdc", _rule_front_matter),
    configs=(
        Config(".cursor/mcp.json", "jsonc", _add_server, _remove_server),
        Config(".cursor/hooks.json", "jsonc", _add_hooks, _remove_hooks),
    ),
    next_step="In Cursor's MCP settings, switch playbind on.",
    reply_limits={"cursor": None},
    read_event=_read_event,
    write_answer=_write_answer,
    root_variable="CURSOR_PROJECT_DIR",
    notice_key="user_message",
    usual_answer={"preToolUse": {"permission": "allow"}},
)
