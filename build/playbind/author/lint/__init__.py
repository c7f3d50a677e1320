"""Find instructions that rot, repeat or mislead. `run.Linter` is the way in."""
