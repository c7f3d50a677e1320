"""Read each step by itself: its keys, and the type of each value."""

import keyword
import re
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple
from unicodedata import normalize

from playbind.compile.encoding import Json
from playbind.compile.workflows.values import Value, read_schema, suggest
from playbind.format.condition import CONSTANTS, identifier
from playbind.format.front_matter.data import FrontMatter
from playbind.format.front_matter.keys import canonical
from playbind.format.front_matter.mapping import parse
from playbind.format.front_matter.tree import value_of
from playbind.format.models import INPUT, MAX_ATTEMPTS, MAX_STEPS, MAX_VISITS, Retry, Schema, StepType

_KEYS = "call run human uses requires output validate retry max_visits on_failure route next".split()  # noqa: SIM905
_END = "end"
_BRANCH = "[{when: classify.urgent, to: escalate}, {to: answer}]"

# A bracket in a condition is not valid YAML between braces, so such a branch arrives as text.
_BRANCH_AS_TEXT = re.compile(r"\{ *when: +(?P<when>[^{}]+), *to: +(?P<to>[\w-]+) *\}")


class DraftBranch(NamedTuple):
    to: str | None
    when: str | None = None
    condition: Value | None = None


@dataclass
class StepDraft:
    """A step as far as it could be read. Unless it is `sound`, a part was lost, and checks hold back."""

    value: Value
    keys: dict[str, Value]
    sound: bool = True
    type: StepType = "model"
    call: str | None = None
    run: str | None = None
    uses: dict[str, Value] = field(default_factory=dict)
    output: Schema | None = None
    validate: str | None = None
    retry: Json = field(default_factory=dict)
    max_visits: int | None = None
    on_failure: str | None = None
    route: str = "first"
    next: list[DraftBranch] = field(default_factory=list)

    @property
    def targets(self) -> list[str]:
        return [name for name in (*(branch.to for branch in self.next), self.on_failure) if name]


def read_steps(top: Value) -> dict[str, StepDraft]:
    if not top.data.get("steps"):
        if not _has_refused_steps(top.front_matter):
            remedy = 'add "steps:", and under it each step\'s name; the first is the entry'
            top["kind"].reject("no-steps", "this workflow has no steps", remedy)
        return {}
    steps = top["steps"]
    if len(steps.data) > MAX_STEPS:
        message = f"this workflow has {len(steps.data)} steps, and the limit is {MAX_STEPS}"
        steps.reject_key("too-many-steps", message, "split it into several workflows")
        return {}
    taken: set[str] = set()
    for name in steps.data:
        _check_name(name, steps[name], taken)
    return {name: _read_step(steps[name], steps.data) for name in steps.data}


def _has_refused_steps(front_matter: FrontMatter) -> bool:
    """The reader reports and drops `steps` of the wrong type, so only the text still shows them."""
    root = parse(front_matter.text, front_matter.path)[2]
    if not root:
        return False
    typed = value_of(root)
    return any(canonical(key) == "steps" and value not in (None, "", [], {}) for key, value in typed.items())


def named(typed: str, names: Collection[str]) -> str | None:
    """The name that `typed` spells, in any case and with - or _."""
    if typed in names:
        return typed
    return next((name for name in names if _folded(name) == _folded(typed)), None)


def _folded(name: str) -> str:
    return identifier(name).casefold()


def _check_name(name: str, step: Value, taken: set[str]) -> None:
    spelt = identifier(name)
    if not spelt.isidentifier() or len(name) > 64 or spelt.startswith("_"):
        remedy = "start with a letter, and use at most 64 letters, digits, - and _"
    elif keyword.iskeyword(spelt) or _folded(name) in (INPUT, *CONSTANTS):
        remedy = "that word has a meaning of its own in conditions: choose another"
    elif _folded(name) in taken:
        remedy = "another step differs from it only in case, or in - and _"
    else:
        taken.add(_folded(name))
        return
    step.reject_key("bad-step-name", f'"{name}" cannot be the name of a step', remedy)


def _read_step(step: Value, names: Collection[str]) -> StepDraft:
    before = len(step.diagnostics)
    keys = {}
    if step.data is not None:
        keys = step.keys(_KEYS, "{next: answer}")
    draft = StepDraft(step, keys)
    if "human" in keys and keys["human"].boolean():
        draft.type = "human"
    if "on_failure" in keys:
        draft.on_failure = _target(keys["on_failure"], names)
    if "next" in keys:
        draft.next = _branches(keys["next"], names)
    draft.sound = len(step.diagnostics) == before

    if "call" in keys:
        if draft.type == "human":
            message = "a step is answered by a function or by a person, not by both"
            keys["call"].reject_key("invalid-value", message, "make two steps of it")
        draft.type, draft.call = "call", _code(keys["call"])
    if "run" in keys:
        if draft.type != "model":
            message = f'a step that runs a command cannot also have "{draft.type}"'
            keys["run"].reject_key("invalid-value", message, "make two steps of it")
        draft.type, draft.run = "call", _command(keys["run"])
    if "validate" in keys:
        draft.validate = _code(keys["validate"])
    if "output" in keys:
        draft.output = read_schema(keys["output"])
    if "max_visits" in keys:
        draft.max_visits = keys["max_visits"].whole_number(MAX_VISITS)
    if "route" in keys:
        draft.route = (keys["route"].word("all") or "first").lower()
        if draft.route not in ("first", "all"):
            keys["route"].expect('"first" or "all"', "all")
    if "requires" in keys:
        keys["requires"].words("[rules/tone]")  # only their form: the graph has resolved them
    uses = {INPUT: step}
    if "uses" in keys:
        uses = keys["uses"].words("[input, lookup]")
    draft.uses = {named(typed, [INPUT, *names]) or typed: place for typed, place in uses.items()}
    draft.retry = _retry(keys.get("retry"))
    return draft


