"""An agent tool's hook events and our answers, in terms that are the same for every tool."""

import os
from collections.abc import Callable, Mapping
from typing import Any, Literal, NamedTuple

from playbind.tools.edits import (
    PATCH_KEYS,
    PATCH_START,
    PATH_KEYS,
    EditResults,
    FileEdit,
    described_edits,
    edit_results,
    patched,
)

Json = dict[str, Any]

Moment = Literal[
    "start",  # a context begins, empty or with a summary
    "forget",  # a context is about to lose its text
    "resume",  # a session goes on from its transcript, with its text
    "prompt",  # a turn begins in a context that keeps its text
    "request",  # the model is about to be sent all that has happened so far
    "call",  # the model calls a tool of our server
    "command",  # a shell is about to run a command
    "edit",  # a tool is about to change files; a shell command that applies a patch is an edit too
    "read",  # a tool has run, and may have read files or failed
    "stop",  # the agent is about to end its turn
]
# What one of the agent's own tools does. "call" is for those of our server.
Action = Literal["read", "edit", "command", "call"]

# A hook adds this to a call of our server, to name the conversation.
KEY_ARGUMENT = "client_key"

_PATCH_PROGRAMS = ("apply_patch", "applypatch")
_FOLDER_KEYS = ("dir_path", "workdir", "working_directory", "cwd")
_MOST_PATHS = 200
_TRANSCRIPT_TAIL = 2**20


class Event(NamedTuple):
    """All its paths are absolute."""

    moment: Moment
    session: str
    folder: str  # where the agent stands, or where its shell command starts
    agent: str | None = ""  # "" for the main one; None if it is the one that made the last request
    paths: tuple[str, ...] = ()  # the files that are read or edited
    edits: tuple[FileEdit, ...] = ()
    command: str = ""  # the text that a shell is about to run
    failure: str = ""  # the output of a command that has failed, or may have
    text_limit: int = 0  # the bytes of text that an answer can bring the model
    can_warn: bool = True  # if not, a warning must wait for the "read" that follows the edit or the command
    call: str = ""  # the id of the tool call, or else of the reply that made it
    # Given an earlier call's id: whether the model made this one before it saw that one's result.
    in_same_batch: Callable[[str], bool] | None = None
    summary: str | None = None  # with a request: the summary of the last compaction, where no event tells
    reads_entry_file: bool = True
    loads_rule_files: bool = False  # the tool adds its own rules for these paths
    started_in: str = ""  # for a tool that has read the entry files from the root down to this folder

    def results(self) -> EditResults:
        """Each edited file's text before and after. Empty if the edit would not apply, or we cannot tell."""
        return edit_results(self.edits)

    def absolute(self, path: str) -> str:
        if path.startswith("~/"):
            path = os.path.expanduser(path)  # noqa: PTH111 (pathlib is slow to import)
        return os.path.normpath(os.path.join(self.folder, path))  # noqa: PTH118

    def before_tool(self, action: Action | None, given: Json) -> "Event | None":
        if action not in ("edit", "command", "call"):
            return None
        arguments = tool_input(given)
        if action == "call":
            return self._replace(moment="call")
        if action == "edit":
            edits = described_edits(arguments)
            if not edits and not any(map(arguments.get, PATCH_KEYS)):
                raise UnknownEvent("its edit names no file")
            return self.with_edits(edits)
        event = self._in_shell(arguments)._replace(moment="command", command=field(arguments, "command"))
        if PATCH_START in event.command:
            for folder, patch in _patches_in(event.command):
                event = event.with_edits(patched(patch), folder)
        return event

    def after_tool(self, action: Action | None, given: Json, failure: str = "") -> "Event | None":
        if action not in ("edit", "command", "read"):
            return None
        arguments = tool_input(given)
        event = self._replace(moment="read", loads_rule_files=self.loads_rule_files and action == "read")
        paths = []
        if action == "read":
            paths = [field(arguments, *PATH_KEYS)]
        elif action == "command":
            event = event._in_shell(arguments)._replace(failure=failure)
            paths = _files_read(field(arguments, "command"))
        return event._replace(paths=tuple(map(event.absolute, paths)))

    def with_edits(self, edits: list[FileEdit], folder: str = "") -> "Event":
        inside = self._replace(folder=self.absolute(folder))
        placed = list(self.edits)
        for edit in edits:
            new_path = edit.new_path and inside.absolute(edit.new_path)
            placed.append(FileEdit(inside.absolute(edit.path), edit.rewrite, new_path))
        paths = dict.fromkeys(path for edit in placed for path in (edit.path, edit.new_path) if path)
        return self._replace(moment="edit", edits=tuple(placed), paths=tuple(paths))

    def _in_shell(self, arguments: Json) -> "Event":
        folders = [optional_text(arguments, key) for key in _FOLDER_KEYS]
        return self._replace(folder=self.absolute(next(filter(None, folders), "")))


