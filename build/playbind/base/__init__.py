"""What every other package uses: diagnostics, settings, files, git, globs, shell commands and the store."""
