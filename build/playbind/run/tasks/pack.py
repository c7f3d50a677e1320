"""A task's pack: its documents in the bundle's order, and then its contract."""

import re
from dataclasses import replace

from playbind.base.fingerprint import digest
from playbind.deliver.moments import code_span
from playbind.deliver.paths import Paths
from playbind.deliver.playbook import Playbook
from playbind.deliver.select import Context, Part, Passage, Selection, select_text
from playbind.format.bundle import leaves, walk
from playbind.format.models import Contract, ScopeEntry, TaskBundle
from playbind.run.tasks.journal import TaskStatus


def task_bundle(playbook: Playbook, name: str) -> TaskBundle:
    bundle = playbook.bundle(name, "task")
    assert isinstance(bundle, TaskBundle)
    return bundle


def pack_contract(bundle: TaskBundle, status: TaskStatus | None) -> Contract:
    """A run keeps the contract that it started with."""
    if status and status.step != "stopped":
        return status.start.contract
    return bundle.contract


def select_pack(
    playbook: Playbook,
    bundle: TaskBundle,
    status: TaskStatus | None,
    *,
    also: Paths | None = None,
    tool: str | None = None,
) -> Selection:
    """The contract is a passage like any other, so that the guard sends it once, and again if it changes.

    `also` names files whose rules are wanted though the task may not write them.
    """
    contract = pack_contract(bundle, status)
    texts = _contract_texts(contract)
    if contract != bundle.contract:
        texts.insert(
            0, "The task's file has changed since the start. This is the contract recorded then.\n\n"
        )
    task = bundle.documents[-1]
    passage = Passage(
        id=f"{task.id}/.contract",  # no document's name starts with a dot
        source=f"contract of {bundle.name}",
        hash=digest("".join(texts).encode()),
        layer=task.layer,
        applies_to=(),
        parts=(Part(None, range(0), tuple(texts)),),
        excerpt=False,
        in_prefix=False,
    )
    paths = playbook.writable_paths(entry.path for entry in contract.writable)
    selection = select_text([bundle], Context(paths=paths and paths.union(also), tool=tool))
    return replace(selection, passages=(*selection.passages, passage))


def escalation_rules(bundle: TaskBundle) -> str:
    """The agent's text of that section, with its heading."""
    sections = walk(bundle.documents[-1].sections)
    escalation = tuple(section for section in sections if section.slug == bundle.escalation)
    nodes = (node for section in walk(escalation) for node in (section, *leaves(section.blocks)))
    return "".join(node.delivered for node in nodes).strip()


def _contract_texts(contract: Contract) -> list[str]:
    writable = "".join(map(_scope_item, contract.writable)) or "None.\n"
    texts = [f"## Files that may change\n\n{writable}\n"]
    if contract.read_only:
        texts.append(f"## Read-only references\n\n{''.join(map(_scope_item, contract.read_only))}\n")
    if contract.checks:
        commands = "".join(f"- {_code(command)}\n" for command in contract.checks)
        limit = f"Each must pass within {contract.check_timeout:g} s, in the project root."
        texts.append(f"## Checks\n\n{limit}\n\n{commands}")
    return texts


def _scope_item(entry: ScopeEntry) -> str:
    glob = f"except {_code(entry.path[1:])}" if entry.path.startswith("!") else _code(entry.path)
    return f"- {glob}: {' '.join(entry.why.split())}\n" if entry.why else f"- {glob}\n"


def _code(text: str) -> str:
    """As code in a list item, whatever backticks and lines it holds."""
    lines = text.strip().splitlines()
    if len(lines) < 2:
        return code_span(text.strip())
    fence = "`" * (1 + max(map(len, re.findall("``+", text)), default=2))
    return "\n  ".join([fence, *lines, fence])
