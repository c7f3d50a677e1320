"""What an MCP tool is to playbind, without the SDK, and how the arguments of a call are checked."""

import json
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import Any, cast

from jsonschema import Draft202012Validator, ValidationError
from referencing import Registry

from playbind.base.diagnostics import PlaybindError, nearest
from playbind.base.store import Store
from playbind.deliver.guard import Guard
from playbind.deliver.paths import also_from_here
from playbind.deliver.playbook import Playbook
from playbind.deliver.replies import DEFAULT_REPLY_LIMIT, Request
from playbind.deliver.select import Passage, Selection
from playbind.tools import load_tool
from playbind.tools.loading import ToolFiles

_MAX_PATHS = 1000
# One client cuts a tool's description here but keeps a parameter's, which another drops.
_SHORTEST_CUT = 4000

# The properties of any tool that answers with `McpCall.deliver`.
GUARD_PROPERTIES: Mapping[str, Any] = {
    "conversation": {"type": "string", "description": "The handle from an earlier reply to you, if any."},
    "context_was_reset": {
        "type": "boolean",
        "description": "True only if instructions that you were sent are gone from your context, or cut.",
    },
    "cursor": {"type": "string", "description": "From the `more:` line of the last reply."},
}


def paths_property(description: str) -> dict[str, Any]:
    return {"type": "array", "items": {"type": "string"}, "maxItems": _MAX_PATHS, "description": description}


@dataclass(frozen=True, kw_only=True)
class ServerOptions:
    """How the server was started."""

    allow_code: bool = False  # commands and code that the project names may be run
    reply_limit: int | None = None  # wins over the project's setting and the client's own limit
    # Read once, because a checkout may delete the folder while the server runs.
    folder: Path = field(default_factory=lambda: Path.cwd().resolve())
    remote: bool = False  # the agent's files may not be on this machine
    has_exports: bool = False  # the project writes its rules into agent tools' own files
    began: int = field(default_factory=time.time_ns)

    @property
    def when_to_call(self) -> str:
        when = "before you start, with the paths that you will touch and any activity that fits"
        if self.has_exports:
            return f"{when}, unless your context already has the project's instructions for those"
        return f"{when}, and again when either changes"


@dataclass(frozen=True, kw_only=True)
class McpCall:
    arguments: Mapping[str, Any]  # valid by the tool's schema, without `client_key` and optional nulls
    playbook: Playbook  # one complete build, with every bundle in memory
    guard: Guard
    options: ServerOptions = field(default_factory=ServerOptions)
    client_key: str | None = None
    reply_limit: int = DEFAULT_REPLY_LIMIT
    tool: str | None = None  # the client, as `agent_tools` names it

    @property
    def store(self) -> Store:
        return self.guard.store

    @property
    def paths(self) -> list[str]:
        """The `paths` argument, as `playbind get` would read it in the server's folder."""
        return also_from_here(self.playbook.root, self.arguments.get("paths", ()), self.options.folder)

    def deliver(self, selection: Selection, *, kind: str, names: Sequence[str], trailer: str = "") -> str:
        """One page of `selection`, through the guard. `trailer` ends the last page, even of a repeat."""
        request = Request(
            arguments=self.arguments,
            selection=selection,
            trailer=trailer,
            kind=kind,
            names=names,
            limit=self.reply_limit,
            client_key=self.client_key,
            issue_handles=True,
            offered=self.playbook.offered,
            loaded=lambda: replace(selection, passages=tuple(self._loaded(selection))),
        )
        return self.guard.deliver(request, self.playbook.manifest.settings).text

    def _loaded(self, selection: Selection) -> Iterator[Passage]:
        """What the tool's own files gave it when it started. Where hooks run, they know better."""
        if not self.tool or not self.options.has_exports or (self.client_key or "").startswith("hook "):
            return
        options = self.options
        files = ToolFiles(
            load_tool(self.tool), self.playbook.root, str(options.folder), options.began
        ).at_start()
        for passage in selection.passages:
            if any(file.held_part(passage) == passage for file in files):
                yield passage


