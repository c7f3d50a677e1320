"""The MCP tools for workflows: the connected agent is the model, and is shown one step at a time."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any, cast

from playbind.base.diagnostics import PlaybindError
from playbind.base.text import json_line
from playbind.deliver.playbook import Playbook
from playbind.deliver.select import Selection
from playbind.deliver.text import join
from playbind.format.models import WorkflowBundle
from playbind.run.workflows import agenda
from playbind.run.workflows.answers import parse
from playbind.run.workflows.prompt import state_block, status_block
from playbind.run.workflows.runner import Progress, Runner, StepAnswer
from playbind.serve.mcp.tool import GUARD_PROPERTIES, McpCall, McpTool, ServerOptions, paths_property

_REPEATED = (
    "You had sent this answer before, so it was not recorded again. "
    "To give the same answer to what is asked now, send it with the `turn` of the status block."
)


def tools(playbook: Playbook, options: ServerOptions) -> list[McpTool]:
    """The tools that this build offers. The server asks again after each rebuild."""
    names = [route.name for route in playbook.manifest.workflows]
    if not names:
        return []
    listing = "\n".join(_describe(cast(WorkflowBundle, playbook.bundle(name, "workflow"))) for name in names)
    paths = paths_property("The files that you will touch, to get their rules. The run remembers them.")
    start = {
        "workflow": {"type": "string", "enum": names},
        "input": {"description": "The workflow's input, as JSON."},
        "run": {"type": "string", "description": "In place of the other two: a run's id, to go on with it."},
    }
    submit = {
        "run": {"type": "string", "description": "The run's id, from the status block."},
        "step": {"type": "string", "description": "The step that you were shown."},
        "turn": {
            "type": "integer",
            "description": "From the status block. Needed once a step comes round again.",
        },
        "answer": {"description": "JSON that fits the step's schema, or text if it has none."},
    }
    required = ["run", "step", "answer"]
    return [
        McpTool(
            name="startWorkflow",
            description="Start a process whose order and checks are enforced. You are shown one step at a "
            f"time: do it, then call submitStep.\nWorkflows:\n{listing}",
            schema={"type": "object", "properties": {**start, "paths": paths, **GUARD_PROPERTIES}},
            run=_start,
        ),
        McpTool(
            name="submitStep",
            description="Answer the workflow step that you were shown. The reply is the next step, the "
            "reason that the answer was refused, or the result.",
            schema={
                "type": "object",
                "properties": {**submit, "paths": paths, **GUARD_PROPERTIES},
                "required": required,
            },
            run=_submit,
        ),
    ]


def _describe(workflow: WorkflowBundle) -> str:
    line = f"- {workflow.name}: {' '.join(workflow.description.split())}"
    if workflow.input is not None:
        line += f" Input: {json_line(workflow.input)}"
    return line


def _runner(call: McpCall) -> Runner:
    return Runner(
        call.playbook,
        call.store,
        allow_code=call.options.allow_code,
        for_agent=True,
        paths=call.paths,
        tool=call.tool,
        remote=call.options.remote,
    )


def _start(call: McpCall) -> str:
    arguments = call.arguments
    if arguments.get("run"):
        progress = _runner(call).resume(arguments["run"], workflow=arguments.get("workflow"))
    elif "workflow" in arguments:
        progress = _runner(call).start(arguments["workflow"], _decoded(arguments.get("input", {})))
    else:
        raise PlaybindError("unknown-workflow", "no workflow was named", "give `workflow`, or else `run`")
    return _reply(call, progress, {"run": progress.run.id})


def _decoded(input: Any) -> Any:
    """Some clients pass an argument that has no type in the schema as JSON text."""
    with suppress(ValueError):
        if isinstance(input, str) and input.lstrip().startswith(("{", "[")):
            return parse(input)
    return input


def _submit(call: McpCall) -> str:
    arguments = call.arguments
    run, step, paging = arguments["run"], arguments["step"].strip(), bool(arguments.get("cursor"))
    again = {"run": run, "step": step, "answer": ""}
    if paging and arguments["answer"] == "":
        return _reply(call, _runner(call).resume(run), again)
    progress = _runner(call).resume(run, StepAnswer(arguments["answer"], step, arguments.get("turn"), paging))
    if not progress.repeated:
        # The run has moved on, so a cursor is left over from an earlier reply.
        call = replace(call, arguments={key: value for key, value in arguments.items() if key != "cursor"})
    return _reply(call, progress, again)


def _reply(call: McpCall, progress: Progress, again: Mapping[str, Any]) -> str:
    """`again` are the arguments that ask for a later page."""
    run, driver = progress.run, progress.driver
    documents = Selection(())
    step = agenda.current(driver.workflow, run)
    if step:
        prompt = driver.prompt(run, step)
        documents = prompt.documents
        ask = f'Do this step and no other, then call submitStep with run "{run.id}" and step "{step.name}".'
        ask += f" Give turn {run.turn(step.name)} as well."
        state = f"{prompt.state}turn: {run.turn(step.name)}"
        more = f'For the instructions left out, call startWorkflow with run "{run.id}" and `paths`.'
        pieces = [
            more * bool(documents.left_out),
            prompt.correction,
            prompt.instructions,
            *_for_the_user(call, progress),
            ask,
            state,
        ]
    else:
        status = agenda.status(driver.workflow, run)
        if not run.over:  # The agent passes a question on, and the system rules hold for that too.
            documents = driver.documents(run, ())
        pieces = [
            *_for_the_user(call, progress),
            "The run has failed. Tell the user why, and do not do its steps by yourself." * bool(run.error),
            # Until the end, the agent sees only what its steps use.
            state_block(run, list(run.state) if run.over else []),
            status_block(run, status=status, failed=run.failures and json_line(run.failures)),
        ]
    if progress.repeated and not call.arguments.get("cursor"):
        pieces.insert(0, _REPEATED)
    guard = {key: value for key, value in call.arguments.items() if key in GUARD_PROPERTIES}
    call = replace(call, arguments={**again, **guard})
    return call.deliver(documents, kind="workflow", names=[run.workflow], trailer=join(filter(None, pieces)))


def _for_the_user(call: McpCall, progress: Progress) -> list[str]:
    run, workflow = progress.run, progress.driver.workflow
    return [
        f'The step "{step.name}" waits for a person, and you cannot answer it. Tell the user that it asks '
        f"{json_line(progress.driver.prompt(run, step).question.strip() or step.name)}, "
        f"and that they answer with `{_runner(call).answer_command(run, step)}`. "
        "Once they have, call startWorkflow with this `run`."
        for step in agenda.awaited(workflow, run)
        if step.type == "human"
    ]
