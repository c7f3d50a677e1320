"""From rules and a change, or a shell command, to violations. Hooks, `verify` and tasks all ask here."""
