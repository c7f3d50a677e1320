"""Put our server and our hooks into the data of a tool's settings, and take them out. All else stays."""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Literal, NamedTuple

from playbind.base.vocabulary import TOKEN_VARIABLE
from playbind.tools.events import Json, mappings

SERVER_NAME = "playbind"
# Our tools that give instructions, and so must know the conversation.
KEYED_TOOLS = ("getInstructions", "getTask")
ENFORCE, VERIFY = "--enforce", "--verify"

# The keys by which any tool says how to reach a server. Those of the other transport must not linger.
_LOCAL_KEYS = ("command", "args", "cwd", "env")
_REMOTE_KEYS = ("url", "httpUrl", "headers", "bearer_token_env_var")


class Connection(NamedTuple):
    """How to reach playbind. `command` runs it on this machine, which a hook needs even with a `url`."""

    command: tuple[str, ...]
    url: str | None = None
    token: bool = True
    chosen: bool = False  # the user named the command, so it replaces one that is already there
    hook_flags: tuple[str, ...] | None = None  # None keeps those that the hooks have now

    def local(self, *, root_variable: str = "", root_file: str = "") -> Json:
        """The command and its arguments. One inside the project must be found from any folder.

        A tool that has no variable for the project root names a file by which a shell can find it.
        """
        program, *arguments = self.command
        if program.startswith("./") and root_variable:
            program = root_variable + program[1:]
        elif program.startswith("./") and root_file and "/Scripts/" not in program:  # Windows has no sh
            script = f'{climb_to(root_file)}; exec "$0" "$@"'
            return {"command": "sh", "args": ["-c", script, *self.command, "serve"]}
        return {"command": program, "args": [*arguments, "serve"]}

    def headers(self, variable: str) -> Json:
        """`variable` is how the tool spells an environment variable, with %s for its name."""
        if not self.token:
            return {}
        return {"headers": {"Authorization": f"Bearer {variable % TOKEN_VARIABLE}"}}


class Config(NamedTuple):
    """A settings file, and the functions that put playbind into its data and take it out, in place."""

    path: str
    syntax: Literal["json", "jsonc", "toml"]
    add: Callable[[Json, Connection], None]
    remove: Callable[[Json], None]


class WrongShape(ValueError):
    """A settings file holds something else where we need a mapping or a list."""


def setting_names(data: Mapping[str, Any], *keys: str) -> list[str]:
    """The names in a string, a list, or a mapping of names to true and false."""
    value: Any = data
    for key in keys:
        if not isinstance(value, dict):
            return []
        value = value.get(key)
    if isinstance(value, dict):
        value = [name for name, is_on in value.items() if is_on]
    if not isinstance(value, list):
        value = [value]
    return [name for name in value if isinstance(name, str) and name]


def child(parent: Json, key: str, empty: Any) -> Any:
    """`parent[key]`, which is set to `empty` if it is absent, and must have its type."""
    if parent.get(key) is None:
        parent[key] = empty
    if not isinstance(parent[key], type(empty)):
        raise WrongShape(f'"{key}" must be {"a list" if isinstance(empty, list) else "a mapping"}')
    return parent[key]


def drop(data: Any, *steps: str) -> None:
    """Remove the key at the end of these steps, and whatever that leaves empty."""
    step, *rest = steps
    if not isinstance(data, dict) or step not in data:
        return
    if not rest:
        del data[step]
    elif data[step]:
        drop(data[step], *rest)
        if not data[step]:
            del data[step]


def climb_to(path: str) -> str:
    """A shell command that goes up to the folder that holds `path`, or fails."""
    return f'until [ -e {path} ]; do [ "$PWD" != / ] && cd .. || exit 1; done'


def put_server(settings: Json, key: str, connection: Connection, wanted: Mapping[str, Any]) -> Json:
    """Returns our entry. Whatever else the user has put in it stays, as does a `serve` command of theirs."""
    entry: Json = child(child(settings, key, {}), SERVER_NAME, {})
    for stale in _LOCAL_KEYS if connection.url else _REMOTE_KEYS:
        entry.pop(stale, None)
    if not connection.chosen and _has_own_command(entry, connection):
        wanted = {name: value for name, value in wanted.items() if name not in ("command", "args")}
    _merge(entry, wanted)
    if not connection.token:
        entry.pop("bearer_token_env_var", None)
        if isinstance(entry.get("headers"), dict):
            entry["headers"].pop("Authorization", None)
    return entry


