"""What playbind itself says to an agent, around the instructions."""

import json
import re
from collections.abc import Mapping, Sequence
from itertools import chain

from playbind.base.text import encodable, json_line
from playbind.base.vocabulary import MOMENTS
from playbind.deliver.moments import SendWhen, describe_moment

# How each notice starts, in lower case. A line of a document that starts so is marked as mere text.
OPENINGS = (
    "precedence: where instructions conflict",
    "left out: instructions",
    "outside this project, so",
    "for other agent tools:",
    "a project of its own, whose",
    "nothing new: these instructions",
    "not sent again:",
    "these are already in your context.",
    "withdrawn instructions:",
    "stop asking: these instructions",
    "the cursor no longer applies",
    "with `context_was_reset` this is",
    "pass this handle in your",
    "there is more. before you",
    "more: {",
    "more:{",
)

_MOST_QUOTED = 5
_MOST_TRIGGERS = 30
_LONGEST_QUOTE = 100
_DEEPEST_FOLDER = 8

_NameTree = dict[str, "_NameTree"]  # the key "" marks where a glob ends

# Text leaves a context with no event to tell of it, so the agent's word is taken, whatever the cause.
_IF_MISSING = (
    "If you cannot see them in full, for any reason, call again with `context_was_reset: true`. If they are "
    "missing even then, that is a critical inconsistency: stop and tell the user; do not rebuild them from "
    "memory."
)

REPEAT = f"Nothing new: these instructions are already in your context. Use them. {_IF_MISSING}"

STALE_CURSOR = "The cursor no longer applies, as after an edit, so this is the first page again."
RESET_WITH_CURSOR = "With `context_was_reset` this is the first page again. Leave it out of the next call."


def skipped(names: Sequence[str]) -> str:
    listed = "".join(f"- {one_line(name)}\n" for name in names)
    return f"Not sent again:\n{listed}\nThese are already in your context. Use them. {_IF_MISSING}"


def loop(times: int, minutes: int) -> str:
    return (
        f"Stop asking: these instructions were sent again {times} times in the last {minutes} minutes. Use "
        "them. If you still cannot see them, read them with `playbind get` in a shell, or tell the user. "
        f"`context_was_reset: true` will send them again in {minutes} minutes."
    )


def withdrawn(names: Sequence[str]) -> str:
    listed = "".join(f"- {one_line(name)}\n" for name in names)
    return f"Withdrawn instructions: stop following what you were sent earlier of these.\n{listed}"


def edited(source: str) -> str:
    """An entry of `withdrawn`."""
    return f"{source} (edited: if you still need it, ask again with its activity or paths)"


def left_out(documents: Sequence[Sequence[str]], limit: int) -> str:
    """`documents` has the globs of each. An exclusion is named only with the globs that it narrows."""
    exceptions: dict[str, list[str]] = {}
    for globs in documents:
        excluded = [glob[1:] for glob in globs if glob.startswith("!")]
        for glob in [glob for glob in globs if not glob.startswith("!")] or ["**"]:
            # Where documents share a glob, a file is excepted only if all of them except it.
            exceptions[glob] = [path for path in exceptions.get(glob, excluded) if path in excluded]
    names = []
    for glob, excluded in exceptions.items():
        names.append(f"{glob} (except {' and '.join(excluded)})" if excluded else glob)
    listed = ", ".join(names)
    if len(listed) > limit:
        listed = shorten(list(exceptions), limit)
    remedy = "Before you touch such files, call again with their paths."
    return f"Left out: instructions for {one_line(listed)}. {remedy}"


def other_moments(documents: Sequence[SendWhen]) -> str:
    """`documents` has the `send_when` of each."""
    clauses = []
    for name in MOMENTS:
        patterns = list(dict.fromkeys(chain.from_iterable(when.get(name, ()) for when in documents)))
        if patterns:
            more = f" or {len(patterns) - _MOST_TRIGGERS:,} more" * (len(patterns) > _MOST_TRIGGERS)
            clauses.append(f"with `{name}` {describe_moment({name: patterns[:_MOST_TRIGGERS]})}{more}")
    return f"Left out: instructions for later. Ask for them {'; '.join(clauses)}."


