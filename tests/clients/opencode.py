"""OpenCode."""

import json
import subprocess
import time
from contextlib import suppress
from pathlib import Path
from urllib.request import urlopen

from clients import chat

ENTRY_FILE = "AGENTS.md"
FULL_CONTEXT = 199_000
FIRST, AGAIN = [], ["--continue"]
_PORT = "4096"
_SERVER = f"http://127.0.0.1:{_PORT}"

reply = chat.reply


def prepare(home, trusted, url):
    model = {"limit": {"context": 200_000, "output": 8_000}}
    options = {"baseURL": f"{url}/v1"}
    provider = {"npm": "@ai-sdk/openai-compatible", "options": options, "models": {"m": model}}
    permission = {"doom_loop": "allow", "external_directory": "allow"}
    settings = {"model": "scripted/m", "provider": {"scripted": provider}, "permission": permission}
    return ["opencode", "run", "--attach", _SERVER], {
        "OPENCODE_CONFIG_CONTENT": json.dumps(settings),
        "OPENCODE_DISABLE_MODELS_FETCH": "1",
        "npm_config_offline": "true",  # or else it tries for a minute to install a package for plugins
    }


def start(**options):
    """A plain `opencode run` exits before a plugin can send the agent back, so it gets a server."""
    server = subprocess.Popen(["opencode", "serve", "--port", _PORT], **options)
    while server.poll() is None:
        with suppress(OSError), urlopen(f"{_SERVER}/global/health", timeout=2):
            return
        time.sleep(0.2)


def wait():
    """Until the stop hook has ended, and with it any work that it asked for."""
    quiet = 0
    while quiet < 4:
        time.sleep(0.25)
        with urlopen(f"{_SERVER}/session/status") as response:
            quiet = 0 if json.load(response) or _has_running_hook() else quiet + 1


def _has_running_hook():
    for file in Path("/proc").glob("[0-9]*/cmdline"):
        with suppress(OSError):
            if b"\0hook\0opencode" in file.read_bytes():
                return True
    return False


def parse(body):
    return chat.parse(body, "shown inside <template>")


def read(path):
    return "read", {"filePath": path}


def edit(path, new="new"):
    return "edit", {"filePath": path, "oldString": "old", "newString": new}


def create(path, text="new"):
    return "write", {"filePath": path, "content": f"{text}\n"}


def move(path, to):
    return shell(f"mv {path} {to}")


def shell(command):
    return "bash", {"command": command, "description": "Run it"}


def ask(arguments):
    return "playbind_getInstructions", arguments


def child(prompt):
    return "task", {"subagent_type": "general", "description": "Child", "prompt": prompt}
