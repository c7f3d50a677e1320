"""The MCP tools for tasks."""

from functools import partial

from playbind.base.diagnostics import PlaybindError
from playbind.checks.rules import checks_in
from playbind.deliver.playbook import Playbook
from playbind.run.tasks import text, verbs
from playbind.run.tasks.pack import select_pack, task_bundle
from playbind.serve.mcp.tool import GUARD_PROPERTIES, McpCall, McpTool, ServerOptions, paths_property


def tools(playbook: Playbook, options: ServerOptions) -> list[McpTool]:
    """The tools that this build offers. The server asks again after each rebuild."""
    routes = playbook.manifest.tasks
    if not routes:
        return []
    task = {"task": {"type": "string", "enum": [route.name for route in routes]}}
    described = "".join(
        f"\n- {route.name}: {' '.join(route.description.split())}" for route in routes if route.description
    )
    question = {
        "question": {"type": "string", "maxLength": verbs.MAX_TEXT_LENGTH},
        "block": {"type": "boolean", "description": "True if the work cannot go on without the answer."},
    }
    properties: dict[str, object] = {**task, **GUARD_PROPERTIES}
    if playbook.settings.scoped_rules == "on-demand":
        meaning = "Files whose rules you need, beyond those that the task may change."
        properties["paths"] = paths_property(meaning)
    get = McpTool(
        name="getTask",
        description="Get a task's instructions, the files that it may change, its checks and its status. "
        "Call it when you are given the task, before you change any file: the first call starts the task. "
        f"Call it again for a fresh status and the answers to your questions.{described}",
        schema={"type": "object", "properties": properties, "required": ["task"]},
        run=_get,
    )
    ask = McpTool(
        name="askTask",
        description="Record a question for a person, as when one of the task's escalation rules applies. "
        "The task is not done while a question is open.",
        schema={"type": "object", "properties": {**task, **question}, "required": ["task", "question"]},
        run=_ask,
    )
    verify = McpTool(
        name="verifyTask",
        description="Compare every change with the task's scope, and run its checks. "
        "Call it when you think that the task is finished: a failure uses up a retry.",
        schema={"type": "object", "properties": task, "required": ["task"]},
        run=_verify,
    )
    return [ask, get, verify] if options.allow_code else [ask, get]


def _get(call: McpCall) -> str:
    bundle = task_bundle(call.playbook, call.arguments["task"])
    deliver = partial(call.deliver, kind="task", names=[bundle.name])
    also = call.playbook.paths(call.paths, remote=call.options.remote)
    pack = partial(select_pack, call.playbook, bundle, also=also, tool=call.tool)
    try:
        status, began = verbs.start(call.playbook.root, bundle)
    except (PlaybindError, OSError) as problem:
        # A server may have no work tree. That is no reason to withhold the instructions.
        trailer = f"This task has no status, since it could not be started: {problem}."
        return deliver(pack(None), trailer=trailer)
    how = "call verifyTask" if call.options.allow_code else f"run `playbind task verify {bundle.name}`"
    hint = f"To finish, {how}." if status.step == "work" else ""
    note = text.baseline_text(status) if began else ""
    return deliver(pack(status), trailer=text.status_text(status, note, hint))


def _ask(call: McpCall) -> str:
    name, question, block = call.arguments["task"], call.arguments["question"], call.arguments.get("block")
    return text.question_text(*verbs.ask(call.playbook.root, name, question, blocking=bool(block)))


def _verify(call: McpCall) -> str:
    checks = checks_in(call.playbook.always().documents)
    return text.verification_text(*verbs.verify(call.playbook.root, call.arguments["task"], checks=checks))
