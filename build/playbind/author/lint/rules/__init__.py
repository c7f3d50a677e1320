"""The rules: one file each, and one line here."""

from importlib import import_module

from playbind.author.lint.project import Rule

_NAMES = (
    "ambiguous-activities",
    "broken-link",
    "duplicate-text",
    "global-prompt",
    "hidden-text",
    "inner-project",
    "logic-in-prose",
    "long-step",
    "no-checks",
    "no-escalation",
    "no-writable",
    "routing-prose",
    "secret",
    "stale",
    "stray-scope",
    "unclosed-fence",
    "unknown-instructions",
    "unmatched-glob",
    "unmatched-read-only",
    "unreachable-section",
    "unstable-prefix",
    "unused",
)

# All others are style rules, which skip a document that the team may not edit.
SAFETY_RULES = ("hidden-text", "secret")


def _load(name: str) -> Rule:
    module = vars(import_module(f"{__name__}.{name.replace('-', '_')}"))
    return Rule(module.get("check_document"), module.get("check_project"), module.get("FACTS", ()))


RULES = {name: _load(name) for name in _NAMES}
