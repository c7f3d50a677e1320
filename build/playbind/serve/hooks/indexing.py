"""Make the hooks' index from a playbook. This runs once after each change to the rules."""

import json
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import Any

from playbind.base.command_line import CommandPattern
from playbind.base.globs import BadGlob, glob_keys
from playbind.checks.rules import checks_in
from playbind.deliver.playbook import Playbook
from playbind.deliver.select import split_reference

# By row: the globs, or the patterns of commands, under which it is filed.
_Patterns = Mapping[int, Sequence[str]]


def make_index(playbook: Playbook, made_for: str) -> bytes:
    bundle = playbook.always()
    # A document of which the prefix holds only a part stands twice in the bundle, and the later one is whole.
    documents = {2 * number: document for number, document in enumerate(bundle.documents)}
    rows_by_id = {document.id: row for row, document in documents.items()}
    rows: list[Any] = []
    for document in bundle.documents:
        requires = bundle.requires.get(document.id, ())
        ids = [document.id, *(split_reference(reference, rows_by_id)[0] for reference in requires)]
        required_rows = [rows_by_id[id] for id in ids if id in rows_by_id]
        arrival = (document.always, document.applies_to, document.send_when, document.agent_tools)
        rows += [(document.id, *arrival, document.layer, requires, required_rows), document]

    def add(row: object) -> int:
        rows.append(row)
        return len(rows) - 1

    scoped, edits, commands, failures = {}, {}, {}, []
    for row in rows_by_id.values():
        document = documents[row]
        if document.always and document.applies_to and not document.send_when:
            scoped[row] = document.applies_to
        if "edit" in document.send_when:
            edits[row] = document.applies_to or ["**"]
        if "failure" in document.send_when:
            failures.append(row)
        commands[row] = document.send_when.get("command", ())
    checks = {add(check): check for check in checks_in(documents[row] for row in rows_by_id.values())}
    checked_commands = {row: check.before for row, check in checks.items()}
    checked_commands |= {row: check.values for row, check in checks.items() if check.kind == "forbid_command"}
    head = {
        "made_for": made_for,
        "settings": playbook.settings,
        "prefix": list(documents)[: bundle.prefix],
        "rules_by_path": _by_path(scoped),
        "edits_by_path": _by_path(edits),
        "rules_by_command": _by_command(commands),
        "failures": failures,
        "checks": len(checks),
        "checks_by_path": _by_path({row: check.globs for row, check in checks.items() if check.globs}),
        "checks_by_command": _by_command(checked_commands),
        "rows": add(rows_by_id),
        "ids": add({document.source: document.id for document in bundle.documents}),
    }
    lines = list(map(_line, rows))
    head["offsets"] = [0, *accumulate(map(len, lines))]
    return b"".join([_line(head), *lines])


def _line(value: object) -> bytes:
    return json.dumps(value, default=vars).encode() + b"\n"


def _by_path(globs: _Patterns) -> dict[str, list[int]]:
    """Each row under its rarest keys. A path can match its globs only if it has one of those."""
    choices = []
    for row in globs:
        try:
            choices += [(row, keys) for keys in glob_keys(globs[row])]
        except BadGlob:
            choices.append((row, [""]))
    counts = Counter(key for _, keys in choices for key in keys)
    rows = defaultdict(list)
    for row, keys in choices:
        rows[min(keys, key=counts.__getitem__)].append(row)
    return rows


def _by_command(patterns: _Patterns) -> dict[str, list[int]]:
    """Each row under the program and the subcommands of its patterns."""
    rows = defaultdict(list)
    for row in patterns:
        for pattern in patterns[row]:
            line = CommandPattern.parse(pattern).line
            rows[" ".join([line.program, *line.arguments])].append(row)
    return rows