def _code(value: Value) -> str | None:
    typed = value.word("crm:find_customer")
    module, _, name = normalize("NFKC", typed or "").replace(" ", "").partition(":")
    if all(part.isidentifier() for part in (*module.split("."), *name.split("."))) and module[-3:] != ".py":
        return f"{module}:{name}"
    if typed is not None:
        value.expect("a Python module, a colon and a name in it", "crm:find_customer")
    return None


def _command(value: Value) -> str | None:
    typed = _as_typed(value.data)
    if isinstance(typed, str) and typed.strip() and "\0" not in typed:
        return typed.strip()
    remedy = 'put quotes around it, as in run: "[ -f a.txt ]"; for several lines, write "run: |" above them'
    value.reject("invalid-value", '"run" takes one command, as text', remedy)
    return None


def _retry(value: Value | None) -> Json:
    retry = {key: Retry.model_fields[key].default for key in ("attempts", "backoff")}
    if value is None:
        return retry
    keys = value.keys(Retry.model_fields, "{attempts: 3, backoff: 0.5, timeout: 30}")
    if "attempts" in keys:
        retry["attempts"] = keys["attempts"].whole_number(MAX_ATTEMPTS)
    for key in filter(keys.__contains__, ("backoff", "timeout")):
        retry[key] = keys[key].seconds(zero=key == "backoff")
    return retry


def _target(value: Value, names: Collection[str]) -> str | None:
    typed = value.word("escalate")
    name = named(typed or "", names)
    if typed is not None and name is None and typed.lower() != _END:
        value.reject("unknown-step", f'no step is called "{typed}"', suggest(typed, names, "steps"))
    return name


def _branches(value: Value, names: Collection[str]) -> list[DraftBranch]:
    items = value.items()
    branches = [_branch(item, names) for item in items]
    for item, branch in zip(items[:-1], branches, strict=False):
        if branch and not branch.when:
            message = "a branch without `when` is taken only if no other matched, so it must be the last"
            remedy = "move it to the end; to take it beside others, use `route: all` and `when: true`"
            item.reject("misplaced-fallback", message, remedy)
            break
    else:
        if branches and branches[-1] and branches[-1].when:
            remedy = (
                f'add a last branch without `when`: "- {{to: STEP}}", or "- {{to: {_END}}}" to stop there'
            )
            value.reject_key("no-fallback", "nothing says what follows if no condition matches", remedy)
    return [branch for branch in branches if branch]


def _branch(item: Value, names: Collection[str]) -> DraftBranch | None:
    if isinstance(item.data, str) and item.data.startswith(("{", "[")):
        parts = _BRANCH_AS_TEXT.fullmatch(item.data)
        if parts:
            return DraftBranch(_target(replace(item, data=parts["to"]), names), parts["when"], item)
        remedy = 'put single quotes around each condition: {when: \'a.topic in ["x", "y"]\', to: b}'
        item.reject("invalid-value", "this is not valid YAML, so it cannot be read as a branch", remedy)
        return None
    if isinstance(item.data, str):
        return DraftBranch(_target(item, names))
    before = len(item.diagnostics)
    keys = item.keys(("when", "to"), _BRANCH)
    if len(item.diagnostics) > before:
        return None
    if "to" not in keys:
        item.reject("invalid-value", "this branch leads nowhere", f'add "to: STEP", or "to: {_END}"')
        return None
    to, when = _target(keys["to"], names), keys.get("when")
    if len(item.data) == 1:
        return DraftBranch(to)
    # An empty `when` does not count as absent: that would make a fallback of the branch.
    if when is None or not isinstance(when.data, str | bool) or not str(when.data).strip():
        remedy = 'for example "when: classify.amount > 100"'
        (when or item).reject("invalid-value", '"when" takes a condition, as text', remedy)
        return None
    return DraftBranch(to, _as_typed(when.data).strip(), when)


def _as_typed(data: Any) -> Any:
    """To YAML, the commands and conditions `true` and `false` are booleans."""
    if isinstance(data, bool):
        return str(data).lower()
    return data
