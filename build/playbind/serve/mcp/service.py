"""What the server does, apart from any protocol. It is safe in any thread."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from playbind.base.diagnostics import PlaybindError
from playbind.base.store import Store
from playbind.deliver.guard import Guard
from playbind.deliver.live import Build, LivePlaybook
from playbind.deliver.menu import FIND_TOOL
from playbind.deliver.playbook import Playbook
from playbind.deliver.replies import DEFAULT_REPLY_LIMIT
from playbind.serve.mcp import instructions_tool, task_tools, workflow_tools
from playbind.serve.mcp.tool import McpCall, McpTool, ServerOptions, checked_arguments
from playbind.tools import all_tools
from playbind.tools.adapter import Tool
from playbind.tools.events import KEY_ARGUMENT

# A client ignores the keys of others, so all get the same list of tools.
TOOL_META = {key: value for tool in all_tools() for key, value in tool.tool_meta.items()}


@dataclass(frozen=True)
class Client:
    name: str = ""
    meta: Mapping[str, Any] = field(default_factory=dict)

    def identify(self) -> tuple[Tool | None, int | None]:
        """Its agent tool, and the most bytes that it takes in a reply."""
        for tool in all_tools():
            # Over HTTP, a client of the older revision gives no name, but may still give its own key.
            is_nameless = not self.name and tool.conversation_meta in self.meta
            for start, limit in tool.reply_limits.items():
                # Only the start counts, since one editor's name may hold another's.
                if is_nameless or self.name.lower().startswith(start):
                    return tool, limit
            if self.name.lower() == tool.name:
                return tool, None
        return None, None

    @property
    def tool(self) -> str | None:
        """Its name in `agent_tools`."""
        tool, _ = self.identify()
        return tool.name if tool else None

    def key(self, arguments: Mapping[str, Any]) -> str | None:
        """A hook's key comes before the client's own, so that hooks and calls share one record."""
        keys = [("hook", arguments.get(KEY_ARGUMENT))]
        keys += [
            ("window", self.meta.get(tool.conversation_meta))
            for tool in all_tools()
            if tool.conversation_meta
        ]
        for source, key in keys:
            if isinstance(key, str) and key.strip():
                return f"{source} {key}"
        return None

    def reply_limit(self, setting: int | None) -> int:
        """The setting serves all of a project's agents, so it never lifts a client's own limit."""
        return min(filter(None, [self.identify()[1], setting]), default=DEFAULT_REPLY_LIMIT)


ToolSource = Callable[[Playbook, ServerOptions], list[McpTool]]

_TOOL_SOURCES = (instructions_tool.tools, task_tools.tools, workflow_tools.tools)


class Service:
    def __init__(
        self,
        live: LivePlaybook,
        store: Store,
        options: ServerOptions,
        sources: Sequence[ToolSource] = _TOOL_SOURCES,
    ) -> None:
        store.scope(live.current().playbook.manifest.settings.project)
        self.live = live
        self.guard = Guard(store)
        self.options = options
        self._sources = sources
        self._offer = self._offer_for(live.current())

    def tools(self) -> Mapping[str, McpTool]:
        return self._offer_from(self.live.current())[1]

    def offers(self, name: str) -> bool:
        """By the last build that was seen, so it never blocks."""
        return name in self._offer[1]

    def call(self, name: str, arguments: Mapping[str, Any], client: Client) -> str:
        """Arguments are checked against the latest build, whichever list of tools the client has kept."""
        build, tools = self._offer_from(self.live.current(routes_only=name == FIND_TOOL))
        if name not in tools:
            raise PlaybindError(
                "unknown-tool", f'no tool is called "{name}"', f"the tools are: {', '.join(tools)}"
            )
        # An agent is told to pass its handle in later calls, so a tool that has no use for it lets it by.
        unused = {KEY_ARGUMENT, "conversation"}.difference(tools[name].schema.get("properties", ()))
        given = {key: value for key, value in arguments.items() if key not in unused}
        call = McpCall(
            arguments=checked_arguments(tools[name], given),
            playbook=build.playbook,
            guard=self.guard,
            options=self.options,
            client_key=client.key(arguments),
            tool=client.tool,
            reply_limit=self.options.reply_limit
            or client.reply_limit(build.playbook.manifest.settings.reply_limit),
        )
        return tools[name].run(call)

    def _offer_from(self, build: Build) -> tuple[Build, dict[str, McpTool]]:
        offer = self._offer
        if offer[0] is not build:
            offer = self._offer = self._offer_for(build)
        return offer

    def _offer_for(self, build: Build) -> tuple[Build, dict[str, McpTool]]:
        tools = (tool for source in self._sources for tool in source(build.playbook, self.options))
        return build, {tool.name: tool for tool in tools}
