"""Copilot CLI."""

import json

from clients import chat

ENTRY_FILE = "AGENTS.md"
FULL_CONTEXT = 190_000
FIRST, AGAIN = ["--prompt"], ["--continue", "--prompt"]

reply = chat.reply


def prepare(home, trusted, url):
    (home / ".copilot").mkdir(exist_ok=True)
    (home / ".copilot/config.json").write_text(json.dumps({"trustedFolders": trusted}))
    return ["copilot", "--allow-all-tools", "--allow-all-paths"], {
        "COPILOT_OFFLINE": "true",
        "COPILOT_PROVIDER_BASE_URL": f"{url}/v1",
        "COPILOT_PROVIDER_MAX_PROMPT_TOKENS": "200000",
        "COPILOT_MODEL": "scripted",
    }


def parse(body):
    return chat.parse(body, "detailed summary")


def read(path):
    return "view", {"path": path}


def edit(path, new="new"):
    return "edit", {"path": path, "old_str": "old", "new_str": new}


def create(path, text="new"):
    return "create", {"path": path, "file_text": f"{text}\n"}


def move(path, to):
    return shell(f"mv {path} {to}")


def shell(command):
    return "bash", {"command": command, "description": "Run it", "initial_wait": 300}


def ask(arguments):
    return "playbind-getInstructions", arguments


def child(prompt):
    arguments = {"name": "child", "description": "Child", "prompt": prompt}
    return "task", arguments | {"agent_type": "general-purpose"}
