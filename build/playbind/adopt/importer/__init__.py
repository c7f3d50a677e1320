"""`import`: take in the instruction files that a team already has.

`convert.convert` turns any `Files` into documents, and `run.import_files` does so for a project. The stages
are find, gather (original, applies, pointers), arrange (roles, cycles, names) and draft. `--move` then
compares what each tool loads (loads, served, compare), plans what may go (move), and writes it (run).

A path here is a real path from the root, with `/`. It starts with `../` only where the user named something
outside the project.
"""