@dataclass(frozen=True, kw_only=True)
class McpTool:
    """Clients cache prompts by these words: keep them free of counts, hashes and dates."""

    name: str
    description: str
    # Of type "object". Leave `additionalProperties` out: the server itself refuses unknown arguments,
    # whereas a client that checked them would also refuse the `client_key` that a hook adds.
    schema: Mapping[str, Any]
    # Runs in a worker thread, so it may be slow. A PlaybindError reaches the agent as a tool error.
    run: Callable[[McpCall], str]
    # What the arguments are checked by, where that allows more than a model is shown.
    accepts: Mapping[str, Any] | None = None
    read_only: bool = False  # a client may call it without asking its user

    @property
    def shown_schema(self) -> dict[str, Any]:
        """A list of choices that a client may cut from the description is repeated on the first argument."""
        choices = self.description.partition("\n- ")[2]
        if not choices or len(self.description.encode("utf-16-le")) // 2 <= _SHORTEST_CUT:
            return dict(self.schema)
        name, first = next(iter(self.schema["properties"].items()))
        first = first | {"description": f"{first.get('description', 'One of these:')}\n- {choices}"}
        return {**self.schema, "properties": self.schema["properties"] | {name: first}}


_MOST_PROBLEMS = 5
_MOST_CHOICES = 30
_LONGEST_QUOTE = 100


def checked_arguments(tool: McpTool, given: Mapping[str, Any]) -> dict[str, Any]:
    """Some models must fill in every argument, and give null for those that they mean to leave out."""
    known, required = list(tool.schema.get("properties", ())), tool.schema.get("required", ())
    arguments = {key: value for key, value in given.items() if value is not None or key in required}
    for key in set(known).intersection(arguments):
        arguments[key] = _from_text(arguments[key], tool.schema["properties"][key])
    # With an empty registry, no reference in a schema is ever fetched.
    errors = Draft202012Validator(tool.accepts or tool.schema, registry=Registry()).iter_errors(arguments)
    unknown = [key for key in arguments if key not in known][:_MOST_PROBLEMS]
    problems = [f"there is no argument {_quote(key)}{_hint(key, known)}" for key in unknown]
    problems += map(_explain, islice(errors, _MOST_PROBLEMS))
    if problems:
        takes = ", ".join(name if name in required else f"{name} (optional)" for name in known)
        raise PlaybindError(
            "bad-arguments", "; ".join(problems), f"{tool.name} takes {takes or 'no arguments'}"
        )
    return arguments


def _from_text(value: object, schema: Mapping[str, Any]) -> object:
    """Some clients send a list, or any other value, as JSON text. Text stays text wherever it may be text."""
    wanted = {"array": list, "object": dict, "boolean": bool, "integer": int}.get(str(schema.get("type")))
    if wanted and isinstance(value, str):
        with suppress(ValueError, RecursionError):
            parsed = json.loads(value)
            if type(parsed) is wanted:
                return parsed
    return value


def _explain(error: ValidationError) -> str:
    where = error.json_path.removeprefix("$").removeprefix(".")
    if error.validator == "enum":
        choices = cast(list[str], error.validator_value)
        hint = _hint(str(error.instance), choices)
        return f"{where}: {_quote(error.instance)} is unknown{hint}. Choose from: {_some(choices)}"
    if error.validator == "maxItems":
        return f"{where}: at most {error.validator_value:,} are allowed"
    message = error.message.replace(repr(error.instance), _quote(error.instance), 1)
    if isinstance(error.schema, dict) and "enum" in error.schema.get("items", ()):
        message += f". Give a list of one or more of: {_some(error.schema['items']['enum'])}"
    return f"{where}: {message}".removeprefix(": ")


def _some(choices: list[str]) -> str:
    text = ", ".join(choices[:_MOST_CHOICES])
    if len(choices) > _MOST_CHOICES:
        text += f" and {len(choices) - _MOST_CHOICES:,} more"
    return text


def _hint(word: str, choices: list[str]) -> str:
    near = nearest(word[:_LONGEST_QUOTE].lower(), choices)
    return f' (did you mean "{near}"?)' if near else ""


def _quote(value: object) -> str:
    text = json.dumps(value, ensure_ascii=False)
    if len(text) > _LONGEST_QUOTE:
        return f"{text[:_LONGEST_QUOTE]}…"
    return text
