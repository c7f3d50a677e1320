"""A progress bar on stderr, for a terminal only, which leaves nothing behind."""

import atexit
import os
import sys
import time
from contextlib import ExitStack
from typing import Any

import click

from playbind.workspace.report import Progress


def progress_bar(delay: float = 0.1) -> Progress:
    """Work that ends within `delay` seconds shows no bar."""
    on_terminal = sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
    started, shown = time.monotonic(), ExitStack()
    bar: Any = None
    atexit.register(shown.close)  # click hides the cursor, and the work may fail half done

    def progress(label: str, done: int, total: int) -> None:
        nonlocal bar
        if not total:
            click.echo(f"{label}...", err=True)
        elif bar is not None and done == total:
            shown.close()
            bar = None
            click.echo("\033[A\033[K", nl=False, err=True)  # up to the bar's line, and wipe it
        elif on_terminal and done < total and time.monotonic() - started >= delay:
            if bar is None:
                bar = shown.enter_context(click.progressbar(length=total, label=label, file=sys.stderr))
            bar.update(done - bar.pos)

    return progress
