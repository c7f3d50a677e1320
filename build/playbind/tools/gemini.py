"""Gemini CLI. It announces neither child agents nor compaction, so both are read from its requests."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from playbind.tools import edits, events, settings
from playbind.tools.adapter import SHARED_FOLDER, SHARED_SKILLS, CommandFormat, Source, Tool, skill_sources
from playbind.tools.events import KEY_ARGUMENT, Answer, Event, Json, field
from playbind.tools.settings import KEYED_TOOLS, SERVER_NAME, Config, Connection, setting_names
from playbind.tools.syntax import FILE_MENTION, Escape, mark, quoted, unicode_escape

_SETTINGS_FILE = ".gemini/settings.json"
_DISABLED_SKILLS = ("skills", "disabled")
_COMMAND_ESCAPES = (Escape(r"\{\{args\}\}", "{{ args }}"), Escape(r"([!@])\{", r"\1\\{"))
# Nothing else could tell `disconnect` that the name is not the user's own.
_ADDED_NAME = "This project's instructions. playbind also added the last name in context.fileName."

_CALLS = tuple(f"mcp_{SERVER_NAME}_{name}" for name in KEYED_TOOLS)
_EDITS = ("write_file", "replace")
_SHELL = "run_shell_command"
_BEFORE, _AFTER = (*_EDITS, _SHELL, *_CALLS), (*_EDITS, _SHELL, "read_file")
_EVENTS = ("SessionStart", "BeforeAgent", "BeforeModel", "AfterAgent", "BeforeTool", "AfterTool")
_MATCHERS = {"BeforeTool": f"^({'|'.join(_BEFORE)})$", "AfterTool": f"^({'|'.join(_AFTER)})$"}
# It cuts a tool's result at 40,000 characters. Text that is added to a prompt is not cut.
_TEXT_LIMIT, _PROMPT_LIMIT = 36_000, 150_000


def _configure(tool: Tool, data: Mapping[str, Any]) -> Tool:
    tool = tool._replace(disabled_skills=tuple(setting_names(data, *_DISABLED_SKILLS)))
    names = setting_names(data, "context", "fileName") or setting_names(data, "contextFileName")
    if not names:
        return tool
    default, *others = tool.sources
    unread = default._replace(unread=f"{_SETTINGS_FILE} names other files")
    return tool._replace(sources=(*(Source("", name, "always") for name in names), unread, *others))


def _command_file(name: str, description: str, prompt: str) -> str:
    text = re.sub(r'[\x00-\x08\x0b-\x1f\x7f]|"(?="")', unicode_escape, prompt.replace("\\", "\\\\"))
    return f'# {mark(name)}\n\ndescription = {quoted(description)}\nprompt = """\n{text}"""\n'


def _add(data: Json, connection: Connection) -> None:
    wanted = connection.local()
    if connection.url:  # "url" would mean the older SSE transport
        wanted = {"httpUrl": connection.url, **connection.headers("${%s}")}
    was_local = "command" in settings.child(settings.child(data, TOOL.servers_key, {}), SERVER_NAME, {})
    entry = settings.put_server(data, TOOL.servers_key, connection, wanted)
    # Without a terminal it calls no tool that is not approved. A project can approve only a whole server,
    # since its `tools.allowed` would replace each user's own. One that may run code, as any shared one
    # may, is the user's to approve.
    if connection.url and was_local:
        entry.pop("trust", None)
    if not connection.url and "--allow-code" not in entry.get("args", ()):
        entry.setdefault("trust", True)
    # A team that has pointed Gemini at AGENTS.md alone would never see the lines that ask for the call.
    names = setting_names(data, "context", "fileName")
    if names and TOOL.entry_file not in names:
        data["context"]["fileName"] = [*names, TOOL.entry_file]
        entry["description"] = _ADDED_NAME
    _add_hooks(data, connection)


def _add_hooks(data: Json, connection: Connection) -> None:
    flags = settings.hook_flags(data, TOOL.name, connection)
    if not flags:
        settings.remove_hooks(data, TOOL.name)
        return
    # Most exit statuses would block the agent. This way of hiding them also works in PowerShell.
    command = f"{settings.hook_command(TOOL.name, connection, flags)}; exit 0"
    wanted = {}
    for event in _EVENTS:
        timeout = 1000 * settings.seconds_allowed(flags, at_stop=event == "AfterAgent")
        hook = {"name": SERVER_NAME, "type": "command", "command": command, "timeout": timeout}
        wanted[event] = settings.hook_group(hook, _MATCHERS.get(event, ""))
    settings.put_hooks(data, TOOL.name, connection, wanted)


def _remove(data: Json) -> None:
    with suppress(LookupError, TypeError, ValueError, AttributeError):  # the user has changed these since
        if data[TOOL.servers_key][SERVER_NAME]["description"] == _ADDED_NAME:
            data["context"]["fileName"].remove(TOOL.entry_file)
    settings.drop(data, TOOL.servers_key, SERVER_NAME)
    settings.remove_hooks(data, TOOL.name)


def _read_event(given: Json) -> Event | None:
    name, tool = field(given, "hook_event_name"), given.get("tool_name")
    event = events.new_event(given, _TEXT_LIMIT)
    event = event._replace(agent=None, can_warn=False, in_same_batch=lambda _: True)
    if name == "BeforeTool" and tool in _BEFORE:
        return _before_tool(tool, events.tool_input(given), event)
    if name == "AfterTool" and tool in _AFTER:
        return _after_tool(tool, given, event)
    if name == "BeforeModel":
        return _read_request(given, event)
    if name == "SessionStart":  # even a resumed session has lost what was added to its prompts
        return event._replace(moment="forget", agent="")
    if name == "AfterAgent":
        return event._replace(moment="stop", agent="")
    if name == "BeforeAgent":
        return event._replace(agent="", text_limit=_PROMPT_LIMIT)
    return None


def _before_tool(tool: str, arguments: Json, event: Event) -> Event:
    if tool in _CALLS:
        return event._replace(moment="call")
    if tool == _SHELL:
        return event.in_folder(arguments.get("dir_path")).before_command(field(arguments, "command"))
    path = field(arguments, "file_path")
    if tool == "write_file":
        return event.before_edit(edits.written(path, arguments.get("content")))
    old, new = arguments.get("old_string"), arguments.get("new_string")
    everywhere = arguments.get("allow_multiple") or arguments.get("expected_replacements", 1) != 1
    return event.before_edit(edits.replaced(path, old, new, everywhere=everywhere))


def _after_tool(tool: str, given: Json, event: Event) -> Event:
    arguments = events.tool_input(given)
    if tool in _EDITS:
        return event.after_read([])
    if tool != _SHELL:
        path = field(arguments, "file_path", "absolute_path")
        return event.after_read([path])._replace(loads_rule_files=True)
    output = events.optional_text(given, "tool_response", "llmContent")
    if not re.search(r"(?m)^Exit Code: -?[1-9]", output):
        output = ""
    return event.in_folder(arguments.get("dir_path")).after_command(field(arguments, "command"), output)


def _read_request(given: Json, event: Event) -> Event:
    message = field(field(given, "llm_request", kind=dict), "messages", kind=list)[0]
    opening = str(message.get("content")) if isinstance(message, dict) else ""
    summary = opening.partition("<state_snapshot>")[2].partition("</state_snapshot>")[0]
    event = event._replace(moment="request", text_limit=0, summary=summary)
    if opening.startswith("<session_context>"):
        return event._replace(agent="")
    return event._replace(agent=opening)  # a child agent is known by the prompt that opens its context


def _write_answer(given: Json, event: Event, answer: Answer) -> Json:
    name = given["hook_event_name"]
    if event.moment == "call":
        return events.specific_output(name, tool_input={**given["tool_input"], KEY_ARGUMENT: answer.key})
    if event.moment in ("edit", "command"):
        return {"decision": "deny", "reason": answer.text}
    return events.common_answer(name, event.moment, answer)


TOOL: Tool = Tool(
    name="gemini",
    folder=".gemini",
    sources=(
        Source("", "GEMINI.md", "always"),
        Source(".gemini/commands", "**/*.toml", "by-name", manual=True),
        *skill_sources(".gemini"),
        *(source._replace(guest=True) for source in skill_sources(SHARED_FOLDER)),
    ),
    settings_file=_SETTINGS_FILE,
    configure=_configure,
    import_depth=5,
    imports_in=("always",),
    placeholders=r"\{\{args\}\}|[!@]\{",
    variables=r"\{\{args\}\}",
    entry_file="GEMINI.md",
    skills_folder=SHARED_SKILLS,
    commands=CommandFormat(".gemini/commands", ".toml", _command_file, _COMMAND_ESCAPES, _DISABLED_SKILLS),
    entry_escapes=(FILE_MENTION,),
    configs=(Config(_SETTINGS_FILE, "jsonc", _add, _remove),),
    next_step="Start Gemini CLI in this folder and trust it; /mcp should list playbind.",
    reply_limits={"gemini": 38_000},
    read_event=_read_event,
    write_answer=_write_answer,
    root_variable="GEMINI_PROJECT_DIR",
)
