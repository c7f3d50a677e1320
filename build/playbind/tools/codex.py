"""OpenAI's Codex. It names each conversation in its calls, so it needs hooks only for --enforce."""

import os
from collections.abc import Mapping
from functools import partial
from typing import Any

from playbind.base.vocabulary import TOKEN_VARIABLE
from playbind.tools import edits, events, settings
from playbind.tools.adapter import SHARED_FILE, SHARED_FOLDER, SHARED_SKILLS, Source, Tool, skill_sources
from playbind.tools.events import KEY_ARGUMENT, Answer, Event, Json, field
from playbind.tools.settings import KEYED_TOOLS, SERVER_NAME, Config, Connection

_OVERRIDE_FILE = "AGENTS.override.md"
_SETTINGS_FILE = ".codex/config.toml"
_HOOKS_FILE = ".codex/hooks.json"

_CALLS = tuple(f"mcp__{SERVER_NAME}__{name}" for name in KEYED_TOOLS)
_STOPS = ("Stop", "SubagentStop")
_ADDS_TEXT = ("SessionStart", "SubagentStart", "UserPromptSubmit", "PostToolUse")
_EVENTS = (*_ADDS_TEXT, "PreToolUse", "PreCompact", *_STOPS)
_MATCHERS = {"PreToolUse": "|".join(("apply_patch", "Bash", *_CALLS)), "PostToolUse": "Bash"}
# It cuts a reason at about 10,000 bytes. Our settings lift that limit for added text.
_TEXT_LIMIT, _REASON_LIMIT = 100_000, 9_000
_TRANSCRIPT_TAIL = 2**20


def _configure(tool: Tool, data: Mapping[str, Any]) -> Tool:
    sources = list(tool.sources)
    preferred = [_OVERRIDE_FILE, SHARED_FILE]
    for name in settings.setting_names(data, "project_doc_fallback_filenames"):
        sources.append(Source("", name, "always", hidden_by=tuple(preferred)))
        preferred.append(name)
    limit = data.get(tool.chain_limit_key)
    if not isinstance(limit, int):
        limit = tool.chain_limit
    return tool._replace(sources=tuple(sources), chain_limit=limit)


def _add_server(data: Json, connection: Connection) -> None:
    wanted: Json
    if connection.url:
        wanted = {"url": connection.url}
        if connection.token:
            wanted["bearer_token_env_var"] = TOKEN_VARIABLE
    else:
        wanted = connection.local(root_file=_SETTINGS_FILE) | {"env": {"PLAYBIND_REPLY_LIMIT": "38000"}}
    # Otherwise Codex hides the tool behind a search, and the model never sees the activities.
    wanted |= {"required": True, "omit_tools_from": ["deferred", "code_mode"]}
    # For a model outside its catalogue Codex cuts replies short, so by default the server sends small pages.
    wanted["tools"] = {name: {"output_token_limit": 12_000} for name in KEYED_TOOLS}
    entry = settings.put_server(data, TOOL.servers_key, connection, wanted)
    # It refuses to start if a required server is late, as one can be when its launcher first installs it.
    entry.setdefault("startup_timeout_sec", 60)


def _remove_server(data: Json) -> None:
    settings.drop(data, TOOL.servers_key, SERVER_NAME)


def _add_hooks(data: Json, connection: Connection) -> None:
    flags = settings.hook_flags(data, TOOL.name, connection)
    if not flags:
        _remove_hooks(data)
        return
    plain = settings.hook_command(TOOL.name, connection, flags)
    command = f"{plain} || exit 1"
    if connection.command != ("playbind",):
        command = f"{settings.climb_to(_HOOKS_FILE)}; {command}"
    wanted = {}
    for event in _EVENTS:
        timeout = settings.seconds_allowed(flags, at_stop=event == "Stop")
        hook = {"type": "command", "command": command, "commandWindows": plain, "timeout": timeout}
        if event in _ADDS_TEXT:
            hook["additionalContextLimit"] = 0
        wanted[event] = settings.hook_group(hook, _MATCHERS.get(event, ""))
    settings.put_hooks(data, TOOL.name, connection, wanted)


def _remove_hooks(data: Json) -> None:
    settings.remove_hooks(data, TOOL.name)


