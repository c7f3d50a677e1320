"""Claude Code. Its calls do not name their conversation, so even without --enforce a hook adds a key."""

from collections.abc import Mapping, Sequence
from typing import Any

from playbind.tools import edits, events, settings
from playbind.tools.adapter import SHARED_FILE, RuleFormat, Source, Tool, skill_sources
from playbind.tools.events import KEY_ARGUMENT, Answer, Event, Json, field
from playbind.tools.settings import KEYED_TOOLS, SERVER_NAME, Config, Connection
from playbind.tools.syntax import FILE_MENTION, Escape, portable_globs, quoted

_ENTRY_FILES = ("CLAUDE.md", ".claude/CLAUDE.md")
_SERVERS_FILE = ".mcp.json"
_SETTINGS_FILE = ".claude/settings.json"
_ROOT_VARIABLE = "CLAUDE_PROJECT_DIR"
# Without it, Claude Code goes on without a server that starts slowly.
_WAIT_VARIABLE, _WAIT = "MCP_CONNECT_TIMEOUT_MS", "30000"

_SKILL_FOLDER = Escape(r"\$\{CLAUDE_SKILL_DIR\}", r"$\\{CLAUDE_SKILL_DIR}")
_SKILL_ESCAPES = (
    # One backslash is dropped from what the model gets, and a second one escapes only the first.
    Escape(r"(?<!\\)\$(?=ARGUMENTS|\d++(?!\w))", r"\\$"),
    Escape(r"\\\$(?:ARGUMENTS|\d++(?!\w))", None),
    Escape(r"(?<!\S)!(?=`)", r"\\!"),
    Escape("```!", "``` !"),
    Escape(r"\$\{(?=CLAUDE_(?!SKILL_DIR\}))", r"$\\{"),
    _SKILL_FOLDER,
    FILE_MENTION,
)

_CALLS = tuple(f"mcp__{SERVER_NAME}__{name}" for name in KEYED_TOOLS)
_EDITS = ("Edit", "MultiEdit", "Write", "NotebookEdit")
_READS = ("Read", "Bash")
_STOPS = ("Stop", "SubagentStop")
_AGENTS_WITHOUT_ENTRY_FILE = ("Explore", "Plan")
# A little under the sizes at which it cuts added text, and the reason for a refusal.
_TEXT_LIMIT, _REASON_LIMIT = 9_800, 45_000
_SENT_BACK = "See the text that this hook added, and act on it before you stop."

# Each event with the tools that it is for. Either of SessionStart and PreCompact would do to end a key;
# with both, one that fails does not leave a stale key.
_KEY_EVENTS = {"PreToolUse": _CALLS, "SessionStart": (), "PreCompact": ()}
_ALL_EVENTS = {
    **_KEY_EVENTS,
    "PreToolUse": (*_EDITS, "Bash", *_CALLS),
    "PostToolUse": _READS,
    "PostToolUseFailure": ("Bash",),
    **dict.fromkeys(("PostToolBatch", "UserPromptSubmit", "SubagentStart", *_STOPS), ()),
}


def _configure(tool: Tool, data: Mapping[str, Any]) -> Tool:
    return tool._replace(excluded=tuple(settings.setting_names(data, "claudeMdExcludes")))


def _rule_front_matter(globs: Sequence[str]) -> str:
    """Claude Code reads the globs as lines of a .gitignore."""
    if not globs:
        return 'description: "For all work"\n'
    paths = portable_globs(globs, lambda character: f"\\{character}")
    return "paths:\n" + "".join(f"  - {quoted(glob)}\n" for glob in paths)


def _add_server(data: Json, connection: Connection) -> None:
    if connection.url:
        entry = {"type": "http", "url": connection.url, **connection.headers("${%s}")}
    else:
        entry = {"type": "stdio", **connection.local(root_file=_SERVERS_FILE)}
    # Without alwaysLoad, Claude Code starts work before the server is up, and hides the tool behind a search.
    settings.put_server(data, TOOL.servers_key, connection, entry | {"alwaysLoad": True})


def _remove_server(data: Json) -> None:
    settings.drop(data, TOOL.servers_key, SERVER_NAME)


def _add_hooks(data: Json, connection: Connection) -> None:
    flags = settings.hook_flags(data, TOOL.name, connection)
    command = settings.hook_command(TOOL.name, connection, flags)
    if flags:
        hook_events = _ALL_EVENTS
        command += " || exit 1"  # this tells the user, and does not block the agent
    else:
        hook_events = _KEY_EVENTS
        command += " || true"
    if connection.command != ("playbind",):  # a hook starts wherever the agent last went
        command = f'cd "${_ROOT_VARIABLE}" && {command}'
    wanted = {}
    for event, tools in hook_events.items():
        timeout = settings.seconds_allowed(flags, at_stop=event == "Stop")
        hook = {"type": "command", "command": command, "timeout": timeout}
        wanted[event] = settings.hook_group(hook, "|".join(tools))
    settings.put_hooks(data, TOOL.name, connection, wanted)
    settings.child(data, "env", {}).setdefault(_WAIT_VARIABLE, _WAIT)


