"""As much of OpenAI's Chat Completions API as the tools need."""

import json

from clients.model import strings


def parse(body, summary_words):
    messages, tools = body["messages"], body.get("tools", [])
    prompts = list(strings([message for message in messages if message["role"] == "user"]))
    kind = "turn" if tools else "aside"
    if summary_words in " ".join(strings(messages[-1])):
        kind = "summary"
    return {"kind": kind, "prompts": prompts, "context": messages, "tools": tools}


def reply(number, calls, tokens, text):
    delta = {"role": "assistant", "content": "" if calls else text}
    for index, (name, arguments) in enumerate(calls):
        function = {"name": name, "arguments": json.dumps(arguments)}
        call = {"index": index, "id": f"call_{number}_{index}", "type": "function", "function": function}
        delta.setdefault("tool_calls", []).append(call)
    chunk = {"id": f"reply_{number}", "object": "chat.completion.chunk", "created": 1, "model": "scripted"}
    usage = {"prompt_tokens": tokens, "completion_tokens": 1, "total_tokens": tokens + 1}
    ending = {"index": 0, "delta": {}, "finish_reason": "tool_calls" if calls else "stop"}
    return [
        chunk | {"choices": [{"index": 0, "delta": delta}]},
        chunk | {"choices": [ending], "usage": usage},
    ]
