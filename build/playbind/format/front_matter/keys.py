"""The table of playbind's front matter keys.

Parsing, the JSON Schema, spelling advice, the editor and the table in docs/front-matter.md all follow from
`KEYS`. A new key is one entry there and, if no type fits it, one `ValueType` with its reader.
"""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

from playbind.base.vocabulary import (
    AGENT_TOOLS,
    DEFAULT_KIND,
    DEFAULT_LAYER,
    ENTRY_FOLDERS,
    KINDS,
    LAYERS,
    MOMENTS,
)
from playbind.format.front_matter import enforce, values
from playbind.format.front_matter.data import canonical


class ValueType(NamedTuple):
    label: str  # for the manual
    read: values.Reader
    schema: Mapping[str, Any]  # of the value that `read` returns
    choices: tuple[str, ...] = ()  # for the editor
    may_hold_hash: bool = False  # if so, " #word" is more likely a part of the value than a comment


def _array(entry: Mapping[str, Any]) -> dict[str, Any]:
    return {"type": "array", "items": entry}


def _one_of(choices: tuple[str, ...], default: str) -> ValueType:
    label = f"One of {', '.join(choices)}. The default is {default}"
    return ValueType(label, values.one_of(choices), {"enum": list(choices), "default": default}, choices)


def _whole_number(least: int, example: int) -> ValueType:
    return ValueType("Number", values.whole_number(least, example), {"type": "integer", "minimum": least})


_STRING = {"type": "string"}
_STRINGS = _array(_STRING)
_PATH_WITH_REASON = {
    "type": "object",
    "properties": {"path": _STRING, "why": _STRING},
    "required": ["path"],
    "additionalProperties": False,
}
_GUARDED_PATH = {"anyOf": [_STRING, _PATH_WITH_REASON]}

TEXT = ValueType("Text", values.text, _STRING)
WORD = ValueType("Text", values.word, _STRING)
BOOLEAN = ValueType("True or false", values.boolean, {"type": "boolean"}, ("true", "false"))
SECONDS = ValueType("Seconds", values.seconds(600, 999_999_999), {"type": "number", "exclusiveMinimum": 0})
DATE = ValueType("Date", values.iso_date, _STRING | {"pattern": "^[0-9]{4}-[0-9]{2}-[0-9]{2}$"})
MAPPING = ValueType("Mapping", values.mapping, {"type": "object"})
PACKAGE_ID = ValueType("Id", values.package_document, _STRING)
NAMES = ValueType("List", values.list_of(values.name), _STRINGS)
GLOBS = ValueType("List", values.list_of(values.glob), _STRINGS)
REFERENCES = ValueType("List", values.list_of(values.reference), _STRINGS, may_hold_hash=True)
SENTENCES = ValueType("List of texts", values.each(values.text), _STRINGS, may_hold_hash=True)
COMMANDS = ValueType("List of texts", values.each(values.command), _STRINGS, may_hold_hash=True)
PATHS = ValueType("List", values.list_of(values.guarded_path), _array(_GUARDED_PATH))
TOOL_NAMES = ValueType(
    f"List of {', '.join(AGENT_TOOLS)}",
    values.list_of(values.one_of(AGENT_TOOLS)),
    _array({"enum": list(AGENT_TOOLS)}),
    AGENT_TOOLS,
)
TRIGGERS = ValueType(
    f"Mapping of {', '.join(MOMENTS)}",
    enforce.triggers,
    {"type": "object", "properties": dict.fromkeys(MOMENTS, _STRINGS)},
)
CHECKS = ValueType("A check, or a list of them", enforce.checks, enforce.checks_schema())

ALL = KINDS
ENTRY = tuple(ENTRY_FOLDERS)
NON_ENTRY = tuple(kind for kind in KINDS if kind not in ENTRY)
ACTIVITY = ("activity",)
TASK = ("task",)
WORKFLOW = ("workflow",)


class Key(NamedTuple):
    type: ValueType
    kinds: tuple[str, ...]
    help: str
    # Every key is in a bundle's `front_matter`. Some are also a field of the document, or of its route in
    # playbook.json.
    field_of: Literal["document", "route", None] = None
    # It says who gets the document, or when. A document that `replaces` another inherits such keys.
    audience: bool = False
    # It belongs to the Agent Skills format, so on another kind it is a label that can do no harm.
    of_skills: bool = False


