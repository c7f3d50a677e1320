"""Write the shell lines that run our hooks, and keep them among the other hooks in a tool's settings.

A line exits with 0 even where playbind is missing or broken, since other statuses can block the agent.
"""

import json
import re
from collections.abc import Callable, Mapping
from typing import NamedTuple

from playbind.tools.events import Json, mappings
from playbind.tools.settings import (
    HOOK_FLAGS,
    SERVER_NAME,
    USER,
    VERIFY,
    Connection,
    child,
    drop,
    from_any_folder,
)

CHECKS_OFF = "playbind is missing or does not start, so its checks are off. Instruction files still apply."
MISSING_NOTICE = {"systemMessage": CHECKS_OFF}

_MARK = " # playbind"  # ends a line whose program has another name
_PROGRAM = r"""(?:(?<![\w.-])playbind(?:[.@=][\w.=]+)?['"]?(?: -C \S+| --root \S+)?)"""
# What we put before the user's command, now or in an earlier version.
_LEAD_IN = r"""(?:cd "\$\w+" && |until \[ -e .*?; done; )?(?:sh -c 'until \[ -e [^']*' )?"""


class HookCall(NamedTuple):
    event: str
    command: str  # runs the hook, from any folder
    plain: str  # the same for Windows, from the root
    seconds: int

    def or_else(self, answer: Json | None = None) -> str:
        """The line for sh, which prints `answer` if the hook fails."""
        if answer is None:
            return f"{self.command} || true"
        return f"{self.command} || echo '{json.dumps(answer)}'"

    def in_any_shell(self, answer: Json) -> str:
        """The same for a tool that gives one line to both sh and PowerShell.

        PowerShell skips the part from `<#` to `#>`, and sh skips the rest.
        """
        fallback = f"grep -qx 0 || echo '{json.dumps(answer)}'"
        return f"{self.command}; echo $? `# <#` | {fallback} #> >$null; exit 0"


class _Installed(NamedTuple):
    event: str
    entry: Json  # in the event's list: the hook itself, or a group that holds it
    hook: Json


class Hooks(NamedTuple):
    """A tool's hooks, as its settings spell them."""

    tool: str
    matchers: Mapping[str, str]  # by event; with an empty one, the hook runs for every tool
    hook: Callable[[HookCall], Json]
    stop_event: str
    root_file: str
    enter_root: str = ""  # starts a line, for a tool that runs it in another folder
    is_grouped: bool = True  # otherwise the list holds bare hooks, and the file has a version

    def add(self, data: Json, connection: Connection) -> None:
        """A hook that is there keeps its place, the command that its user gave it, and a longer timeout."""
        import shlex

        flags = wanted_flags(data, self.tool, connection)
        if not flags:
            self.remove(data)
            return
        installed = _installed(data, self.tool)
        launcher = shlex.join(connection.command)
        if installed and not connection.chosen:
            launcher = _launcher(installed[0].hook["command"], self.tool)
        plain = " ".join([launcher, "hook", self.tool, *flags])
        # This is the wrapper for the launcher's first word, if it needs one.
        command = " ".join([*map(shlex.quote, from_any_folder([launcher], self.root_file)[:-1]), plain])
        if command == plain and launcher != SERVER_NAME and USER not in flags:
            command = self.enter_root + command
        if not self.is_grouped:
            data.setdefault("version", 1)
        kept = {old.event: old for old in installed if old.event in self.matchers}
        _remove(data, [old for old in installed if kept.get(old.event) is not old])
        for event in self.matchers:
            seconds = seconds_allowed(flags, at_stop=event == self.stop_event)
            hook = self.hook(HookCall(event, command, plain, seconds))
            if not _is_ours(hook["command"], self.tool):
                hook["command"] += _MARK
            self._put(data, event, hook, kept.get(event))

    def _put(self, data: Json, event: str, hook: Json, old: _Installed | None) -> None:
        matcher = {"matcher": self.matchers[event]} if self.matchers[event] else {}
        if old and len(old.entry.get("hooks", ())) > 1 and old.entry.get("matcher") != matcher.get("matcher"):
            old.entry["hooks"].remove(old.hook)  # that matcher is also someone else's
            old = None
        if old:
            if isinstance(old.hook.get("timeout"), int):
                hook["timeout"] = max(hook["timeout"], old.hook["timeout"])
            old.hook.update(hook)
            old.entry.pop("matcher", None)
            old.entry.update(matcher)
        elif self.is_grouped:
            child(child(data, "hooks", {}), event, []).append(matcher | {"hooks": [hook]})
        else:
            child(child(data, "hooks", {}), event, []).append(hook | matcher)

    def remove(self, data: Json) -> None:
        installed = _installed(data, self.tool)
        _remove(data, installed)
        if installed and not self.is_grouped and list(data) == ["version"]:
            data.clear()


def installed_flags(data: Json, tool: str) -> tuple[str, ...] | None:
    """The flags of our hooks in a settings file's data, or None if it has no hook of ours."""
    commands = [old.hook["command"] for old in _installed(data, tool)]
    if f'"hook", "{tool}"' in str(data.get("text")):
        commands.append(data["text"])
    if not commands:
        return None
    return tuple(flag for flag in HOOK_FLAGS if flag in " ".join(commands))


def wanted_flags(data: Json, tool: str, connection: Connection) -> tuple[str, ...]:
    if connection.hook_flags is None:
        return installed_flags(data, tool) or ()
    return connection.hook_flags


def seconds_allowed(flags: tuple[str, ...], *, at_stop: bool) -> int:
    """Enough to wait for a locked store or a build, and at the stop for a task's checks."""
    if at_stop and VERIFY in flags:
        return 3600
    return 60


def _launcher(line: str, tool: str) -> str:
    return re.sub(f"^{_LEAD_IN}", "", line.rpartition(f" hook {tool}")[0])


def _is_ours(line: str, tool: str) -> bool:
    """Other programs have lines of the same shape, so only our name counts."""
    return bool(re.search(rf"{_PROGRAM} hook {tool}(?![\w-])| hook {tool} .*{_MARK}$", line))


def _installed(data: Json, tool: str) -> list[_Installed]:
    lists = data.get("hooks")
    if not isinstance(lists, dict):
        return []
    candidates = [
        _Installed(event, entry, hook)
        for event, entries in lists.items()
        for entry in mappings(entries)
        for hook in mappings(entry.get("hooks", [entry]))
        if isinstance(hook.get("command"), str) and f" hook {tool}" in hook["command"]
    ]
    # An earlier version wrote no mark, but gave its line a matcher of its own that names our server's tools.
    known = [
        old.hook["command"]
        for old in candidates
        if "_getTask" in str(old.entry.get("matcher")) and old.entry.get("hooks") == [old.hook]
    ]
    return [old for old in candidates if _is_ours(old.hook["command"], tool) or old.hook["command"] in known]


def _remove(data: Json, hooks: list[_Installed]) -> None:
    """With any group or list that they leave empty."""
    for event, entry, hook in hooks:
        if hook is not entry:
            entry["hooks"].remove(hook)
        if hook is entry or not entry["hooks"]:
            data["hooks"][event].remove(entry)
        if not data["hooks"][event]:
            drop(data, "hooks", event)
