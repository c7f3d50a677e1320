"""`connect` and `disconnect`: put playbind into agent tools' settings, which a whole team can commit."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from playbind.config import Settings
from playbind.diagnostics import Diagnostic, Place, warning
from playbind.files import Disk, Edits, Files
from playbind.files.ignored import Ignored
from playbind.files.overlay import Overlay
from playbind.files.protocol import read_regular
from playbind.files.publish import publish
from playbind.integrations.config_files import load_config, updated_config
from playbind.integrations.discovery import configured, unknown_files
from playbind.integrations.server_address import server_warnings
from playbind.integrations.tool_files import keeping_link_targets, open_entry, read_shared, sharing_entry
from playbind.tools.adapter import Tool
from playbind.tools.blocks import CONNECT_TEXT, read_entry
from playbind.tools.events import Json
from playbind.tools.settings import SERVER_NAME, Config, Connection
from playbind.workspace.report import Report
from playbind.workspace.workspace import Workspace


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
