import os
import shutil
import time

import pytest

from playbind.base.state import local_stamp


@pytest.mark.parametrize("lasting", [False, True])
def test_a_stamp_holds_in_place_and_never_in_a_copy(project, tmp_path, lasting):
    stamp = local_stamp(project.root, "a", lasting=lasting)
    copy = shutil.copytree(project.root, tmp_path.resolve() / "copy")
    assert local_stamp(project.root, "a", lasting=lasting) == stamp
    assert local_stamp(copy, "a", lasting=lasting) != stamp


@pytest.mark.skipif(os.name == "nt", reason="Windows has no change time")
@pytest.mark.parametrize("lasting", [False, True])
def test_only_a_lasting_stamp_survives_a_chmod(project, lasting):
    stamp = local_stamp(project.root, "a", lasting=lasting)
    anchor = project.root / ".playbind/a.anchor"
    made = anchor.stat().st_ctime_ns
    while anchor.stat().st_ctime_ns == made:
        time.sleep(0.01)
        anchor.chmod(0o600)
    assert (local_stamp(project.root, "a", lasting=lasting) == stamp) == lasting
