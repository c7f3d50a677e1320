"""`hook`: read an agent tool's event, and answer it. Whatever goes wrong, the agent's work goes on."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Collection
from typing import TYPE_CHECKING

from playbind.base.paths import resolved
from playbind.tools import load_tool
from playbind.tools.adapter import Tool
from playbind.tools.events import Answer, Event, Json, UnknownEvent
from playbind.tools.settings import VERIFY

if TYPE_CHECKING:
    from pathlib import Path


def answer_hook(
    name: str, request: bytes, root: Path | None, flags: Collection[str], build: Callable[[Path], None]
) -> str:
    """One line of JSON, or nothing. Under `auto_build`, `build` brings a root's bundles up to date."""
    tool = load_tool(name)
    try:
        given = _parse(request)
        event = tool.read_event(given)
        if not event or event.moment == "command":
            return ""
        answer = _answer(tool, given, event, root, flags, build)
        reply = tool.reply(given, event, answer)
    except Exception as error:  # even our own bug must not stop the agent
        # Without --enforce only a key is lost, and the server then falls back on its handle.
        reply = {tool.notice_key: _notice(error)} if flags else {}
    return json.dumps(reply) + "\n" if reply else ""


def _parse(request: bytes) -> Json:
    try:
        given = json.loads(request)
    except (ValueError, RecursionError):
        raise UnknownEvent("it is not JSON") from None
    if not isinstance(given, dict):
        raise UnknownEvent("it is not a JSON object")
    return given


def _answer(
    tool: Tool,
    given: Json,
    event: Event,
    root: Path | None,
    flags: Collection[str],
    build: Callable[[Path], None],
) -> Answer:
    from pathlib import Path

    from playbind.serve.hooks.sessions import conversation_key, end_epoch

    folder = Path(given["cwd"]) if isinstance(given.get("cwd"), str) else Path.cwd()
    paths = tuple(os.path.normpath(folder / _from_home(path)) for path in event.paths)
    # An edit follows the rules of the work tree that holds the file, wherever the agent stands.
    place = Path(paths[0]).parent if paths and event.moment == "edit" else folder
    root = root.resolve(strict=True) if root else _find_root(tool, place)
    if flags:  # --verify includes --enforce
        from playbind.serve.hooks.enforce import enforce_rules

        arguments = ascii(given.get("tool_input"))
        return enforce_rules(
            root, tool.name, event._replace(paths=paths), arguments, build, verify=VERIFY in flags
        )
    if event.moment in ("start", "resume", "forget"):
        end_epoch(root, event.session)
    if event.moment != "call":
        return Answer()
    return Answer(key=conversation_key(root, tool.name, event.session, event.agent or ""))


def _from_home(path: str) -> str:
    return os.path.expanduser(path) if path.startswith("~/") else path  # noqa: PTH111 (never raises)


def _find_root(tool: Tool, folder: Path) -> Path:
    """The agent moves about, and all of its events must still meet the same project."""
    from pathlib import Path

    from playbind.base.settings_file import load_settings

    named = os.environ.get(tool.root_variable)
    root = Path(named).resolve(strict=True) if named else None
    start = resolved(folder) if root else Path.cwd().resolve()
    for above in (start, *start.parents):
        if above == root:
            break
        file = above / tool.configs[-1].path
        connected = file.is_file() and b"playbind" in file.read_bytes() and above != Path.home()
        # An agent may work in a git work tree of its own, with its own copy of the playbook.
        if connected and (not root or (above / ".git").is_file()):
            return above
    return root or load_settings(None).root


def _notice(error: Exception) -> str:
    from playbind.base.diagnostics import PlaybindError

    if isinstance(error, UnknownEvent):
        cause = (
            f"cannot read the agent tool's event: {error}; upgrade playbind, and run `playbind connect` again"
        )
    else:
        cause = (
            str(error) if isinstance(error, PlaybindError | OSError) else f"{type(error).__name__}: {error}"
        )
    from playbind.base.credentials import redacted

    return f"playbind's hook failed, so the agent may lack its instructions: {redacted(cause)}"
