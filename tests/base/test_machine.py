import os
import subprocess
import sys
from pathlib import Path

from playbind.base.machine import find_program

SUFFIX = ".cmd" if os.name == "nt" else ""


def program(folder):
    folder.mkdir(parents=True, exist_ok=True)
    (file := folder / f"tool{SUFFIX}").touch(0o755)
    return file


def test_a_name_is_found_on_the_path_and_never_in_the_current_folder(tmp_path, monkeypatch):
    program(tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    assert find_program("tool", tmp_path) is None
    installed = program(tmp_path / "bin")
    assert Path(find_program("tool", tmp_path)) == installed
    assert Path(find_program(installed.name, tmp_path)) == installed


def test_a_relative_path_counts_from_the_given_folder(tmp_path):
    installed = program(tmp_path / "env")
    assert Path(find_program("./env/tool", tmp_path)) == installed
    assert find_program("./env/tool", tmp_path / "env") is None


def test_the_null_device_is_no_terminal():
    code = "from playbind.base.machine import input_is_terminal; print(input_is_terminal(), end='')"
    assert subprocess.check_output([sys.executable, "-c", code], stdin=subprocess.DEVNULL) == b"False"
