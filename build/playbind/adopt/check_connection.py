"""Start the server as an agent tool would, to see whether it answers."""

import logging
import os
import shlex
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import TextIO

from playbind.adopt.connect import server_entry
from playbind.base.diagnostics import Diagnostic, Place, warning
from playbind.base.files import Disk
from playbind.base.machine import find_program
from playbind.tools.adapter import Tool
from playbind.tools.events import Json
from playbind.tools.settings import SERVER_NAME, Connection

WAIT_SECONDS = 30


def check_connection(
    root: Path, tools: Sequence[Tool], server: Connection
) -> tuple[list[str], list[Diagnostic]]:
    """Start each command that `connect` wrote. Returns the tools whose server answered, and warnings."""
    commands: dict[tuple[str, ...], list[str]] = {}
    answered, warnings = [], []
    for tool in tools:
        command = _our_command(root, tool, server)
        if command == _command_in(server_entry(Disk(root), tool), root):
            commands.setdefault(command, []).append(tool.name)
        else:  # it may have come with a stranger's checkout
            path = tool.configs[0].path
            message = f"{path} has a server command of its own, which was kept and not tried"
            warnings.append(warning("server-not-tried", Place(""), message, "to replace it, give --command"))
    for command, names in commands.items():
        failure = server_failure(command, root)
        if failure:
            message = f"the server for {', '.join(names)} does not work: {failure}"
            remedy = f"run `{shlex.join([*server.command, 'serve'])}` to see why, or give another --command"
            warnings.append(warning("server-failed", Place(""), message, remedy))
        else:
            answered += names
    return answered, warnings


def _our_command(root: Path, tool: Tool, server: Connection) -> tuple[str, ...]:
    data: Json = {}
    tool.configs[0].add(data, server)
    return _command_in(data[tool.servers_key][SERVER_NAME], root)


def _command_in(entry: Json, root: Path) -> tuple[str, ...]:
    words = (entry.get("command"), *entry.get("args", ()))
    return tuple(str(word).replace("${workspaceFolder}", str(root)) for word in words)


def server_failure(command: Sequence[str], folder: Path, seconds: float = WAIT_SECONDS) -> str | None:
    """Why the command does not serve `getInstructions`, or None if it does."""
    program = find_program(command[0], folder)
    if not program:
        return f"there is no program `{command[0]}`"
    # Imported here, because the SDK takes most of a second to load and `--no-check` has no use for it.
    import anyio
    import mcp

    server = mcp.StdioServerParameters(
        command=str(program), args=[*command[1:]], cwd=folder, env={**os.environ}
    )

    async def ask(log: TextIO) -> str | None:
        with anyio.move_on_after(seconds):
            async with mcp.Client(mcp.stdio_client(server, log), mode="legacy") as client:
                names = [tool.name for tool in (await client.list_tools()).tools]
            if "getInstructions" in names:
                return None
            return "it answered, but has no tool getInstructions"
        return f"it did not answer within {seconds:g} seconds"

    # The SDK logs a traceback for each line of output that is not MCP, such as a launcher's greeting.
    logging.getLogger("mcp.client").setLevel(logging.CRITICAL)
    with tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace") as log:
        try:
            return anyio.run(ask, log)
        except OSError as error:
            return f"it could not be started: {error.strerror}"
        except (mcp.MCPError, ExceptionGroup):
            log.seek(0)
            last_words = " ".join(log.read().split())[-400:]
            return f"it ended without an answer: {last_words or 'it printed no error'}"
