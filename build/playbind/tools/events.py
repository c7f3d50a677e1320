"""An agent tool's hook events and our answers, in terms that are the same for every tool."""

import os
import posixpath
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Literal, NamedTuple

Json = dict[str, Any]

Moment = Literal[
    "start",  # a context begins, empty or with a summary
    "forget",  # a context is about to lose its text
    "resume",  # a session goes on from its transcript, with its text
    "prompt",  # a turn begins in a context that keeps its text
    "request",  # the model is about to be sent all that has happened so far
    "call",  # the model calls a tool of our server
    "read",  # a tool has run, and may have read files
    "edit",  # a tool is about to change files
    "stop",  # the agent is about to end its turn
]

# A hook adds this to a call of our server, to name the conversation.
KEY_ARGUMENT = "client_key"

_PATCH_LINE = r"(?m)^[ \t]*\*\*\* (?:(?:Add|Update|Delete) File|Move to): *(.+?)[ \t\r]*$"
_READERS = {"bat", "cat", "get-content", "grep", "head", "less", "nl", "rg", "sed", "tail", "type"}
_MOST_WORDS = 200


class Event(NamedTuple):
    moment: Moment
    session: str
    agent: str | None = ""  # "" for the main one; None if it is the one that made the last request
    paths: tuple[str, ...] = ()  # absolute, or from the event's `cwd`
    text_limit: int = 0  # the bytes of text that an answer can bring the model
    call: str = ""  # the id of the tool call
    # Given an earlier call's id: whether the model made this one before it saw that one's result.
    in_same_batch: Callable[[str], bool] | None = None
    summary: str | None = None  # with a request: the summary of the last compaction, where no event tells
    reads_entry_file: bool = True
    loads_rule_files: bool = False  # the tool adds its own rules for these paths
    started_in: str = ""  # for a tool that has read the entry files from the root down to this folder


class Answer(NamedTuple):
    """Text at an edit refuses it, and at the stop sends the agent back. Elsewhere it is added."""

    text: str = ""
    key: str = ""  # names the conversation in a call of our server
    notice: str = ""  # for the user


class UnknownEvent(ValueError):
    """The input is not what the tool's documentation describes."""


def field(event: Mapping[str, Any], *names: str, kind: type = str) -> Any:
    """The first of these fields that has a value of this kind."""
    for name in names:
        value = event.get(name)
        if isinstance(value, kind) and (value or kind is dict):
            return value
    raise UnknownEvent(f'it has no usable "{names[0]}"')


def optional_text(event: Mapping[str, Any], name: str) -> str:
    return str(event.get(name) or "")


def tool_input(event: Mapping[str, Any]) -> Json:
    arguments: Json = field(event, "tool_input", kind=dict)
    return arguments


def start_moment(event: Mapping[str, Any]) -> Moment:
    """A resumed session has its text only if its transcript is still there."""
    transcript = optional_text(event, "transcript_path")
    if event.get("source") == "resume" and os.path.isfile(transcript):  # noqa: PTH113 (never raises)
        return "resume"
    return "start"


def patched_files(patch: str) -> tuple[str, ...]:
    """The files of a patch in OpenAI's format, with both names of one that is moved.

    It may be part of a shell command, as in `cd web && apply_patch <<EOF`.
    """
    folder = ""
    for program, *arguments in _commands(patch.partition("*** Begin Patch")[0]):
        if program == "cd" and arguments:
            folder = posixpath.join(folder, arguments[-1])
    return tuple(posixpath.join(folder, path) for path in re.findall(_PATCH_LINE, patch))


def files_shown(command: str) -> tuple[str, ...]:
    """The words that may name files, in the parts of a shell command that only print them."""
    paths: list[str] = []
    for program, *words in _commands(command):
        writes = any(">" in word or (program == "sed" and word.startswith("-i")) for word in words)
        if program.lower() in _READERS and not writes:
            paths += [word for word in words if not word.startswith("-")]
    return tuple(paths[:_MOST_WORDS])


def _commands(line: str) -> Iterator[list[str]]:
    """Roughly, the words of each command in a line for a shell."""
    for part in re.split(r"[;&|\n]", re.sub(r"2>\S+", "", line)):
        words = re.findall(r"""'([^']*)'|"([^"]*)"|(\S+)""", part)
        if words:
            yield ["".join(word) for word in words]


def specific_output(event_name: str, **fields: object) -> Json:
    return {"hookSpecificOutput": {"hookEventName": event_name, **fields}}


def common_answer(event_name: str, moment: Moment, text: str) -> Json:
    """The form that most tools share."""
    if moment == "stop":
        return {"decision": "block", "reason": text}
    if moment == "edit":
        return specific_output(event_name, permissionDecision="deny", permissionDecisionReason=text)
    return specific_output(event_name, additionalContext=text)
