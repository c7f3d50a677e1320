"""The list of the rules."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from playbind.author.lint import duplicates, files, links, playbook, prose, references, tasks, text
from playbind.author.lint.page import Page
from playbind.author.lint.project import Project
from playbind.base.diagnostics import Diagnostic


class Rule(NamedTuple):
    # It sees one document and the settings, so its diagnostics are cached with that document.
    check_page: Callable[[Page], Iterable[Diagnostic]] | None = None
    # It runs every time, and so parses nothing: it works from the index and from cached facts.
    check_project: Callable[[Project], Iterable[Diagnostic]] | None = None
    # What `check_project` needs of every document. It is gathered while the document is parsed anyway.
    fact: Callable[[Page], object] | None = None
    # Whether it also reads the agent tools' own files. Such a rule must work where there is no playbook.
    for_tool_files: bool = False
    for_packages: bool = False


RULES = {
    "ambiguous-activities": Rule(check_project=playbook.ambiguous_activities),
    "broken-link": Rule(links.broken_anchors, links.broken_links, links.file_links, for_tool_files=True),
    "duplicate-text": Rule(check_project=duplicates.duplicate_text, fact=duplicates.packed_passages),
    "global-prompt": Rule(check_project=playbook.global_prompt),
    "hidden-text": Rule(text.hidden_text, for_tool_files=True, for_packages=True),
    "inner-project": Rule(check_project=files.inner_project),
    "logic-in-prose": Rule(prose.logic_in_prose),
    "long-step": Rule(check_project=tasks.long_step),
    "needless-trigger": Rule(check_project=playbook.needless_trigger),
    "no-checks": Rule(tasks.no_checks),
    "no-escalation": Rule(tasks.no_escalation),
    "no-writable": Rule(tasks.no_writable),
    "routing-prose": Rule(check_project=prose.routing_prose, fact=prose.named_stems),
    "secret": Rule(text.secret, for_tool_files=True, for_packages=True),
    "stale": Rule(check_project=playbook.stale),
    "stale-reference": Rule(None, references.stale_reference, references.last_names, for_tool_files=True),
    "stray-scope": Rule(check_project=files.stray_scope),
    "unclosed-fence": Rule(text.unclosed_fence, for_tool_files=True),
    "unknown-instructions": Rule(check_project=files.unknown_instructions),
    "unmatched-glob": Rule(check_project=files.unmatched_glob),
    "unmatched-read-only": Rule(check_project=files.unmatched_read_only),
    "unreachable-section": Rule(check_project=playbook.unreachable_section),
    "unstable-prefix": Rule(check_project=prose.unstable_prefix),
    "unused": Rule(check_project=playbook.unused),
}