def _remove_hooks(data: Json) -> None:
    settings.remove_hooks(data, TOOL.name)
    if isinstance(data.get("env"), dict) and data["env"].get(_WAIT_VARIABLE) == _WAIT:
        settings.drop(data, "env", _WAIT_VARIABLE)


def _read_event(given: Json) -> Event | None:
    transcript = events.optional_text(given, "transcript_path")
    if "cursor_version" in given or "hookEventName" in given or "github.copilot-chat" in transcript.lower():
        return None  # Cursor and VS Code run these hooks too, and have their own
    name = field(given, "hook_event_name")
    event = events.new_event(given, _TEXT_LIMIT)
    if given.get("agent_type") in _AGENTS_WITHOUT_ENTRY_FILE:
        event = event._replace(reads_entry_file=False)
    if "prompt_id" in given:  # these versions also announce the end of each batch of calls
        event = event._replace(in_same_batch=lambda _: True)
    if name == "PreToolUse":
        return _before_tool(given, event._replace(text_limit=_REASON_LIMIT))
    if name == "PostToolUse" and given.get("tool_name") == "Read":
        path = field(events.tool_input(given), "file_path")
        return event.after_read([path])._replace(loads_rule_files=True)
    if name in ("PostToolUse", "PostToolUseFailure") and given.get("tool_name") == "Bash":
        command = field(events.tool_input(given), "command")
        return event.after_command(command, events.optional_text(given, "error"))
    if name in ("SessionStart", "SubagentStart"):
        return event._replace(moment=events.start_moment(given))
    if name in _STOPS and given.get("agent_type") != "":  # its own helpers, as for a summary, have no type
        return event._replace(moment="stop")
    if name == "PostToolBatch":
        return event._replace(moment="request")
    if name == "PreCompact":
        return event._replace(moment="forget")
    if name == "UserPromptSubmit":
        return event
    return None


def _before_tool(given: Json, event: Event) -> Event | None:
    tool = given.get("tool_name")
    if tool not in (*_EDITS, "Bash", *_CALLS):
        return None
    arguments = events.tool_input(given)
    if tool in _CALLS:
        return event._replace(moment="call")
    if tool == "Bash":
        return event.before_command(field(arguments, "command"))
    path = field(arguments, "file_path", "notebook_path")
    if tool == "Write":
        return event.before_edit(edits.written(path, arguments.get("content")))
    for step in events.mappings(arguments.get("edits")) or [arguments]:
        old, new = step.get("old_string"), step.get("new_string")
        event = event.before_edit(edits.replaced(path, old, new, everywhere=step.get("replace_all")))
    return event


def _write_answer(given: Json, event: Event, answer: Answer) -> Json:
    name = given["hook_event_name"]
    if event.moment == "call":
        arguments = {**given["tool_input"], KEY_ARGUMENT: answer.key}
        # getTask starts a task, so that is the user's to allow. Their deny and ask rules win over this too.
        if given["tool_name"] == _CALLS[0]:
            return events.specific_output(name, updatedInput=arguments, permissionDecision="allow")
        return events.specific_output(name, updatedInput=arguments)
    if event.moment == "stop" and "background_tasks" in given and "prompt_id" in given:
        # These versions show the model a reason twice, and added text once.
        added = events.common_answer(name, "prompt", answer)
        return added | events.common_answer(name, "stop", Answer(_SENT_BACK))
    return events.common_answer(name, event.moment, answer)


TOOL: Tool = Tool(
    name="claude",
    folder=".claude",
    sources=(
        Source("", "CLAUDE.md", "always"),
        Source(".claude", "CLAUDE.md", "always"),
        Source("", SHARED_FILE, "always", hidden_by=_ENTRY_FILES, hidden_by_root=_ENTRY_FILES, guest=True),
        Source(".claude/rules", "**/*.md", "always", ("paths",)),
        Source(".claude/commands", "**/*.md", "by-name"),
        *skill_sources(".claude"),
    ),
    settings_file=_SETTINGS_FILE,
    configure=_configure,
    import_depth=4,
    imports_in=("always", "by-name"),
    obeys_keys=True,
    placeholders=r"(?<!\\)\$(?:ARGUMENTS|\d)|\$\{CLAUDE_\w+\}|(?<!\S)!`",
    variables=r"\$\{CLAUDE_\w+\}|\$ARGUMENTS",
    plugin_manifest=".claude-plugin/plugin.json",
    entry_file="CLAUDE.md",
    skills_folder=".claude/skills",
    rules=RuleFormat(".claude/rules", ".md", _rule_front_matter),
    entry_escapes=(FILE_MENTION,),
    skill_escapes=_SKILL_ESCAPES,
    folder_variable=_SKILL_FOLDER,
    configs=(
        Config(_SERVERS_FILE, "json", _add_server, _remove_server),
        Config(_SETTINGS_FILE, "json", _add_hooks, _remove_hooks),
    ),
    next_step="Start Claude Code in this folder, and approve the playbind server when it asks.",
    reply_limits={"claude-code": 140_000},
    # Otherwise it hides a tool until it is searched for, and moves a result over 50,000 to a file.
    tool_meta={"anthropic/alwaysLoad": True, "anthropic/maxResultSizeChars": 150_000},
    read_event=_read_event,
    write_answer=_write_answer,
    root_variable=_ROOT_VARIABLE,
)
