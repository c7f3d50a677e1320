"""Use a release of playbind on the sample project, and keep all that it stored in fixture/COMMIT/.

    git worktree add ../released 28c659c
    make -C ../released .venv/.dev
    PYTHONPATH=tests .venv/bin/python -m release.make_fixture 28c659c ../released/.venv/bin/playbind

It needs PostgreSQL's programs. Run it to record more of the release, and never to make a test pass.
"""

import base64
import json
import os
import re
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from release import sample
from release.clients import claude_key, serving
from release.layout import FIRST, FIXTURE, KEY, commit, publish_package, write
from support.postgres import postgres_server


@dataclass
class Released:
    """Like the tests' `Project`, but it runs the released command."""

    program: Path
    root: Path

    def write(self, files):
        write(self.root, files)

    def command(self, *arguments):
        return [self.program, "-C", self.root, *arguments]

    def run(self, *arguments, input=None):
        line = self.command(*arguments)
        done = subprocess.run(line, cwd=self.root, input=input, capture_output=True, encoding="utf-8")
        done.exit_code = done.returncode
        return done

    def output(self, *arguments, exit_code=0):
        done = self.run(*arguments)
        assert done.exit_code == exit_code, done.stdout + done.stderr
        return done.stdout


def use_store(project, *store):
    """Leave conversations, statistics and runs in a store, and return what names them."""
    for arguments in (["review"], ["review"], ["review", "--context-was-reset"]):
        project.output("get", *arguments, "--conversation", "monday", *store)
    project.output("get", "review", "--conversation", "tuesday", *store)
    project.output("get", "implement", "--conversation", "tuesday", *store)

    def run(*arguments):
        return json.loads(project.output("run", *arguments, "--answers", "answers.json", *store))

    waiting, finished = (run("refund", "--input", "request.json") for _ in range(2))
    finished = run("--resume", finished["run"], "--answer", "Granted.")
    with serving(project, *store) as server:
        reply = server.call("getInstructions", activities=["review"])
        server.call("getInstructions", activities=["review"], client_key=claude_key(project))
        step = server.call("startWorkflow", workflow="refund", input={"text": "Refund 40, please."})
        agent_run = re.search(r'with run "(.+?)"', step)[1]
        step = server.call("submitStep", run=agent_run, step="read", answer={"amount": "many"})
        assert "attempt: 2" in step, step
    return {
        "handle": re.search("^conversation: (.+)$", reply, re.MULTILINE)[1],
        "waiting": waiting,
        "finished": finished,
        "finished_log": project.output("run", "--log", finished["run"], "--json", *store),
        "agent_run": agent_run,
        "stats": json.loads(project.output("stats", "--json", *store)),
    }


def use_task(project):
    project.write(sample.BEFORE_THE_TASK)
    project.output("task", "start", "add-total")
    project.write(sample.DURING_THE_TASK)
    project.output("task", "verify", "add-total", exit_code=1)
    project.output("task", "ask", "add-total", "Does the total include tax?")
    return {
        "status": json.loads(project.output("task", "status", "add-total", "--json")),
        "log": project.output("task", "log", "add-total", "--json"),
    }


def answer_one_question(project, *store):
    run = json.loads(project.output("run", "order", *store))["run"]
    return json.loads(project.output("run", "--resume", run, "--answer", "Sold out.", *store))


def use_hook(project):
    refusal = project.run("hook", "claude", "--enforce", input=json.dumps(sample.EDIT_EVENT))
    assert "a way back" in refusal.stdout, refusal


def set_up(release, project, settings):
    """Return the files that the project's team would commit."""
    project.write(sample.FILES | {"playbind.toml": settings})
    if release == FIRST:
        project.output("build")
        project.output("connect", *sample.CONNECTED_TOOLS)
    else:
        project.write(sample.SECOND_FILES)
        project.output("package", "add", "company", "../company")
        project.output("build")
        project.output("connect", *sample.CONNECTED_TOOLS, "--enforce")
        project.output("connect", "claude", "--verify")
    project.output("check")
    return files_in(project.root, lambda path: not path.startswith(".playbind/"))


def files_in(root, wanted):
    found = {}
    for file in sorted(root.rglob("*")):
        if file.is_file() and wanted(path := file.relative_to(root).as_posix()):
            # The cache names the root. It is tied to the compiler, so no later playbind can use it anyway.
            data = file.read_bytes().replace(bytes(root), b"/shop")
            try:
                found[path] = data.decode().splitlines(keepends=True)
            except UnicodeDecodeError:
                found[path] = base64.b64encode(data).decode()
    return found


def dump_sqlite(file):
    with closing(sqlite3.connect(file)) as database:
        return "\n".join(database.iterdump())


def dump_postgres(url):
    """Without psql's commands and the server's settings, so that any version and client can load it."""
    dump = subprocess.check_output(["pg_dump", "--inserts", "--no-owner", url], encoding="utf-8")
    skipped = ("--", "\\", "SET ", "SELECT pg_catalog.set_config")
    return "\n".join(line for line in dump.splitlines() if line and not line.startswith(skipped))


def main(release, program, scratch, server_url):
    def keep(name, value):
        text = value if isinstance(value, str) else json.dumps(value, indent=1, ensure_ascii=False)
        write(FIXTURE / release, {name: text.replace(str(root), "/shop") + "\n"})

    project = Released(program, scratch / "shop")
    root, url = project.root, f"{server_url}/postgres"
    write(scratch, {"playbind/key": KEY})
    publish_package(root)
    keep("project.json", set_up(release, project, sample.SETTINGS))
    commit(root)
    if release != FIRST:
        use_hook(project)
    facts = {
        "task": use_task(project),
        "sqlite": use_store(project),
        "postgres": use_store(project, "--store", url),
        "instructions": {name: project.output("get", name) for name in ("review", "implement", "deploy")},
    }
    if release != FIRST:
        facts["sqlite"]["second_question"] = answer_one_question(project)
        facts["postgres"]["second_question"] = answer_one_question(project, "--store", url)
        settings = sample.SETTINGS + 'scoped_rules = "on-demand"\n'
        keep("on-demand.json", set_up(release, Released(program, scratch / "on-demand"), settings))
        keep(
            "backup.json",
            files_in(next(scratch.glob("playbind/spares/*")), lambda path: ".sqlite" not in path),
        )
    for file in root.glob(".playbind/*.sqlite"):
        name, facts["stamp"] = file.stem.split("-")
        keep(f"sqlite-{name}.sql", dump_sqlite(file))
    keep("facts.json", facts | {"made_at": time.time()})
    keep("state.json", files_in(root, lambda path: path.startswith(".playbind/") and ".sqlite" not in path))
    keep("postgres.sql", dump_postgres(url))


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as folder, postgres_server() as address:
        # The task's baseline holds git's ignore rules, which must not be this user's.
        os.environ |= {"HOME": folder, "XDG_CONFIG_HOME": folder, "XDG_STATE_HOME": folder}
        main(sys.argv[1], Path(sys.argv[2]).absolute(), Path(folder).resolve(), address)
