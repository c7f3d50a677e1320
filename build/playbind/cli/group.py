"""The top-level command: lazy loading, help by job, and the one place where errors end a run."""

import errno
import io
import keyword
import sys
from collections.abc import Mapping
from importlib import import_module
from itertools import pairwise
from typing import Any

import click

from playbind.base.diagnostics import PlaybindError, nearest
from playbind.cli.printing import print_diagnostics


class Commands(click.Group):
    def __init__(self, *arguments: Any, sections: Mapping[str, Mapping[str, str]], **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._sections = sections

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [name for section in self._sections.values() for name in section]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            if ctx.resilient_parsing:
                return None
            near = nearest(cmd_name, self.list_commands(ctx))
            ctx.fail(f"No such command {cmd_name!r}." + (f" Did you mean {near!r}?" if near else ""))
        module = cmd_name + "_" * keyword.iskeyword(cmd_name)
        command: click.Command = import_module(f"playbind.cli.commands.{module}").command
        return command

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list[Any]:
        """From the summaries, because click would load every command for its help."""
        from click.shell_completion import CompletionItem

        names = [
            CompletionItem(name, help=summary)
            for section in self._sections.values()
            for name, summary in section.items()
            if name.startswith(incomplete)
        ]
        return names + click.Command.shell_complete(self, ctx, incomplete)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, self.list_commands(ctx)))
        for job, commands in self._sections.items():
            with formatter.section(job):
                formatter.write_dl([(name.ljust(width), summary) for name, summary in commands.items()])

    def invoke(self, ctx: click.Context) -> Any:
        _write_utf8()
        # A bad option stops the parser before it has read --json.
        wants_json = bool({"--json", "--format=json"} & set(ctx.args)) or ("--format", "json") in pairwise(
            ctx.args
        )
        try:
            return super().invoke(ctx)
        except click.UsageError as problem:
            if not wants_json:
                raise
            ctx.meta["format"] = "json"
            message = " ".join(problem.format_message().split())
            remedy = f"see `{(problem.ctx or ctx).command_path} --help`"
            diagnostic = PlaybindError("wrong-usage", message, remedy).diagnostic
        except PlaybindError as problem:
            diagnostic = problem.diagnostic
        except OSError as problem:
            if problem.errno == errno.EPIPE:
                raise  # click ends quietly when the reader of a pipe has gone
            remedy = "check that the path exists, that you may use it, and that the disk has room"
            diagnostic = PlaybindError("system-error", str(problem), remedy).diagnostic
        print_diagnostics(
            [diagnostic], ctx.meta.get("root") or ctx.params["root"], ctx.meta.get("format", "text")
        )
        raise click.exceptions.Exit(2)


def _write_utf8() -> None:
    """A Windows pipe defaults to a code page that lacks most scripts, and to CRLF."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace", newline="\n")
