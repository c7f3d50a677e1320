"""The readers that the manual shows give what `get` gives."""

import re
import subprocess
from random import Random

import pytest

from support.globs import FILES, some_globs
from support.programs import need_program
from support.project import CHECKOUT, activity, document

BODY = "rule {0}<!-- no -->\n\n# One\n\n- rule {0}a\n\n## In\n\nrule {0}b\n\n# Two\n\nrule {0}c\n"
SPECIAL = ["a/", "./a/b", "/a", "a\\b\\*.py", "\\[ab\\]/**", "*.@(py|sql)", "a?(b).*", "{a,{b,.d}}/**"]


def example(page, language):
    text = (CHECKOUT / "docs" / page).read_text(encoding="utf-8")
    return re.search(rf"```{language}\n(.*?)```", text, re.S)[1]


def instructions(text):
    return sorted(re.findall(r"^.*\brule\b.*$", text, re.MULTILINE))


def random_content(random):
    content = {
        "go.md": activity("d0", "d1#one", "d2#two", "t0", applies_to="none/**", body="The last rule.\n")
    }
    for number, keys in enumerate([{}, {}, {"applies_to": ["*.py"]}]):
        content[f"t{number}.md"] = document(
            send_when={"command": "git commit"}, body=f"rule t{number}\n", **keys
        )
    for number in range(30):
        keys = {"always": random.random() < 0.6} | ({"applies_to": some_globs(random)} if number % 4 else {})
        keys |= {"agent_tools": ["claude"]} if random.random() < 0.2 else {}
        later = [
            f"d{one}{random.choice(['', '#one', '#two'])}"
            for one in random.sample(range(30), 2)
            if one > number
        ]
        body = BODY.format(number)
        content[f"d{number}.md"] = document(*later, body=body, **keys)
    for number, glob in enumerate(SPECIAL):
        content[f"s{number}.md"] = document(always=True, applies_to=[glob], body=f"rule s{number}\n")
    return content


@pytest.mark.parametrize("scoped_rules", ["all", "on-demand"])
def test_the_javascript_reader(project, scoped_rules):
    node, random = need_program("node"), Random(scoped_rules)
    project.write(
        {"read.mjs": example("bundles.md", "js"), "playbind.toml": f'scoped_rules = "{scoped_rules}"\n'}
    )
    project.content(random_content(random)).build()
    files = [file for file in FILES if file.endswith(("a.py", ".sql"))]
    calls = [[], ["go"], ["--path=a/b/a.py", "--tool=other"], ["go", "--path=[ab]/ab.sql", "--tool=claude"]]
    for _ in range(6):
        paths = [f"--path={file}" for file in random.sample(files, random.randint(1, 2))]
        calls.append([*random.choice([[], ["go"]]), *paths, "--tool=codex"])
    seen = set()
    for call in calls:
        printed = subprocess.check_output([node, "read.mjs", *call], cwd=project.root, text=True)
        assert instructions(printed) == instructions(project.run("get", *call).stdout), call
        seen.add(printed)
    assert len(seen) > 6


def test_the_python_reader(project, monkeypatch, capsys):
    content = {
        "py.md": document(always=True, applies_to="*.py", body="A rule for Python.\n"),
        "sql.md": document(always=True, applies_to="*.sql", body="A rule for SQL.\n"),
    }
    project.content(content | {"refactor.md": activity()}).build()
    monkeypatch.chdir(project.root)
    names = {}
    exec(example("delivery.md", "python"), names)
    assert capsys.readouterr().out == project.run("get", "refactor").stdout + "\n"
    assert names["text"] == project.run("get", "--path", "src/app.py").stdout
    assert instructions(names["text"]) == ["A rule for Python."]
