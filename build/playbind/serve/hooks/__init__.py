"""Answer an agent tool's events."""
