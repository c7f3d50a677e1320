"""The latest complete build in the dist folder, for a process that outlives many."""

import logging
import os
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path

from playbind.base.diagnostics import PlaybindError
from playbind.base.fingerprint import digest, identity
from playbind.base.vocabulary import PLAYBOOK_FILE
from playbind.deliver.dist import PAUSES, read_bytes, require_one_build, validate, when_settled
from playbind.deliver.playbook import Playbook
from playbind.deliver.select import ALWAYS
from playbind.format.bundle import AlwaysBundle, Bundle, Manifest
from playbind.format.models import BUNDLE_MODELS

log = logging.getLogger("playbind")


@dataclass(frozen=True, eq=False)
class Build:
    """Wholly in memory: nothing that then happens to the folder changes it."""

    playbook: Playbook
    files: Mapping[str, bytes]  # by path from playbook.json, which is among them

    @cached_property
    def digests(self) -> Mapping[str, str]:
        return {path: digest(data)[:32] for path, data in self.files.items()}


class LivePlaybook:
    """Raises at the start if there is no good build. Later it keeps the last good one."""

    def __init__(
        self,
        dist: Path,
        root: Path,
        *,
        refresh: Callable[[], None] | None = None,
        pauses: Sequence[float] = PAUSES,
    ) -> None:
        """`refresh` brings the folder up to date before a call is answered, or raises PlaybindError."""
        self._refresh = refresh
        self._refreshing = threading.Lock()
        self._refresh_error: str | None = None
        self._dist, self._root = dist.resolve(), root
        self._lock = threading.Lock()
        self._stamps: dict[str, str | None] = {}
        self._parsed: dict[tuple[str, bytes], Bundle] = {}
        self._build = when_settled(self._read, pauses)
        self._read_error: str | None = None

    @property
    def error(self) -> str | None:
        """Why the last good build is served, and not the project's present state."""
        return self._refresh_error or self._read_error

    def latest(self, *, routes_only: bool = False) -> Build:
        """The build from which to answer an agent: `current`, after any `refresh`."""
        if self._refresh:
            with self._refreshing:
                try:
                    self._refresh()
                    self._refresh_error = None
                except (PlaybindError, OSError) as error:
                    self._refresh_error = _warn(error, self._refresh_error)
        return self.current(routes_only=routes_only)

    def current(self, *, routes_only: bool = False) -> Build:
        """Costs one `stat` a file, since a rebuild leaves playbook.json alone unless the routes change.

        With `routes_only` it looks at just that file, which is read first, so the bundles may be out of date.
        """
        with self._lock:
            watched = islice(self._stamps.items(), 1 if routes_only and not self._read_error else None)
            if any(_stamp(file) != stamp for file, stamp in watched):
                try:
                    self._build, self._read_error = self._read(), None
                except PlaybindError as error:
                    self._read_error = _warn(error, self._read_error)
            return self._build

    def _read(self) -> Build:
        self._stamps = {}
        files = {PLAYBOOK_FILE: self._read_file(PLAYBOOK_FILE)}
        manifest = validate(Manifest, files[PLAYBOOK_FILE], self._dist / PLAYBOOK_FILE)
        bundles: dict[str, AlwaysBundle] = {}
        parsed = {}
        for kind, model in BUNDLE_MODELS.items():
            for route in manifest.routes(kind):
                data = files[route.path] = self._read_file(route.path)
                bundle = self._parsed.get((kind, data)) or validate(model, data, self._dist / route.path)
                bundles[f"{kind} {route.name}"] = parsed[kind, data] = bundle
        self._parsed = parsed
        if manifest.always:
            data = files[manifest.always] = self._read_file(manifest.always)
            bundles[ALWAYS] = validate(AlwaysBundle, data, self._dist / manifest.always)
        # A workflow is never merged with another bundle, so it need agree with none.
        require_one_build([bundle for key, bundle in bundles.items() if not key.startswith("workflow ")])
        return Build(Playbook(self._dist, self._root, manifest, bundles=bundles), files)

    def _read_file(self, path: str) -> bytes:
        # Stamped first, so that a change during the reading brings another one.
        file = str(self._dist / path)
        self._stamps[file] = _stamp(file)
        try:
            return read_bytes(self._dist, path)
        except PlaybindError as error:
            # A file that is there but unreadable, as while Windows replaces it, may clear with no change.
            if error.diagnostic.code == "bad-dist":
                self._stamps[file] = None
            raise


def _warn(error: Exception, last: str | None) -> str:
    if str(error) != last:
        log.warning("serving the last good bundles: %s", error)
    return str(error)


def _stamp(file: str) -> str | None:
    try:
        return identity(os.stat(file))  # noqa: PTH116 (no Path is made on each call)
    except (OSError, ValueError):
        return None