def outside(paths: Sequence[str]) -> str:
    quoted = ", ".join(json.dumps(path[:_LONGEST_QUOTE]) for path in paths[:_MOST_QUOTED])
    others = f" and {len(paths) - _MOST_QUOTED} more" * (len(paths) > _MOST_QUOTED)
    return f"Outside this project, so no rules were chosen for: {quoted}{others}. Give paths from its root."


def inner_projects(folders: Sequence[str]) -> str:
    quoted = ", ".join(json.dumps(folder) for folder in folders[:_MOST_QUOTED])
    return (
        f"A project of its own, whose rules are not given here: {quoted}. Run `playbind get` in its folder."
    )


def other_tools(tools: Sequence[str]) -> str:
    return f"For other agent tools: instructions for {one_line(', '.join(tools))}. `playbind get` shows them."


def one_line(text: str) -> str:
    return " ".join(text.split())


def handle_line(handle: str) -> str:
    return f"Pass this handle in your later calls; do not share it.\nconversation: {handle}"


def more(arguments: Mapping[str, object]) -> str:
    line = encodable(json_line(arguments))
    return f"There is more. Before you start work, call again with exactly these arguments.\nmore: {line}"


def shorten(globs: Sequence[str], limit: int) -> str:
    """The globs as typed if they fit, else joined with braces, else the folders that hold them."""
    text = ", ".join(globs)
    if len(text) <= limit:
        return text
    text = _with_braces(globs, limit)
    if text:
        return text
    for depth in range(1, _DEEPEST_FOLDER + 1):
        folders = [_cut(glob, depth) for glob in globs if not glob.startswith("!")]
        deeper = _with_braces(folders, limit - len("some of "))
        if not deeper:
            break
        text = f"some of {deeper}"
    if text:
        return text
    # With hundreds of folders or endings, any list would cost more than the rules that it stands for.
    count = next(count for count in range(len(globs)) if len(", ".join(globs[: count + 1])) > limit)
    unnamed = "globs that may cover any other file (`playbind get --json` lists them)"
    if not count:
        return f"{len(globs):,} {unnamed}"
    return f"{', '.join(globs[:count])} and {len(globs) - count:,} more {unnamed}"


def _cut(glob: str, depth: int) -> str:
    names = glob.split("/")
    kept = "/".join(names[:depth])
    if len(names) > depth and kept.count("{") == kept.count("}"):
        return f"{kept}/**"
    return glob


def _with_braces(globs: Sequence[str], limit: int) -> str:
    """`a/b/**` and `a/c/**` become `a/{b,c}/**`. Empty if the result would not fit."""
    if len(set(globs)) > limit:
        return ""
    whole_folders: _NameTree = {}
    others: _NameTree = {}
    apart = []  # these would mean something else between braces
    for glob in dict.fromkeys(globs):
        names = glob.split("/")
        if re.search(r"^!|[{},]", glob) or not 1 < len(names) < 100 or "" in names:
            apart.append(glob)
            continue
        tree = others
        if names[-1] == "**":
            tree, names = whole_folders, names[:-1]
        for name in (*names, ""):
            tree = tree.setdefault(name, {})
    folders = [f"{glob}/**" for glob in _branches(whole_folders)]
    text = ", ".join([*folders, *_branches(others), *apart])
    return text if len(text) <= limit else ""


def _branches(tree: _NameTree) -> list[str]:
    globs = []
    for name, below in tree.items():
        if "" in below:
            globs.append(name)
        inner = _branches(below)
        if len(inner) == 1:
            globs.append(f"{name}/{inner[0]}")
        elif inner:
            globs.append(f"{name}/{{{','.join(inner)}}}")
    return globs
