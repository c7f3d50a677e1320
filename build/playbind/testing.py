"""Snapshot tests in which the committed bundles are the snapshots. Needs pytest and syrupy.

from playbind.testing import snapshot_test

test_bundles = snapshot_test(".")
"""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytest
from syrupy.assertion import SnapshotAssertion
from syrupy.data import SnapshotCollections
from syrupy.extensions.single_file import SingleFileSnapshotExtension, WriteMode

from playbind.api import exporter
from playbind.base.files import read_regular
from playbind.compile.build import plan_build
from playbind.compile.check import file_drift
from playbind.compile.workspace import Workspace


def snapshot_test(root: str | os.PathLike[str] | None = None) -> Callable[..., None]:
    """A pytest test with one case for each generated file. `playbind build` updates the snapshots."""
    workspace = Workspace.open(root, use_cache=False)
    edits, report = plan_build(workspace, exporter if workspace.settings.exports else None)
    settings, files = workspace.settings, edits.files

    @pytest.mark.parametrize("path", [*files, *edits.removed])
    def test(path: str, snapshot: SnapshotAssertion) -> None:
        errors = [f"{error.path}:{error.line}: {error.message}" for error in report.diagnostics]
        assert report.ok, "\n".join(["the content does not build:", *errors])
        assert path in files, f"{path} is no longer generated; run `playbind build`"
        committed = snapshot.use_extension(_snapshot_at(settings.root / path))
        present = read_regular(workspace.files, path)
        # As in `check`, JSON that a formatter has only laid out anew is not stale.
        if present != files[path] and not file_drift(path, present, files[path], ""):
            return
        if files[path].decode() != committed:
            diff = "\n".join(committed.get_assert_diff())
            pytest.fail(f"{path} is stale; run `playbind build`\n{diff}", pytrace=False)

    return test


def _snapshot_at(file: Path) -> type[SingleFileSnapshotExtension]:
    class CommittedFile(SingleFileSnapshotExtension):
        _write_mode = WriteMode.TEXT  # reads CRLF as LF

        @classmethod
        def get_location(cls, **_: Any) -> str:
            return str(file)

        @classmethod
        def matches_test_location(cls, **_: Any) -> bool:
            return True

        def discover_snapshots(self, **_: Any) -> SnapshotCollections:
            # Syrupy deletes what it discovers and no test uses, and the folder may hold others' files.
            return SnapshotCollections()

    return CommittedFile
