"""Run a workflow: with `runner.Runner`, or on LangGraph with `graph.to_langgraph`."""
