"""Options and arguments that mean the same in every command."""

from collections.abc import Callable, Container, Mapping
from typing import Any, TypeVar

import click

from playbind.base.diagnostics import PlaybindError
from playbind.base.settings import Settings
from playbind.base.settings_file import load_settings

Command = TypeVar("Command", bound=Callable[..., Any])


def current_settings(ctx: click.Context | None = None) -> Settings:
    ctx = ctx or click.get_current_context()
    settings = load_settings(ctx.find_root().params.get("root"))
    ctx.meta["root"] = settings.root
    return settings


def output_format() -> str:
    """What --format or --json asked for. It is kept on the context, so that errors follow it too."""
    return str(click.get_current_context().meta.get("format", "text"))


def json_option(command: Command) -> Command:
    def remember(ctx: click.Context, _: click.Parameter, value: bool) -> None:
        if value:
            ctx.meta["format"] = "json"

    summary = "Print the result, or the error, as JSON."
    return click.option("--json", is_flag=True, expose_value=False, callback=remember, help=summary)(command)


def format_option(*others: str, help: str) -> Callable[[Command], Command]:
    """--format text, json or one of `others`, with --json for short."""

    def remember(ctx: click.Context, _: click.Parameter, value: str | None) -> None:
        if value:
            ctx.meta["format"] = value

    choice = click.Choice(["text", "json", *others])
    option = click.option("--format", type=choice, expose_value=False, callback=remember, help=help)
    return lambda command: option(json_option(command))


def diagnostic_options(command: Command) -> Command:
    command = format_option("github", help="How to print diagnostics; github gives workflow annotations.")(
        command
    )
    return click.option("--strict", is_flag=True, help="Fail on warnings too.")(command)


def store_option(command: Command) -> Command:
    """Passes `store_url`, for `playbind.base.store.open_store`."""
    return click.option(
        "--store",
        "store_url",
        metavar="URL",
        envvar="PLAYBIND_STORE",
        show_envvar=True,
        help="A postgresql:// URL, to share state between machines. By default, SQLite in .playbind/.",
    )(command)


def path_option(help: str) -> Callable[[Command], Command]:
    """Passes `paths`."""
    kind = click.Path(readable=False)  # for shell completion: the file need not exist
    return click.option(
        "--path", "paths", multiple=True, metavar="PATH", type=kind, help=f"{help} May be repeated."
    )


def moment_options(command: Command) -> Command:
    """Passes `command`, `edit` and `failure`, which the triggers of `send_when` are matched against."""
    meanings = {
        "--failure": "The output of a command that failed.",
        "--edit": "Text that an edit adds to the paths.",
        "--command": "A shell command that is about to run. playbind does not run it.",
    }
    for name, meaning in meanings.items():
        command = click.option(name, metavar="TEXT", help=meaning)(command)
    return command


def complete_names(*kinds: str) -> Callable[[click.Context, click.Parameter, str], list[Any]]:
    """Shell completion for the names of these kinds of entry point."""

    def complete(ctx: click.Context, _: click.Parameter, typed: str) -> list[Any]:
        from click.shell_completion import CompletionItem

        from playbind.deliver.playbook import Playbook

        try:
            manifest = Playbook.load(current_settings(ctx).dist_folder).manifest
        except (PlaybindError, OSError):
            return []
        matching = (
            route for kind in kinds for route in manifest.routes(kind) if route.name.startswith(typed)
        )
        return [CompletionItem(route.name, help=" ".join(route.description.split())) for route in matching]

    return complete


def check_needs(given: Container[str], needs: Mapping[str, str]) -> None:
    """`needs` has, for some options, another without which it has no effect."""
    for option, needed in needs.items():
        if option in given and needed not in given:
            raise click.UsageError(f"--{option.replace('_', '-')} needs --{needed}.")
