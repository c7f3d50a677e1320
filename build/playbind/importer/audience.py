"""Which tools an original was meant for, and whether a model could start it."""

import posixpath
from collections.abc import Iterator, Mapping, Sequence

from playbind.config.text import normal_form
from playbind.diagnostics import Diagnostic, Place, warning
from playbind.importer.applies import MANUAL_KEY, is_on
from playbind.importer.found import is_shared
from playbind.importer.gather import Gathered, SkillFile
from playbind.importer.original import Original
from playbind.source.front_matter.mapping import read_mapping
from playbind.tools import all_tools
from playbind.tools.adapter import SHARED_FILE, Tool


def agent_tools(copies: Sequence[Original], has_shared_file: bool) -> tuple[str, ...]:
    """The tools that get a rule, or nothing if all do.

    A team with a root AGENTS.md has a place for what every tool must know, so its other files are deliberate.
    """
    places = [one for original in copies for one in original.found.places]
    tools = {tool for original in copies for tool in original.found.tools}
    if shared := [one for one in places if is_shared(one)]:
        # An override replaces it for one tool. A tool that merely prefers a file of its own may have it too.
        overridden = {one.tool.name for one in shared if one.hidden_by and not one.source.guest} - tools
        return tuple(tool.name for tool in all_tools() if tool.name not in overridden) if overridden else ()
    return tuple(sorted(tools)) if has_shared_file else ()


def has_shared_file(original: Original, gathered: Gathered, shared_files: Sequence[str]) -> bool:
    """Whether an AGENTS.md lies in the root, or beside this file."""
    paths = {SHARED_FILE, posixpath.join(original.found.scope, SHARED_FILE)}
    return SHARED_FILE in gathered.present or not paths.isdisjoint(shared_files)


def is_manual(original: Original, gathered: Gathered) -> bool:
    """Whether its author, in any tool's spelling, left it to a person to start."""
    if original.use == "chosen":
        return original.found.loading == "by-keys" and not original.value("description")
    files = {one.name: one.data for one in gathered.skill_files[original.path]}
    by_policy = any(policy_is_manual(tool, files) for tool in all_tools())
    return original.found.manual or is_on(original.value(MANUAL_KEY)) or by_policy


def policy_is_manual(tool: Tool, skill_files: Mapping[str, bytes]) -> bool:
    return _policy(skill_files.get(tool.policy_file, b""), tool.policy_key) is False


def policy_diagnostics(files: Sequence[SkillFile]) -> Iterator[Diagnostic]:
    """A slip there leaves the skill automatic, in its own tool too, which its author cannot have meant."""
    keys = {tool.policy_file: tool.policy_key for tool in all_tools()}
    for file in files:
        key = keys.get(file.name)
        if key and key.encode() in file.data and _policy(file.data, key) is None:
            message = f"policy.{key} cannot be read as true or false, so a model may start this skill"
            remedy = "fix the YAML; if only a person should start it, add `on_request: true` to the activity"
            yield warning("invalid-value", Place(file.path, width=0), message, remedy)


def _policy(data: bytes, key: str) -> bool | None:
    text = normal_form(data, "")
    if not isinstance(text, str) or not text:
        return None
    mapping = read_mapping("---\n" + text.removeprefix("---\n") + "---\n", "")[0]
    policy = mapping.values.get("policy") if mapping else None
    value = str(policy.get(key)).lower() if isinstance(policy, dict) else ""
    return False if value in ("false", "no", "off") else is_on(value) or None
