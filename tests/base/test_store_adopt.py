"""Databases from a copy or a stash, and what happens when one meets the database that is in use."""

import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from playbind.base.state import untrusted_state
from playbind.base.store import Component, StoreError, local_file, open_store
from support.project import Project, activity

TABLE = "CREATE TABLE steps (project TEXT, run TEXT, number BIGINT, PRIMARY KEY (project, run, number))"
STEPS = Component("steps", [[TABLE, "CREATE TABLE counts (number BIGINT)"]])
LATER = Component("steps", [*STEPS.migrations, ["CREATE TABLE later (number BIGINT)"]])


def steps(root, *rows, component=STEPS):
    with open_store(root) as store, store.transaction(component) as sql:
        for row in rows:
            sql("INSERT INTO steps VALUES ('', ?, ?)", *row)
        return sql("SELECT run, number FROM steps ORDER BY run, number")


def meeting(project, before, meanwhile):
    """Like `git stash --all`, some work, and `git stash pop`."""
    before(project.root)
    stash = (project.root / ".playbind").rename(project.root.with_name("stash"))
    meanwhile(project.root)
    for file in stash.iterdir():
        if not (project.root / ".playbind" / file.name).exists():
            shutil.copy(file, project.root / ".playbind")


def test_the_rows_of_both_are_kept_and_two_histories_never_mix(project):
    meeting(project, lambda root: steps(root, "a1", "b1", "b2"), lambda root: steps(root, "b1", "c1"))
    assert steps(project.root) == [("a", 1), ("b", 1), ("c", 1)]


def test_a_table_that_only_the_incoming_one_has(project):
    other = Component("other", [["CREATE TABLE other (a TEXT)", "INSERT INTO other VALUES ('x')"]])

    def read(root):
        with open_store(root) as store, store.transaction(other) as sql:
            return sql("SELECT a FROM other")

    meeting(project, read, lambda root: steps(root, "a1"))
    assert (read(project.root), steps(project.root)) == ([("x",)], [("a", 1)])


@pytest.mark.parametrize("rows", [[], ["b1"]])
def test_one_of_an_older_version_is_migrated_and_nothing_is_deleted(project, rows):
    meeting(project, lambda root: steps(root, "a1"), lambda root: steps(root, *rows, component=LATER))
    assert steps(project.root, component=LATER) == [("a", 1)]
    if rows:
        with closing(sqlite3.connect(f"{local_file(project.root, 'store')}.old")) as old:
            assert old.execute("SELECT run FROM steps").fetchall() == [("b",)]


def test_a_damaged_one_is_named(project):
    meeting(project, lambda root: local_file(root, "store").write_text("junk" * 500), steps)
    with pytest.raises(StoreError, match=r"cannot take .*store-\w+\.sqlite into .*delete it"):
        steps(project.root)


def test_a_copy_of_an_open_store_has_what_was_only_in_its_log(project):
    with open_store(project.root) as store:
        with store.transaction(STEPS) as sql:
            sql("INSERT INTO steps VALUES ('', 'a', 1)")
        assert list(project.root.glob(".playbind/*-wal"))
        copy = shutil.copytree(
            project.root, project.root.with_name("copy"), ignore=shutil.ignore_patterns("*-shm")
        )
    assert steps(copy) == [("a", 1)]


def test_to_delete_only_the_file_of_runs_is_to_start_afresh(project):
    local_file(project.commit().root, "runs").write_text("damaged")
    local_file(project.root, "runs").unlink()
    assert not local_file(project.root, "runs").exists()


def test_a_clean_makes_a_conversation_get_its_rules_again(project):
    project.content({"go.md": activity(body="Use tabs.\n")}).build()
    project.commit().run("get", "go", "--conversation", "c")
    project.git("clean", "-xfd")
    assert "Use tabs." in project.run("get", "go", "--conversation", "c").stdout


def test_several_processes_open_a_copy_at_once(project):
    steps(project.root, "a1")
    copy = shutil.copytree(project.root, project.root.with_name("copy"))
    code = (
        "import pathlib, sqlite3; from playbind.base.store import local_file; print(flush=True); input();"
        "store = sqlite3.connect(local_file(pathlib.Path.cwd(), 'store'));"
        "print(store.execute('SELECT run FROM steps').fetchall())"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    running = [subprocess.Popen([sys.executable, "-c", code], cwd=copy, **pipes) for _ in range(3)]
    for process in running:
        process.stdout.readline()
    for process in running:
        print(file=process.stdin, flush=True)
    assert [process.communicate()[0] for process in running] == ["[('a',)]\n"] * 3


def test_a_conversation_goes_on_in_a_copy_but_not_for_another_user(project, monkeypatch, tmp_path):
    project.content({"go.md": activity(body="Use tabs.\n")}).build()
    project.run("get", "go", "--conversation", "c")
    own, other = (Project(shutil.copytree(project.root, project.root.with_name(name))) for name in "ab")
    assert untrusted_state(own.root) is None
    assert "Use tabs." not in own.run("get", "go", "--conversation", "c").stdout
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "another"))
    assert "Use tabs." in other.run("get", "go", "--conversation", "c").stdout
    assert "playbind state adopt" in untrusted_state(other.root).help
