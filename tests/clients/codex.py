"""Codex, and as much of OpenAI's Responses API as it needs."""

import json

from clients.model import strings

ENTRY_FILE = "AGENTS.md"
FULL_CONTEXT = 190_000
FIRST, AGAIN = [], ["resume", "--last"]

_SETTINGS = """\
model = "gpt-5.5"
model_provider = "scripted"
model_auto_compact_token_limit = 150000
approval_policy = "never"
sandbox_mode = "danger-full-access"
check_for_update_on_startup = false
# With no network, each of these would make every run wait five seconds for a name server.
features.plugins = false
analytics.enabled = false

[model_providers.scripted]
name = "scripted"
base_url = "{url}/v1"
env_key = "MADE_UP_KEY"
"""


def prepare(home, trusted, url):
    (home / ".codex").mkdir(exist_ok=True)
    projects = "".join(f'[projects.{json.dumps(folder)}]\ntrust_level = "trusted"\n' for folder in trusted)
    (home / ".codex/config.toml").write_text(_SETTINGS.format(url=url) + projects)
    # A user trusts the project's hooks once, in a terminal. Here the flag stands in for that.
    return ["codex", "exec", "--skip-git-repo-check", "--dangerously-bypass-hook-trust"], {
        "MADE_UP_KEY": "made-up"
    }


def parse(body):
    items = body["input"]
    prompts = list(strings([item for item in items if item.get("type") in ("message", "agent_message")]))
    kind = "summary" if "CONTEXT CHECKPOINT COMPACTION" in " ".join(strings(items[-1:])) else "turn"
    context = [body.get("instructions"), items]
    return {"kind": kind, "prompts": prompts, "context": context, "tools": body.get("tools", [])}


def reply(number, calls, tokens, text):
    items = [call | {"call_id": f"call_{number}_{index}"} for index, call in enumerate(calls)]
    message = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]}
    usage = {"input_tokens": tokens, "output_tokens": 1, "total_tokens": tokens + 1}
    return [
        {"type": "response.created", "response": {"id": f"response_{number}"}},
        *({"type": "response.output_item.done", "item": item} for item in items or [message]),
        {"type": "response.completed", "response": {"id": f"response_{number}", "usage": usage}},
    ]


def _function(name, arguments, **more):
    return {"type": "function_call", "name": name, "arguments": json.dumps(arguments), **more}


def _patch(text):
    return {
        "type": "custom_tool_call",
        "name": "apply_patch",
        "input": f"*** Begin Patch\n{text}\n*** End Patch\n",
    }


def read(path):
    return shell(f"sed -n '1,200p' {path}")


def edit(path, new="new"):
    return _patch(f"*** Update File: {path}\n@@\n-old\n+{new}")


def create(path, text="new"):
    return _patch(f"*** Add File: {path}\n+{text}")


def move(path, to):
    return _patch(f"*** Update File: {path}\n*** Move to: {to}\n@@\n-old\n+new")


def shell(command):
    return _function("exec_command", {"cmd": command, "login": False, "yield_time_ms": 30_000})


def ask(arguments):
    return _function("getInstructions", arguments, namespace="mcp__playbind")


def child(prompt):
    return _function("spawn_agent", {"message": prompt}, namespace="multi_agent_v1")
