"""Read one file to import: its text, its keys, when it applied, and where it points at others."""

import json
import posixpath
import re
from bisect import bisect_right
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple
from urllib.parse import unquote

from playbind.adopt.discovery import own_text
from playbind.adopt.importer.find import SOURCES, Found, is_text, is_within
from playbind.base.diagnostics import Diagnostic, Place, error, has_errors, warning
from playbind.base.files import Files
from playbind.base.fingerprint import digest
from playbind.base.globs import unsupported, within
from playbind.base.settings_file import BadToml, parse_toml
from playbind.base.text import normal_form
from playbind.compile.discover import SourceFile
from playbind.compile.scan import read_source
from playbind.format.document import Document, secret_diagnostics
from playbind.format.front_matter.data import FrontMatter, as_list
from playbind.format.front_matter.keys import canonical
from playbind.format.front_matter.mapping import read_mapping
from playbind.format.front_matter.values import glob_problem, separate_globs
from playbind.format.markdown.marks import code_ranges, find_marks
from playbind.format.markdown.nodes import PastLimit
from playbind.format.markdown.outline import outline
from playbind.format.markdown.rewrite import link_path
from playbind.format.parse import limit_error

ALWAYS_KEYS = ("always", "alwaysapply")
GLOB_KEYS = ("applies_to", "applyto", "globs", "paths")
MANUAL_KEY = "disable_model_invocation"

# "chosen" is by its description; "plain" says nothing of when it applies; a "part" applies through others.
Use = Literal["always", "activity", "chosen", "plain", "part"]


class Applies(NamedTuple):
    use: Use
    own_globs: tuple[str, ...] = ()  # from its scope
    globs: tuple[str, ...] = ()  # from the root


def keys_like(front_matter: FrontMatter, *names: str) -> list[str]:
    return [key for key in front_matter.values if canonical(key) in names]


def value_of(front_matter: FrontMatter, name: str) -> Any:
    return next((front_matter.values[key] for key in keys_like(front_matter, name)), None)


def is_on(value: object) -> bool:
    return str(value).lower() in ("true", "yes", "on", "1")


def applies(found: Found, front_matter: FrontMatter, diagnostics: list[Diagnostic]) -> Applies:
    if found.loading == "imported":
        return Applies("part")
    if found.loading == "by-name" or (not found.places and value_of(front_matter, "kind") == "activity"):
        return Applies("activity")
    flags = {key: value_of(front_matter, key) for key in ALWAYS_KEYS if key in found.keys}
    always = any(map(is_on, flags.values()))
    # In its own tool, alwaysApply wins over the globs. In playbind, `always` goes with them.
    typed = [] if always and flags.get("always") is None else _globs(found, front_matter, diagnostics)
    own = tuple(dict.fromkeys(_from_scope(found.scope, glob) for glob in typed))
    if own or always or found.loading == "always":
        return Applies("always", own, within(found.scope, own) if found.scope else own)
    is_off = any(str(value).lower() == "false" for value in flags.values())
    chosen = found.loading == "by-keys" or value_of(front_matter, "description") or is_off
    return Applies("chosen" if chosen else "plain")


def as_markdown(text: str, path: str) -> str | Diagnostic:
    """A command in TOML has its text in `prompt`."""
    if not path.endswith(".toml") or not text:
        return text
    try:
        values = parse_toml(text, path)
    except BadToml as problem:
        return error("invalid-toml", problem.place, f"this is not valid TOML: {problem}", "fix it")
    if not isinstance(prompt := values.pop("prompt", None), str):
        return error("invalid-value", Place(path), 'this command has no "prompt" text', "add one")
    keys = "".join(
        f"{key}: {json.dumps(value, ensure_ascii=False, default=str)}\n" for key, value in values.items()
    )
    return normal_form(f"---\n{keys}---\n{prompt}".encode(), path)


def _globs(found: Found, front_matter: FrontMatter, diagnostics: list[Diagnostic]) -> list[str]:
    globs = []
    for key in keys_like(front_matter, *(key for key in GLOB_KEYS if key in found.keys)):
        value, place = front_matter.values[key], front_matter.place(key)
        if isinstance(value, str) and re.fullmatch(r"\[.*[\s,*/\"'].*\]", value):
            value = value[1:-1]  # a list whose entries lack the quotes that YAML wants
        entries = value if isinstance(value, list) else [value]
        if any(isinstance(entry, dict | list) for entry in entries):
            message = f'"{key}" takes globs, as a list or with commas between them'
            diagnostics.append(error("invalid-value", place, message, "put quotes around each"))
        for glob in (glob for entry in entries for typed in as_list(entry) for glob in separate_globs(typed)):
            if problem := glob_problem(glob):
                message = f'the glob "{glob[:60]}" cannot be used: {problem[0]}'
                diagnostics.append(error("invalid-value", place, message, problem[1]))
            elif syntax := unsupported(glob):
                glob = _widened(glob)
                message = f'playbind has no "{syntax}" in globs, so this rule now applies to more files'
                remedy = "to narrow it, edit `applies_to`: it takes {a,b}, and entries that start with !"
                diagnostics.append(warning("glob-widened", place, message, remedy))
            globs.append(glob)
    return globs


def _widened(glob: str) -> str:
    """A rule that comes too often does less harm than one that stays away."""
    is_exclusion = glob.startswith("!") and not glob.startswith("!(")
    while syntax := unsupported(glob):
        once = f"@{syntax[1:]}" if syntax[0] != "!" else "@()"
        glob = glob.replace(syntax, once if is_exclusion else f"{once}*" if syntax[0] == "+" else "*", 1)
    return glob


def _from_scope(scope: str, glob: str) -> str:
    """In a subfolder's rule, people write globs both from that folder and from the root."""
    mark, rest = ("!", glob[1:]) if glob.startswith("!") else ("", glob)
    if not scope or not rest.startswith(f"{scope}/"):
        return glob
    rest = rest.removeprefix(f"{scope}/") or "**"
    return mark + (rest if "/" in rest.rstrip("/") or rest == "**" else f"./{rest}")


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


def find_pointers(original: "Original", files: Files) -> tuple[list[Pointer], list[Diagnostic]]:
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
