"""Runs outlive their process, on both stores."""

import json
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from playbind.base.diagnostics import PlaybindError
from playbind.base.store import open_store
from playbind.run.workflows.checkpoints import RUNS, Checkpoints, run_store
from playbind.run.workflows.runner import Runner, StepAnswer
from support.kills import LOOP_CODE, LOST, RUN_AGAIN, TWICE, VIOLATIONS, judge, kill_repeatedly, loop
from support.model_server import HANG
from support.workflows import AT_ONCE, FLAG, build, run

COUNTING = """
    from pathlib import Path

    def f(state):
        with Path(__file__).parent.with_name("calls").open("a") as calls:
            calls.write("x")
"""


def test_a_killed_run_goes_on_without_repeating_steps_or_regaining_attempts(project, model, url):
    steps = {
        "a": {"call": "CODE:f", "next": "b"},
        "b": {"next": "c"},
        "c": {"output": FLAG, "retry": AT_ONCE},
    }
    build(project, steps, COUNTING)
    model.script("First.", "{}", HANG, {"ok": True})
    options = [*model.options(), "--store", url]
    with subprocess.Popen(
        project.command("run", "flow", *options), stderr=subprocess.PIPE, text=True
    ) as child:
        try:
            id = child.stderr.readline().split()[3]
            assert model.hanging.wait(120)
            assert run(project, "--resume", id, *options, exit_code=2)["code"] == "run-busy"
            assert "b: gave" in project.run("run", "--log", id, "--store", url).stdout
        finally:
            child.kill()
    done = run(project, "--resume", id, *options)
    assert (done["path"], project.read("calls")) == (["a", "b", "c"], "x")
    assert model.steps == ["b", "c", "c", "c"]
    assert model.requests[3].body == model.requests[2].body
    assert model.requests[3].status("attempt") == "2 of 3"
    assert run(project, "--resume", id, *options) == done
    assert len(model.requests) == 4


def test_runs_side_by_side_keep_their_own_state(project, store):
    build(project, {"a": {"next": "b"}, "b": {"human": True}})
    runner = Runner(project.playbook(), store, script={"a": "Text."})
    together = threading.Barrier(4)

    def start(number):
        together.wait()
        return runner.start("flow", {"n": number, "odd": "\0"}).run.id

    with ThreadPoolExecutor(4) as pool:
        ids = list(pool.map(start, range(4)))
    assert [runner.read(id).state["input"] for id in ids] == [{"n": n, "odd": "\0"} for n in range(4)]


@pytest.mark.parametrize("table", ["workflow_state", "workflow_history"])
def test_a_checkpoint_that_fails_halfway_leaves_the_one_before(project, table):
    build(project, {"a": {"human": True, "next": "b"}, "b": {"human": True}})
    waiting = run(project, "flow")
    with run_store(project.root, open_store(project.root)) as store:
        with store.transaction(RUNS) as sql:
            sql(f"CREATE TRIGGER full BEFORE INSERT ON {table} BEGIN SELECT RAISE(FAIL, 'no room'); END")
        assert (
            "no room" in run(project, "--resume", waiting["run"], "--answer", "Yes.", exit_code=2)["message"]
        )
    assert run(project, "--resume", waiting["run"]) == waiting


def test_a_driver_that_lost_its_claim_records_nothing(project, url, store):
    build(project, {"a": {"human": True}})
    id = run(project, "flow", "--store", url)["run"]
    late = Checkpoints(store, store.scope("shop"), id)
    stale = late.load(history=True)
    done = run(project, "--resume", id, "--answer", "First.", "--store", url)
    stale.state["a"] = "Second."
    with pytest.raises(PlaybindError, match="not recorded"):
        late.save(stale, now=0)
    assert run(project, "--resume", id, "--store", url) == done


def test_kills_at_random_points_lose_no_step_and_record_none_twice(project, url):
    counts = kill_repeatedly(project, url, kills=4, seed=0)
    assert (counts["kills"], counts.keys() & VIOLATIONS) == (4, set())


def test_the_judge_of_kills_can_fail():
    assert not judge([1, 2, 3], reported={1, 2, 3}, called=[1, 2, 2, 3], kills=1)
    assert judge([1, 2], reported={1, 2, 3}, called=[1, 2, 3], kills=1) == {LOST: 1}
    assert judge([1, 2, 2], reported={1, 2}, called=[1, 2], kills=1) == {TWICE: 1}
    assert judge([1, 2], reported={1, 2}, called=[1, 2, 1, 2], kills=1) == {RUN_AGAIN: 1}


def test_storage_grows_with_a_runs_length_and_holds_its_input_once(project, url, store):
    sizes = []
    for visits in (20, 200):
        build(project, loop(visits), LOOP_CODE)
        id = run(project, "flow", "--store", url, input={"text": "x" * 20_000})["run"]
        columns = {"workflow_runs": "progress", "workflow_state": "value", "workflow_history": "added"}
        with store.transaction(RUNS) as sql:
            queries = (
                f"SELECT sum(length({name})) FROM {table} WHERE run = ?" for table, name in columns.items()
            )
            sizes.append(sum(sql(query, id)[0][0] for query in queries))
    assert 0 < sizes[1] - sizes[0] < 180 * 200
    assert sizes[0] < 30_000


