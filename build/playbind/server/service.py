"""What the server does, apart from any protocol. It is safe in any thread, and may block."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from playbind.diagnostics import PlaybindError
from playbind.render.menu import FIND_TOOL
from playbind.runtime.guard import Guard
from playbind.runtime.live import Build, LivePlaybook
from playbind.runtime.playbook import Playbook
from playbind.server import instructions_tool, task_tools, workflow_tools
from playbind.server.clients import Client
from playbind.server.tool import McpCall, McpTool, ServerOptions, checked_arguments
from playbind.store import Store
from playbind.tools.events import KEY_ARGUMENT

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
        return self._offer_from(self.live.latest())[1]

    def offers(self, name: str) -> bool:
        """By the last build that was seen, so it never blocks."""
        return name in self._offer[1]

    def call(self, name: str, arguments: Mapping[str, Any], client: Client) -> str:
        """Arguments are checked against the latest build, whichever list of tools the client has kept."""
        build, tools = self._offer_from(self.live.latest(routes_only=name == FIND_TOOL))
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
