"""A tool's settings files, and how our server goes into their data and comes out. All else stays."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, NamedTuple

from playbind.base.vocabulary import TOKEN_VARIABLE
from playbind.tools.events import Json

SERVER_NAME = "playbind"
# Our tools that give instructions, and so must know the conversation.
KEYED_TOOLS = ("getInstructions", "getTask")
HOOK_FLAGS = ENFORCE, VERIFY, USER = "--enforce", "--verify", "--user"
# Several tools read the servers in this file. Each one that is connected has a key of its own in our entry.
SHARED_SERVERS_FILE = ".mcp.json"
OWN_KEYS = ("alwaysLoad", "tools")

# The keys by which any tool says how to reach a server. Those of the other transport must not linger.
_LOCAL_KEYS = ("command", "args", "cwd", "env")
_REMOTE_KEYS = ("url", "httpUrl", "headers", "bearer_token_env_var")

CLIMB = "until [ -e "
# A linked worktree has no virtual environment, so it borrows that of the main checkout.
_START_PROGRAM = (
    '[ -e "$0" ] && exec "$0" "$@"; '
    'exec "$(git rev-parse --git-common-dir)/../$(git rev-parse --show-prefix)$0" "$@"'
)


class Connection(NamedTuple):
    """How to reach playbind. `command` runs it on this machine, which a hook needs even with a `url`."""

    command: tuple[str, ...]
    url: str | None = None
    token: bool = True
    chosen: bool = False  # the user named the command, so it replaces one that is already there
    hook_flags: tuple[str, ...] | None = None  # with none there are no hooks; None keeps the present ones

    def headers(self, variable: str) -> Json:
        """`variable` is how the tool spells an environment variable, with %s for its name."""
        if not self.token:
            return {}
        return {"headers": {"Authorization": f"Bearer {variable % TOKEN_VARIABLE}"}}


class Config(NamedTuple):
    """A settings file, and the functions that put playbind into its data and take it out, in place."""

    path: str
    syntax: Literal["json", "jsonc", "toml", "text"]  # the data of a text file is {"text": …}
    add: Callable[[Json, Connection], None]
    remove: Callable[[Json], None]
    own_key: str = ""  # in a file that tools share, the key in our entry which shows that this one uses it


class Switch(NamedTuple):
    """A setting that turns our hooks off when it has the value `off`, or is a list that holds it."""

    config: Config
    keys: tuple[str, ...]
    off: object

    def is_off(self, data: Json) -> bool:
        value = setting(data, *self.keys)
        return value == self.off or (isinstance(value, list) and self.off in value)


class WrongShape(ValueError):
    """A settings file holds something else where we need a mapping or a list."""


def setting(data: Any, *keys: str) -> Any:
    """The value that these keys lead to, or None."""
    for key in keys:
        if not isinstance(data, dict):
            return None
        data = data.get(key)
    return data


def setting_names(data: Mapping[str, Any], *keys: str) -> list[str]:
    """The names in a string, a list, or a mapping of names to true and false."""
    value = setting(data, *keys)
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
    return f"{CLIMB}{path} ]; do [ ! . -ef / ] && cd .. || exit 1; done"


def from_any_folder(words: Sequence[str], root_file: str) -> list[str]:
    """A command that also finds a program inside the project. `root_file` shows where the root is."""
    if not words[0].startswith("./") or "/Scripts/" in words[0]:  # Windows has no sh
        return list(words)
    return ["sh", "-c", f"{climb_to(root_file)}; {_START_PROGRAM}", *words]


def server_command(entry: Json) -> list[str]:
    """The program and the arguments in a server's entry."""
    words: list[str] = []
    for part in (entry.get("command"), entry.get("args")):
        if isinstance(part, list):
            words += map(str, part)
        elif part:
            words.append(str(part))
    return words


def put_server(
    data: Json, key: str, connection: Connection, wanted: Json, *, root_file: str = "", root: str = ""
) -> Json:
    """Returns our entry. Whatever else the user has put in it stays, as does a `serve` command of theirs.

    A program inside the project is found through `root`, the tool's variable for it, or else `root_file`.
    """
    entry: Json = child(child(data, key, {}), SERVER_NAME, {})
    for stale in _LOCAL_KEYS if connection.url else _REMOTE_KEYS:
        entry.pop(stale, None)
    if not connection.url:
        words = server_command(entry)
        if words[3:] and words[2].startswith(CLIMB):
            words = words[3:]
        if connection.chosen or "serve" not in words:
            words = [*connection.command, "serve"]
        if root and words[0].startswith("./"):
            words[0] = root + words[0][1:]
        program, *arguments = from_any_folder(words, root_file)
        wanted = wanted | {"command": program, "args": arguments}
    _merge(entry, wanted)
    if not connection.token:
        drop(entry, "bearer_token_env_var")
        drop(entry, "headers", "Authorization")
    return entry


def _merge(data: Json, wanted: Json) -> None:
    for name, value in wanted.items():
        if isinstance(value, dict):
            _merge(child(data, name, {}), value)
        else:
            data[name] = value


def transport(connection: Connection, variable: str) -> Json:
    """The keys by which most tools tell a shared server from a local one."""
    if connection.url:
        return {"type": "http", "url": connection.url, **connection.headers(variable)}
    return {"type": "stdio"}


def shared_servers(own_key: str, value: object) -> Config:
    """Our entry in that file stays until the last tool that uses it is disconnected."""

    def add(data: Json, connection: Connection) -> None:
        wanted = transport(connection, "${%s}") | {own_key: value}
        put_server(data, "mcpServers", connection, wanted, root_file=SHARED_SERVERS_FILE)

    def remove(data: Json) -> None:
        drop(data, "mcpServers", SERVER_NAME, own_key)
        if not any(setting(data, "mcpServers", SERVER_NAME, key) for key in OWN_KEYS):
            drop(data, "mcpServers", SERVER_NAME)

    return Config(SHARED_SERVERS_FILE, "json", add, remove, own_key)
