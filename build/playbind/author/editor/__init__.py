"""The language server: what the workspace knows, for a writer's editor."""
