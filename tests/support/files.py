"""Disks that a test can see into."""

import time

from playbind.api import exporter
from playbind.base.files import Disk
from playbind.compile.build import build
from playbind.compile.workspace import Workspace


def settle():
    """Wait until every file is old enough for a `WatchedDisk` to trust its times."""
    time.sleep(0.012)  # past a tick of the kernel's clock


class WatchedDisk(Disk):
    """Notes each file that is read, and calls `before` ahead of every listing and reading."""

    def __init__(self, root, before=lambda method, path: None):
        super().__init__(root, clock=lambda: time.time_ns() + 39_000_000)
        self.reads, self.before = [], before

    def list(self, folder):
        self.before("list", folder)
        return super().list(folder)

    def read(self, path, limit=None):
        self.before("read", path)
        self.reads.append(path)
        return super().read(path, limit)


def cached_build(disk):
    """A new process's build: the report, and the ids of the documents that it parsed."""
    workspace = Workspace(disk, use_cache=True)
    report = build(workspace, exporter)
    return report, [id for id, source in workspace.scan.sources.items() if "parsed" in vars(source)]
