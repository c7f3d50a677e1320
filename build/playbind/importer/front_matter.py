"""The front matter of an imported document: playbind's keys, then the original's, as they were typed."""

import re
from collections.abc import Collection, Iterator
from typing import Any

import yaml

from playbind.config.paths import relative_path
from playbind.diagnostics import Diagnostic, Place, has_errors, warning
from playbind.globs import within
from playbind.importer.applies import ALWAYS_KEYS, GLOB_KEYS, keys_like
from playbind.importer.arrange import Planned
from playbind.importer.original import Original
from playbind.importer.pointers import covers
from playbind.model.vocabulary import ENTRY_FOLDERS
from playbind.source.front_matter.data import as_list
from playbind.source.front_matter.keys import canonical, key_name, one_slip_apart
from playbind.source.front_matter.read import read_front_matter
from playbind.source.markdown.outline import outline
from playbind.tools import all_tools, load_tool

# Keys that change what an agent tool does, and that no MCP server can pass on.
_STEERING_KEYS = ("agent", "allowed_tools", "context", "excludeagent", "hooks", "mode", "model", "tools")
# Kept as typed, these would change who gets the document.
_RESERVED_KEYS = (
    *("requires", "required_by", "replaces", "always", "applies_to", "budget", "domains"),
    *("imported_from", "skill_files", "written_for"),
)
_LONGEST_SUMMARY = 200
_MARKUP = re.compile(r"<!--.*?-->|\]\([^)]*\)|[\[*`]", re.DOTALL)


def front_matter_text(planned: Planned, body: str) -> tuple[str, list[Diagnostic]]:
    """`body` is the converted text, even for a front."""
    original = planned.originals[0]
    values: dict[str, Any] = {}
    diagnostics = []
    description = _whole_description(original)
    if planned.role == "activity":
        if not description:
            description = _summary(body) or planned.name.replace("-", " ").capitalize()
            message = f'this has no description, so "{planned.name}" got one from its text: {description}'
            remedy = "agents choose by it, so make it say when to use the activity"
            diagnostics.append(warning("made-description", original.document.place(0, 0), message, remedy))
        values = {"kind": "activity", "name": planned.name, "on_request": planned.on_request}
        if original.found.scope and not planned.scope:
            values["applies_to"] = list(within(original.found.scope, ()))
        diagnostics += _placeholder_diagnostics(original)
    elif planned.role == "always":
        # In a scope, a document is `always` unless it says otherwise.
        globs = original.own_globs if planned.scope else original.globs
        values = {"always": not planned.scope, "applies_to": [*globs], "agent_tools": [*planned.agent_tools]}
    values |= {"description": description, "requires": planned.requires}
    if original.use == "activity":
        values["written_for"] = sorted({tool for one in planned.originals for tool in one.found.tools})
    if planned.skill_files:
        values["skill_files"] = relative_path(planned.skill_files, planned.path)
    values = {key: value for key, value in values.items() if value}
    text = dump(values)
    if not planned.front:
        text += "".join(_kept_keys(planned, values, diagnostics))
        text += dump({"imported_from": {one.path: one.document.hash for one in planned.originals}})
    return f"---\n{text}---\n\n", diagnostics


def dump(values: dict[str, Any]) -> str:
    return yaml.safe_dump(values, allow_unicode=True, sort_keys=False, width=2**30) if values else ""


def _placeholder_diagnostics(original: Original) -> Iterator[Diagnostic]:
    document = original.document
    is_code = covers([(block.start, block.end) for block in document.blocks if block.type == "code"])
    readers = [load_tool(name) for name in original.found.tools] or all_tools()
    pattern = "|".join(tool.placeholders for tool in readers if tool.placeholders)
    matches = re.finditer(pattern, document.text) if pattern else ()
    if found := next((one for one in matches if not is_code(one.start())), None):
        place = document.place(found.start(), len(found[0]))
        if original.path.endswith(".toml"):  # its lines are not those of the Markdown made from it
            place = Place(original.path, width=0)
        message = f"only the tool that this was written for fills in {found[0]}; elsewhere it is text"
        remedy = "export to that tool, or say in words what the agent should use or run"
        yield warning("placeholder", place, message, remedy)