def _has_own_command(entry: Json, connection: Connection) -> bool:
    arguments = entry.get("args")
    if "command" not in entry or not isinstance(arguments, list) or "serve" not in arguments:
        return False
    # Our own command in its plain form, which does not start from a subfolder, is no choice of the user's.
    return {"command": entry["command"], "args": arguments} != connection.local()


def _merge(data: Json, wanted: Mapping[str, Any]) -> None:
    for name, value in wanted.items():
        if isinstance(value, dict):
            _merge(child(data, name, {}), value)
        else:
            data[name] = value


def hook_flags(settings: Json, tool: str, connection: Connection) -> tuple[str, ...]:
    if connection.hook_flags is None:
        return _present_flags(settings, tool)
    return connection.hook_flags


def _present_flags(settings: Json, tool: str) -> tuple[str, ...]:
    commands = " ".join(hook["command"] for _, _, hook in _our_hooks(settings, tool))
    return tuple(flag for flag in (ENFORCE, VERIFY) if flag in commands)


def hook_command(tool: str, connection: Connection, flags: tuple[str, ...]) -> str:
    """An adapter must hide exit status 2, which a failing launcher such as uv gives: it blocks the agent."""
    import shlex

    return shlex.join([*connection.command, "hook", tool, *flags])


def seconds_allowed(flags: tuple[str, ...], *, at_stop: bool) -> int:
    """Enough to wait for a locked store or a build, and at the stop for a task's checks."""
    if not flags:
        return 10
    if at_stop and VERIFY in flags:
        return 3600
    return 60


def hook_group(hook: Json, matcher: str) -> Json:
    """With no matcher, the hook runs for every tool."""
    if matcher:
        return {"matcher": matcher, "hooks": [hook]}
    return {"hooks": [hook]}


def put_hooks(settings: Json, tool: str, connection: Connection, wanted: Mapping[str, Json]) -> None:
    """`wanted` has an entry for each event: a hook, or a group of one. The user's launcher stays."""
    has_changed = connection.chosen or _present_flags(settings, tool) != hook_flags(
        settings, tool, connection
    )
    remove_hooks(settings, tool, keep=tuple(wanted))
    ours = {event: (entry, hook) for event, entry, hook in _our_hooks(settings, tool)}
    words = f" hook {tool}"
    launchers = [hook["command"].rpartition(words)[0] for _, hook in ours.values()]
    for event, entry in wanted.items():
        (hook,) = entry.get("hooks", [entry])
        if launchers and not connection.chosen:
            hook["command"] = launchers[0] + words + hook["command"].rpartition(words)[2]
        if event not in ours:
            child(child(settings, "hooks", {}), event, []).append(entry)
        elif has_changed:
            old_entry, old_hook = ours[event]
            old_hook.update(hook)
            if old_entry.get("matcher") == entry.get("matcher"):
                continue
            if len(old_entry.get("hooks", ())) > 1:  # the matcher is also that of someone else's hook
                old_entry["hooks"].remove(old_hook)
                settings["hooks"][event].append(entry)
            elif "matcher" in entry:
                old_entry["matcher"] = entry["matcher"]
            else:
                del old_entry["matcher"]


def remove_hooks(settings: Json, tool: str, keep: tuple[str, ...] = ()) -> None:
    """Those of all events but `keep`, with any group or list that they leave empty."""
    for event, entry, hook in list(_our_hooks(settings, tool)):
        if event in keep:
            continue
        if hook is not entry:
            entry["hooks"].remove(hook)
        if hook is entry or not entry["hooks"]:
            settings["hooks"][event].remove(entry)
        if not settings["hooks"][event]:
            drop(settings, "hooks", event)


def _our_hooks(settings: Json, tool: str) -> Iterator[tuple[str, Json, Json]]:
    """Each with its event, and with the entry of that event's list that is it or holds it."""
    ending = r"(?: --enforce| --verify)*(?: \|\| true| \|\| exit 1|; exit 0)$"
    ours = rf"playbind.* hook {tool}\b| hook {tool}{ending}"
    events = settings.get("hooks")
    if not isinstance(events, dict):
        return
    for event, entries in events.items():
        for entry in mappings(entries):
            for hook in mappings(entry.get("hooks", [entry])):
                if isinstance(hook.get("command"), str) and re.search(ours, hook["command"]):
                    yield event, entry, hook
