"""Tasks, workflows and model APIs."""
