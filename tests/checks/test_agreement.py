"""The edit hook, the stop and `verify --base` give one verdict on random changes."""

import random
import re
from collections import Counter

import pytest

from support.checks import example, rule, start, violations
from support.hooks import Hooks

RULES = {
    "code": rule(
        {"forbid_code": "print($$$)"},
        "No." + example("bad", "print()"),
        applies_to=["src/*.py"],
        always=False,
    ),
    "text": rule({"forbid_text": "TODO"}, applies_to=["src/*", "!src/b.py"], always=False),
    "db": rule({"protect": "db/*", "allow_new": True}, always=False),
    "news": rule({"require_change": "NEWS"}, applies_to=["src/*"], always=False),
}
PATHS = ["src/a.py", "src/b.py", "src/c.txt", "tools/d.py", "db/1", "db/2", "NEWS"]
# Each statement, with the rule that it breaks.
STATEMENTS = {
    "a = 1": "",
    "b = 'print(1)'": "",
    "# print(2)": "",
    "print(1)": "code",
    "print(\n    2,\n)": "code",
    "# TODO one": "text",
    "c = 2  # TODO two": "text",
}
EXCUSED = "print(3)  # playbind: allow code because it is the CLI"
COVERED = {"code": ["src/a.py", "src/b.py"], "text": ["src/a.py", "src/c.txt"]}


def edited(statements, dice):
    statements = list(statements)
    for _ in range(dice.randint(1, 2)):
        new = dice.choice([*STATEMENTS, EXCUSED])
        if statements and dice.random() < 0.6:
            old = statements.pop(dice.randrange(len(statements)))
            new = dice.choice([old, old, new])
        statements.insert(dice.randint(0, len(statements)), new)
    return statements


def text_of(statements, dice):
    text = "".join(f"{statement}\n" for statement in statements)
    if dice.random() < 0.3:
        text = "if a:\n  pass\n" + re.sub(r"(?m)^(?=.)", "  ", text)
    return text.replace("\n", dice.choice(["\n", "\n", "\r\n"]))


def expected(before, after):
    """How many violations each rule has in each file, worked out from the statements alone."""
    counts = Counter()
    for path, statements in after.items():
        for statement in (Counter(statements) - Counter(before.get(path, ()))).elements():
            broken = STATEMENTS.get(statement)
            if broken and path in COVERED[broken]:
                counts[f"{broken} {path}"] += 1
    return counts


def places_in(refusal):
    paragraphs = re.findall(r'((?:^\S+:\d+: .*\n)+)The rule "(\w+)"', refusal, re.MULTILINE)
    return [f"{id} {line.partition(': ')[0]}" for lines, id in paragraphs for line in lines.splitlines()]


@pytest.mark.parametrize("seed", range(4))
def test_they_agree(project, seed):
    dice = random.Random(seed)
    files = {path: dice.choices(list(STATEMENTS), k=4) for path in dice.sample(PATHS, 5)}
    start(project, RULES, {path: text_of(statements, dice) for path, statements in files.items()})
    seen = Counter()
    for turn in range(8):
        hooks = Hooks(project, fields={"session_id": f"turn-{turn}"})
        hooks.start()
        after = {path: edited(files.get(path, ()), dice) for path in dice.sample(PATHS, 3)}
        texts = {path: text_of(statements, dice) for path, statements in after.items()}
        at_edit = []
        for path, text in texts.items():
            call = {"file_path": str(project.root / path), "content": text}
            at_edit += places_in(hooks.text("PreToolUse", tool_name="Write", tool_input=call))
        at_stop = places_in(hooks.write(texts).stop())
        in_ci = violations(project.commit(), "--base", "HEAD~1")

        assert sorted(at_stop) == sorted(in_ci)
        assert sorted(at_edit) == sorted(place for place in in_ci if not place.startswith("news"))
        matches = Counter(place.partition(":")[0] for place in in_ci if place.startswith(("code", "text")))
        assert matches == expected(files, after)
        seen.update(place.split()[0] for place in in_ci)
        files |= after
    assert len(seen) > 1
