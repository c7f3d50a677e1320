"""What this work tree remembers: the rules that a person has lifted, and the commands that passed."""

import json
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from playbind.base.fingerprint import digest
from playbind.base.paths import state_folder, state_path
from playbind.base.state import local_stamp, write_private
from playbind.checks.rules import Violation

LIFT_MINUTES = 30


def read_note(root: Path, name: str) -> Any:
    """None if there is none, or it is damaged."""
    if not (state_folder(root) / "checks").is_dir():
        return None
    try:
        return json.loads(_file(root, name).read_bytes())
    except (OSError, ValueError):
        return None


def write_note(root: Path, name: str, value: object) -> None:
    write_private(_file(root, name), json.dumps(value).encode())


def _file(root: Path, name: str) -> Path:
    """The stamp keeps a stranger's checkout from bringing notes of its own."""
    stamped = ascii((local_stamp(root, "checks", lasting=True), name))
    return state_path(root, f"checks/{digest(stamped.encode())[:32]}.json")


def lift(root: Path, rule: str, reason: str) -> None:
    write_note(root, f"lift {rule}", {"reason": reason, "until": time.time() + LIFT_MINUTES * 60})


def with_lifts(violations: Iterable[Violation], root: Path) -> list[Violation]:
    """Those of a rule that is lifted get the person's reason as their excuse."""
    excused = []
    for violation in violations:
        note = read_note(root, f"lift {violation.check.rule}")
        if note and time.time() < note["until"] and not (violation.excuse or violation.check.is_system):
            violation = violation._replace(excuse=note["reason"])
        excused.append(violation)
    return excused