@pytest.mark.parametrize(("setting", "days"), [("", 30), ("run_days = 2", 2)])
def test_only_finished_runs_expire(project, url, store, setting, days):
    project.write({"playbind.toml": f'project = "shop"\n{setting}\n'})
    build(
        project,
        {
            "a": {"human": True, "output": FLAG, "next": [{"when": "a.ok", "to": "b"}, {"to": "end"}]},
            "b": {"output": FLAG},
        },
    )

    def on(day, **options):
        return Runner(project.playbook(), store, clock=lambda: day * 86_400, **options)

    waiting, done, failed, late = (on(1).start("flow", {}).run.id for _ in range(4))
    on(1).resume(done, StepAnswer({"ok": False}))
    assert on(1, script={"b": "?"}).resume(failed, StepAnswer({"ok": True})).run.error
    on(2).resume(late, StepAnswer({"ok": False}))
    assert on(days + 0.9).read(done).over
    assert on(days + 1.1).read(late).over
    for id in (done, failed):
        with pytest.raises(PlaybindError, match=f"there is no run {id}"):
            on(days + 1.1).read(id)
    assert not on(9999).read(waiting).over
    with store.transaction(RUNS) as sql:
        assert sql("SELECT run FROM workflow_state UNION SELECT run FROM workflow_history") == [(waiting,)]
    assert len(list(project.root.glob(".playbind/runs/*"))) <= 1


def test_a_waiting_run_is_removed_when_asked(project, url):
    build(project, {"a": {"human": True}})
    kept, id = (run(project, "flow", "--store", url)["run"] for _ in range(2))
    assert run(project, "--delete", id, "--store", url) == {"deleted": id}
    assert run(project, "--delete", id, "--store", url, exit_code=2)["code"] == "unknown-run"
    assert run(project, "--resume", kept, "--store", url)["status"] == "waiting"


@pytest.mark.parametrize("encoding", ["SQL_ASCII", "LATIN1"])
def test_a_database_in_another_encoding_holds_any_text(project, postgres, encoding):
    with psycopg.connect(f"{postgres}/postgres", autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE in_{encoding} ENCODING '{encoding}' TEMPLATE template0")
    store = ["--store", f"{postgres}/in_{encoding.lower()}"]
    build(project.write({"playbind.toml": 'project = "café"\n'}), {"крок": {"human": True}})
    id = run(project, "flow", *store, input={"text": "日本"})["run"]
    run(project, "--resume", id, "--answer", "Так 🙂", *store)
    assert run(project, "--resume", id, *store)["state"] == {"input": {"text": "日本"}, "крок": "Так 🙂"}


def test_a_shared_store_keeps_projects_apart_and_needs_a_name(project, postgres_url):
    store = ["--store", postgres_url]
    build(project, {"a": {"human": True}})
    assert run(project, "flow", *store, exit_code=2)["code"] == "no-project-name"
    project.write({"playbind.toml": 'project = "one"\n'}).build()
    id = run(project, "flow", *store)["run"]
    assert run(project, "--resume", id, exit_code=2)["code"] == "unknown-run"
    project.write({"playbind.toml": 'project = "two"\n'}).build()
    assert run(project, "--resume", id, *store, exit_code=2)["code"] == "unknown-run"


def test_a_prompt_may_be_edited_during_a_run_but_not_the_graph(project, model):
    steps = {"a": {"next": "b"}, "b": {}}
    build(project, steps)
    paused = run(project, "flow")
    assert [(one["step"], one["type"]) for one in paused["waiting"]] == [("a", "model")]
    build(project, {"a": {}})
    assert run(project, "--resume", paused["run"], exit_code=2)["code"] == "workflow-changed"
    build(project, steps, body="## A\n\nBetter.\n\n## B\n\nGo.\n")
    model.script("Text.")
    assert run(project, "--resume", paused["run"], *model.options())["status"] == "done"
    assert "Better." in model.requests[0].text


def test_the_log_tells_the_whole_run(project):
    build(project, {"a": {"output": FLAG, "next": "b"}, "b": {"human": True}})
    id = run(project, "flow", answers={"a": ["{}\x1b[2J", {"ok": True}]})["run"]
    run(project, "--resume", id.upper(), "--answer", "Fine.")
    lines = [line.split("  ", 1)[1] for line in project.run("run", "--log", id).stdout.splitlines()]
    assert lines[1].startswith("a: attempt 1 of 3 failed: the answer is not valid JSON")
    assert lines[1].endswith("(the answer was {}\ufffd[2J)")
    assert [lines[0], *lines[2:]] == [
        f"run {id} of flow started",
        'a: gave {"ok": true}; next: b',
        "b: waits for a person",
        'b: gave "Fine."',
        "run done",
    ]
    assert len(json.loads(project.run("run", "--log", id, "--json").stdout)["log"]) == len(lines)


def test_an_unknown_run_and_a_damaged_store_are_named(project):
    build(project, {"a": {"human": True}})
    for id in ("0" * 12, "../x"):
        assert run(project, "--resume", id, exit_code=2)["code"] == "unknown-run"
    [file] = (project.root / ".playbind").glob("runs-*.sqlite")
    file.write_bytes(b"not a database" * 100)
    assert run(project, "flow", exit_code=2)["code"] == "store-failed"
