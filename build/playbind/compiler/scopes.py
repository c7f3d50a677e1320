"""What it means for a document to lie in a scope: a folder of code whose team owns it."""

from dataclasses import replace

from playbind.globs import within
from playbind.source.document import Document
from playbind.source.front_matter.keys import KEYS


def in_scope(document: Document, scope: str) -> Document:
    """Its keys are rewritten to count from the root, so that no later stage or reader need know of scopes."""
    front_matter = document.front_matter
    values = dict(front_matter.values)
    if document.kind in KEYS["applies_to"].kinds:
        values["applies_to"] = list(within(scope, values.get("applies_to", ())))
    if not document.is_entry:
        values.setdefault("always", not document.required_by)
    return replace(document, scope=scope, front_matter=replace(front_matter, values=values))
