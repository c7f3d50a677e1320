"""Run a task: record the tree at its start, hold every change to its contract, and keep its status."""
