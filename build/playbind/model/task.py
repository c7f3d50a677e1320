"""A task's bundle."""

from typing import Literal

from pydantic import Field

from playbind.model.bundle import Bundle, OptionalText
from playbind.model.validation import Format


class ScopeEntry(Format):
    path: str
    """A glob, anchored at the project root."""
    why: str = ""
    """The reason, which the agent is told."""


class Contract(Format):
    """What code enforces in one run of a task."""

    writable: tuple[ScopeEntry, ...]
    """What may change. Nothing else may."""
    read_only: tuple[ScopeEntry, ...]
    """What must not change, even if it is writable."""
    checks: tuple[str, ...]
    """Shell commands that must pass, run in the project root."""
    retries: int = Field(ge=0)
    """Failed verifications allowed before the one that blocks the task."""
    check_timeout: float = Field(gt=0)
    """The seconds that each check may take."""


class TaskBundle(Bundle):
    """The contract for one run, with everything that it requires."""

    kind: Literal["task"]
    contract: Contract
    escalation: OptionalText = None
    """The slug of the section of the task's own document that says when to ask a person."""
