"""`playbind lsp`."""

from importlib.util import find_spec

import click

from playbind.base.diagnostics import PlaybindError


@click.command("lsp")
@click.option("--stdio", is_flag=True, expose_value=False, hidden=True)  # some editors always pass it
@click.pass_context
def command(ctx: click.Context) -> None:
    """Serve diagnostics, completion and rename to an editor, over standard input and output.

    Your editor starts this command. It finds the project of each file that you open, and writes no files.
    """
    if find_spec("pygls") is None:
        remedy = 'in your clone of playbind, run `pip install ".[lsp]"`'
        raise PlaybindError("missing-extra", "the language server needs the lsp extra", remedy)
    from playbind.author.editor.server import server

    server.root = ctx.find_root().params.get("root")
    server.start_io()
