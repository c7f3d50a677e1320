"""When a file applied, by its place and its front matter."""

import json
import re
from typing import Any, Literal, NamedTuple

from playbind.config.load import BadToml, parse_toml
from playbind.config.text import normal_form
from playbind.diagnostics import Diagnostic, Place, error, warning
from playbind.globs import unsupported, within
from playbind.importer.found import Found
from playbind.source.front_matter.data import FrontMatter, as_list
from playbind.source.front_matter.keys import canonical
from playbind.source.front_matter.values import glob_problem, separate_globs

ALWAYS_KEYS = ("always", "alwaysapply")
GLOB_KEYS = ("applies_to", "applyto", "globs", "paths")
MANUAL_KEY = "disable_model_invocation"

# "chosen" is by its description; "plain" says nothing of when it applies; a "part" applies through others.
Use = Literal["always", "activity", "chosen", "plain", "part"]


class Applies(NamedTuple):
    use: Use
    own_globs: tuple[str, ...] = ()  # from its scope
    globs: tuple[str, ...] = ()  # from the root


def keys_like(front_matter: FrontMatter, *names: str) -> list[str]:
    return [key for key in front_matter.values if canonical(key) in names]


def value_of(front_matter: FrontMatter, name: str) -> Any:
    return next((front_matter.values[key] for key in keys_like(front_matter, name)), None)


def is_on(value: object) -> bool:
    return str(value).lower() in ("true", "yes", "on", "1")


def applies(found: Found, front_matter: FrontMatter, diagnostics: list[Diagnostic]) -> Applies:
    if found.loading == "imported":
        return Applies("part")
    if found.loading == "by-name" or (not found.places and value_of(front_matter, "kind") == "activity"):
        return Applies("activity")
    flags = {key: value_of(front_matter, key) for key in ALWAYS_KEYS if key in found.keys}
    always = any(map(is_on, flags.values()))
    # In its own tool, alwaysApply wins over the globs. In playbind, `always` goes with them.
    typed = [] if always and flags.get("always") is None else _globs(found, front_matter, diagnostics)
    own = tuple(dict.fromkeys(_from_scope(found.scope, glob) for glob in typed))
    if own or always or found.loading == "always":
        return Applies("always", own, within(found.scope, own) if found.scope else own)
    is_off = any(str(value).lower() == "false" for value in flags.values())
    chosen = found.loading == "by-keys" or value_of(front_matter, "description") or is_off
    return Applies("chosen" if chosen else "plain")


def as_markdown(text: str, path: str) -> str | Diagnostic:
    """A command in TOML has its text in `prompt`."""
    if not path.endswith(".toml") or not text:
        return text
    try:
        values = parse_toml(text, path)
    except BadToml as problem:
        return error("invalid-toml", problem.place, f"this is not valid TOML: {problem}", "fix it")
    if not isinstance(prompt := values.pop("prompt", None), str):
        return error("invalid-value", Place(path), 'this command has no "prompt" text', "add one")
    keys = "".join(
        f"{key}: {json.dumps(value, ensure_ascii=False, default=str)}\n" for key, value in values.items()
    )
    return normal_form(f"---\n{keys}---\n{prompt}".encode(), path)


def _globs(found: Found, front_matter: FrontMatter, diagnostics: list[Diagnostic]) -> list[str]:
    globs = []
    for key in keys_like(front_matter, *(key for key in GLOB_KEYS if key in found.keys)):
        value, place = front_matter.values[key], front_matter.place(key)
        if isinstance(value, str) and re.fullmatch(r"\[.*[\s,*/\"'].*\]", value):
            value = value[1:-1]  # a list whose entries lack the quotes that YAML wants
        entries = value if isinstance(value, list) else [value]
        if any(isinstance(entry, dict | list) for entry in entries):
            message = f'"{key}" takes globs, as a list or with commas between them'
            diagnostics.append(error("invalid-value", place, message, "put quotes around each"))
        for glob in (glob for entry in entries for typed in as_list(entry) for glob in separate_globs(typed)):
            if problem := glob_problem(glob):
                message = f'the glob "{glob[:60]}" cannot be used: {problem[0]}'
                diagnostics.append(error("invalid-value", place, message, problem[1]))
            elif syntax := unsupported(glob):
                glob = _widened(glob)
                message = f'playbind has no "{syntax}" in globs, so this rule now applies to more files'
                remedy = "to narrow it, edit `applies_to`: it takes {a,b}, and entries that start with !"
                diagnostics.append(warning("glob-widened", place, message, remedy))
            globs.append(glob)
    return globs


def _widened(glob: str) -> str:
    """A rule that comes too often does less harm than one that stays away."""
    is_exclusion = glob.startswith("!") and not glob.startswith("!(")
    while syntax := unsupported(glob):
        once = f"@{syntax[1:]}" if syntax[0] != "!" else "@()"
        glob = glob.replace(syntax, once if is_exclusion else f"{once}*" if syntax[0] == "+" else "*", 1)
    return glob


def _from_scope(scope: str, glob: str) -> str:
    """In a subfolder's rule, people write globs both from that folder and from the root."""
    mark, rest = ("!", glob[1:]) if glob.startswith("!") else ("", glob)
    if not scope or not rest.startswith(f"{scope}/"):
        return glob
    rest = rest.removeprefix(f"{scope}/") or "**"
    return mark + (rest if "/" in rest.rstrip("/") or rest == "**" else f"./{rest}")
