"""`getInstructions`, the one decision that an agent makes, and `findActivities`, which helps with it."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

from playbind.deliver import menu
from playbind.deliver.paths import read_paths
from playbind.deliver.playbook import Playbook
from playbind.deliver.ranking import ActivityIndex
from playbind.format.bundle import Route
from playbind.serve.mcp.tool import GUARD_PROPERTIES, McpCall, McpTool, ServerOptions, paths_property

_PURPOSE = (
    "Get this project's instructions for the work that you are about to do, complete in one call. Call it "
    "{when}. Follow what it returns; do not open the instruction files yourself. If a reply ends with "
    "`more:`, call again with exactly those arguments."
)
_PATHS = {
    "all": "The files that you will touch, from the project root, if you know them all. "
    "Rules for other files are then left out.",
    "on-demand": "The files that you will touch, from the project root. A folder stands for the files "
    "directly in it, and a glob for its matches. Rules for other files are left out.",
}
_MOMENTS = {
    "command": "A shell command that you are about to run.",
    "edit": "Text that you are about to add to those files.",
    "failure": "The error lines of a command that failed.",
}
_CHOICE = "What you are about to do: usually one, several if the work is all of them, or none if none fits."

# What `getInstructions` says in place of the descriptions.
_POINTER = f"They are too many to describe here. Call {menu.FIND_TOOL} first, and choose from its reply."
_FIND_PURPOSE = (
    "List this project's activities with their descriptions, those closest to a request first. "
    "Choose by the descriptions, not by the order, and then call getInstructions."
)
_FIND_SCHEMA = {
    "type": "object",
    "properties": {
        "request": {"type": "string", "description": "What you were asked to do, in a sentence or two."},
        "paths": paths_property("Files that you will touch, from the project root, if you know any."),
    },
    "required": ["request"],
}


def tools(playbook: Playbook, options: ServerOptions) -> list[McpTool]:
    routes = menu.offered(playbook.activities)
    listing = menu.listing(routes) or "(none: call with paths alone)"
    purpose = f"{_PURPOSE.format(when=options.when_to_call)}\n\nActivities:\n"
    if len(listing.encode()) <= (playbook.settings.router_limit or menu.DEFAULT_ROUTER_LIMIT):
        return [_instructions_tool(playbook, routes, purpose + listing)]
    return [_instructions_tool(playbook, routes, purpose + _POINTER), _find_tool(playbook)]


def _instructions_tool(playbook: Playbook, routes: Sequence[Route], description: str) -> McpTool:
    listed: dict[str, Any] = {"type": "string"}
    # Some clients reject an empty enum, and with it the whole server.
    if routes:
        listed["enum"] = [route.name for route in routes]
    # An `on_request` activity is in no list, but a person may tell the agent its name.
    unlisted = [route.name for route in playbook.activities if route.on_request]

    def schema(name: Mapping[str, Any]) -> dict[str, Any]:
        properties = {
            "activities": {"type": "array", "items": name, "description": _CHOICE},
            "paths": paths_property(_PATHS[playbook.settings.scoped_rules]),
            **{moment: {"type": "string", "description": meaning} for moment, meaning in _MOMENTS.items()},
            **GUARD_PROPERTIES,
        }
        return {"type": "object", "properties": properties}

    return McpTool(
        name="getInstructions",
        description=description,
        schema=schema(listed),
        accepts=schema({"if": {"enum": unlisted}, "else": listed}) if unlisted else None,
        run=_run,
        read_only=True,
    )


def _run(call: McpCall) -> str:
    names = call.arguments.get("activities", ())
    moment = {name: call.arguments.get(name) for name in _MOMENTS}
    selection = call.playbook.select(names, call.paths, tool=call.tool, remote=call.options.remote, **moment)
    return call.deliver(selection, kind="activity", names=names)


def _find_tool(playbook: Playbook) -> McpTool:
    @cache  # made at the first search, so that neither the server's start nor a rebuild waits for it
    def index() -> ActivityIndex:
        return ActivityIndex(playbook.activities)

    def run(call: McpCall) -> str:
        paths = read_paths(playbook.root, call.paths, on_demand=True, remote=call.options.remote)
        matches = index().search(call.arguments["request"], paths)
        return menu.search_reply([match.route for match in matches], index().routes, call.reply_limit)

    return McpTool(
        name=menu.FIND_TOOL, description=_FIND_PURPOSE, schema=_FIND_SCHEMA, run=run, read_only=True
    )
