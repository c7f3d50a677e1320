import os
import stat
from types import SimpleNamespace

import pytest

from playbind.base.fingerprint import stamp

NOW = 1_800_000_000_500_000_000


@pytest.mark.skipif(os.name == "nt", reason="Windows has no change time")
@pytest.mark.parametrize(
    ("changed", "mode", "trusted"),
    [
        (NOW - 100_000_000, stat.S_IFREG, True),
        (NOW - 4_000_000, stat.S_IFREG, False),  # a second write could fall in the same tick
        (NOW - 1_500_000_000, stat.S_IFREG, False),  # whole seconds: this file system's tick may be two
        (NOW - 3_500_000_000, stat.S_IFREG, True),
        (NOW + 100_000_000, stat.S_IFREG, False),
        (0, stat.S_IFREG, False),  # a file system that keeps no times
        (NOW - 100_000_000, stat.S_IFLNK, False),
    ],
)
def test_times_are_trusted_only_where_a_write_would_change_them(monkeypatch, changed, mode, trusted):
    found = SimpleNamespace(st_mode=mode, st_ino=1, st_size=1, st_mtime_ns=1, st_ctime_ns=changed)
    with monkeypatch.context() as patch:
        patch.setattr(os, "lstat", lambda _: found)
        result = stamp("file", clock=lambda: NOW)
    assert (result is not None) == trusted


def test_a_missing_file_has_no_stamp(tmp_path):
    assert stamp(tmp_path / "missing") is None
