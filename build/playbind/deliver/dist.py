"""The generated files of one build, each read when it is first needed."""

import json
import re
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TypeVar, cast

from playbind.base.diagnostics import PlaybindError, nearest
from playbind.base.paths import resolve_inside
from playbind.base.vocabulary import AGENT_TOOLS, ENTRY_FOLDERS, FORMAT
from playbind.deliver.select import (
    ALWAYS,
    Context,
    Passage,
    PassageCache,
    always_part,
    prefix_of,
    select_text,
)
from playbind.format.bundle import ActivityBundle, AlwaysBundle, Bundle, Manifest, Route
from playbind.format.record import Model, read_record

Result = TypeVar("Result")

REBUILD = "run `playbind build`"
# A build renames its files into place one by one. These are the seconds to wait before each new reading.
PAUSES = (0.0, 0.05, 0.2, 0.5)
_COMMAND_FOR = {"activity": "get", "task": "pack", "workflow": "run"}


class Dist:
    """Only the bundles that a call needs are read, so it costs the same with any number of activities."""

    pauses: Sequence[float] = PAUSES

    def __init__(
        self,
        dist: Path,
        root: Path,
        manifest: Manifest,
        *,
        store: str | None = None,
        bundles: Mapping[str, AlwaysBundle] | None = None,
        read: Callable[[str], bytes] | None = None,
    ) -> None:
        """`bundles` are already read. Their keys are such as "activity review", or ALWAYS.

        `read` gives a file by its path from playbook.json; by default, from the folder `dist`.
        """
        self.dist = dist
        self.root = root
        self.manifest = manifest
        self.settings = manifest.settings
        self._store_url = store
        self._read = read or partial(read_bytes, dist)
        self._bundles = dict(bundles or {})
        self._passages: PassageCache = {}
        self._offers: dict[tuple[str, str | None], Sequence[Passage]] = {}

    @property
    def activities(self) -> tuple[Route, ...]:
        return self.manifest.activities

    def offered(self, key: str, tool: str | None) -> Sequence[Passage]:
        """All that a tool could get from the bundle of this key: nothing, if that is no longer built."""
        kind, _, name = key.partition(" ")
        if key != ALWAYS and not any(route.name == name for route in self.manifest.routes(kind)):
            return ()
        if tool not in AGENT_TOOLS:
            tool = None
        if (key, tool) not in self._offers:
            selection = select_text([self._bundle(key)], Context(tool=tool, any_moment=True), self._passages)
            self._offers[key, tool] = selection.passages
        return self._offers[key, tool]

    def bundle(self, name: str, kind: str = "activity") -> Bundle:
        return cast(Bundle, self._bundle(f"{kind} {name}"))

    def bundles(self, names: Sequence[str]) -> list[Bundle]:
        """Activities' bundles that agree with each other: never two versions of one document."""
        return cast(list[Bundle], self._one_build([f"activity {name}" for name in names]))

    def always(self) -> AlwaysBundle:
        """The `always` documents, with what they require."""
        return self._bundle(ALWAYS)

    def route(self, name: str, kind: str = "activity") -> Route:
        routes = {route.name: route for route in self.manifest.routes(kind)}
        if name in routes:
            return routes[name]
        remedy = f"this playbook has none; write a document with `kind: {kind}`, and {REBUILD}"
        if routes:
            remedy = f"the {ENTRY_FOLDERS[kind]} are: {', '.join(routes)}; if yours is new, {REBUILD}"
        suggestion = nearest(name.lower(), routes)
        if suggestion:
            remedy = f'did you mean "{suggestion}"? {remedy}'
        for other, command in _COMMAND_FOR.items():
            if any(route.name == name for route in self.manifest.routes(other)):
                remedy = f'for the {other} "{name}", use `playbind {command} {name}`; {remedy}'
                break
        raise PlaybindError(f"unknown-{kind}", f'no {kind} is called "{name}"', remedy)

    def _one_build(self, keys: Sequence[str]) -> list[AlwaysBundle]:
        def read() -> list[AlwaysBundle]:
            bundles = [self._bundle(key) for key in keys]
            try:
                require_one_build(bundles)
            except PlaybindError:
                for cache in (self._bundles, self._passages, self._offers):
                    cache.clear()
                raise
            return bundles

        return when_settled(read, self.pauses)

    def _bundle(self, key: str) -> AlwaysBundle:
        if key not in self._bundles:
            self._bundles[key] = self._read_always() if key == ALWAYS else self._read_entry(key)
        return self._bundles[key]

    def _read_entry(self, key: str) -> Bundle:
        kind, _, name = key.partition(" ")
        path = self.route(name, kind).path
        if kind == "activity":
            return parse_file(ActivityBundle, self._read(path), self.dist / path)
        from playbind.format.models import BUNDLE_MODELS  # loads Pydantic

        return validate(BUNDLE_MODELS[kind], self._read(path), self.dist / path)

    def _read_always(self) -> AlwaysBundle:
        if self.manifest.always:
            return parse_file(
                AlwaysBundle, self._read(self.manifest.always), self.dist / self.manifest.always
            )
        # There are none, or the first release wrote no file of them. Every bundle holds them too.
        for kind in ENTRY_FOLDERS:
            for route in self.manifest.routes(kind):
                return always_part(self.bundle(route.name, kind))
        return always_part(None)


