"""playbook.json, which names the bundles."""

from playbind.compiler.bundle import bundle_path
from playbind.compiler.graph import Graph
from playbind.compiler.tree import Json
from playbind.diagnostics import Diagnostic, Place, warning
from playbind.model.vocabulary import ALWAYS_FILE, ENTRY_FOLDERS, FORMAT, GENERATOR
from playbind.source.front_matter.keys import bundle_fields

_RUNTIME_SETTINGS = (
    "dist",
    "precedence",
    "project",
    "reply_limit",
    "conversation_days",
    "run_days",
    "router_limit",
)


def manifest_json(graph: Graph) -> Json:
    routes: dict[str, list[Json]] = {folder: [] for folder in ENTRY_FOLDERS.values()}
    for (kind, name), entry in graph.entries.items():
        route: Json = {"name": name, "description": entry.description, "path": bundle_path(entry)}
        route |= bundle_fields(entry.front_matter.values | {"on_request": entry.on_request}, "route")
        routes[ENTRY_FOLDERS[kind]].append(route)
    settings = {
        key: value for key in _RUNTIME_SETTINGS if (value := getattr(graph.settings, key)) is not None
    }
    if graph.settings.scoped_rules != "all":
        settings["scoped_rules"] = graph.settings.scoped_rules
    always = {"always": ALWAYS_FILE} if any(one.always for one in graph.index.values()) else {}
    return {"generator": GENERATOR, "format": FORMAT, **routes, **always, "settings": settings}


def nothing_to_deliver(graph: Graph) -> Diagnostic:
    return warning(
        "no-activities",
        Place(graph.settings.content, width=0),
        "no document is an activity or `always`, so an agent would receive nothing",
        "put `always: true`, or `kind: activity` and a `description`, in the front matter of one",
    )
