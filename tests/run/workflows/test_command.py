"""Steps that run a command."""

import json
import socket
import sys
from contextlib import suppress

import pytest

from playbind.run.workflows.attempt import KEPT_BYTES
from support.workflows import AT_ONCE, build, run, workflow


def python(project, program):
    project.write({"program.py": program})
    return f'"{sys.executable}" program.py'


def test_a_command_gets_the_state_and_its_exit_code_picks_the_branch(project):
    command = python(project, "import sys; sys.stdout.buffer.write(sys.stdin.buffer.read()); sys.exit(3)")
    branches = [{"when": "a.exit_code == 3", "to": "b"}, {"to": "end"}]
    build(project, {"a": {"run": command, "next": branches}, "b": {"human": True}})
    input = {"text": "$(echo > hit) é"}
    waiting = run(project, "flow", input=input)
    assert json.loads(waiting["state"]["a"]["output"]) == {"input": input, "a": None, "b": None}
    assert (waiting["unfinished"], (project.root / "hit").exists()) == (["b"], False)


@pytest.mark.parametrize("after", ["ship", [{"when": "test.output != ''", "to": "ship"}, {"to": "ship"}]])
@pytest.mark.parametrize("answers", [None, {"test": {"exit_code": 3, "output": "broken"}}])
def test_an_error_that_no_branch_looks_at_fails_the_step(project, after, answers):
    command = python(project, "print('broken'); raise SystemExit(3)")
    build(
        project,
        {
            "test": {"run": command, "retry": {"attempts": 1}, "next": after},
            "ship": {"run": "echo > shipped"},
        },
    )
    failed = run(project, "flow", answers=answers, exit_code=1)
    assert failed["failures"] == {"test": 'the command exited with 3, and its output ended with "broken"'}
    assert not (project.root / "shipped").exists()


@pytest.mark.skipif(sys.platform == "win32", reason="needs a POSIX shell")
def test_a_pipeline_fails_if_any_of_its_commands_does(project):
    build(project, {"a": {"run": "false | cat", "retry": {"attempts": 1}}})
    assert run(project, "flow", exit_code=1)["failures"] == {"a": "the command exited with 1"}


def test_a_later_step_may_look_at_the_exit_code(project):
    branches = [{"when": "my_lint['exit_code'] == 0", "to": "end"}, {"to": "ask"}]
    steps = {"my-lint": {"run": "exit 1", "next": "test"}, "test": {"run": "exit 0", "next": branches}}
    build(project, steps | {"ask": {"human": True}})
    assert run(project, "flow")["unfinished"] == ["ask"]


def test_both_ends_of_long_output_are_kept_whatever_its_bytes(project):
    program = r"import os; os.write(1, b'first\xff\0' + b'x' * 1_000_000); os.write(2, b'last')"
    build(project, {"a": {"run": python(project, program)}})
    output = run(project, "flow", input={"never read": "x" * 500_000})["state"]["a"]["output"]
    assert (output[:7], output[-4:]) == ("first\ufffd\0", "last")
    assert f"[{1_000_011 - KEPT_BYTES:,} bytes left out]" in output
    assert len(output) < KEPT_BYTES + 100


def test_a_command_that_overruns_costs_an_attempt(project):
    retry = AT_ONCE | {"attempts": 2, "timeout": 0.05}
    build(project, {"a": {"run": python(project, "import time; time.sleep(600)"), "retry": retry}})
    failed = run(project, "flow", exit_code=1)
    assert failed["failures"] == {"a": "the command timed out after 0.05 s"}
    assert "attempt 2 of 2" in project.run("run", "--log", failed["run"]).stdout


def test_no_child_outlives_its_step(project):
    with socket.create_server(("127.0.0.1", 0)) as server:
        child = (
            f"import socket, time; line = socket.create_connection({server.getsockname()}); "
            "print(flush=True); time.sleep(600)"
        )
        program = (
            "import subprocess, sys\n"
            f"subprocess.Popen([sys.executable, '-c', {child!r}], stdout=subprocess.PIPE).stdout.read(1)"
        )
        build(project, {"a": {"run": python(project, program)}})
        assert run(project, "flow")["state"]["a"]["exit_code"] == 0
        with server.accept()[0] as line:
            line.settimeout(60)
            with suppress(ConnectionResetError):
                assert line.recv(1) == b""


def test_a_schema_can_insist_on_success_and_a_script_can_stand_in(project):
    success = {"properties": {"exit_code": {"const": 0}}}
    build(project, {"a": {"run": "exit 1", "output": success, "retry": AT_ONCE}})
    assert "exit_code: 0 was expected" in run(project, "flow", exit_code=1)["error"]
    assert run(project, "flow", answers={"a": {"exit_code": 0, "output": ""}})["status"] == "done"


@pytest.mark.parametrize(
    ("step", "code"),
    [
        ({"run": "make", "human": True}, "invalid-value"),
        ({"run": "make", "call": "a:b"}, "invalid-value"),
        ({"run": ["make", "test"]}, "invalid-value"),
        ({"run": " "}, "invalid-value"),
        ({"run": "make", "next": [{"when": "a.code == 0", "to": "end"}, {"to": "end"}]}, "unknown-field"),
    ],
)
def test_what_the_build_refuses(project, step, code):
    assert [found.code for found in project.content({"flow.md": workflow({"a": step})}).errors()] == [code]