def _whole_description(original: Original) -> str:
    """YAML ends `description: Fix issue #12` at the #, which its writer never meant."""
    front_matter = original.document.front_matter
    for key in keys_like(front_matter, "description"):
        value, place = front_matter.values[key], front_matter.place(key)
        if value is None or isinstance(value, dict | list):
            break
        typed = front_matter.text.split("\n")[place.line - 1][place.column - 1 :].strip()
        return typed if re.match(rf"{re.escape(str(value))}[ \t]+#", typed) else str(value).strip()
    return ""


def _summary(body: str) -> str:
    """The title, and the first sentence under it."""
    title = sentence = ""
    for block in outline(body):
        if block.type == "heading":
            title = title or block.title
        elif block.type in ("paragraph", "list", "quote"):
            end = block.items[1] if len(block.items) > 1 else block.end
            words = " ".join(_MARKUP.sub("", body[block.start : end]).lstrip("->+ ").split())
            sentence = re.split(r"(?<=[^\d\s][.!?]) |(?<=[。！？])", words, maxsplit=1)[0]
            if sentence:
                break
    if not title or not sentence or sentence.lower().startswith(title.lower()):
        summary = sentence or title
    else:
        summary = f"{title.rstrip(':.')}: {sentence}"
    return summary if len(summary) <= _LONGEST_SUMMARY else summary[:_LONGEST_SUMMARY].rsplit(" ", 1)[0] + "…"


def _kept_keys(planned: Planned, written: Collection[str], diagnostics: list[Diagnostic]) -> Iterator[str]:
    original = planned.originals[0]
    front_matter = original.document.front_matter
    kind = "activity" if planned.role == "activity" else "rule"
    lines = front_matter.text.rstrip().split("\n")[:-1]
    places = [front_matter.key_place(key) for key in front_matter.values]
    # A key can be copied with its comments where it has lines of its own, and no alias ties it to another.
    can_copy = all(place.column == 1 for place in places) and not re.search(r"[:-] +&\w", front_matter.text)
    bounds = [place.line - 1 for place in places] + [len(lines)]
    for (key, value), place, start, end in zip(
        front_matter.values.items(), places, bounds, bounds[1:], strict=False
    ):
        name = canonical(key)
        if name in _STEERING_KEYS and value and original.use != "part":
            where = "only in the skill that is exported to its tool" if kind == "activity" else "nowhere"
            message = f'"{key}" is kept, but it steered the agent tool, and now has an effect {where}'
            diagnostics.append(
                warning("key-without-effect", place, message, "if it matters, say it in the text")
            )
        if _is_carried_over(name, value, planned):
            continue
        if name in written or _would_mislead(name, value, kind):
            yield dump({f"original_{key}": value})
            message = f'"{key}" means something else to playbind, so it is kept as "original_{key}"'
            if name != "name":  # a new name has its own report
                diagnostics.append(
                    warning("key-renamed", place, message, "check that nothing depended on it")
                )
        elif can_copy and original.mended_lines.isdisjoint(range(start + 1, end + 1)):
            yield "\n".join(lines[start:end]) + "\n"
        else:
            yield dump({key: value})


def _is_carried_over(name: str, value: object, planned: Planned) -> bool:
    """Whether playbind's own keys now say what this one said."""
    original = planned.originals[0]
    if name == "description":
        return not isinstance(value, dict | list)
    if name == "name":
        return planned.role == "activity" and value in (planned.name, None)
    if name == "kind":
        return value == "activity" and original.use == "activity"
    if name == "requires":
        return len(as_list(value)) == planned.required_by_key and not isinstance(value, dict)
    if original.use in ("part", "activity") or name not in original.found.keys:
        return False
    return name in ALWAYS_KEYS or (name in GLOB_KEYS and (bool(original.globs) or not value))


def _would_mislead(name: str, value: object, kind: str) -> bool:
    if name in _RESERVED_KEYS or one_slip_apart(name, "requires"):
        return True
    if kind == "activity" and name in ("kind", "name"):
        return True
    lead = "kind: activity\ndescription: x\n" if kind == "activity" else ""
    read, diagnostics = read_front_matter(f"---\n{lead}{dump({name: value})}---\n", "")
    if key_name(name) is None:
        return has_errors(diagnostics)
    return bool(diagnostics) or read is None or (name == "kind" and read.values.get(name) in ENTRY_FOLDERS)
