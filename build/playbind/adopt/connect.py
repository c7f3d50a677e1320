"""`connect` and `disconnect`: put playbind into agent tools' settings, and take it out again."""

import re
import shlex
import sys
import sysconfig
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from playbind.adopt.config_files import load_config, updated_config
from playbind.adopt.discovery import configured, unknown_files
from playbind.adopt.tool_files import keeping_link_targets, open_entry, read_shared, sharing_entry
from playbind.base.diagnostics import Diagnostic, Place, PlaybindError, warning
from playbind.base.files import Disk, Edits, Files, read_regular
from playbind.base.machine import find_program, is_loopback
from playbind.base.overlay import Overlay
from playbind.base.paths import read_text
from playbind.base.publish import publish
from playbind.base.repository import Ignored
from playbind.base.settings import Settings
from playbind.base.vocabulary import PLAYBOOK_FILE, TOKEN_VARIABLE
from playbind.compile.report import Report
from playbind.compile.workspace import Workspace
from playbind.tools.adapter import Tool
from playbind.tools.blocks import CONNECT_TEXT, read_entry
from playbind.tools.events import Json
from playbind.tools.settings import SERVER_NAME, Config, Connection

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


def connect(
    settings: Settings, tools: Sequence[Tool], server: Connection, *, dry_run: bool = False
) -> Report:
    """Every edit is planned before any is made, so a refusal changes nothing."""
    disk, edits = Disk(settings.root), Edits()
    diagnostics = list(server_warnings(settings, server))
    for tool in tools:
        for config in tool.configs:
            edits |= _config_edit(Overlay(disk, edits), config, server)
        diagnostics += _hidden_files(settings, tool)
        path, entry = open_entry(Overlay(disk, edits), tool)
        edits |= _edit(path, str(entry.with_part("connect", CONNECT_TEXT)))
        diagnostics += _size_warnings(configured(Overlay(disk, edits), tool), path, edits.files[path])
    return _finish(disk, edits, diagnostics, dry_run=dry_run)


def disconnect(settings: Settings, tools: Sequence[Tool], *, dry_run: bool = False) -> Report:
    disk, edits = Disk(settings.root), Edits()
    for tool in tools:
        for config in tool.configs:
            edits |= _config_edit(Overlay(disk, edits), config, None)
        files = Overlay(disk, edits)
        # Where one entry file is a link to another, the other tool may still need the lines.
        if not any(server_entry(files, other) for other in sharing_entry(files, tool)):
            edits |= _without_our_lines(files, tool)
    return _finish(disk, keeping_link_targets(disk, edits), [], dry_run=dry_run)


def server_entry(files: Files, tool: Tool) -> Json:
    """What the tool's settings say of our server. Empty if it is not connected."""
    config = tool.configs[0]
    with suppress(ValueError, LookupError, TypeError):
        data = load_config(config, read_shared(files, config.path)[1] or "")
        return dict(data[tool.servers_key][SERVER_NAME])
    return {}


def _config_edit(files: Files, config: Config, server: Connection | None) -> Edits:
    """With no server, ours is taken out."""
    path, text = read_shared(files, config.path)
    change = (lambda data: config.add(data, server)) if server else config.remove
    changed = updated_config(config, text or "", change)
    return Edits() if changed == (text or "") else _edit(path, changed)


def _without_our_lines(files: Files, tool: Tool) -> Edits:
    path, text = read_shared(files, tool.entry_file)
    entry = read_entry(text or "", path)
    if "connect" not in entry.parts:
        return Edits()
    is_only_ours = entry.own_text.split() in ([], tool.entry_head.split()) and "export" not in entry.parts
    return _edit(path, "" if is_only_ours else str(entry.with_part("connect", "")))


def _edit(path: str, text: str) -> Edits:
    return Edits({path: text.encode()}) if text else Edits(removed=(path,))


def _finish(disk: Disk, edits: Edits, diagnostics: Sequence[Diagnostic], *, dry_run: bool) -> Report:
    changed = {path: data for path, data in edits.files.items() if data != read_regular(disk, path)}
    if not dry_run:
        publish(disk.root, Edits(changed, edits.removed))
    return Report(tuple(diagnostics), written=tuple(changed), removed=edits.removed)


def _size_warnings(reader: Tool, path: str, data: bytes) -> Iterator[Diagnostic]:
    if (limit := reader.chain_limit) and len(data) > limit:
        yield warning(
            "too-large-for-tool",
            Place(path, data.count(b"\n", 0, limit) + 1, width=0),
            f"{path} has {len(data):,} bytes, and {reader.name.title()} reads only the first {limit:,}",
            f"shorten it, or raise {reader.chain_limit_key} in {reader.settings_file}; nothing was cut",
        )


def _hidden_files(settings: Settings, tool: Tool) -> Iterator[Diagnostic]:
    """A new entry file imports the root's AGENTS.md, but the tool stops reading those in other folders."""
    disk = Disk(settings.root)
    if not tool.fallback_file or disk.kind(tool.entry_file):
        return
    workspace = Workspace(disk, settings=settings, use_cache=True)
    documents = workspace.graph.index.values() if workspace.has_content else ()
    front_matters = (one.front_matter.values for one in documents)
    for path, tools in unknown_files(disk, settings, front_matters, Ignored(disk.root)).items():
        if tool.name in tools and path.endswith(f"/{tool.fallback_file}"):
            message = f"{tool.name} no longer reads this file once there is a {tool.entry_file}"
            yield warning("lost-to-tool", Place(path, width=0), message, "run `playbind import`")
