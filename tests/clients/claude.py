"""Claude Code, and as much of Anthropic's Messages API as it needs."""

import json

from clients.model import strings

ENTRY_FILE = "CLAUDE.md"
FULL_CONTEXT = 150_000
FIRST, AGAIN = ["--print"], ["--continue", "--print"]


def prepare(home, trusted, url):
    projects = {folder: {"hasTrustDialogAccepted": True} for folder in trusted}
    (home / ".claude.json").write_text(json.dumps({"projects": projects, "hasCompletedOnboarding": True}))
    command = ["claude", "--model", "claude-sonnet-4-5", "--allowedTools", "Bash,Edit,Write,Read,Agent"]
    return command, {
        "ANTHROPIC_BASE_URL": url,
        "ANTHROPIC_API_KEY": "made-up",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "CLAUDE_CODE_AUTO_COMPACT_WINDOW": "100000",
        "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1",
    }


def parse(body):
    messages, tools = body["messages"], body.get("tools", [])
    blocks = [
        block
        for message in messages
        if message["role"] == "user"
        for block in (message["content"] if isinstance(message["content"], list) else [message["content"]])
    ]
    prompts = [text for block in blocks if "tool_use_id" not in block for text in strings(block)]
    summary = "create a detailed summary" in " ".join(strings(messages[-2:]))
    kind = "summary" if summary else "turn" if tools else "aside"
    return {"kind": kind, "prompts": prompts, "context": [body.get("system"), messages], "tools": tools}


def reply(number, calls, tokens, text):
    usage = {"input_tokens": tokens, "output_tokens": 1}
    message = {"id": f"msg_{number}", "type": "message", "role": "assistant", "model": "claude-sonnet-4-5"}
    events = [{"type": "message_start", "message": message | {"content": [], "usage": usage}}]
    blocks = [
        (
            {"type": "tool_use", "id": f"toolu_{number}_{index}", "name": name, "input": {}},
            {"type": "input_json_delta", "partial_json": json.dumps(arguments)},
        )
        for index, (name, arguments) in enumerate(calls)
    ] or [({"type": "text", "text": ""}, {"type": "text_delta", "text": text})]
    for index, (block, delta) in enumerate(blocks):
        events += [
            {"type": "content_block_start", "index": index, "content_block": block},
            {"type": "content_block_delta", "index": index, "delta": delta},
            {"type": "content_block_stop", "index": index},
        ]
    ending = {"stop_reason": "tool_use" if calls else "end_turn"}
    return [*events, {"type": "message_delta", "delta": ending, "usage": usage}, {"type": "message_stop"}]


def read(path):
    return "Read", {"file_path": path}


def edit(path, new="new"):
    return "Edit", {"file_path": path, "old_string": "old", "new_string": new}


def create(path, text="new"):
    return "Write", {"file_path": path, "content": f"{text}\n"}


def move(path, to):
    return shell(f"mv {path} {to}")


def shell(command):
    return "Bash", {"command": command}


def ask(arguments):
    return "mcp__playbind__getInstructions", arguments


def child(prompt):
    return "Agent", {"description": "Child", "prompt": prompt, "subagent_type": "general-purpose"}
