"""The fixed words and limits of the formats."""

from typing import Final, Literal, get_args

GENERATOR: Final = "playbind"
FORMAT: Final = 1
PLAYBOOK_FILE: Final = "playbook.json"
ALWAYS_FILE: Final = "always.json"
TOKEN_VARIABLE: Final = "PLAYBIND_TOKEN"

EntryKind = Literal["activity", "task", "workflow"]
Kind = Literal["rule", "product", "architecture", "tool", "memory", "note", "activity", "task", "workflow"]
Layer = Literal["system", "repo", "task", "user"]
ScopedRules = Literal["all", "on-demand"]
BlockType = Literal["paragraph", "list", "code", "table", "quote", "html", "rule", "definition"]

KINDS: Final[tuple[Kind, ...]] = get_args(Kind)
LAYERS: Final[tuple[Layer, ...]] = get_args(Layer)
DEFAULT_KIND: Final[Kind] = "rule"
DEFAULT_LAYER: Final[Layer] = "repo"

# Each kind of entry point, with its folder in dist/, which is also its key in the playbook.
ENTRY_FOLDERS: Final[dict[str, str]] = {"activity": "activities", "task": "tasks", "workflow": "workflows"}

# The agent tools. Each has an adapter of the same name in `playbind.tools`.
AGENT_TOOLS: Final = ("claude", "codex", "gemini", "copilot", "cursor", "opencode")
# Where a scope keeps its documents, inside its own folder.
SCOPE_FOLDER: Final = ".instructions"
# What stands before the colon in the ids of a person's own documents.
PERSONAL: Final = "me"

MARKDOWN_SUFFIXES: Final = (".md", ".markdown")
NAME_PATTERN: Final = r"^[a-z0-9]+(-[a-z0-9]+)*$"
MAX_NAME_LENGTH: Final = 64

MAX_FILE_BYTES: Final = 5 * 1024 * 1024
MAX_FRONT_MATTER_BYTES: Final = 256 * 1024
MAX_NESTING: Final = 100
MAX_GLOB_EXPANSIONS: Final = 1000

# The triggers of `send_when`.
MOMENTS = ("command", "edit", "failure")
# A bundle gives a document with `send_when` this glob if it has none. A reader that knows only `always` and
# `applies_to` then sends it for any file.
EVERY_FILE = "**"