KEYS: dict[str, Key] = {
    "kind": Key(_one_of(KINDS, DEFAULT_KIND), ALL, "What this document is."),
    "description": Key(
        TEXT, ALL, "When to use it. An activity or a workflow needs one, since the agent chooses by it."
    ),
    "requires": Key(
        REFERENCES, ALL, "Documents that come with it: ids, relative paths, globs over ids, or `id#section`."
    ),
    "always": Key(BOOLEAN, NON_ENTRY, "Send it, and what it requires, for any kind of work.", audience=True),
    "applies_to": Key(
        GLOBS,
        NON_ENTRY + ACTIVITY,
        "Globs of the paths that it is for. On an activity they only help an agent to choose.",
        field_of="route",
        audience=True,
    ),
    "send_when": Key(
        TRIGGERS,
        NON_ENTRY,
        "Send it only when the agent runs such a command, adds such text, or meets such a failure.",
        audience=True,
    ),
    "enforce": Key(CHECKS, NON_ENTRY, "Checks by which code tells whether the rule is followed."),
    "required_by": Key(
        REFERENCES,
        NON_ENTRY,
        "Activities that get it after their own requirements: names, or globs over them.",
        audience=True,
    ),
    "agent_tools": Key(
        TOOL_NAMES,
        NON_ENTRY,
        "The only tools that get it. A client that does not say which tool it is gets everything.",
        field_of="document",
        audience=True,
    ),
    "layer": Key(
        _one_of(LAYERS, DEFAULT_LAYER), ALL, "Whose word it is. The earlier layer wins.", audience=True
    ),
    "reviewed": Key(DATE, ALL, "The day when someone last confirmed it, such as `2026-03-09`."),
    "replaces": Key(
        PACKAGE_ID, ALL, "The package's document whose place it takes, such as `company:rules/testing`."
    ),
    "domain": Key(WORD, NON_ENTRY, "The area that it belongs to, such as `backend`."),
    "domains": Key(NAMES, ENTRY, "The areas that it may reach. To reach any other is an error."),
    "name": Key(WORD, ENTRY, "What agents call it. The default is its file's name.", of_skills=True),
    "budget": Key(_whole_number(1, 6000), ENTRY, "The most tokens, by estimate, that its bundle may hold."),
    "on_request": Key(
        BOOLEAN,
        ACTIVITY,
        "Only a person starts it. It is in no list that a model chooses from.",
        field_of="route",
        audience=True,
    ),
    "disable-model-invocation": Key(BOOLEAN, ACTIVITY, "The same as `on_request`.", of_skills=True),
    "choose_for": Key(
        SENTENCES, ACTIVITY, "Example requests that it suits. Agents never get them.", field_of="route"
    ),
    "not_for": Key(SENTENCES, ACTIVITY, "Example requests that it does not suit.", field_of="route"),
    "skill_files": Key(
        WORD, ACTIVITY, "The folder of the skill's own files, from this document's folder, such as `.ship`."
    ),
    "written_for": Key(
        TOOL_NAMES, ALL, "The tools whose own keys and placeholders, such as `$ARGUMENTS`, it uses."
    ),
    "imported_from": Key(MAPPING, ALL, "The files that it was made from. `playbind import` writes this."),
    "activities": Key(NAMES, TASK, "The activities whose instructions the task includes."),
    "writable": Key(PATHS, TASK, "Globs of what the task may change."),
    "read_only": Key(PATHS, TASK, "Globs of what the task must not change. This wins over `writable`."),
    "checks": Key(COMMANDS, TASK, "Commands that must pass before the task is done."),
    "retries": Key(_whole_number(0, 2), TASK, "Failed verifications allowed before one blocks the task."),
    "check_timeout": Key(SECONDS, TASK, "How long each of the task's checks may take."),
    "input": Key(MAPPING, WORKFLOW, "A JSON Schema of the workflow's input."),
    "steps": Key(MAPPING, WORKFLOW, "The workflow's steps, by name. It starts at the first."),
}


_NAMES = {canonical(name): name for name in KEYS}
_FIELDS = [(name, key.field_of) for name, key in KEYS.items() if key.field_of]


def key_name(typed: str) -> str | None:
    """The key's spelling in `KEYS`, or None if it is not one of playbind's."""
    return _NAMES.get(canonical(typed))


def bundle_fields(front_matter: Mapping[str, Any], holder: Literal["document", "route"]) -> dict[str, Any]:
    """The keys that are also fields of `holder`."""
    return {name: front_matter[name] for name, held in _FIELDS if held == holder and front_matter.get(name)}


def front_matter_schema() -> dict[str, Any]:
    """The JSON Schema of front matter as a bundle holds it."""
    properties = {name: {**key.type.schema, "description": key.help} for name, key in KEYS.items()}
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "Front matter",
        "description": "A document's keys, in their normal spelling. Other keys are kept as typed.",
        "type": "object",
        "properties": properties,
    }


def one_slip_apart(typed: str, known: str) -> bool:
    """Whether one letter added, dropped or changed, or two swapped, turns one into the other."""
    if abs(len(typed) - len(known)) > 1 or typed == known:
        return False
    while typed and typed[:1] == known[:1]:
        typed, known = typed[1:], known[1:]
    swapped = typed[1::-1] + typed[2:]
    return typed[1:] in (known, known[1:]) or known[1:] == typed or swapped == known