class Answer(NamedTuple):
    """Text refuses an edit or a command, and at the stop sends the agent back. Elsewhere it is added."""

    text: str = ""
    key: str = ""  # names the conversation in a call of our server
    notice: str = ""  # for the user
    warning: str = ""  # for the model, with an edit or a command that goes ahead


class UnknownEvent(ValueError):
    """The input is not what the tool's documentation describes."""


def _files_read(command: str) -> list[str]:
    from playbind.base.diagnostics import PlaybindError
    from playbind.base.shell import files_read

    try:
        return files_read(command)[:_MOST_PATHS]
    except PlaybindError:  # the rules of what it read still come before an edit
        return []


def _patches_in(command: str) -> list[tuple[str, str]]:
    """Each patch that a shell command applies, after its folder, as in `cd web && apply_patch <<EOF`."""
    from playbind.base.command_line import program_name
    from playbind.base.shell import shell_commands

    texts = iter(command.split(PATCH_START)[1:])
    patches = []
    for step in shell_commands(command):
        if program_name(step.words[0]) in _PATCH_PROGRAMS:
            text = next(texts, "")
            quoted = [word for word in step.words if PATCH_START in word]
            patches.append((step.folder, "".join(quoted) or text))
    return patches


def field(given: Mapping[str, Any], *names: str, kind: type = str) -> Any:
    """The first of these fields that has a value of this kind."""
    for name in names:
        value = given.get(name)
        if isinstance(value, kind) and (value or kind is dict):
            return value
    raise UnknownEvent(f'it has no usable "{names[0]}"')


def optional_text(given: Any, *steps: str) -> str:
    """The value that these keys lead to, or nothing."""
    for step in steps:
        if not isinstance(given, dict):
            return ""
        given = given.get(step)
    return str(given or "")


def tool_input(given: Mapping[str, Any]) -> Json:
    arguments: Json = field(given, "tool_input", kind=dict)
    return arguments


def mappings(items: object) -> list[Json]:
    if not isinstance(items, list):
        return []
    return [item for item in items if isinstance(item, dict)]


def new_event(given: Json, text_limit: int) -> Event:
    """A prompt, with the fields that most tools share."""
    return Event(
        "prompt",
        field(given, "session_id", "sessionId", "conversation_id"),
        os.path.abspath(optional_text(given, "cwd")),  # noqa: PTH100
        optional_text(given, "agent_id"),
        text_limit=text_limit,
        call=optional_text(given, "tool_use_id"),
    )


def start_moment(given: Json) -> Moment:
    """A resumed session has its text only if its transcript is still there."""
    transcript = optional_text(given, "transcript_path")
    if given.get("source") == "resume" and os.path.isfile(transcript):  # noqa: PTH113 (never raises)
        return "resume"
    return "start"


def transcript_tail(path: str) -> bytes:
    try:
        with open(path, "rb") as file:  # noqa: PTH123 (pathlib is slow to import)
            file.seek(max(0, file.seek(0, os.SEEK_END) - _TRANSCRIPT_TAIL))
            return file.read()
    except (OSError, ValueError):
        return b""


def matcher(tools: Mapping[str, Action], *actions: Action) -> str:
    return "|".join(name for name, action in tools.items() if action in actions)


def specific_output(event_name: str, **fields: object) -> Json:
    return {"hookSpecificOutput": {"hookEventName": event_name, **fields}}


def common_answer(event_name: str, moment: Moment, answer: Answer) -> Json:
    """The form that most tools share."""
    if answer.text and moment == "stop":
        return {"decision": "block", "reason": answer.text}
    if answer.text and moment in ("edit", "command"):
        return specific_output(event_name, permissionDecision="deny", permissionDecisionReason=answer.text)
    return specific_output(event_name, additionalContext=answer.text or answer.warning)
