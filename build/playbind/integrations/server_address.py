"""How a whole team's agent tools can reach playbind: by a command or at a URL."""

import re
import shlex
import sys
import sysconfig
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import urlsplit

from playbind.config import Settings
from playbind.config.hosts import is_loopback
from playbind.config.paths import read_text
from playbind.config.programs import find_program
from playbind.diagnostics import Diagnostic, Place, PlaybindError, warning
from playbind.files.ignored import Ignored
from playbind.model.vocabulary import PLAYBOOK_FILE, TOKEN_VARIABLE
from playbind.tools.settings import Connection

# A lock file that lists playbind, and the command that finds its environment on any machine.
_RUNNERS = {"uv.lock": ("uv", "run"), "poetry.lock": ("poetry", "run"), "pdm.lock": ("pdm", "run")}


def find_server(
    root: Path, command: str | None = None, url: str | None = None, token: bool = True
) -> Connection:
    words = _team_command(root) if command is None else _split(command)
    if url is not None:
        url = _checked_url(url, token)
    return Connection(words, url, token, chosen=command is not None)


def _team_command(root: Path) -> tuple[str, ...]:
    """How a teammate would run this playbind. Never an absolute path, which holds on one machine only."""
    for lock, runner in _RUNNERS.items():
        try:
            if '\nname = "playbind"\n' in read_text(root, lock):
                return (*runner, "playbind")
        except PlaybindError:
            continue
    scripts = Path(sysconfig.get_path("scripts")).resolve()
    if sys.prefix != sys.base_prefix and scripts.is_relative_to(root):
        return (f"./{scripts.relative_to(root).as_posix()}/playbind",)
    return ("playbind",)


def _split(command: str) -> tuple[str, ...]:
    try:
        # A backslash is part of a Windows path, never an escape.
        words = shlex.split(command.replace("\\", "\\\\") if "'" not in command else command)
    except ValueError:
        words = []
    if not words or "serve" in words:
        remedy = 'give what runs playbind, without `serve`, as in --command "uv run playbind"'
        raise PlaybindError("bad-command", f"cannot use the command {command!r}", remedy)
    # With slashes a Windows path needs no quotes, which differ from shell to shell.
    return (words[0].replace("\\", "/"), *words[1:])


def _checked_url(url: str, token: bool) -> str:
    """The messages never repeat the URL, since it may hold a token."""
    example = "give it as in --url https://playbind.example.com/mcp"
    try:
        parts = urlsplit(url.strip())
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid or re.search(r"[\s${}]", url.strip()):
        raise PlaybindError("bad-url", "--url is not an http or https address", example)
    if "@" in parts.netloc or parts.query or parts.fragment:
        message = "--url holds a login or a query, and would be written into files that you commit"
        raise PlaybindError("bad-url", message, f"leave that out, and put the token in {TOKEN_VARIABLE}")
    path = parts.path.rstrip("/") or "/mcp"
    if not path.endswith("/mcp"):
        raise PlaybindError("bad-url", "--url does not end in /mcp", example)
    if token and parts.scheme == "http" and not is_loopback(parts.hostname or ""):
        message = f"agent tools would send {TOKEN_VARIABLE} to another machine unencrypted"
        raise PlaybindError("bad-url", message, "put the server behind a TLS proxy, and use https")
    return parts._replace(path=path).geturl()


def server_warnings(settings: Settings, server: Connection) -> Iterator[Diagnostic]:
    nowhere, program = Place(""), server.command[0]
    if server.url and not server.hook_flags:  # hooks run here, and read this checkout's bundles
        return
    if not find_program(program, settings.root):
        message = f"the agent tool will run `{program}`, which is not on the PATH"
        remedy = 'install it there, or say how to run playbind, as in --command "uv run playbind"'
        yield warning("command-not-found", nowhere, message, remedy)
    if not settings.auto_build and not (settings.dist_folder / PLAYBOOK_FILE).is_file():
        message = f"there are no bundles in {settings.dist}/ yet, so the server has nothing to serve"
        yield warning("no-dist", nowhere, message, "run `playbind build`")
    if bundles_are_ignored(settings):
        yield ignored_bundles_warning(settings)


def bundles_are_ignored(settings: Settings) -> bool:
    """Whether a fresh clone would have no bundles, and not build them either."""
    playbook = f"{settings.dist}/{PLAYBOOK_FILE}"
    return not settings.auto_build and bool(Ignored(settings.root).among([playbook]))


def ignored_bundles_warning(settings: Settings) -> Diagnostic:
    message = f"git ignores {settings.dist}/, so a fresh clone has no instructions to serve"
    remedy = "commit that folder, or set auto_build = true in the settings"
    return warning("ignored-by-git", Place(""), message, remedy)
