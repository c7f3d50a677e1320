"""Make the hooks' index from the bundles. This runs once after each build."""

import json
import os
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import accumulate
from typing import Any

from playbind.config import Settings
from playbind.globs import BadGlob, glob_keys
from playbind.hooks.exported import exported_rules
from playbind.hooks.sources import fingerprint
from playbind.model.bundle import Document
from playbind.model.vocabulary import ALWAYS_FILE, PLAYBOOK_FILE
from playbind.render.select import ALWAYS, split_reference
from playbind.runtime.playbook import Playbook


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
