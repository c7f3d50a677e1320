"""A workflow as a LangGraph graph: a node for each step, which makes one attempt and saves a checkpoint.

A retry is an edge back to the same node. LangGraph's `RetryPolicy` counts in memory, so a kill or an agent's
next call would give a step its attempts anew. A pause ends the invocation, and an answer begins the next from
the last checkpoint: unlike `interrupt`, that lets any waiting step be answered, whenever the run stopped.
"""

import os
import sys
from collections.abc import Callable
from typing import Any, TypedDict

from langgraph.graph import END, START, StateGraph
from langsmith import tracing_context

from playbind.model.workflow import Step
from playbind.workflows.agenda import Run
from playbind.workflows.attempt import Driver


class State(TypedDict):
    run: Run


def drive(driver: Driver, run: Run, checkpoint: Callable[[], None]) -> None:
    """Update `run` until it is over or waits."""

    def node(step: Step) -> Any:
        def attempt(state: State) -> State:
            driver.attempt(state["run"], step)
            checkpoint()
            return state

        return attempt

    def edge(state: State) -> str:
        step = driver.next_step(state["run"])
        return _node_name(step) if step else END

    graph = StateGraph(State)
    graph.add_conditional_edges(START, edge)
    for step in driver.workflow.steps:
        graph.add_node(_node_name(step), node(step))
        graph.add_conditional_edges(_node_name(step), edge)

    # With tracing off, LangChain refuses to run while either of its old switches is set.
    for variable in ("LANGCHAIN_TRACING", "LANGCHAIN_HANDLER"):
        os.environ.pop(variable, None)
    # LANGSMITH_TRACING, set for some other program, would upload every input and answer.
    with tracing_context(enabled=False):
        # `attempts` and `max_visits` are what end a run.
        graph.compile(checkpointer=False).invoke({"run": run}, {"recursion_limit": sys.maxsize})


def _node_name(step: Step) -> str:
    return f"step {step.name}"  # LangGraph reserves some bare words
