"""What Pydantic does for the formats: the bundles of tasks and workflows, validation, and JSON Schemas."""

from collections.abc import Iterator
from functools import cache
from inspect import cleandoc
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter
from pydantic.json_schema import GenerateJsonSchema, SkipJsonSchema

from playbind.format import bundle
from playbind.format.bundle import (
    ActivityBundle,
    AlwaysBundle,
    Bundle,
    Manifest,
    Node,
    OptionalText,
    Section,
    leaves,
    walk,
)
from playbind.format.record import PYDANTIC_CONFIG, Model, Record


class Format(BaseModel):
    """The base of stored data that no hook reads."""

    model_config = PYDANTIC_CONFIG | ConfigDict(frozen=True, defer_build=True)


@cache
def _adapter(model: type) -> TypeAdapter[Any]:
    return TypeAdapter(model)


def from_json(model: type[Model], data: bytes | str) -> Model:
    """Raises Pydantic's ValidationError. Once Pydantic is loaded, this is quicker than `read_record`."""
    record: Model = _adapter(model).validate_json(data)  # type: ignore[arg-type]
    return record


def json_schema(model: type) -> dict[str, Any]:
    return _adapter(model).json_schema(schema_generator=_Documented)


class _Documented(GenerateJsonSchema):
    """Pydantic leaves out the docstring of a standard dataclass, and those of the fields that it inherits."""

    def dataclass_schema(self, schema: Any) -> dict[str, Any]:
        model, described = schema["cls"], super().dataclass_schema(schema)
        described["description"] = cleandoc(model.__doc__)
        if model.__base__ is not Record:
            for name, inherited in json_schema(model.__base__)["properties"].items():
                if "description" in inherited:
                    described["properties"][name].setdefault("description", inherited["description"])
        return described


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


Schema = dict[str, Any]
StepType = Literal["model", "call", "human"]


class Retry(Format):
    attempts: int = Field(bundle.DEFAULT_ATTEMPTS, ge=1, le=bundle.MAX_ATTEMPTS)
    """How often the step is tried on one visit, the first time included."""
    backoff: float = Field(bundle.DEFAULT_BACKOFF, ge=0, le=bundle.MAX_SECONDS)
    """Seconds before the second attempt. It doubles for each one after."""
    timeout: Annotated[float, Field(gt=0, le=bundle.MAX_SECONDS)] | SkipJsonSchema[None] = None
    """Seconds that one attempt may take."""


class Branch(Format):
    when: str | SkipJsonSchema[None] = None
    """A condition. The branch without one is last, and is taken only if no other matched."""
    to: str | None
    """A step's name, or null to end here."""


class Step(Format):
    name: str
    type: StepType
    """Who answers: a model, a person, or for `call` a Python function or a command."""
    section: str | SkipJsonSchema[None] = None
    """The slug of the section of the workflow's own document that holds the prompt."""
    call: str | SkipJsonSchema[None] = None
    """On a call step: `module:function`."""
    run: str | SkipJsonSchema[None] = None
    """On a call step, in place of `call`: a shell command. It gives `exit_code` and `output`."""
    uses: tuple[str, ...]
    """The state that a model or a person is shown: `input`, and the names of steps."""
    requires: tuple[str, ...]
    """Ids, with `#slug` for a section: first those of the whole workflow, then the step's own."""
    output: Schema | SkipJsonSchema[None] = None
    """A JSON Schema of the answer. Without one, a model or a person answers with text."""
    validator: str | SkipJsonSchema[None] = Field(None, alias="validate")
    """`module:name` of a function of (answer, state), or of a Pydantic model."""
    retry: Retry
    max_visits: Annotated[int, Field(ge=1, le=bundle.MAX_VISITS)] | SkipJsonSchema[None] = None
    """How often one run may enter this step."""
    on_failure: str | None = None
    """The step after attempts or visits run out, or null to end here. If absent, the run fails."""
    route: Literal["first", "all"]
    """Whether the first matching branch is taken, or every one, in order."""
    next: tuple[Branch, ...]

    @property
    def may_fail(self) -> bool:
        """Whether the run goes on if this step fails."""
        return "on_failure" in self.model_fields_set

    @property
    def targets(self) -> tuple[str, ...]:
        """Every step that can directly follow this one."""
        names = (*(branch.to for branch in self.next), self.on_failure)
        return tuple(dict.fromkeys(name for name in names if name is not None))


class WorkflowBundle(Bundle):
    """A process, with everything that its steps require."""

    kind: Literal["workflow"]
    input: Schema | SkipJsonSchema[None] = None
    """A JSON Schema of the input."""
    steps: Annotated[tuple[Step, ...], Field(min_length=1, max_length=bundle.MAX_STEPS)]
    """In the order written. The first is the entry."""

    def __post_init__(self) -> None:
        names = {step.name for step in self.steps}
        for step in self.steps:
            unknown = set(step.targets) - names
            if unknown:
                raise ValueError(f'"{step.name}" leads to "{min(unknown)}", which is no step')

    def step(self, name: str) -> Step:
        return {step.name: step for step in self.steps}[name]

    def prompt(self, step: Step) -> str:
        """A step's section as an agent reads it."""
        return "".join(node.delivered for node in self.prompt_nodes(step))

    def prompt_nodes(self, step: Step) -> Iterator[Node]:
        """A step's section, without any section of another step that lies inside."""
        others = {other.section for other in self.steps if other.name != step.name}

        def nodes(section: Section) -> Iterator[Node]:
            yield from (section, *leaves(section.blocks))
            for inner in section.sections:
                if inner.slug not in others:
                    yield from nodes(inner)

        for section in walk(self.documents[-1].sections):
            if section.slug == step.section:
                yield from nodes(section)


BUNDLE_MODELS: dict[str, type[Bundle]] = {
    "activity": ActivityBundle,
    "task": TaskBundle,
    "workflow": WorkflowBundle,
}


def json_schemas() -> dict[str, dict[str, Any]]:
    """By name: the playbook, and each kind of bundle."""
    models = {"playbook": Manifest, "always": AlwaysBundle, **BUNDLE_MODELS}
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return {name: dialect | json_schema(model) for name, model in models.items()}
