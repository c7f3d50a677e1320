"""Find where a file points at others: `@path` imports, links, and paths in backticks."""

import posixpath
import re
from bisect import bisect_right
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from typing import Literal, NamedTuple
from urllib.parse import unquote

from playbind.diagnostics import Diagnostic, Place, error, warning
from playbind.files import Files
from playbind.importer.applies import keys_like
from playbind.importer.found import SOURCES, Found, is_text
from playbind.importer.original import Original
from playbind.importer.outside import is_within
from playbind.source.front_matter.data import as_list
from playbind.source.markdown.marks import code_ranges
from playbind.source.markdown.rewrite import link_path

# Each costs several looks at the disk.
MAX_POINTERS = 10_000

_IMPORT = re.compile(r"""(?<![A-Za-z0-9@/\\.+=-])@(?=\S)((?>\\ |[^\s`<>()\[\]"'*|，。；：！？（）、])*+)""")
_UP_TO_SUFFIX = re.compile(r".*?\.(?i:markdown|mdc|md)(?![A-Za-z0-9/\\-]|\.[A-Za-z0-9])")
# A name with brackets or spaces in it, which only the file's being there tells from prose.
_ODD_NAME = re.compile(r"[^\n@`]{1,300}?\.(?i:markdown|mdc|md)(?![A-Za-z0-9/-])")
_INLINE_LINK = re.compile(
    r"\[[^\[\]\n]*+\](?:\((?:mdc:(?P<path>[^\s)#]{1,2000}+))?[^)\n]{0,2000}+\)|\[[^\[\]\n]*+\])"
)
_CODE_PATH = re.compile(r"`([^\s`*<>{}@]{1,300})`")
_ENTRY_NAMES = {source.pattern for source in SOURCES if source.is_entry_file}


class Pointer(NamedTuple):
    """`start:end` is all of an import or a code span, and only the path of a link. A key has no span."""

    kind: Literal["import", "key", "link", "code"]
    target: str
    place: Place
    start: int = 0
    end: int = 0
    tail: str = ""  # a link's #fragment
    label: tuple[int, int] = (0, 0)


def find_pointers(original: Original, files: Files) -> tuple[list[Pointer], list[Diagnostic]]:
    """Only those that lead to something that exists, in the order written."""
    document, resolve = original.document, _Resolver(original.found, files)
    text, body = document.text, len(document.front_matter.text)
    code = code_ranges(text, document.blocks)
    comments = [(mark.start, mark.end) for mark in document.marks if mark.kind == "comment"]
    inline = list(_INLINE_LINK.finditer(text, body))
    is_quoted = covers(code + comments)
    is_linked = covers(
        [*((mark.start, mark.end) for mark in document.marks), *(link.span() for link in inline)]
    )
    imports = [
        one for one in _IMPORT.finditer(text, body) if not (is_quoted(one.start()) or is_linked(one.start()))
    ]
    spans = (_CODE_PATH.fullmatch(text, start, end) for start, end in code if not is_linked(start))
    paths = [span for span in spans if span and ("." in span[1] or "/" in span[1])]
    file_links = [link for link in inline if link["path"] and not is_quoted(link.start())]
    if len(imports) + len(paths) + len(file_links) + len(document.marks) > MAX_POINTERS:
        message = f"this file has more than the limit of {MAX_POINTERS:,} imports, links and paths"
        return [], [error("too-many-links", Place(original.path, width=0), message, "split it")]
    pointers, diagnostics = [], []

    def add(kind: Literal["import", "link", "code"], target: str, start: int, end: int) -> Pointer:
        return Pointer(kind, target, document.place(start, end - start), start, end)

    for key in keys_like(document.front_matter, "requires"):
        for index, typed in enumerate(as_list(document.front_matter.values[key])):
            if target := resolve.file(typed.partition("#")[0], guess_suffix=True):
                pointers.append(Pointer("key", target, document.front_matter.place(key, index)))
    for found in imports:
        whole = found[1].rstrip(".,;:!?_")
        short = _UP_TO_SUFFIX.match(whole)
        typed = short[0] if short else whole
        end = found.start(1) + len(whole if whole[len(typed) :].startswith("#") else typed)
        # A rule may be named without its suffix, and people write @README.
        guess = typed.isupper() or original.path.endswith(".mdc")
        odd = None if short else _ODD_NAME.match(text, found.start(1))
        if typed and (target := resolve.file(typed.replace("\\ ", " "), guess_suffix=guess)):
            pointers.append(add("import", target, found.start(), end))
        elif odd and (target := resolve.file(odd[0].replace("\\ ", " "))):
            if re.search(r"(?<!\\) ", odd[0]):
                message = (
                    f'a space ends an import, so agent tools never loaded "{odd[0]}", and it stays as text'
                )
                remedy = 'if agents need it, write "\\ " for each space, or add its document to `requires`'
                place = document.place(found.start(), odd.end() - found.start())
                diagnostics.append(warning("unresolved-import", place, message, remedy))
            else:
                pointers.append(add("import", target, found.start(), odd.end()))
        elif short:
            message = f'"{typed}" is not a file inside the project, so this import stays as text'
            place = document.place(found.start(), end - found.start())
            diagnostics.append(
                warning("unresolved-import", place, message, "if agents need it, add it to `requires`")
            )
    for mark in document.marks:
        path, tail = link_path(mark)
        if mark.kind not in ("comment", "reference") and path and (target := resolve.near(path)):
            link = add("link", target, mark.target_start, mark.target_end)
            pointers.append(link._replace(tail=tail, label=(mark.label_start, mark.label_end)))
    for found in file_links:
        if target := resolve.near(unquote(found["path"])):
            pointers.append(add("link", target, found.start("path") - len("mdc:"), found.end("path")))
    for found in paths:
        if (target := resolve.file(found[1])) and target != original.path:
            pointers.append(add("code", target, *found.span()))
    return sorted(pointers, key=lambda pointer: pointer.start), diagnostics


