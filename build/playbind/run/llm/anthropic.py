"""Anthropic's Messages API."""

from playbind.run.llm.api import (
    Api,
    ApiRequest,
    Json,
    ModelAnswer,
    ToolCall,
    closed,
    cut_short,
    parts,
    refused,
)

# Anthropic keeps each version as it was, and this is the one that other servers copy.
_VERSION = "2023-06-01"
# The API needs a limit on the output. The smaller is for a model or server that rejects the larger.
_LARGE_OUTPUT, _SMALL_OUTPUT = 32_000, 8192
_MAX_OPTIONAL_PROPERTIES = 24
_MAX_UNIONS = 16


def _body(request: ApiRequest) -> Json:
    question = request.question
    messages: list[Json] = [*question.messages]
    for number, (call, result) in enumerate(question.results):
        id = f"call{number:05}"
        use = {"type": "tool_use", "id": id, "name": call.name, "input": call.arguments}
        returned = {"type": "tool_result", "tool_use_id": id, "content": result}
        messages += [{"role": "assistant", "content": [use]}, {"role": "user", "content": [returned]}]
    default_limit = _SMALL_OUTPUT if "large-output" in request.without else _LARGE_OUTPUT
    body: Json = {
        "model": request.model,
        "max_tokens": request.max_tokens or default_limit,
        "system": question.system,
        "messages": messages,
    }
    schema = question.schema and "schema" not in request.without and closed(question.schema)
    if schema and _is_within_limits(schema):
        body["output_config"] = {"format": {"type": "json_schema", "schema": schema}}
    if question.tools:
        body["tools"] = [
            {"name": tool.name, "description": tool.description, "input_schema": tool.schema}
            for tool in question.tools
        ]
        body["tool_choice"] = {"type": "auto" if "required-call" in request.without else "any"}
    return body


def _is_within_limits(schema: Json) -> bool:
    every = [part for part, _ in parts(schema)]
    optional = sum(len(part["properties"]) - len(part["required"]) for part in every if "properties" in part)
    unions = sum("anyOf" in part or isinstance(part["type"], list) for part in every)
    # A list of types beside an enum, as in a nullable enum, is rejected even where each value fits one.
    has_mixed_enum = any("enum" in part and isinstance(part.get("type"), list) for part in every)
    return optional <= _MAX_OPTIONAL_PROPERTIES and unions <= _MAX_UNIONS and not has_mixed_enum


def _answer(reply: Json, request: ApiRequest) -> ModelAnswer:
    reason = reply.get("stop_reason")
    if reason == "refusal":
        raise refused((reply.get("stop_details") or {}).get("explanation"))
    if reason not in (None, "end_turn", "stop_sequence") and not (
        reason == "tool_use" and request.question.tools
    ):
        raise cut_short(reason, at_limit=reason == "max_tokens")
    blocks = reply["content"]
    return ModelAnswer(
        "".join(block["text"] for block in blocks if block["type"] == "text"),
        [ToolCall(block["name"], dict(block["input"])) for block in blocks if block["type"] == "tool_use"],
    )


API = Api(
    variables="ANTHROPIC",
    base_url="https://api.anthropic.com",
    path=lambda base: f"{base.removesuffix('/v1')}/v1/messages",
    headers=lambda key: {"anthropic-version": _VERSION} | ({"x-api-key": key} if key else {}),
    body=_body,
    answer=_answer,
)
