"""One adapter for each agent tool: its instruction files, its settings, its MCP limits and its hooks.

To add a tool, write `NAME.py` here with a `TOOL`, and add the name to `AGENT_TOOLS`. No other module names
a tool. A hook runs at each of an agent's calls, so an adapter imports only light modules.
"""

from functools import cache
from importlib import import_module

from playbind.base.vocabulary import AGENT_TOOLS
from playbind.tools.adapter import SHARED_FILE, Tool
from playbind.tools.events import Json

# `export` takes this name for the files that many tools read.
SHARED_NAME = "agents"
EXPORT_NAMES = tuple(sorted((SHARED_NAME, *AGENT_TOOLS)))


@cache
def load_tool(name: str) -> Tool:
    tool: Tool = import_module(f"{__name__}.{name}").TOOL
    return tool


@cache
def all_tools() -> tuple[Tool, ...]:
    """Sorted by name."""
    return tuple(load_tool(name) for name in sorted(AGENT_TOOLS))


def calling_tool(name: str, given: Json) -> Tool:
    """The tool that sent an event. Some tools also run the hooks that they find in the settings of others."""
    tool = load_tool(name)
    if tool.other_caller:
        return load_tool(tool.other_caller(given) or name)
    return tool


def shared_tool() -> Tool:
    """The tool for which the shared files are written."""
    return next(tool for tool in all_tools() if tool.entry_file == SHARED_FILE)
