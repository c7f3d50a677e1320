"""Read one file to import: its text, its keys, and when it applied."""

import re
from dataclasses import dataclass
from typing import Any

from playbind.config.fingerprint import digest
from playbind.diagnostics import Diagnostic, has_errors
from playbind.files import Files
from playbind.importer.applies import Use, applies, as_markdown, keys_like, value_of
from playbind.importer.found import Found
from playbind.integrations.discovery import own_text
from playbind.source.document import Document, secret_diagnostics
from playbind.source.front_matter.mapping import read_mapping
from playbind.source.markdown.marks import find_marks
from playbind.source.markdown.nodes import PastLimit
from playbind.source.markdown.outline import outline
from playbind.source.parse import limit_error
from playbind.workspace.discover import SourceFile
from playbind.workspace.scan import read_source


@dataclass(frozen=True)
class Original:
    found: Found
    document: Document  # with its keys as typed; `hash` tells whether it has changed since an import
    mended_lines: frozenset[int]  # of front matter that is not valid YAML as it stands
    use: Use
    own_globs: tuple[str, ...] = ()  # from its scope
    globs: tuple[str, ...] = ()  # from the root

    @property
    def path(self) -> str:
        return self.found.path

    def value(self, name: str) -> Any:
        return value_of(self.document.front_matter, name)


def read_bytes(files: Files, path: str) -> bytes | Diagnostic:
    return read_source(files, SourceFile("", path, path))


def text_digest(text: str) -> str:
    """The same wherever playbind's block stands, and whatever it holds."""
    return digest(re.sub(r"\n\n+", "\n\n", text.strip()).encode())[:12]


def read_original(files: Files, found: Found) -> tuple[Original | None, list[Diagnostic]]:
    """None, with no diagnostic, for a file that is empty or playbind's own."""
    path = found.path
    data = read_bytes(files, path)
    text = data if isinstance(data, Diagnostic) else own_text(data, path)
    if isinstance(text, Diagnostic):
        return None, [text]
    hash = text_digest(text)
    if isinstance(text := as_markdown(text, path), Diagnostic):
        return None, [text]
    front_matter, diagnostics = read_mapping(text, path)
    if front_matter is None or has_errors(diagnostics):
        return None, diagnostics
    if len(front_matter.text) == len(text) and not keys_like(front_matter, "description", "requires"):
        return None, []
    try:
        blocks = outline(text, len(front_matter.text))
        marks = find_marks(text, blocks)
    except PastLimit as problem:
        return None, [limit_error(problem, path, text)]
    document = Document(
        id="",
        source=path,
        hash=hash,
        text=text,
        front_matter=front_matter,
        blocks=tuple(blocks),
        marks=tuple(marks),
    )
    mended_lines = frozenset(one.line for one in diagnostics)
    # Other warnings are about quotes, which the import adds.
    diagnostics = [one for one in diagnostics if one.code == "unclosed-front-matter"]
    diagnostics += secret_diagnostics(document)
    original = Original(found, document, mended_lines, *applies(found, front_matter, diagnostics))
    return None if has_errors(diagnostics) else original, diagnostics
