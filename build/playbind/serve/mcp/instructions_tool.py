"""`getInstructions`, the one decision that an agent makes, and `findActivities`, which helps with it."""

from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING, Any

from playbind.deliver import menu
from playbind.deliver.paths import read_paths
from playbind.deliver.playbook import Playbook
from playbind.format.bundle import Route
from playbind.serve.mcp.tool import GUARD_PROPERTIES, McpCall, McpTool, ServerOptions, paths_property

if TYPE_CHECKING:
    from playbind.deliver.ranking import ActivityIndex

_PURPOSE = (
    "Get this project's instructions for the work that you are about to do, complete in one call. Call it "
    "before you start, with the paths that you will touch and any activity that fits, and again when either "
    "changes. Follow what it returns; do not open the instruction files yourself. If a reply ends with "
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
# One client cuts a tool's description here but keeps a parameter's, which another drops.
_SHORTEST_CUT = 4000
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
    listing = menu.listing(routes)
    if len(listing.encode()) <= (playbook.manifest.settings.router_limit or menu.DEFAULT_ROUTER_LIMIT):
        return [_instructions_tool(playbook, routes, listing or "(none: call with paths alone)")]
    return [_instructions_tool(playbook, routes, _POINTER), _find_tool(playbook)]


def _instructions_tool(playbook: Playbook, routes: Sequence[Route], listing: str) -> McpTool:
    description = f"{_PURPOSE}\n\nActivities:\n{listing}"
    paths = _PATHS[playbook.settings.scoped_rules]
    schema_if_cut = None
    if len(description.encode("utf-16-le")) // 2 > _SHORTEST_CUT:
        schema_if_cut = _schema(routes, f"{_CHOICE}\n{listing}", paths)
    # An `on_request` activity is in no list, but a person may tell the agent its name.
    unlisted = [route for route in playbook.activities if route.on_request]
    return McpTool(
        name="getInstructions",
        description=description,
        schema=_schema(routes, _CHOICE, paths),
        schema_if_cut=schema_if_cut,
        accepts=_schema(routes, _CHOICE, paths, unlisted),
        run=_run,
        read_only=True,
    )


def _schema(
    routes: Sequence[Route], choice: str, paths: str, unlisted: Sequence[Route] = ()
) -> dict[str, Any]:
    name: dict[str, Any] = {"type": "string"}
    # Some clients reject an empty enum, and with it the whole server.
    if routes:
        name["enum"] = [route.name for route in routes]
    if unlisted:
        name = {"if": {"enum": [route.name for route in unlisted]}, "else": name}
    properties = {
        "activities": {"type": "array", "items": name, "description": choice},
        "paths": paths_property(paths),
        **{name: {"type": "string", "description": meaning} for name, meaning in _MOMENTS.items()},
        **GUARD_PROPERTIES,
    }
    return {"type": "object", "properties": properties}


def _run(call: McpCall) -> str:
    names = call.arguments.get("activities", ())
    moment = {name: call.arguments.get(name) for name in _MOMENTS}
    selection = call.playbook.select(names, call.paths, tool=call.tool, remote=call.options.remote, **moment)
    return call.deliver(selection, kind="activity", names=names)


def _find_tool(playbook: Playbook) -> McpTool:
    @cache  # made at the first search, so that neither the server's start nor a rebuild waits for it
    def index() -> "ActivityIndex":
        from playbind.deliver.ranking import ActivityIndex

        return ActivityIndex(playbook.activities)

    def run(call: McpCall) -> str:
        paths = read_paths(playbook.root, call.paths, on_demand=True, remote=call.options.remote)
        matches = index().search(call.arguments["request"], paths)
        return menu.search_reply([match.route for match in matches], index().routes, call.reply_limit)

    return McpTool(
        name=menu.FIND_TOOL, description=_FIND_PURPOSE, schema=_FIND_SCHEMA, run=run, read_only=True
    )
