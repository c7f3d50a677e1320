"""Gemini CLI, and as much of Google's Gemini API as it needs."""

import json

from clients.model import strings

ENTRY_FILE = "GEMINI.md"
FULL_CONTEXT = 900_000
FIRST, AGAIN = ["--prompt"], ["--resume=latest", "--prompt"]

_SETTINGS = {
    "security": {"auth": {"selectedType": "gemini-api-key"}},
    "privacy": {"usageStatisticsEnabled": False},
    "general": {"enableAutoUpdate": False},
    "model": {"name": "gemini-2.5-pro", "disableLoopDetection": True},
    "tools": {"useRipgrep": False, "allowed": ["run_shell_command", "invoke_agent"]},
}


def prepare(home, trusted, url):
    (home / ".gemini").mkdir(exist_ok=True)
    file = home / ".gemini/settings.json"
    file.write_text(json.dumps(_SETTINGS | json.loads(file.read_text() if file.exists() else "{}")))
    (home / ".gemini/trustedFolders.json").write_text(json.dumps(dict.fromkeys(trusted, "TRUST_FOLDER")))
    variables = {"GOOGLE_GEMINI_BASE_URL": url, "GEMINI_API_KEY": "made-up", "GEMINI_CLI_NO_RELAUNCH": "1"}
    return ["gemini", "--approval-mode=auto_edit"], variables


def parse(body):
    contents, system = body["contents"], body.get("systemInstruction")
    tools = [tool for group in body.get("tools", []) for tool in group.get("functionDeclarations", [])]
    prompts = [part.get("text", "") for turn in contents if turn["role"] == "user" for part in turn["parts"]]
    kind = "turn" if tools else "summary" if "<state_snapshot>" in " ".join(strings(system)) else "aside"
    return {"kind": kind, "prompts": prompts, "context": [system, contents], "tools": tools}


def reply(number, calls, tokens, text):
    parts = [{"functionCall": {"name": name, "args": arguments}} for name, arguments in calls]
    content = {"role": "model", "parts": parts or [{"text": text}]}
    usage = {"promptTokenCount": tokens, "candidatesTokenCount": 1, "totalTokenCount": tokens + 1}
    return [{"candidates": [{"content": content, "finishReason": "STOP"}], "usageMetadata": usage}]


def read(path):
    return "read_file", {"file_path": path}


def edit(path, new="new"):
    return "replace", {"file_path": path, "instruction": "Renew.", "old_string": "old", "new_string": new}


def create(path, text="new"):
    return "write_file", {"file_path": path, "content": f"{text}\n"}


def move(path, to):
    return shell(f"mv {path} {to}")


def shell(command):
    return "run_shell_command", {"command": command}


def ask(arguments):
    return "mcp_playbind_getInstructions", arguments


def child(prompt):
    return "invoke_agent", {"agent_name": "generalist", "prompt": prompt}
