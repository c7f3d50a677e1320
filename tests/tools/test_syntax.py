import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from playbind.tools import load_tool
from playbind.tools.syntax import portable_globs, quoted


@given(st.text(st.sampled_from("-:#\"'\\\n\x7f\x85\u2028 é中😀") | st.characters(codec="utf-8")))
def test_any_text_survives_as_one_line_of_yaml(text):
    line = quoted(text)
    assert yaml.safe_load(f"key: {line}") == {"key": text}
    assert "---" not in line


@pytest.mark.parametrize(
    ("globs", "expected"),
    [
        (["*.py"], ["**/*.py"]),
        (["src/**/*.{ts,tsx}"], ["src/**/*.{ts,tsx}"]),
        (["./src/api", "docs/"], ["src/api", "src/api/**", "**/docs/**"]),
        ([".github"], ["**/.github", "**/.github/**"]),
        (["/setup.py", "src\\*.c"], ["setup.py", "src/*.c"]),
        (["src/**", "!src/gen/**"], ["src/**"]),
        (["!docs/**"], ["**"]),
    ],
)
def test_exported_globs_match_no_less_than_playbinds(globs, expected):
    assert portable_globs(globs) == expected


@pytest.mark.parametrize(
    ("glob", "claude", "copilot", "cursor"),
    [
        (r"app/\[id\]/**", [r"app/\[id\]/**"], "app/[[]id[]]/**", "app/?id?/**"),
        ("a/[id]/**", ["a/[id]/**", r"a/\[id\]/**"], "a/[id]/**,a/[[]id[]]/**", "a/[id]/**,a/?id?/**"),
        ("*.[ch]", ["**/*.[ch]"], "**/*.[ch]", "**/*.[ch]"),
        (r"\!new/**", [r"\!new/**"], "?new/**", "?new/**"),
        ("#new/**", [r"\#new/**"], "?new/**", "?new/**"),
        ("a,b/**", ["a?b/**"], "a?b/**", "a?b/**"),
        ("s/*.@(a|b)", ["s/*.a", "s/*.b"], "s/*.a,s/*.b", "s/*.a,s/*.b"),
    ],
)
def test_each_tool_gets_a_glob_in_its_own_dialect(glob, claude, copilot, cursor):
    spelt = {name: load_tool(name).rules.front_matter([glob]) for name in ("claude", "copilot", "cursor")}
    assert yaml.safe_load(spelt["claude"]) == {"paths": claude}
    assert yaml.safe_load(spelt["copilot"]) == {"applyTo": copilot}
    assert spelt["cursor"].startswith(f"globs: {cursor}\n")
