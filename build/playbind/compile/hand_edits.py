"""Keep what someone has typed into an exported file, before an export replaces it.

Agents and people who know no playbind edit AGENTS.md. Text is theirs if neither the last export on this
machine nor git's HEAD has it. What is committed, `check` reports and git keeps.
"""

import json
import re
from contextlib import suppress
from pathlib import Path

from playbind.base.diagnostics import Diagnostic, PlaybindError, file_warning
from playbind.base.files import Disk, Edits, read_regular
from playbind.base.fingerprint import digest
from playbind.base.paths import STATE_FOLDER, state_path
from playbind.base.state import write_private

_EXPORTED = r"(?ms)^<!-- playbind:export .*^<!-- playbind:end|\A.*?^(?:<!--|#) playbind:generated .*"


def keep_hand_edits(root: Path, edits: Edits) -> list[Diagnostic]:
    """Call it just before the edits are published. Each warning names a copy."""
    changes = {}
    for path in (*edits.files, *edits.removed):
        if path.endswith((".md", ".mdc")):
            data = read_regular(Disk(root), path) or b""
            texts = _exported_text(data), _exported_text(edits.files.get(path, b""))
            if any(texts):
                changes[path] = data, *texts
    if not changes:
        return []
    record, warnings = state_path(root, "exported.json"), []
    written: dict[str, str] = {}
    with suppress(OSError, ValueError, TypeError):
        written = dict(json.loads(record.read_bytes()))
    for path, (data, present, new) in changes.items():
        last = written.get(path)
        written[path] = digest(new.encode())
        if not present or present == new or digest(present.encode()) == last:
            continue
        committed = _exported_text(_committed(root, path))
        if (last or committed) and present != committed:
            copy = f"edited/{digest(data)[:8]}/{path}"
            write_private(state_path(root, copy), data)
            message = f"{path} seems to have been edited by hand, and its exported text is now replaced"
            remedy = f"move your change into a document; the edited file is kept as {STATE_FOLDER}/{copy}"
            warnings.append(file_warning("edited-export", path, message, remedy))
    write_private(record, json.dumps(written).encode())
    return warnings


def _exported_text(data: bytes) -> str:
    """An entry file's block, or all of a generated file, whatever its line ends and blanks."""
    match = b"playbind:" in data and re.search(_EXPORTED, data.decode(errors="replace"))
    return " ".join(match[0].split()) if match else ""


def _committed(root: Path, path: str) -> bytes:
    from playbind.base.git import run_git  # few builds need git

    with suppress(PlaybindError):
        return run_git(root, "cat-file", "blob", f"HEAD:./{path}").stdout
    return b""
