import subprocess
import sys


def test_the_null_device_is_no_terminal():
    code = "from playbind.base.machine import input_is_terminal; print(input_is_terminal(), end='')"
    assert subprocess.check_output([sys.executable, "-c", code], stdin=subprocess.DEVNULL) == b"False"
