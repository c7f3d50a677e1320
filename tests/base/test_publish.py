import os
import stat
from pathlib import Path

import pytest

from playbind import PlaybindError
from playbind.base.files import Edits
from playbind.base.publish import build_lock, publish


def test_only_files_that_differ_are_written(project):
    project.write({"out/same": "1", "out/other": "1", "out/old": "1"})
    outputs = Edits({"out/same": b"1", "out/other": b"2", "out/new/file": b"3"}, ("out/old",))
    assert publish(project.root, outputs)[:2] == (("out/other", "out/new/file"), ("out/old",))
    assert project.files("out") == outputs.files


def test_if_one_file_cannot_be_staged_none_changes(project):
    before = project.write({"out/a": "1", "out/b/inside": "1", "out/old": "1"}).files("out")
    with pytest.raises(PlaybindError, match="cannot write out/b: a folder is in the way"):
        publish(project.root, Edits({"out/a": b"2", "out/b": b"2"}, ("out/old",)))
    assert project.files("out") == before


def test_strays_of_its_own_files_are_removed_and_no_others(project):
    project.write({".a.md.7.playbind-tmp": "half", ".b.md.7.playbind-tmp": "live", ".a.md.swp": "vim"})
    publish(project.root, Edits({"a.md": b"whole"}))
    assert list(project.files("")) == [".a.md.swp", ".b.md.7.playbind-tmp", "a.md"]


@pytest.mark.skipif(os.name == "nt", reason="needs modes and symbolic links")
def test_a_mode_is_kept_and_a_link_is_replaced_not_followed(project):
    project.write({"private": "1", "target": "1"})
    (project.root / "private").chmod(0o600)
    (project.root / "link").symlink_to("target")
    publish(project.root, Edits({"private": b"2", "link": b"2"}))
    assert stat.S_IMODE((project.root / "private").stat().st_mode) == 0o600
    assert project.files("") == {"link": b"2", "private": b"2", "target": b"1"}


def test_a_file_that_windows_holds_open_is_tried_again(project, monkeypatch):
    refusals, real = [PermissionError(13, "in use")] * 2, Path.replace

    def replace(source, target):
        if refusals:
            raise refusals.pop()
        return real(source, target)

    monkeypatch.setattr(Path, "replace", replace)
    publish(project.root, Edits({"a": b"1"}), retry_seconds=(0, 0))
    assert project.files("") == {"a": b"1"}


def test_a_lock_that_cannot_be_made_is_named(project):
    project.write({".playbind": "a file in the way"})
    with pytest.raises(PlaybindError, match=r"cannot write \.playbind"), build_lock(project.root):
        pass


def test_a_file_and_a_folder_can_take_each_others_place_twice_over(project):
    project.write({"out/a": "1", "out/b/inside": "1"})
    edits = Edits({"out/a/inside": b"2", "out/b": b"2"}, ("out/a", "out/b/inside"))
    for _ in range(2):
        publish(project.root, edits)
        assert project.files("out") == edits.files
