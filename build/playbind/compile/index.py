"""Each document by itself: what follows from where it lies, and the checks that need no other document.

What linking needs of the result is one line of the cache. With that line a build need not parse the file.
"""

import json
import posixpath
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from playbind.base.diagnostics import Diagnostic, error, from_cache, to_cache
from playbind.base.globs import BadGlob, alternatives, unsupported, with_slashes, within
from playbind.compile.discover import SourceFile
from playbind.format.document import DocumentInfo, Parsed, SourceDocument
from playbind.format.front_matter.data import FrontMatter, Pointer
from playbind.format.front_matter.keys import KEYS

_LEAVES_ROOT = re.compile(r"^!?(?:~|[A-Za-z]:)[/\\]|(?:^!?|[/\\{,])\.\.(?:$|[/\\},])")


def read_document(file: SourceFile, data: bytes) -> Parsed:
    """The parser, ast-grep and jsonschema are each slow to import, so each is loaded on first use."""
    from playbind.format.parse import parse_document

    document, diagnostics = parse_document(file.id, file.source, data)
    if not document:
        return None, diagnostics
    document = _in_place(document, file)
    diagnostics += _glob_diagnostics(document)
    if document.has_checks:
        from playbind.checks.examples import check_diagnostics

        diagnostics += check_diagnostics(document)
    if document.kind == "workflow":
        from playbind.compile.workflows import compile_workflow

        workflow, of_steps = compile_workflow(document)
        return replace(document, workflow=workflow), diagnostics + of_steps
    return document, diagnostics


def _in_place(document: SourceDocument, file: SourceFile) -> SourceDocument:
    """With the keys that follow from where it lies, so that no later stage or reader need know of that."""
    typed, values = document.front_matter.values, dict[str, Any]()
    if file.scope and document.kind in KEYS["applies_to"].kinds:
        values["applies_to"] = list(within(file.scope, typed.get("applies_to", ())))
    if file.scope and not document.is_entry:
        values["always"] = typed.get("always", not document.required_by)
    if file.package and isinstance(typed.get("imported_from"), dict):
        # Those files lie in another repository, and are not the project's.
        values["imported_from"] = {
            f"{file.package}:{posixpath.normpath(f'/{path}')}": hash
            for path, hash in typed["imported_from"].items()
        }
    if file.personal:
        values["layer"] = "user"
        if document.domain:  # which could break what a team's activity allows
            values["domain"] = None
    if not (values or file.scope):
        return document
    return replace(document.with_values(values), scope=file.scope)


def path_globs(document: DocumentInfo, key: str) -> Iterator[tuple[str, Pointer]]:
    """The globs of `applies_to`, `writable` or `read_only` that have an effect, and where each stands."""
    entries = document.front_matter.values.get(key, ())
    for index, entry in enumerate(entries):
        yield entry if isinstance(entry, str) else entry["path"], (key, index, "path")


def _glob_diagnostics(document: DocumentInfo) -> Iterator[Diagnostic]:
    for key in ("applies_to", "writable", "read_only"):
        for glob, pointer in path_globs(document, key):
            code, problem = "unsupported-glob", unmatchable(glob)
            if key != "applies_to" and _LEAVES_ROOT.search(glob):
                remedy = 'write it from the project root, without ".."; nothing outside the root may change'
                code, problem = "unsafe-path", (f'"{glob}" is not a path inside the project', remedy)
            if problem:
                yield error(code, document.front_matter.place(*pointer), *problem)


def unmatchable(glob: str) -> tuple[str, str] | None:
    """A message and a remedy. Braces are checked as the front matter is read."""
    if ".." in with_slashes(glob).removeprefix("!").split("/"):
        return (
            'a glob with ".." matches no file, so no agent gets this document for it',
            "write it from the project root, in a document that lies in the content folder",
        )
    if "(" not in glob:
        return None
    syntax = unsupported(glob)
    if syntax:
        return (
            f'playbind cannot match the extended glob "{syntax}"',
            'write "{a,b}" for a choice, or an entry such as "!docs/**" to leave paths out',
        )
    try:
        alternatives(glob.removeprefix("!"))
    except BadGlob as problem:
        return f'"{glob}" {problem}, so it cannot be matched', "write a simpler glob"
    return None


@dataclass(frozen=True, kw_only=True)
class _CachedDocument(DocumentInfo):
    links: tuple[str, ...]
    # Most of an entry and seldom needed, so it stays text until then: each slug with its two bounds.
    outline: str

    @cached_property
    def sections(self) -> Mapping[str, range]:
        words = self.outline.split(" ") if self.outline else []
        return {words[at]: range(int(words[at + 1]), int(words[at + 2])) for at in range(0, len(words), 3)}

    @property
    def linked_sources(self) -> tuple[str, ...]:
        return self.links


def write_entry(document: DocumentInfo | None, diagnostics: list[Diagnostic]) -> bytes:
    """There is no document where the file cannot be read as one."""
    row: list[Any] = [list(map(to_cache, diagnostics))]
    if document:
        front = document.front_matter
        outline = " ".join(f"{slug} {span.start} {span.stop}" for slug, span in document.sections.items())
        row += [document.hash, document.name, document.linked_sources, outline]
        row += [front.text, front.values, front.near_requires, document.workflow]
    return json.dumps(row, separators=(",", ":")).encode()


def read_entry(file: SourceFile, line: bytes) -> tuple[DocumentInfo | None, list[Diagnostic]]:
    rows, *rest = json.loads(line)
    diagnostics = list(map(from_cache, rows))
    if not rest:
        return None, diagnostics
    hash, name, links, outline, text, values, near_requires, workflow = rest
    entry = _CachedDocument(
        id=file.id,
        source=file.source,
        scope=file.scope,
        hash=hash,
        name=name,
        front_matter=FrontMatter(text, values, file.source, tuple(near_requires)),
        workflow=workflow,
        links=tuple(links),
        outline=outline,
    )
    return entry, diagnostics
