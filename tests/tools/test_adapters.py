"""An agent tool is one file and one name in a list."""

import re
import subprocess
import sys

import pytest

from playbind.base.vocabulary import AGENT_TOOLS
from playbind.tools import all_tools
from support.project import CHECKOUT

SOURCE = CHECKOUT / "build/playbind"
# "cursor" is also a word for paging, databases and editors, so only the tool's own spellings count.
CURSOR = (
    r"""(?<!\w)\.cursor|CURSOR_PROJECT|\bCursor(?:'s| [a-z]+ [a-z])|(?:name|tool)\W+"cursor"|tools\.cursor"""
)
OTHERS = "|".join(name for name in AGENT_TOOLS if name != "cursor")
NAMES = re.compile(rf"(?i:{OTHERS}|vs ?code)|{CURSOR}")


def test_only_its_adapter_names_a_tool():
    adapters = {SOURCE / f"tools/{name}.py" for name in AGENT_TOOLS}
    mentions = [
        (file.relative_to(SOURCE).as_posix(), line.strip())
        for file in sorted(set(SOURCE.rglob("*.py")) - adapters)
        for line in file.read_text(encoding="utf-8").splitlines()
        if NAMES.search(line)
    ]
    # The list itself, and the examples in a split plan and in `playbind --help`.
    expected = ["author/editing/split_plan.py", "base/vocabulary.py", *["cli/__init__.py"] * 2]
    assert [path for path, _ in mentions] == expected, mentions


def test_each_adapter_has_the_name_of_its_file():
    assert [tool.name for tool in all_tools()] == sorted(AGENT_TOOLS)


@pytest.mark.parametrize("name", AGENT_TOOLS)
def test_a_hook_loads_one_adapter_and_nothing_heavy(name):
    script = f"import sys, playbind.serve.hooks.answer as a; a.load_tool({name!r}); print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert [tool for tool in AGENT_TOOLS if f"playbind.tools.{tool}" in loaded] == [name]
    assert loaded.isdisjoint({"click", "pydantic", "yaml", "tomlkit", "bracex", "tree_sitter"})
