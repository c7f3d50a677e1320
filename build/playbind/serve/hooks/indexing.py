"""Make the hooks' index from the bundles. This runs once after each build.

We look for each text in those files, so that one which is stale, edited or cut off is still sent.
"""

import json
import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import accumulate
from pathlib import Path
from posixpath import join
from typing import Any

from playbind.base.diagnostics import PlaybindError
from playbind.base.globs import BadGlob, common_folder, glob_keys
from playbind.base.paths import read_text, resolve_inside
from playbind.base.settings import Settings
from playbind.base.vocabulary import ALWAYS_FILE, PLAYBOOK_FILE
from playbind.deliver.playbook import Playbook
from playbind.deliver.select import ALWAYS, Passage, split_reference
from playbind.deliver.text import body, heading_line
from playbind.format.bundle import Document
from playbind.serve.hooks.sources import Fingerprint, fingerprint
from playbind.tools import load_tool
from playbind.tools.adapter import SHARED_FILE, Tool
from playbind.tools.blocks import recorded_folders

_HEADING = re.compile(r"^=== .* ===$", re.MULTILINE)
_IMPORT = f"@{SHARED_FILE}"
_FOLDER_LIST = ".gitattributes"
_RULE_FILE = "/"  # as a place, beside the folders that have an entry file


def exported_rules(root: Path, name: str, all_rules: Callable[[], Sequence[Passage]]) -> dict[str, Any]:
    """Fields for the index: the ids in each kind of file, and under "sources" the files that were read."""
    tool, reader = load_tool(name), _Reader(root)
    entry, rule_files = reader.entry_text(tool, ""), reader.rule_files(tool)
    nested = {
        folder: reader.entry_text(tool, folder) for folder in recorded_folders(reader.text(_FOLDER_LIST))
    }
    places: dict[str, set[str | None]] = {}
    for passage in all_rules() if entry or rule_files or nested else ():
        heading, place = heading_line(passage), None
        in_rule_file = _holds(rule_files.get(heading, ""), passage)
        # A rule for some files counts only under the line that names them.
        if (passage.in_prefix or heading in entry) and _holds(entry, passage):
            place = ""
        elif in_rule_file:
            place = "" if passage.in_prefix else _RULE_FILE
        elif text := nested.get(folder := common_folder(passage.applies_to)):
            named = heading in text or heading_line(replace(passage, applies_to=())) in text
            place = folder if named and _holds(text, passage) else None
        places.setdefault(passage.id, set()).add(place)
    # A document may have two passages, and then both must be there.
    found = {id: place for id, (place, *others) in places.items() if not others and place is not None}
    return {
        "sources": reader.sources,
        "in_entry_files": {id: place for id, place in found.items() if place != _RULE_FILE},
        "in_rule_files": [id for id, place in found.items() if place == _RULE_FILE],
    }


def _holds(text: str, passage: Passage) -> bool:
    return f"\n{_unescaped(''.join(body(passage))).strip()}\n" in f"\n{text}\n"


def _unescaped(text: str) -> str:
    """An export writes `\\@` where a tool would take `@` for an import."""
    return text.replace("\\@", "@")


class _Reader:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.sources: dict[str, Fingerprint] = {}

    def entry_text(self, tool: Tool, folder: str) -> str:
        text = self.text(join(folder, tool.override_file)) if tool.override_file else ""
        text = text or self.text(join(folder, tool.entry_file))
        if self._reads_shared_file(tool, folder) or (tool.fallback_file and _IMPORT in text.split("\n")):
            text += f"\n{self.text(join(folder, SHARED_FILE))}"
        # Settings may raise the limit, but only for a user who trusts the project.
        return text.encode()[: tool.chain_limit].decode(errors="ignore")

    def _reads_shared_file(self, tool: Tool, folder: str) -> bool:
        """Beside its own entry file, or else only while the project has none."""
        if not tool.fallback_file:
            return tool.relies_on_shared_files
        source = next(one for one in tool.sources if one.pattern == tool.fallback_file)
        own = [*source.hidden_by_root, *(join(folder, name) for name in source.hidden_by)]
        for path in own:
            self._watch(path)
        return not any((self.root / path).exists() for path in own)

    def rule_files(self, tool: Tool) -> dict[str, str]:
        """The text of each, under every line that opens a document in it. Only their folder is watched."""
        if not tool.rules:
            return {}
        self._watch(tool.rules.folder)
        files = (self.root / tool.rules.folder).glob(f"*{tool.rules.suffix}")
        texts = (self._read(file.relative_to(self.root).as_posix()) for file in files)
        return {heading: text for text in texts for heading in _HEADING.findall(text)}

    def text(self, path: str) -> str:
        self._watch(path)
        return self._read(path)

    def _watch(self, path: str) -> None:
        if resolve_inside(self.root, path):
            self.sources[path] = fingerprint(self.root / path)

    def _read(self, path: str) -> str:
        with suppress(PlaybindError, OSError):
            return _unescaped(read_text(self.root, path))
        return ""


def make_index(settings: Settings, tool: str) -> tuple[dict[str, Any], bytes]:
    """The index's first line, as data, and the documents that follow it."""
    root = settings.root
    paths = [f"{settings.dist}/{name}" for name in (PLAYBOOK_FILE, ALWAYS_FILE)]
    sources = {path: fingerprint(root / path) for path in paths}
    playbook = Playbook.load(settings.dist_folder, root=root)
    bundle = playbook.always()
    documents: Sequence[Document] = bundle.documents
    numbers = {document.id: number for number, document in enumerate(documents)}
    records = []
    for document in documents:
        requires = bundle.requires.get(document.id, ())
        needed = (split_reference(reference, numbers)[0] for reference in requires)
        facts: dict[str, Any] = {"applies_to": document.applies_to, "requires": requires}
        facts["needs"] = [numbers[id] for id in needed if id in numbers]
        records.append(f"{json.dumps(facts)}\n{json.dumps(document, default=vars)}\n".encode())
    exported = exported_rules(root, tool, lambda: playbook.offered(ALWAYS, tool))
    head = {
        "id": os.urandom(8).hex(),
        **exported,
        "exported": {id: numbers[id] for id in exported["in_entry_files"]},
        "sources": sources | exported["sources"],
        "settings": json.loads(json.dumps(playbook.settings, default=vars)),
        "prefix": bundle.prefix,
        "keys": _numbers_by_key(documents),
        "offsets": [0, *accumulate(map(len, records))],
    }
    return head, b"".join(records)


def _numbers_by_key(documents: Sequence[Document]) -> dict[str, list[int]]:
    """Each `always` document under its rarest keys. A path brings it only if it has one of those."""
    choices = []
    for number, document in enumerate(documents):
        if document.always:
            try:
                lists = glob_keys(document.applies_to or ["**"])
            except BadGlob:
                lists = [[""]]
            choices += [(number, keys) for keys in lists]
    counts = Counter(key for _, keys in choices for key in keys)
    numbers = defaultdict(list)
    for number, keys in choices:
        numbers[min(keys, key=counts.__getitem__)].append(number)
    return numbers
