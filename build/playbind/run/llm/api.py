"""A question and its answer, in no API's format, and what the APIs' modules share."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

# The keywords of a schema that structured output accepts as they are, and the most subschemas that we send.
_KEPT = ("type", "description", "enum", "const")
_MAX_PARTS = 1000

Json = dict[str, Any]
# Parts of a request that some models or servers reject, and that a question can do without.
Feature = Literal["schema", "large-output", "required-call", "reasoning", "chat-endpoint"]


@dataclass(frozen=True)
class ToolDefinition:
    name: str
    description: str
    schema: Mapping[str, Any]


@dataclass(frozen=True)
class ToolCall:
    name: str
    arguments: Json


@dataclass(frozen=True, kw_only=True)
class Question:
    system: str
    messages: Sequence[dict[str, str]]  # each with a role and content
    # The server is asked to hold the answer to as much of this as its API can. The caller checks all of it.
    schema: Json | None = None
    tools: Sequence[ToolDefinition] = ()  # if there are any, the model is asked to call one
    results: Sequence[tuple[ToolCall, str]] = ()  # the calls since the last message, with what each returned


@dataclass(frozen=True)
class ModelAnswer:
    text: str
    calls: Sequence[ToolCall] = ()


@dataclass(frozen=True, kw_only=True)
class ApiRequest:
    question: Question
    model: str
    max_tokens: int | None = None
    without: frozenset[Feature] = frozenset()


class NoAnswer(Exception):
    """One call failed, and another may work. `wait` is the pause that the server asked for, in seconds."""

    def __init__(self, reason: str, wait: float = 0) -> None:
        super().__init__(reason)
        self.wait = wait


@dataclass(frozen=True, kw_only=True)
class Api:
    variables: str  # the start of the names of its _API_KEY and _BASE_URL
    base_url: str
    path: Callable[[str], str]  # from the path of a base URL
    headers: Callable[[str], dict[str, str]]  # from a key, which may be empty
    body: Callable[[ApiRequest], Json]
    # The answer in a reply. Raises `NoAnswer`, or a LookupError or the like if the reply has another shape.
    answer: Callable[[Json, ApiRequest], ModelAnswer]
    # The path for one request, from the usual one.
    reroute: Callable[[str, ApiRequest], str] = lambda path, request: path


def cut_short(reason: object, *, at_limit: bool) -> NoAnswer:
    message = f"the answer was cut short ({str(reason)[:100]})"
    if at_limit:
        message += "; --max-tokens sets the limit"
    return NoAnswer(message)


def refused(explanation: object) -> NoAnswer:
    if explanation:
        return NoAnswer(f"the model refused: {str(explanation)[:300]}")
    return NoAnswer("the model refused")


class _Inexpressible(Exception):
    pass


def closed(schema: Json, *, all_required: bool = False) -> Json | None:
    """A schema cut down for structured output: no open object, reference or limit on a value.

    None if it cannot be put that way.
    """
    count = 0

    def cut(part: Any) -> Json:
        nonlocal count
        count += 1
        if not isinstance(part, dict) or count > _MAX_PARTS or {"allOf", "prefixItems"} & part.keys():
            raise _Inexpressible
        if "$ref" in part:
            _, *keys = part["$ref"].split("/")
            return cut(schema.get(keys[0], {}).get(keys[1]) if len(keys) == 2 else None)
        kept = {key: part[key] for key in _KEPT if key in part}
        if any(isinstance(value, dict | list) for value in [*part.get("enum", ()), part.get("const")]):
            raise _Inexpressible
        types = part.get("type", ())
        if "object" in types:
            fields, required = part.get("properties", {}), part.get("required", [])
            is_open = not fields or part.get("additionalProperties") or "patternProperties" in part
            if is_open or not set(required) <= set(fields) or (all_required and set(fields) - set(required)):
                raise _Inexpressible
            properties = {name: cut(inner) for name, inner in fields.items()}
            kept |= {"properties": properties, "required": required, "additionalProperties": False}
        if "array" in types:
            kept["items"] = cut(part.get("items"))
        if types:
            return kept
        options = part.get("anyOf") or part.get("oneOf")
        if options:
            return kept | {"anyOf": [cut(option) for option in options]}
        if all(isinstance(value, str) for value in part.get("enum", [part.get("const")])):
            return kept | {"type": "string"}
        raise _Inexpressible

    try:
        return cut(schema)
    except (_Inexpressible, RecursionError, AttributeError, TypeError):
        return None


def parts(schema: Json, depth: int = 0) -> Iterator[tuple[Json, int]]:
    """Every part of a closed schema, with the number of objects and arrays that it is or lies in."""
    depth += "properties" in schema or "items" in schema
    yield schema, depth
    items = [schema["items"]] if "items" in schema else []
    for inner in [*schema.get("properties", {}).values(), *items, *schema.get("anyOf", ())]:
        yield from parts(inner, depth)
