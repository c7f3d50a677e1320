"""Start the server as an agent tool would, to see whether it answers."""

import json
import shlex
import subprocess
import tempfile
import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO

from playbind import __version__
from playbind.config.programs import find_program
from playbind.diagnostics import Diagnostic, Place, warning
from playbind.files import Disk
from playbind.integrations.connect import server_entry
from playbind.tools.adapter import Tool
from playbind.tools.events import Json
from playbind.tools.settings import SERVER_NAME, Connection

WAIT_SECONDS = 30

_HELLO = {
    "protocolVersion": "2025-11-25",
    "capabilities": {},
    "clientInfo": {"name": "playbind", "version": __version__},
}
_MESSAGES = (
    {"id": 1, "method": "initialize", "params": _HELLO},
    {"method": "notifications/initialized"},
    {"id": 2, "method": "tools/list"},
)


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
        if failure := server_failure(command, root):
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
    if not (program := find_program(command[0], folder)):
        return f"there is no program `{command[0]}`"
    with tempfile.TemporaryFile() as errors:
        try:
            server = subprocess.Popen(
                [program, *command[1:]],
                cwd=folder,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
            )
        except OSError as error:
            return f"it could not be started: {error.strerror}"
        # A thread, since a launcher's child can keep the pipe open after the launcher is killed.
        answers: list[str] = []
        talk = threading.Thread(target=lambda: answers.append(_talk(server)), daemon=True)
        talk.start()
        talk.join(seconds)
        too_slow = not answers
        _stop(server)
        if too_slow:
            return f"it did not answer within {seconds:g} seconds"
        if answers[0]:
            return (
                None if '"getInstructions"' in answers[0] else "it answered, but has no tool getInstructions"
            )
        return f"it ended with status {server.returncode}{_last_words(errors)}"


def _talk(server: "subprocess.Popen[bytes]") -> str:
    """The list of tools, or nothing if the server ends first."""
    assert server.stdin
    assert server.stdout
    answer = b""
    with suppress(OSError, ValueError), server.stdout as output:
        for message in _MESSAGES:
            server.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
            server.stdin.flush()
            if "id" in message:
                answer = next((line for line in output if b'"id"' in line), b"")
        return answer.decode(errors="replace")
    return ""


def _stop(server: "subprocess.Popen[bytes]") -> None:
    """A server ends when its input does."""
    assert server.stdin
    with suppress(OSError):
        server.stdin.close()
    try:
        server.wait(2)
    except subprocess.TimeoutExpired:
        server.kill()
        server.wait()


def _last_words(errors: IO[bytes]) -> str:
    errors.seek(0)
    words = " ".join(errors.read().decode(errors="replace").split())
    return f": {words[-400:]}" if words else ""
