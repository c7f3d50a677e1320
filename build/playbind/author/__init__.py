"""For writers: lint, why, diff, split, mv, the preview and the language server."""
