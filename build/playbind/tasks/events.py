"""What can happen to a task. Its trajectory is a list of these, which only grows."""

from datetime import UTC, datetime
from typing import Annotated, Literal

from pydantic import Field

from playbind.model.task import Contract
from playbind.model.validation import Format
from playbind.tasks.changes import How
from playbind.tasks.scope import Breach


class Change(Format):
    path: str  # from the project root
    how: How
    breach: Breach | None = None
    during_checks: bool = False


class CheckResult(Format):
    command: str
    failure: str | None
    seconds: float
    output: str  # the file that holds all of it, from the project root
    tail: tuple[str, ...]
    run_again_for: tuple[str, ...] = ()  # the files that a second run had to prove to be its reports


class _Event(Format):
    time: str = Field(default_factory=lambda: datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"))


class Started(_Event):
    event: Literal["started"] = "started"
    contract: Contract
    escalation: str
    commit: str  # empty before the repository's first
    accepted: tuple[Change, ...] = ()  # the breaches of the run before, which this one starts from


class Verified(_Event):
    event: Literal["verified"] = "verified"
    passed: bool
    changes: tuple[Change, ...]
    checks: tuple[CheckResult, ...]
    by_products: tuple[str, ...]  # untracked files out of scope, as the checks wrote them

    @property
    def breaches(self) -> list[Change]:
        return [change for change in self.changes if change.breach]


class Asked(_Event):
    event: Literal["asked"] = "asked"
    number: int
    question: str
    blocking: bool


class Answered(_Event):
    event: Literal["answered"] = "answered"
    number: int
    answer: str


class Stopped(_Event):
    event: Literal["stopped"] = "stopped"


Event = Annotated[Started | Verified | Asked | Answered | Stopped, Field(discriminator="event")]
