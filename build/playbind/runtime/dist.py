"""The generated files of one build, each read when it is first needed."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from playbind.diagnostics import PlaybindError, nearest
from playbind.model import plain
from playbind.model.vocabulary import AGENT_TOOLS, ENTRY_FOLDERS, PLAYBOOK_FILE
from playbind.render.select import ALWAYS, Context, Passage, PassageCache, always_part, select_text
from playbind.runtime.builds import PAUSES, require_one_build, when_settled
from playbind.runtime.files import REBUILD, parse, parse_plain, read_bytes

if TYPE_CHECKING:
    from playbind.model.bundle import AlwaysBundle, Bundle
    from playbind.model.manifest import Manifest, Route
    from playbind.render.select import AnyBundle

_COMMAND_FOR = {"activity": "get", "task": "pack", "workflow": "run"}


class Dist:
    """Only the bundles that a call needs are read, so it costs the same with any number of activities.

    Instructions are drawn from plain objects. Pydantic is loaded only for a caller that asks for a model.
    """

    pauses: Sequence[float] = PAUSES  # how long to wait for a build that is half in place

    def __init__(
        self,
        dist: Path,
        root: Path,
        manifest: Manifest | bytes,
        *,
        store: str | None = None,
        bundles: Mapping[tuple[str, str], Bundle] | None = None,
        always: AlwaysBundle | None = None,
    ) -> None:
        """`manifest` may be the bytes of playbook.json. `bundles`, by kind and name, are already read."""
        self.dist = dist
        self.root = root
        self._files: dict[str, bytes] = {}
        self._index: Manifest | plain.Manifest
        if isinstance(manifest, bytes):
            self._index = parse_plain(plain.Manifest, manifest, dist / PLAYBOOK_FILE)
            self._manifest_bytes = manifest
        else:
            self._index = self.manifest = manifest
        self.settings = self._index.settings
        self._store_url = store
        self._bundles = dict(bundles or {})
        self._sources: dict[str, AnyBundle] = {ALWAYS: always} if always else {}
        self._passages: PassageCache = {}
        self._offers: dict[tuple[str, str | None], Sequence[Passage]] = {}

    @cached_property
    def manifest(self) -> Manifest:
        from playbind.model.manifest import Manifest

        return parse(Manifest, self._manifest_bytes, self.dist / PLAYBOOK_FILE)

    @property
    def activities(self) -> tuple[Route, ...]:
        return self.manifest.activities

    def offered(self, key: str, tool: str | None) -> Sequence[Passage]:
        """All that a tool could get from the bundle of this key: nothing, if that is no longer built."""
        kind, _, name = key.partition(" ")
        if key != ALWAYS and not any(route.name == name for route in self._index.routes(kind)):
            return ()
        tool = tool if tool in AGENT_TOOLS else None
        if (key, tool) not in self._offers:
            self._offers[key, tool] = select_text(
                [self._source(key)], Context(tool=tool), self._passages
            ).passages
        return self._offers[key, tool]

    def bundle(self, name: str, kind: str = "activity") -> Bundle:
        from playbind.model.files import BUNDLE_MODELS

        if (kind, name) not in self._bundles:
            self._bundles[kind, name] = parse(BUNDLE_MODELS[kind], *self._file(self._path(name, kind)))
        return self._bundles[kind, name]

    def bundles(self, names: Sequence[str]) -> list[Bundle]:
        """Activities' bundles that agree with each other: never two versions of one document."""
        self._one_build([f"activity {name}" for name in names])
        return [self.bundle(name) for name in names]

    def always(self) -> AnyBundle:
        """The `always` documents, with what they require."""
        return self._source(ALWAYS)

    def route(self, name: str, kind: str = "activity") -> Route:
        self._path(name, kind)
        return next(route for route in self.manifest.routes(kind) if route.name == name)

    def _one_build(self, keys: Sequence[str]) -> list[AnyBundle]:
        def read() -> list[AnyBundle]:
            bundles = [self._source(key) for key in keys]
            try:
                require_one_build(bundles)
            except PlaybindError:
                for cache in (self._files, self._bundles, self._sources, self._passages, self._offers):
                    cache.clear()
                raise
            return bundles

        return when_settled(read, self.pauses)

    def _source(self, key: str) -> AnyBundle:
        """A bundle in whichever form is at hand, or is the quicker to read."""
        if key not in self._sources:
            kind, _, name = key.partition(" ")
            if key == ALWAYS:
                self._sources[key] = self._read_always()
            elif kind == "activity" and (kind, name) not in self._bundles:
                self._sources[key] = parse_plain(plain.ActivityBundle, *self._file(self._path(name, kind)))
            else:
                self._sources[key] = self.bundle(name, kind)
        return self._sources[key]

    def _read_always(self) -> AnyBundle:
        if self._index.always:
            return parse_plain(plain.AlwaysBundle, *self._file(self._index.always))
        # There are none, or an earlier playbind wrote no file of them. Every bundle holds them too.
        keys = (f"{kind} {route.name}" for kind in ENTRY_FOLDERS for route in self._index.routes(kind))
        return always_part(self._source(key) if (key := next(keys, None)) else None)

    def _file(self, path: str) -> tuple[bytes, Path]:
        """Read once, so that both forms of a bundle come from the same build."""
        if path not in self._files:
            self._files[path] = read_bytes(self.dist, path)
        return self._files[path], self.dist / path

    def _path(self, name: str, kind: str) -> str:
        paths = {route.name: route.path for route in self._index.routes(kind)}
        if name in paths:
            return paths[name]
        remedy = f"this playbook has none; write a document with `kind: {kind}`, and {REBUILD}"
        if paths:
            remedy = f"the {ENTRY_FOLDERS[kind]} are: {', '.join(paths)}; if yours is new, {REBUILD}"
        if near := nearest(name.lower(), paths):
            remedy = f'did you mean "{near}"? {remedy}'
        for other, command in _COMMAND_FOR.items():
            if any(route.name == name for route in self._index.routes(other)):
                remedy = f'for the {other} "{name}", use `playbind {command} {name}`; {remedy}'
                break
        raise PlaybindError(f"unknown-{kind}", f'no {kind} is called "{name}"', remedy)
