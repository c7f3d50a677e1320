"""Test each activity's example requests: against the ranking, or by asking a model."""

import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal

from playbind.base.diagnostics import Diagnostic, Place, PlaybindError, error, warning
from playbind.deliver import menu
from playbind.deliver.ranking import ActivityIndex, LeftOut
from playbind.deliver.replies import DEFAULT_REPLY_LIMIT
from playbind.format.bundle import Route
from playbind.run.llm.api import AttemptFailed, ModelAnswer, Question, ToolCall, ToolDefinition

if TYPE_CHECKING:
    from playbind.run.llm.client import ModelClient

# A `choose_for` example passes if its activity is ranked this high.
TOP = 3
_WORDS_SHOWN = 4
_RELATIONS = {"choose_for": "for", "not_for": "not for"}
NOTHING = "(nothing)"

_SYSTEM = "You are an agent at work in a project. Before you act on the user's request, get its instructions."
_ATTEMPTS = 3
_LONGEST_PAUSE = 60


@dataclass(frozen=True)
class Example:
    activity: str
    key: Literal["choose_for", "not_for"]
    position: int  # in that key's list
    request: str

    @property
    def left_out(self) -> LeftOut | None:
        """An example in the index would always find its own activity."""
        if self.key == "not_for":
            return None
        return LeftOut(self.activity, self.request)


@dataclass(frozen=True)
class Failure:
    example: Example
    rank: int | None  # of the example's own activity, from 1; None if no word matches it
    winner: str | None
    words: list[str]  # those that did most for the winner


def examples_of(routes: Iterable[Route]) -> Iterator[Example]:
    for route in routes:
        for position, request in enumerate(route.choose_for):
            yield Example(route.name, "choose_for", position, request)
        for position, request in enumerate(route.not_for):
            yield Example(route.name, "not_for", position, request)


def check_example(index: ActivityIndex, example: Example) -> Failure | None:
    names = [match.route.name for match in index.search(example.request, without=example.left_out)]
    is_right = example.activity in names[:TOP]
    if example.key == "not_for":
        is_right = example.activity not in names[:1]
    if is_right:
        return None
    if not names:
        return Failure(example, None, None, [])
    rank = names.index(example.activity) + 1 if example.activity in names else None
    words = index.matched_words(example.request, names[0], without=example.left_out)
    return Failure(example, rank, names[0], words[:_WORDS_SHOWN])


def diagnose_ranking(failure: Failure, place: Place) -> Diagnostic:
    request, name = quoted(failure.example.request), failure.example.activity
    words = ", ".join(map(quoted, failure.words))
    if failure.example.key == "not_for":
        message = f"{request} is not for {name}, but ranks it first, by the words {words}"
        remedy = f"add such requests to the right activity's `choose_for`, or take those words out of {name}"
        return error("misrouted-example", place, message, remedy)
    message = f"{request} shares no word with {name}"
    if failure.rank:
        message = f"{request} ranks {name} at number {failure.rank}, outside the top {TOP}"
    if failure.winner:
        message += f"; {failure.winner} wins by the words {words}"
    remedy = "an example is not tested against itself, so use its words in the description or another example"
    return error("misrouted-example", place, message, remedy)


def quoted(text: str) -> str:
    line = " ".join(text.split())
    if len(line) > 120:
        line = f"{line[:120]}…"
    return f'"{line}"'


@dataclass(frozen=True)
class Trial:
    example: Example
    chosen: tuple[str, ...]
    error: str = ""  # why the model gave no answer

    @property
    def is_right(self) -> bool:
        """Only the first choice counts for `choose_for`, or a model that names every activity would win."""
        if self.example.key == "choose_for":
            return self.chosen[:1] == (self.example.activity,)
        return not self.error and self.example.activity not in self.chosen