def _read_event(given: Json) -> Event | None:
    name, tool = field(given, "hook_event_name"), given.get("tool_name")
    event = events.new_event(given, _TEXT_LIMIT)
    event = event._replace(call=events.optional_text(given, "tool_use_id"), started_in=event.folder)
    if name == "PreToolUse" and tool in _CALLS:
        events.tool_input(given)
        return event._replace(moment="call")
    if name in ("PreToolUse", "PostToolUse") and tool in ("apply_patch", "Bash"):
        return _read_command(given, event)
    if name in ("SessionStart", "SubagentStart"):
        return event._replace(moment=events.start_moment(given))
    if name in _STOPS:
        return event._replace(moment="stop", text_limit=_REASON_LIMIT)
    if name == "PreCompact":
        return event._replace(moment="forget")
    if name == "UserPromptSubmit":
        return event
    return None


def _read_command(given: Json, event: Event) -> Event | None:
    """Codex has no tool for reading, and uses the shell. It may apply a patch there too."""
    command = field(events.tool_input(given), "command")
    is_shell = given["tool_name"] == "Bash"
    transcript = events.optional_text(given, "transcript_path")
    if event.call and transcript:
        event = event._replace(in_same_batch=partial(_came_first, transcript, event.call))
    if given["hook_event_name"] == "PostToolUse" and is_shell:
        # It gives no exit code, so any output may be that of a failure.
        return event.after_command(command, events.optional_text(given, "tool_response"))
    if given["hook_event_name"] == "PostToolUse":
        return None
    event = event._replace(text_limit=_REASON_LIMIT)
    if is_shell:
        return event.before_command(command)
    return event.before_edit(*edits.patched(command))


def _came_first(transcript: str, call: str, earlier: str) -> bool:
    """Whether the transcript has `call` before the result of `earlier`. No event ends a batch of calls."""
    try:
        with open(transcript, "rb") as file:  # noqa: PTH123 (pathlib is slow to import)
            file.seek(max(0, file.seek(0, os.SEEK_END) - _TRANSCRIPT_TAIL))
            before, has_call, _ = file.read().partition(f'"{call}"'.encode())
    except (OSError, ValueError):
        return False
    lines = [line for line in before.splitlines() if f'"{earlier}"'.encode() in line]
    # The transcript may lag behind. It is written in order, so `call` then comes after all that is there.
    return bool(lines or not has_call) and not any(b'_call_output"' in line for line in lines)


def _write_answer(given: Json, event: Event, answer: Answer) -> Json:
    name = given["hook_event_name"]
    if event.moment != "call":
        return events.common_answer(name, event.moment, answer)
    # Codex takes new arguments only together with "allow", and still asks the user where it otherwise would.
    arguments = {**given["tool_input"], KEY_ARGUMENT: answer.key}
    return events.specific_output(name, permissionDecision="allow", updatedInput=arguments)


TOOL: Tool = Tool(
    name="codex",
    folder=".codex",
    sources=(
        Source("", _OVERRIDE_FILE, "always"),
        Source("", SHARED_FILE, "always", hidden_by=(_OVERRIDE_FILE,)),
        *skill_sources(SHARED_FOLDER, depth="**"),
        *skill_sources(".codex", depth="**"),
    ),
    settings_file=_SETTINGS_FILE,
    configure=_configure,
    chain_limit=32 * 1024,
    chain_limit_key="project_doc_max_bytes",
    policy_file="agents/openai.yaml",
    policy_key="allow_implicit_invocation",
    entry_file=SHARED_FILE,
    skills_folder=SHARED_SKILLS,
    configs=(
        Config(_SETTINGS_FILE, "toml", _add_server, _remove_server),
        Config(_HOOKS_FILE, "json", _add_hooks, _remove_hooks),
    ),
    servers_key="mcp_servers",
    next_step="Start Codex in this folder and trust the project; until then it ignores .codex/.",
    next_step_for_hooks="In Codex, each user must also trust the hooks once, with /hooks.",
    # It keeps 40,000 bytes for models in its catalogue, and 12,000 for others. We cannot tell which.
    reply_limits={"codex": 10_000},
    conversation_meta="windowId",
    read_event=_read_event,
    write_answer=_write_answer,
)
