"""The command line: options in, printing out. Each command loads only when it is run."""

import atexit
import gc
from pathlib import Path

import click

from playbind import __version__
from playbind.cli.group import Commands

# By job: name -> summary. The command is `command` in cli/commands/NAME.py.
COMMANDS = {
    "Set up": {
        "import": "Import your AGENTS.md, CLAUDE.md, rules and skills.",
        "init": "Start a project with no instruction files.",
        "connect": "Give an agent tool its files, hooks and the MCP server.",
        "doctor": "Say whether each tool gets its rules and checks here.",
        "disconnect": "Take out the hooks and the server.",
        "export": "Write an agent tool's own files, and nothing else.",
        "eject": "Stop using playbind, and keep plain files.",
        "package": "Use rules that another repository shares.",
    },
    "Write": {
        "build": "Compile the Markdown into bundles.",
        "watch": "Build again on every save.",
        "new": "Start a document from a template.",
        "mv": "Rename a document or a folder, with its links.",
        "split": "Split a long document, so that agents get less text.",
        "lsp": "Run the language server, for an editor.",
    },
    "See what agents get": {
        "get": "Print the instructions for some paths or an activity.",
        "preview": "Show all of it in a browser.",
        "list": "List the activities, with estimated tokens.",
        "why": "Show why an agent gets a document.",
        "graph": "Draw what requires what, as Mermaid.",
        "diff": "Show what your change does to what agents get.",
        "stats": "Show what agents chose, and how rules reached them.",
    },
    "Check, here or in CI": {
        "verify": "Judge your changes by the rules' checks.",
        "allow": "Lift the checks of one rule for a while.",
        "check": "Fail if a generated file is out of date.",
        "lint": "Find instructions that are stale, repeated or unclear.",
        "route": "Test that requests lead to the right activities.",
    },
    "Run tasks and workflows": {
        "pack": "Print everything that one task needs.",
        "task": "Start, verify and follow a task.",
        "run": "Run a workflow.",
        "state": "Adopt or discard local state that came from elsewhere.",
    },
    "For other programs": {
        "serve": "Serve the instructions over MCP.",
        "hook": "Answer an agent tool's hook. `connect` sets this up.",
        "schema": "Write the JSON Schemas of the formats.",
    },
}


@click.group(cls=Commands, sections=COMMANDS, context_settings={"help_option_names": ["-h", "--help"]})
@click.option(
    "-C",
    "root",
    metavar="DIR",
    type=click.Path(file_okay=False, path_type=Path),
    help="The project root. By default, the nearest folder upward that has settings.",
)
@click.version_option(__version__, prog_name="playbind")
def main(root: Path | None) -> None:
    """Give coding agents each rule at its moment, and check by code that they follow it.

    \b
    To start:
      playbind lint             # find faults in the instruction files that you have
      playbind new rule NAME    # write a rule with a check
      playbind connect claude   # or codex, gemini, copilot, cursor, opencode
    """
    # Python's last collection, on exit, would be a tenth of a short command.
    atexit.register(gc.freeze)
