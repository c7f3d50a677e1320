"""OpenCode."""

import json
import subprocess
import time
from contextlib import suppress
from pathlib import Path
from urllib.request import Request, urlopen

from clients import chat

ENTRY_FILE = "AGENTS.md"
FULL_CONTEXT = 199_000
_PORT = "4096"
_SERVER = f"http://127.0.0.1:{_PORT}"
_NEEDS_A_PERSON = ("question", "plan_enter", "plan_exit")  # `opencode run` denies these too

reply = chat.reply


def prepare(home, trusted, url):
    model = {"limit": {"context": 200_000, "output": 8_000}}
    options = {"baseURL": f"{url}/v1"}
    provider = {"npm": "@ai-sdk/openai-compatible", "options": options, "models": {"m": model}}
    permission = {"doom_loop": "allow", "external_directory": "allow"}
    settings = {"model": "scripted/m", "provider": {"scripted": provider}, "permission": permission}
    catalogue = home / "models.json"  # to read its own takes it half of its start
    catalogue.write_text("{}")
    return ["opencode", "serve", "--port", _PORT], {
        "OPENCODE_CONFIG_CONTENT": json.dumps(settings),
        "OPENCODE_DISABLE_MODELS_FETCH": "1",
        "OPENCODE_MODELS_PATH": str(catalogue),
        "npm_config_offline": "true",  # or else it tries for a minute to install a package for plugins
    }


def turns(command, prompt, **options):
    """Talk to its server, since `opencode run` exits before a plugin can send the agent back."""
    server = subprocess.Popen(command, **options)
    while not _is_up():
        if server.poll() is not None:
            yield server.returncode or 1
        time.sleep(0.2)
    denied = [{"permission": name, "pattern": "*", "action": "deny"} for name in _NEEDS_A_PERSON]
    session = _request("/session", {"title": "Work", "permission": denied})
    while True:
        answer = _request(f"/session/{session['id']}/message", {"parts": [{"type": "text", "text": prompt}]})
        assert "error" not in answer["info"], answer
        _wait_until_quiet(server.pid)
        yield 0


def _request(path, body=None, timeout=None):
    data = body and json.dumps(body).encode()
    with urlopen(
        Request(_SERVER + path, data, {"Content-Type": "application/json"}), timeout=timeout
    ) as reply:
        return json.load(reply)


def _is_up():
    with suppress(OSError):  # while it starts, it may take a request and never answer
        return _request("/global/health", timeout=2)
    return False


def _wait_until_quiet(server_id):
    """Until the stop hook has ended, and with it any work that it asked for."""
    quiet = 0
    while quiet < 4:
        time.sleep(0.15)
        quiet += 1
        if _wants_to_run(server_id) or _has_running_hook() or _request("/session/status"):
            quiet = 0


def _wants_to_run(process_id):
    """On a busy machine, a process that has work to do may show no other sign of it for seconds."""
    return Path(f"/proc/{process_id}/stat").read_text().rpartition(") ")[2][0] in "RD"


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