@dataclass(frozen=True)
class Chooser:
    """A model with the server's tools. It chooses activities, and does no work."""

    client: "ModelClient"
    tools: Sequence[ToolDefinition]
    index: ActivityIndex
    timeout: float = 120
    max_searches: int = 3
    sleep: Callable[[float], None] = time.sleep

    def choose(self, request: str, *, without: LeftOut | None = None) -> tuple[str, ...]:
        """The activities that the model asks `getInstructions` for. Raises `AttemptFailed`."""
        question = Question(system=_SYSTEM, messages=[{"role": "user", "content": request}], tools=self.tools)
        # The first search is made for the model, with the request as it stands, which saves a call.
        others = [tool for tool in self.tools if tool.name != menu.FIND_TOOL]
        can_search = len(others) < len(self.tools)
        search = ToolCall(menu.FIND_TOOL, {"request": request}) if can_search else None
        for searches in range(1, self.max_searches + 1):
            if search:
                words = str(search.arguments.get("request", ""))
                best = [match.route for match in self.index.search(words, without=without)]
                reply = menu.search_reply(best, self.index.routes, DEFAULT_REPLY_LIMIT)
                question = replace(question, results=[*question.results, (search, reply)])
            if searches == self.max_searches:  # a small model would search for ever
                question = replace(question, tools=others)
            calls = {call.name: call for call in reversed(self._ask(question).calls)}
            choice = calls.get("getInstructions")
            if choice:
                names = choice.arguments.get("activities") or []
                return tuple(map(str, names if isinstance(names, list) else [names]))
            search = calls.get(menu.FIND_TOOL)
            if not (search and can_search):
                break
        return ()

    def _ask(self, question: Question) -> ModelAnswer:
        for attempt in range(_ATTEMPTS):
            try:
                return self.client.ask(question, self.timeout)
            except AttemptFailed as problem:
                failure = problem
            if attempt + 1 < _ATTEMPTS:
                self.sleep(min(failure.wait or 2**attempt / 2, _LONGEST_PAUSE))
        raise failure


def run_trials(agent: Chooser, examples: Sequence[Example], concurrency: int) -> Iterator[Trial]:
    """In the order in which they end. Raises `PlaybindError` if the model cannot be used at all."""

    def run(example: Example) -> Trial:
        try:
            return Trial(example, agent.choose(example.request, without=example.left_out))
        except AttemptFailed as failure:
            return Trial(example, (), str(failure))

    # The first goes alone. It shows a wrong address or key at once, and fills the server's prompt cache.
    first = run(examples[0])
    if first.error:
        raise PlaybindError(
            "no-answer", f"the model gave no answer: {first.error}", "check --model and --base-url"
        )
    yield first
    pool = ThreadPoolExecutor(concurrency)
    try:
        for future in as_completed([pool.submit(run, example) for example in examples[1:]]):
            yield future.result()
    finally:
        # Calls cost money, so no further example starts after an error or Ctrl+C.
        pool.shutdown(wait=False, cancel_futures=True)


def confusions(trials: Iterable[Trial]) -> list[tuple[str, str, int]]:
    """The activity that was expected, the one that was chosen, and how often; most frequent first."""
    pairs = Counter(
        (trial.example.activity, trial.chosen[0] if trial.chosen else NOTHING)
        for trial in trials
        if trial.example.key == "choose_for" and not trial.is_right and not trial.error
    )
    return sorted(((*pair, count) for pair, count in pairs.items()), key=lambda row: (-row[2], row))


def diagnose_trial(trial: Trial, place: Place) -> Diagnostic:
    request, name = quoted(trial.example.request), trial.example.activity
    if trial.error:
        message = f"the model gave no answer for {request}: {trial.error}"
        return warning("no-answer", place, message, "run the test again, with a lower --concurrency")
    chosen = quoted(", ".join(trial.chosen)) if trial.chosen else "no activity"
    expected = f"which is {_RELATIONS[trial.example.key]} {name}"
    remedy = "the model sees descriptions and no examples, so say in them when to use which activity"
    return warning("model-misrouted", place, f"the model chose {chosen} for {request}, {expected}", remedy)
