"""Paths inside the project."""

import os

import pytest

from playbind.base.paths import resolved


@pytest.mark.parametrize(
    ("found", "meant"), [(r"\\?\C:\a\b", r"C:\a\b"), (r"\\?\UNC\host\share\b", r"\\host\share\b")]
)
def test_a_resolved_path_never_gains_windows_long_prefix(monkeypatch, found, meant):
    with monkeypatch.context() as patch:
        patch.setattr(os.path, "realpath", lambda path: found)
        assert str(resolved("b")) == meant
