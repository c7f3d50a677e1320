"""Each rule finds its example in examples.md, and has its row in docs/lint.md."""

import json
import re
from datetime import date
from pathlib import Path

import pytest

from playbind.author.lint.rules import RULES
from support.credentials import noise
from support.lint import lint
from support.project import CHECKOUT, activity

PAGE = (CHECKOUT / "docs/lint.md").read_text(encoding="utf-8")
EXAMPLES = Path(__file__).with_name("examples.md").read_text(encoding="utf-8")
SECTIONS = dict(re.findall(r"^### `([\w-]+)`\n(.*?)(?=^### `|\Z)", EXAMPLES, re.MULTILINE | re.DOTALL))


def spelt_out(text):
    text = re.sub(r"⟨U\+(\w+)⟩", lambda found: chr(int(found[1], 16)), text)
    text = re.sub(r"⟨(\d+) words⟩", lambda found: "word " * int(found[1]), text)
    text = re.sub(r"⟨(\d+) random characters⟩", lambda found: noise(int(found[1])), text)
    return text.replace("⟨today⟩", date.today().isoformat())


def example(rule, label):
    names, _, rest = SECTIONS[rule].partition(f"\n{label}, ")[2].partition("\n")
    blocks = re.findall(r"^(`{3,})\w+\n(.*?)^\1$", rest, re.MULTILINE | re.DOTALL)
    paths = (name[1:] if name[0] == "/" else f"content/{name}" for name in re.findall("`(.+?)`", names))
    return {path: spelt_out(blocks[index][1]) for index, path in enumerate(paths)}


def reported(project):
    found = json.loads(project.run("lint", "--json").stdout)["diagnostics"]
    assert [one for one in found if one["severity"] == "error"] == []
    return {one["code"] for one in found}


def test_every_rule_has_a_row_and_an_example():
    assert sorted(re.findall(r"^\| `([\w-]+)` \|", PAGE, re.MULTILINE)) == sorted(RULES)
    for_every_file = re.findall(
        r"^\| `([\w-]+)` \|", PAGE.partition("## Rules for a playbook")[0], re.MULTILINE
    )
    assert set(for_every_file) == {name for name, rule in RULES.items() if rule.for_tool_files}
    assert sorted([*SECTIONS, "stale-reference"]) == sorted(RULES)  # that one needs a history


@pytest.mark.parametrize("rule", SECTIONS)
def test_the_bad_example_is_found_and_the_good_one_mends_it(project, rule):
    assert rule in reported(project.write(example(rule, "Bad")))
    assert rule not in reported(project.write(example(rule, "Good")))


def test_the_settings_and_the_comment_work_as_shown(project):
    project.write({"playbind.toml": re.search(r"```toml\n(.*?)```", PAGE, re.DOTALL)[1]})
    comment = re.search("<!-- playbind-disable.*", PAGE)[0]
    project.content(
        {"go.md": activity(), "a.md": f"---\nreviewed: 2000-01-01\n---\n{comment}\n\n[x](gone)\n"}
    )
    assert [(found.code, found.severity) for found in lint(project)] == [("broken-link", "error")]
