"""A new user types the commands of the README and the tutorial, and gets what they promise."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

from support.programs import need_program
from support.project import CHECKOUT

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


def test_the_readmes_steps_end_with_an_agent_that_has_each_rule_once(project):
    project.write(ORIGINALS | {"src/app.py": ""}).commit()
    readme = (CHECKOUT / "README.md").read_text(encoding="utf-8")
    done = shell(project, re.search(r"```sh\n(playbind import.*?)```", readme, re.S)[1])
    assert done.returncode == 0, done.stdout
    assert shell(project, "git status --porcelain").stdout == ""

    left = [name for name in ORIGINALS if (project.root / name).exists()]
    assert left == ["AGENTS.md", "src/AGENTS.md", ".claude/skills/release/SKILL.md"]
    file = {"file_path": str(project.root / "src/app.py")}
    loaded = [*left, *project.files(".claude/rules")]
    context = "".join(map(project.read, loaded)) + hook(project, "SessionStart", source="startup")
    context += hook(project, "PostToolUse", tool_name="Read", tool_input=file)
    context += hook(project, "PreToolUse", tool_name="Edit", tool_input=file)
    rules = ["Run the tests", "Plan a large change", "whole cents"]
    assert [context.count(rule) for rule in rules] == [1, 1, 1]


def test_the_tutorial_prints_what_it_shows(project):
    project.commit()
    for step in STEP.finditer((CHECKOUT / "docs/tutorial.md").read_text(encoding="utf-8")):
        if step["path"]:
            project.write({step["path"]: step["text"]})
        for command, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", step["session"] or "", re.M):
            done = shell(project, command)
            assert re.fullmatch(".*".join(map(re.escape, shown.split("..."))), done.stdout, re.S), done.stdout
            assert done.returncode == shown.startswith("error"), command
    assert "playbind" in json.loads(project.read(".mcp.json"))["mcpServers"]
