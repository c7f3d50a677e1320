"""OpenCode."""

import json

from clients import chat

FULL_CONTEXT = 199_000
FIRST, AGAIN = [], ["--continue"]

reply = chat.reply


def prepare(home, root, url):
    model = {"limit": {"context": 200_000, "output": 8_000}}
    options = {"baseURL": f"{url}/v1"}
    provider = {"npm": "@ai-sdk/openai-compatible", "options": options, "models": {"m": model}}
    settings = {"model": "scripted/m", "provider": {"scripted": provider}, "permission": "allow"}
    return ["opencode", "run"], {
        "OPENCODE_CONFIG_CONTENT": json.dumps(settings),
        "OPENCODE_DISABLE_MODELS_FETCH": "1",
        "npm_config_offline": "true",  # or else it tries for a minute to install a package for plugins
    }


def parse(body):
    return chat.parse(body, "shown inside <template>")


def read(path):
    return "read", {"filePath": path}


def edit(path, new="new"):
    return "edit", {"filePath": path, "oldString": "old", "newString": new}


def create(path):
    return "write", {"filePath": path, "content": "new\n"}


def move(path, to):
    return shell(f"mv {path} {to}")


def shell(command):
    return "bash", {"command": command, "description": "Run it"}


def ask(arguments):
    return "playbind_getInstructions", arguments


def child(prompt):
    return "task", {"subagent_type": "general", "description": "Child", "prompt": prompt}
