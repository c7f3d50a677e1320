"""The list of activities that a model chooses from, in a tool definition or an exported file."""

from collections.abc import Iterable, Sequence

from playbind.model.bundle import Route

DEFAULT_ROUTER_LIMIT = 8000
# How many activities a search gives. Ranking is too often wrong to give one.
SHORTLIST = 10
FIND_TOOL = "findActivities"

# What an exported file says in place of a list that is too long.
COMMAND_POINTER = (
    'There are too many activities to describe here. Run `playbind route "REQUEST"`, with a few words for '
    "what you were asked to do. It prints the ten closest activities with their descriptions."
)


def offered(routes: Iterable[Route]) -> list[Route]:
    """The activities that a model may choose."""
    return [route for route in routes if not route.on_request]


def listing(routes: Iterable[Route]) -> str:
    return "\n".join(f"- {entry(route)}" for route in routes)


def search_reply(best: Sequence[Route]) -> str:
    """What `findActivities` returns."""
    if not best:
        return (
            "No activity matches. Search again with other words, or choose by the names in getInstructions."
        )
    advice = "Call getInstructions with the activity that fits. If none does, search again with other words."
    return f"{listing(best)}\n\n{advice}"


def entry(route: Route) -> str:
    """Always one line, so that a description cannot pass for another entry."""
    where = f" (for {', '.join(route.applies_to)})" if route.applies_to else ""
    return " ".join(f"{route.name}: {route.description}{where}".split())
