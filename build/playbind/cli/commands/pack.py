"""`playbind pack`."""

import click

from playbind.base.store import StoreError
from playbind.base.vocabulary import AGENT_TOOLS
from playbind.cli.bundles import current_playbook
from playbind.cli.options import complete_names, json_option, output_format, path_option
from playbind.cli.printing import print_json, print_text, printable
from playbind.deliver.paths import also_from_here
from playbind.deliver.text import render
from playbind.deliver.tokens import estimate_tokens
from playbind.run.tasks.journal import read_status
from playbind.run.tasks.text import pack_contract, select_pack, status_fields, status_text, task_bundle


@click.command("pack")
@click.argument("name", metavar="TASK", shell_complete=complete_names("task"))
@path_option("Add the rules for this path, though the task may not change it.")
@click.option(
    "--tool",
    type=click.Choice(AGENT_TOOLS, case_sensitive=False),
    help="Leave out what is only for other agent tools.",
)
@json_option
def command(name: str, paths: tuple[str, ...], tool: str | None) -> None:
    """Print everything that one task needs: instructions, contract and, once it is started, status."""
    playbook = current_playbook()
    bundle = task_bundle(playbook, name)
    try:
        status = read_status(playbook.root, name)
    except StoreError as problem:
        status = None
        click.echo(f"warning: the pack has no status: {printable(str(problem))}", err=True)
    also = playbook.paths(also_from_here(playbook.root, paths))
    selection = select_pack(playbook, bundle, status, also=also, tool=tool)
    text = render(selection, playbook.settings.precedence)
    if status:
        text = status_text(status, text)
    if output_format() != "json":
        print_text(text)
        return
    documents = list(dict.fromkeys(document.id for document in bundle.documents))
    if selection.left_out or selection.other_tools:
        sent = {documents[-1], *(passage.id for passage in selection.passages)}
        documents = [id for id in documents if id in sent]
    print_json(
        {
            "task": name,
            "documents": documents,
            "left_out": selection.left_out,
            "contract": pack_contract(bundle, status).model_dump(),
            "status": status and status_fields(status),
            "estimated_tokens": estimate_tokens(text),
            "text": text,
        }
    )
