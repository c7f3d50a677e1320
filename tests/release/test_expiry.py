"""The first release kept every run for ever, so only its owner removes one."""

import time

import pytest

from playbind import PlaybindError
from playbind.base.store import open_store
from playbind.run.workflows.runner import Runner, StepAnswer
from release.layout import FIRST


@pytest.mark.parametrize("release", [FIRST])
def test_a_run_of_the_release_never_expires_but_can_be_deleted(released, store):
    waiting, finished = store["waiting"]["run"], store["finished"]["run"]
    with open_store(released.root, *store["flags"][1:]) as opened:
        today = Runner(released.playbook(), opened, allow_code=True, script={"reply": "Paid."})
        assert today.resume(waiting, StepAnswer("Granted.")).run.over
        later = Runner(released.playbook(), opened, clock=lambda: time.time() + 1000 * 86_400)
        for id in (waiting, finished):
            assert later.read(id).path == store["finished"]["path"]
            later.delete(id)
            with pytest.raises(PlaybindError, match="there is no run"):
                later.read(id)
