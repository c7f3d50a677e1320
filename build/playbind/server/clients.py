"""Who made an MCP call: its agent tool, its conversation, and how much of a reply it keeps."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from playbind.runtime.replies import DEFAULT_REPLY_LIMIT
from playbind.tools import all_tools
from playbind.tools.events import KEY_ARGUMENT

# A client ignores the keys of others, so all get the same list of tools.
TOOL_META = {key: value for tool in all_tools() for key, value in tool.tool_meta.items()}


@dataclass(frozen=True)
class Client:
    name: str = ""
    meta: Mapping[str, Any] = field(default_factory=dict)

    @property
    def tool(self) -> str | None:
        """Its name in `agent_tools`. Only the start counts, since one editor's name may hold another's."""
        name = self.name.lower()
        for tool in all_tools():
            if name == tool.name or name.startswith(tuple(tool.reply_limits)):
                return tool.name
        return None

    def key(self, arguments: Mapping[str, Any]) -> str | None:
        """A hook's key comes before the client's own, so that hooks and calls share one record."""
        keys = [("hook", arguments.get(KEY_ARGUMENT))]
        for tool in all_tools():
            if tool.conversation_meta:
                keys.append(("window", self.meta.get(tool.conversation_meta)))
        for source, key in keys:
            if isinstance(key, str) and key.strip():
                return f"{source} {key}"
        return None

    def reply_limit(self, setting: int | None) -> int:
        """The setting serves all of a project's agents, so it never lifts a client's own limit."""
        for tool in all_tools():
            for start, limit in tool.reply_limits.items():
                if limit and self.name.lower().startswith(start):
                    return min(limit, setting or limit)
        return setting or DEFAULT_REPLY_LIMIT
