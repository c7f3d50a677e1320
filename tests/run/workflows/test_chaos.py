"""A sample of the benchmark's seeded runs, and proof that its judge can fail."""

import json
from collections import Counter

import pytest

from support.chaos import FAULTS, VIOLATIONS, hurry, seeded_run
from support.workflows import shipped

QUICK = tuple(fault for fault in FAULTS if fault != "hangs")


@pytest.fixture
def runs(project, model):
    hurry(shipped(project), timeout=60)
    return lambda faults=QUICK: (seeded_run(project, model, seed, faults) for seed in range(16))


def test_nothing_gets_past_the_rules(runs):
    counts = sum(runs(), Counter())
    assert all(counts[fault] for fault in QUICK)
    assert not counts.keys() & VIOLATIONS


def spoil(project, change):
    """Edit each built step, so that the runner follows other rules than those the judge knows."""
    for file in (project.root / "dist/workflows").glob("*.json"):
        bundle = json.loads(file.read_bytes())
        bundle["steps"] = [change(step) for step in bundle["steps"]]
        file.write_text(json.dumps(bundle), encoding="utf-8")


def test_the_judge_sees_a_skipped_check(runs, project):
    spoil(project, lambda step: {key: value for key, value in step.items() if key != "validate"})
    assert any(counts["invalid outputs accepted"] for counts in runs(("wrong value",)))


def test_the_judge_sees_a_lost_branch(runs, project):
    spoil(project, lambda step: step | {"route": "first"})
    assert any(counts["steps out of order"] for counts in runs())
