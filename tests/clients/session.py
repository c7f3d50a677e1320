"""Run a real agent tool against a scripted model, cut off from the network and from this machine's settings.

    session = run_client("codex", project.root, [["read", "a.py"], ["edit", "a.py"]])
    session.requests[0].text  # all that the model was sent

model.py lists the steps that a script may hold.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from support.programs import missing, need_program

HERE = Path(__file__).resolve().parent
INSTALLED = Path(os.environ.get("PLAYBIND_TEST_CLIENTS") or HERE) / "node_modules"
PROGRAMS = Path(sys.executable).parent  # playbind is here
CLIENTS = ("claude", "codex", "gemini", "copilot", "opencode")
# New namespaces: the network has loopback alone, and every process ends with the first.
_ISOLATE = ("--map-root-user", "--net", "--pid", "--mount-proc", "--fork", "--kill-child")
# These hold only the tools' own code, which they would unpack or compile again in every new home.
_CACHE_VARIABLES = ("COPILOT_PKG_CACHE_HOME", "NODE_COMPILE_CACHE")


@dataclass(frozen=True)
class Request:
    agent: str  # "main", "child", or "summary" for a compaction
    text: str  # the system prompt and every message, without the tools' definitions
    tools: list
    steps: list  # what the model did in reply; nothing if it stopped
    body: dict

    @property
    def rules(self):
        """How often it holds each rule. The tests write a rule's text as `RULE-name.`"""
        return Counter(re.findall(r"RULE-([\w-]+)\.", self.text))


@dataclass(frozen=True)
class Session:
    requests: list[Request]
    output: str


def run_client(name, root, script=(), *, folder=".", path=(PROGRAMS,), home=None, variables=(), timeout=600):
    """Start the tool in `folder` of the project, which it trusts.

    `path` lists more folders for its PATH, and its home starts as a copy of `home`.
    """
    if not (INSTALLED / ".bin" / name).exists():
        missing(f"{name} (see `make clients`)")
    with tempfile.TemporaryDirectory(prefix="playbind-client-") as scratch:
        job = {"client": name, "root": str(root), "folder": folder, "script": script, "scratch": scratch}
        if home:
            shutil.copytree(home, Path(scratch, "home"))
        job["trusted"] = [str(root), *_main_checkout(Path(root))]
        job["variables"] = dict.fromkeys(_CACHE_VARIABLES, _cache_folder().name) | dict(variables)
        job["path"] = [*map(str, path), str(INSTALLED / ".bin"), "/usr/bin", "/bin"]
        done = subprocess.run(
            [need_program("unshare"), *_ISOLATE, sys.executable, "-m", "clients.inside"],
            input=json.dumps(job),
            cwd=HERE.parent,
            env={},
            capture_output=True,
            text=True,
            timeout=timeout,
        )
    assert done.returncode == 0, done.stderr
    result = json.loads(done.stdout)
    assert result["exit_code"] == 0, result["output"]
    return Session([Request(**request) for request in result["requests"]], result["output"])


@cache
def _cache_folder():
    return tempfile.TemporaryDirectory(prefix="playbind-client-cache-")


def _main_checkout(root):
    if not (root / ".git").is_file():
        return []
    return [(root / ".git").read_text().removeprefix("gitdir: ").partition("/.git/")[0]]


def connect(project, *arguments, exported=True):
    """Connect and commit. Without the exported files, every rule must come from a hook or the server."""
    project.commit().git("config", "user.name", "test")
    project.git("config", "user.email", "test@example.com")
    command = [] if "--command" in arguments else ["--command", "playbind"]
    result = project.run("connect", *arguments, *command, "--no-check", "--json")
    assert result.exit_code == 0, result.output
    if not exported:
        project.write({path: None for path in json.loads(result.stdout)["written"] if path.endswith(".md")})
    return project.commit()