def covers(spans: Sequence[tuple[int, int]]) -> Callable[[int], bool]:
    edges: list[int] = []
    for start, end in sorted(spans):
        if edges and start <= edges[-1]:
            edges[-1] = max(edges[-1], end)
        else:
            edges += [start, end]
    return lambda offset: bisect_right(edges, offset) % 2 == 1


class _Resolver:
    def __init__(self, found: Found, files: Files) -> None:
        self._files, self._base = files, found.base
        self._folder = posixpath.dirname(found.path)
        starts = (self._folder, found.skill_folder or self._folder, posixpath.join(found.base, found.scope))
        self._starts = list(dict.fromkeys((*starts, found.base)))

    def near(self, typed: str) -> str | None:
        """A file or folder, from this file, its skill or the root."""
        path = typed.replace("\\", "/")
        starts = [self._base] if path.startswith("/") else self._starts
        return self._first(((start, path.lstrip("/")) for start in starts), ("file", "folder"))

    def file(self, typed: str, *, guess_suffix: bool = False) -> str | None:
        """Also one that is named by the place where it would be installed."""
        path = typed.replace("\\", "/")
        for spelling in (path, f"{path}.md", f"{path}.mdc") if guess_suffix else (path,):
            inside = spelling.removeprefix(f"{self._files.root.as_posix()}/").lstrip("/")
            direct = [(start, inside) for start in ([self._base] if inside != spelling else self._starts)]
            if found := self._first([*direct, *self._installed(spelling)], ("file",)):
                return found
        return None

    def _installed(self, path: str) -> Iterator[tuple[str, str]]:
        """`~/.kit/rules/a.md` and `.kit/rules/a.md` may be `rules/a.md` in a folder above this file."""
        parts = path.split("/")
        if not re.match(r"[~/$]|\.\w", path) or parts[-1] in _ENTRY_NAMES or len(parts) > 20:
            return
        above = self._folder.split("/")
        folders = ["/".join(above[:end]) for end in range(len(above), -1, -1)]
        # A bare file name is too weak a match, unless it is all that follows the installed folder.
        last = len(parts) if parts[-2:][0].startswith(".") else len(parts) - 1
        for skipped in range(1, last):
            yield from ((one, "/".join(parts[skipped:])) for one in folders if is_within(one, self._base))

    def _first(self, candidates: Iterable[tuple[str, str]], kinds: Container[str | None]) -> str | None:
        for folder, typed in candidates:
            # Lexically first, so that the disk is never asked about a path that a stranger aimed elsewhere.
            path = posixpath.normpath(posixpath.join(folder, typed))
            real = self._files.resolve(path) if is_within(path, self._base) else None
            if real is not None and self._files.kind(real) in kinds and is_text(real) == is_text(path):
                return real or "."
        return None
