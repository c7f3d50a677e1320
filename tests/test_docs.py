"""The manual's examples are run, and its links followed."""

import re
import subprocess
import sys

import pytest

from playbind.base.settings import READERS
from playbind.cli import COMMANDS
from playbind.format.markdown.rewrite import link_path
from playbind.format.parse import parse_document
from support.project import CHECKOUT, activity

PAGES = sorted([*CHECKOUT.glob("*.md"), *CHECKOUT.glob("docs/*.md")])


def page(name):
    return (CHECKOUT / name).read_text(encoding="utf-8")


def example(name, language):
    return re.search(rf"```{language}\n(.*?)```", page(name), re.S)[1]


def parsed(path):
    return parse_document("page", path.name, path.read_bytes())[0]


def test_the_python_example_runs(project):
    project.content({"refactor.md": activity()})
    script = example("docs/commands.md", "python")
    assert subprocess.check_output([sys.executable, "-c", script], cwd=project.root, text=True).endswith(
        "Go.\n\n"
    )


def test_every_command_and_setting_is_in_the_reference():
    names = [*READERS, *(name for commands in COMMANDS.values() for name in commands)]
    assert [name for name in names if not re.search(rf"`{name}[ `]", page("docs/commands.md"))] == []


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_every_link_leads_somewhere(path):
    for mark in parsed(path).marks:
        if mark.kind != "comment":
            file, anchor = link_path(mark)
            target = path.parent / file if file else path
            assert target.exists(), mark.target
            assert not anchor or anchor[1:] in parsed(target).headings, mark.target
