"""OpenAI's Chat Completions API, which most local servers also speak, and its Responses API.

Newer reasoning models take tools in Chat Completions only with reasoning off, and some cannot turn it off.
Other servers reject the switch, so the server's own errors decide what is sent, and never a model's name.
"""

import json
import re
from contextlib import suppress

from playbind.run.llm.api import (
    Api,
    ApiRequest,
    Json,
    ModelAnswer,
    NoAnswer,
    ToolCall,
    ToolDefinition,
    closed,
    cut_short,
    parts,
    refused,
)

_WRAPPED = re.compile(r'\s*\{\s*"answer"\s*:(.*)\}\s*', re.DOTALL)
# OpenAI says "stop", and compatible servers these. Any other reason, such as "abort", is a broken answer.
_FINISHED = ("", "stop", "stop_sequence", "end_turn", "eos", "eos_token")

# The limits of strict mode. It allows more properties than `closed` does.
_MAX_DEPTH = 10
_MAX_ENUM_VALUES = 1000
_MAX_CHARACTERS = 120_000
_LARGE_ENUM, _MAX_LARGE_ENUM_CHARACTERS = 250, 15_000


def _body(request: ApiRequest) -> Json:
    if "chat-endpoint" in request.without:
        return _responses_body(request)
    question = request.question
    messages: list[Json] = [{"role": "system", "content": question.system}, *question.messages]
    for number, (call, result) in enumerate(question.results):
        id = f"call{number:05}"
        function = {"name": call.name, "arguments": json.dumps(call.arguments, ensure_ascii=False)}
        use = {"id": id, "type": "function", "function": function}
        messages += [
            {"role": "assistant", "content": None, "tool_calls": [use]},
            {"role": "tool", "tool_call_id": id, "content": result},
        ]
    body: Json = {"model": request.model, "messages": messages}
    if request.max_tokens:
        body["max_completion_tokens"] = request.max_tokens
    format = _format(request)
    if format:
        body["response_format"] = {"type": "json_schema", "json_schema": {"name": "answer", **format}}
    if question.tools:
        body["tools"] = [{"type": "function", "function": _function(tool)} for tool in question.tools]
        body["tool_choice"] = _tool_choice(request)
        if "reasoning" in request.without:
            body["reasoning_effort"] = "none"
    return body


def _responses_body(request: ApiRequest) -> Json:
    question = request.question
    items: list[Json] = [*question.messages]
    for number, (call, result) in enumerate(question.results):
        id = f"call{number:05}"
        arguments = json.dumps(call.arguments, ensure_ascii=False)
        items.append({"type": "function_call", "call_id": id, "name": call.name, "arguments": arguments})
        items.append({"type": "function_call_output", "call_id": id, "output": result})
    # Unless told otherwise, this API stores the conversation and makes every argument of a tool required.
    body: Json = {"model": request.model, "instructions": question.system, "input": items, "store": False}
    if question.tools:
        body["tools"] = [{"type": "function", "strict": False, **_function(tool)} for tool in question.tools]
        body["tool_choice"] = _tool_choice(request)
    if request.max_tokens:
        body["max_output_tokens"] = request.max_tokens
    format = _format(request)
    if format:
        body["text"] = {"format": {"type": "json_schema", "name": "answer", **format}}
    return body


def _reroute(path: str, request: ApiRequest) -> str:
    if "chat-endpoint" in request.without:
        return path.removesuffix("chat/completions") + "responses"
    return path


def _function(tool: ToolDefinition) -> Json:
    return {"name": tool.name, "description": tool.description, "parameters": tool.schema}


def _tool_choice(request: ApiRequest) -> str:
    return "auto" if "required-call" in request.without else "required"


def _format(request: ApiRequest) -> Json | None:
    """Strict mode takes only an object, with every field required."""
    schema = request.question.schema
    if schema is None or "schema" in request.without:
        return None
    strict = closed(schema, all_required=True)
    if strict and _needs_wrapper(request):
        wrapper = {"properties": {"answer": strict}, "required": ["answer"], "additionalProperties": False}
        strict = {"type": "object", **wrapper}
    if strict and _is_within_limits(strict):
        return {"schema": strict, "strict": True}
    if _needs_wrapper(request):
        return None
    return {"schema": schema, "strict": False}


def _needs_wrapper(request: ApiRequest) -> bool:
    return (request.question.schema or {}).get("type") != "object"


def _is_within_limits(schema: Json) -> bool:
    values = characters = 0
    for part, depth in parts(schema):
        enum = part.get("enum", ())
        enum_characters = sum(len(str(value)) for value in enum)
        if depth > _MAX_DEPTH or (len(enum) > _LARGE_ENUM and enum_characters > _MAX_LARGE_ENUM_CHARACTERS):
            return False
        values += len(enum)
        characters += (
            enum_characters + len(str(part.get("const", ""))) + len("".join(part.get("properties", ())))
        )
    return values <= _MAX_ENUM_VALUES and characters <= _MAX_CHARACTERS


def _answer(reply: Json, request: ApiRequest) -> ModelAnswer:
    if "chat-endpoint" not in request.without:
        return _unwrapped(_chat_answer(reply, request), request)
    return _unwrapped(_responses_answer(reply), request)


def _responses_answer(reply: Json) -> ModelAnswer:
    if reply["status"] != "completed":
        reason = (reply.get("incomplete_details") or {}).get("reason") or reply["status"]
        raise cut_short(reason, at_limit=reason == "max_output_tokens")
    text, calls = "", []
    for item in reply["output"]:
        if item["type"] == "function_call":
            calls.append(_call(item))
        elif item["type"] == "message":
            for part in item["content"]:
                if part["type"] == "refusal":
                    raise refused(part["refusal"])
                text += part["text"]
    return ModelAnswer(text, calls)


def _chat_answer(reply: Json, request: ApiRequest) -> ModelAnswer:
    choice = reply["choices"][0]
    message, reason = choice.get("message") or {}, (choice.get("finish_reason") or "").lower()
    if message.get("refusal"):
        raise refused(message["refusal"])
    if choice.get("error"):
        raise cut_short(choice["error"], at_limit=False)
    if reason not in _FINISHED and not (reason == "tool_calls" and request.question.tools):
        raise cut_short(reason, at_limit=reason == "length")
    text = "" + (choice["message"].get("content") or "")
    return ModelAnswer(text, [_call(call["function"]) for call in message.get("tool_calls") or ()])


def _unwrapped(answer: ModelAnswer, request: ApiRequest) -> ModelAnswer:
    """As the model wrote it, since parsing would hide a repeated key from the caller's checks.

    A server that ignores the format answers by the prompt, without the wrapper.
    """
    wrapped = _WRAPPED.fullmatch(answer.text)
    if wrapped and _needs_wrapper(request) and _format(request):
        with suppress(ValueError):
            json.loads(wrapped[1])
            return ModelAnswer(wrapped[1].strip(), answer.calls)
    return answer


def _call(function: Json) -> ToolCall:
    try:
        return ToolCall(function["name"], dict(json.loads(function["arguments"])))
    except (ValueError, TypeError):
        raise NoAnswer("the arguments of the model's tool call are not a JSON object") from None


API = Api(
    variables="OPENAI",
    base_url="https://api.openai.com/v1",
    path=lambda base: f"{base or '/v1'}/chat/completions",
    headers=lambda key: {"authorization": f"Bearer {key}"} if key else {},
    body=_body,
    answer=_answer,
    reroute=_reroute,
)
