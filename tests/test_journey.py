"""A new user types the commands of the README and of docs/writing.md, and gets what they promise."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from support.programs import need_program
from support.project import CHECKOUT

README = (CHECKOUT / "README.md").read_text(encoding="utf-8")
STEP = re.compile(
    r"Save this as `(?P<path>.+?)`.*?```\w+\n(?P<text>.*?)```|```console\n(?P<session>.*?)```", re.S
)
ORIGINALS = {
    "AGENTS.md": "Run the tests before you push.\n",
    "CLAUDE.md": "@AGENTS.md\n\nPlan a large change first.\n",
    "src/AGENTS.md": "Keep money in whole cents.\n",
    "src/CLAUDE.md": "@AGENTS.md\n",
    ".claude/skills/release/SKILL.md": "---\nname: release\ndescription: Publish a version.\n---\nTag it.\n",
    ".cursor/rules/types.mdc": "---\nglobs: src/*.py\n---\nAnnotate each function.\n",
}


def shell(project, script):
    for key in ("name", "email"):
        project.git("config", f"user.{key}", "test")
    return subprocess.run(
        [need_program("bash"), "-ec", script],
        cwd=project.root,
        env=os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
    )


def hook(project, name, **fields):
    event = {"hook_event_name": name, "session_id": "one", "cwd": str(project.root), **fields}
    return project.run("hook", "claude", "--enforce", input=json.dumps(event)).stdout


def follow_step(project, first_command):
    """Type one block of the README's Start. Where it says to write a rule, write the README's own."""
    script = re.search(rf"```sh\n(playbind {first_command}.*?)```", README, re.S)[1]
    rule = re.search(r"````markdown\n(.*?)````", README, re.S)[1]
    script = re.sub(r"# writes (\S+):.*", lambda match: f"\ncat > {match[1]} <<'END'\n{rule}END", script)
    done = shell(project, script)
    assert done.returncode == 0, done.stdout
    assert shell(project, "git status --porcelain").stdout == ""
    return done.stdout


def test_the_readmes_first_step_finds_a_path_that_is_gone(project):
    project.write(
        {"AGENTS.md": "Prices are in `src/prices.py`.\n", "src/prices.py": "CENTS = 100\n"}
    ).commit()
    project.git("mv", "src/prices.py", "src/money.py")
    assert "src/money.py" in follow_step(project.commit(), "lint")


def test_the_readmes_second_step_gives_the_refusal_and_the_verdict_that_it_shows(project):
    project.write(ORIGINALS | {"src/app.py": "import os\n"}).commit()
    follow_step(project, "new")
    assert [name for name, text in ORIGINALS.items() if text not in project.read(name)] == []

    refusal, verdict = re.findall(r"```text\n(.*?)```", README, re.S)
    text = 'import os\nprint("started")\n'
    edit = {"file_path": str(project.root / "src/app.py"), "content": text}
    hook(project, "SessionStart", source="startup")
    hook(project, "PostToolUse", tool_name="Read", tool_input=edit)
    answer = json.loads(hook(project, "PreToolUse", tool_name="Write", tool_input=edit))
    assert refusal in answer["hookSpecificOutput"]["permissionDecisionReason"]
    assert verdict in project.write({"src/app.py": text}).run("verify").stderr


@pytest.mark.parametrize("earlier_steps", [[], ["lint", "new"]])
def test_the_readmes_third_step_ends_with_an_agent_that_has_each_rule_once(project, earlier_steps):
    project.write(ORIGINALS | {"src/app.py": ""}).commit()
    for step in (*earlier_steps, "import"):
        follow_step(project, step)

    left = [name for name in ORIGINALS if (project.root / name).exists()]
    assert left == ["AGENTS.md", "src/AGENTS.md", ".claude/skills/release/SKILL.md"]
    file = {"file_path": str(project.root / "src/app.py")}
    loaded = [*left, *project.files(".claude/rules")]
    context = "".join(map(project.read, loaded)) + hook(project, "SessionStart", source="startup")
    context += hook(project, "PostToolUse", tool_name="Read", tool_input=file)
    context += hook(project, "PreToolUse", tool_name="Edit", tool_input=file)
    rules = ["Run the tests", "Plan a large change", "whole cents"]
    assert [context.count(rule) for rule in rules] == [1, 1, 1]


def test_the_page_on_writing_prints_what_it_shows(project):
    assert project.commit().run("init").exit_code == 0
    for step in STEP.finditer((CHECKOUT / "docs/writing.md").read_text(encoding="utf-8")):
        if step["path"]:
            project.write({step["path"]: step["text"]})
        for command, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", step["session"] or "", re.M):
            done = shell(project, command)
            assert re.fullmatch(".*".join(map(re.escape, shown.split("..."))), done.stdout, re.S), done.stdout
            assert done.returncode == 0, command
    assert "playbind" in json.loads(project.read(".mcp.json"))["mcpServers"]
