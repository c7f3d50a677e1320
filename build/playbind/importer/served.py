"""What a connected tool gets from the MCP server."""

from collections.abc import Container, Iterator, Mapping, Sequence
from functools import cached_property

from playbind.compiler.references import without_suffix
from playbind.files import Files
from playbind.importer.loads import Load, skill_files
from playbind.integrations.connect import server_entry
from playbind.integrations.discovery import read_settings_file
from playbind.model.bundle import ActivityBundle, AlwaysBundle, Bundle, Manifest
from playbind.model.validation import from_json
from playbind.model.vocabulary import PLAYBOOK_FILE
from playbind.render.select import Context, select_text
from playbind.render.text import body
from playbind.source.front_matter.data import named_folder
from playbind.tools import load_tool
from playbind.tools.settings import SERVER_NAME


def is_connected(
    files: Files, tool: str, loaded: Sequence[Load], ignored: Container[str], *, has_bundles: bool = True
) -> bool:
    """Whether the whole team's settings name the server, and something tells the model to call it.

    Without `has_bundles`, a server that starts in a teammate's checkout has nothing to serve.
    """
    adapter = load_tool(tool)
    path = adapter.configs[0].path
    servers = read_settings_file(files, path).get(adapter.servers_key)
    texts = (text for load in loaded if load.is_rule and not load.globs for text in load.texts.values())
    is_listed = isinstance(servers, dict) and SERVER_NAME in servers and files.resolve(path) not in ignored
    if is_listed and not has_bundles and "command" in server_entry(files, adapter):
        return False
    return is_listed and any("getInstructions" in text for text in texts)


class Server:
    def __init__(self, files: Files, dist_files: Mapping[str, bytes], ignored: Container[str]) -> None:
        """`dist_files` is keyed by path from the dist folder, and is empty if nothing builds."""
        self._files, self._dist_files, self._ignored = files, dist_files, ignored
        self._loads: dict[str, list[Load]] = {}

    def loads(self, tool: str) -> list[Load]:
        if tool not in self._loads:
            self._loads[tool] = [*self._rules(tool), *self._activities(tool)] if self._dist_files else []
        return self._loads[tool]

    @cached_property
    def _manifest(self) -> Manifest:
        return from_json(Manifest, self._dist_files[PLAYBOOK_FILE])

    def _rules(self, tool: str) -> Iterator[Load]:
        if path := self._manifest.always:
            bundle = from_json(AlwaysBundle, self._dist_files[path])
            for document in bundle.documents:
                if document.always and (texts := _texts(bundle, document.id, tool)):
                    yield Load(document.source, texts, globs=document.applies_to)

    def _activities(self, tool: str) -> Iterator[Load]:
        """The server passes on no key, fills in nothing, and offers an activity in every folder."""
        for route in self._manifest.activities:
            bundle = from_json(ActivityBundle, self._dist_files[route.path])
            entry = bundle.documents[-1]
            folder = named_folder(entry.source, entry.front_matter) or without_suffix(entry.source)
            yield Load(
                entry.source,
                _texts(bundle, entry.id, tool),
                is_rule=False,
                name=route.name,
                description=" ".join(route.description.split()),
                manual=route.on_request,
                files={
                    name: (data, bit)
                    for name, _, data, bit in skill_files(self._files, folder, self._ignored)
                },
            )


def _texts(bundle: Bundle | AlwaysBundle, id: str, tool: str) -> dict[str, str]:
    """A document and what it requires."""
    selection = select_text([bundle], Context([id], tool=tool, required_only=True))
    return {passage.source: "".join(body(passage)) for passage in selection.passages}
