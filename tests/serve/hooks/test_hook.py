import json
import shutil
import subprocess
import sys

import pytest

CALL = {
    "session_id": "one",
    "hook_event_name": "PreToolUse",
    "tool_name": "mcp__playbind__getInstructions",
    "tool_input": {"activities": ["go"], "paths": ["é.py"]},
}


def send(project, event):
    result = project.run("hook", "claude", input=event if isinstance(event, bytes) else json.dumps(event))
    assert (result.exit_code, result.stderr) == (0, "")
    return json.loads(result.stdout)["hookSpecificOutput"]["updatedInput"] if result.stdout else None


def key(project, **changes):
    return send(project, CALL | changes)["client_key"]


def test_a_call_keeps_its_arguments_and_gains_a_steady_key(project):
    arguments = send(project, CALL)
    assert arguments == CALL["tool_input"] | {"client_key": key(project)}
    assert key(project, tool_name="mcp__playbind__getTask") == key(project)
    assert key(project, tool_input={"client_key": "made up"}) == key(project)


@pytest.mark.parametrize(("tool", "decision"), [("getInstructions", "allow"), ("getTask", None)])
def test_only_the_call_that_changes_nothing_is_approved(project, tool, decision):
    event = json.dumps(CALL | {"tool_name": f"mcp__playbind__{tool}"})
    reply = json.loads(project.run("hook", "claude", input=event).stdout)
    assert reply["hookSpecificOutput"].get("permissionDecision") == decision


def test_each_session_and_child_agent_has_its_own_key(project):
    keys = [
        key(project),
        key(project, session_id="two"),
        key(project, agent_id="a"),
        key(project, agent_id="b"),
    ]
    assert len(set(keys)) == 4


@pytest.mark.parametrize("event", ["SessionStart", "PreCompact"])
def test_each_compaction_changes_the_keys_of_that_session_alone(project, event):
    other, keys = key(project, session_id="two"), set()
    for _ in range(3):
        keys |= {key(project), key(project, agent_id="a")}
        assert send(project, {"session_id": "one", "hook_event_name": event, "source": "compact"}) is None
    assert len(keys) == 6
    assert key(project, session_id="two") == other


def test_lost_state_never_brings_an_old_key_back(project):
    before = key(project)
    shutil.rmtree(project.root / ".playbind")
    assert key(project) != before


def test_a_session_id_is_never_a_path(project):
    key(project, session_id="../../escaped")
    assert {path.split("/")[0] for path in project.files(".")} == {".playbind"}
    assert not (project.root.parent / "escaped").exists()


@pytest.mark.parametrize(
    "event",
    [
        b"",
        b"\xff{",
        b"[" * 100_000,
        [],
        CALL | {"session_id": None},
        CALL | {"tool_input": "text"},
        CALL | {"tool_name": "Bash"},
        CALL | {"tool_name": "mcp__playbind__verifyTask"},
        CALL | {"hook_event_name": ["PreToolUse"]},
    ],
    ids=range(9),
)
def test_anything_else_gets_no_key_and_blocks_nothing(project, event):
    assert send(project, event) is None


def test_without_a_place_for_state_there_is_no_key(project):
    project.write({".playbind": "a file"})
    assert send(project, CALL) is None


def test_the_hook_loads_nothing_heavy(project):
    script = (
        "import sys; from playbind.cli import main; "
        "main(['-C', sys.argv[1], 'hook', 'claude'], standalone_mode=False); "
        "print(sorted({'pydantic', 'yaml', 'mistune', 'tomlkit', 'mcp'} & set(sys.modules)))"
    )
    done = subprocess.run(
        [sys.executable, "-c", script, project.root], input=json.dumps(CALL), capture_output=True, text=True
    )
    assert "client_key" in done.stdout
    assert done.stdout.endswith("[]\n")