def read_bytes(dist: Path, path: str) -> bytes:
    """`dist` is resolved. `path` may come from a stranger's playbook.json."""
    file = resolve_inside(dist, path)
    if file is None:
        raise PlaybindError("unsafe-path", f'"{path}" leads outside {dist}', REBUILD)
    try:
        if file.is_file():
            return file.read_bytes()
    except OSError as error:
        raise PlaybindError("bad-dist", f"cannot read {dist / path}: {error.strerror}", REBUILD) from None
    raise PlaybindError("no-dist", f"there is no {dist / path}", REBUILD)


def read_file(model: type[Model], dist: Path, path: str) -> Model:
    return parse_file(model, read_bytes(dist, path), dist / path)


def parse_file(model: type[Model], data: bytes, file: Path) -> Model:
    """Loads Pydantic only for a file that is in doubt. `file` is for the message."""
    # Python's parser alone would let half of a surrogate pair through.
    if not re.search(rb"\\u[dD]", data):
        with suppress(ValueError, RecursionError):
            return read_record(model, json.loads(data.decode("utf-8-sig")))
    return validate(model, data, file)


def validate(model: type[Model], data: bytes, file: Path) -> Model:
    """Read with Pydantic, which can say what is wrong. `file` is for the message."""
    from pydantic import ValidationError

    from playbind.format.models import from_json

    data = data.removeprefix(b"\xef\xbb\xbf")
    try:
        return from_json(model, data)
    except ValidationError as error:
        first = error.errors()[0]
    format = _format_of(data)
    if format > FORMAT:
        message = f"{file} is in format {format}, and this playbind reads up to format {FORMAT}"
        raise PlaybindError("newer-format", message, "upgrade playbind")
    cause, where = first["msg"], ""
    if b"\n<<<<<<< " in b"\n" + data:
        cause = "it holds merge-conflict markers"
    if first["loc"]:
        where = f" at {'/'.join(map(str, first['loc']))}"
    raise PlaybindError("bad-dist", f"{file} is damaged{where}: {cause}", REBUILD)


def _format_of(data: bytes) -> int:
    try:
        return int(json.loads(data)["format"])
    except (ValueError, TypeError, LookupError, RecursionError, OverflowError):
        return 0


def when_settled(read: Callable[[], Result], pauses: Sequence[float] = PAUSES) -> Result:
    """Read again while the reading meets two builds."""
    for pause in pauses:
        try:
            return read()
        except PlaybindError as error:
            if error.diagnostic.code != "mixed-builds":
                raise
        time.sleep(pause)
    return read()


def require_one_build(bundles: Sequence[AlwaysBundle]) -> None:
    def mixed(sign: str) -> PlaybindError:
        return PlaybindError("mixed-builds", f"the bundles come from different builds: {sign}", REBUILD)

    if len(bundles) < 2:
        return
    hashes: dict[str, str] = {}
    for bundle in bundles:
        for document in bundle.documents:
            if hashes.setdefault(document.id, document.hash) != document.hash:
                raise mixed(f'they hold two versions of "{document.id}"')
    if len({prefix_of(bundle) for bundle in bundles}) > 1:
        raise mixed("their prefixes differ")
