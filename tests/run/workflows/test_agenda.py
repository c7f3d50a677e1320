"""The order of steps, on generated graphs."""

from hypothesis import given
from hypothesis import strategies as st

from playbind.format.models import Branch, Retry, Step, WorkflowBundle
from playbind.run.workflows import agenda

NAMES = "abcdefg"


@st.composite
def workflows(draw, loops):
    steps = []
    for index, name in enumerate(NAMES):
        later = NAMES if loops else NAMES[index + 1 :]
        targets = draw(st.lists(st.sampled_from(later), max_size=3, unique=True)) if later else []
        step = Step(
            name=name,
            type=draw(st.sampled_from(["model", "human"])),
            uses=(),
            requires=(),
            retry=Retry(),
            max_visits=2 if loops else None,
            on_failure=draw(st.sampled_from(NAMES)) if loops else None,
            route="all",
            next=(*(Branch(when="true", to=to) for to in targets), Branch(to=None)),
        )
        steps.append(step)
    return WorkflowBundle(name="flow", steps=tuple(steps))


def finish(workflow, data):
    """Answer whichever waiting step the test picks, until the run is over."""
    run = agenda.begin(workflow, "id", {})
    while not run.over:
        waiting = [step.name for step in agenda.awaited(workflow, run)]
        assert waiting, "the run is stuck"
        agenda.accept(run, workflow.step(data.draw(st.sampled_from(waiting))), "text")
        agenda.advance(workflow, run)
    return run


@given(workflows(loops=False), st.data())
def test_without_loops_each_step_runs_once_after_all_that_lead_to_it(workflow, data):
    path = finish(workflow, data).path
    assert len(path) == len(set(path))
    for at, name in enumerate(path):
        assert set(workflow.step(name).targets) <= set(path[at + 1 :])


@given(workflows(loops=True), st.data())
def test_with_loops_a_run_ends_within_its_visits(workflow, data):
    path = finish(workflow, data).path
    assert max(map(path.count, NAMES)) <= 2
