"""`import`: take in the instruction files that a team already has.

The stages are: choose the files (find), read them and what they import (original, pointers), decide what
each becomes (arrange), and write the documents in memory (draft). `--move` then compares what each tool
loads (loads) to choose the originals that may go (move). `run.import_files` does all this for a project.

A path here is a real path from the root. It starts with `../` only if the user named something outside.
"""
