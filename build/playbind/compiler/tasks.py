"""What a task's bundle holds beyond an activity's: the contract, with its defaults filled in."""

import re
from collections.abc import Iterator
from unicodedata import normalize

from playbind.compiler.graph import Graph
from playbind.compiler.tree import Json
from playbind.diagnostics import Diagnostic, error
from playbind.globs import BadGlob, path_matches
from playbind.source.document import Document
from playbind.source.markdown.slug import slugify

DEFAULT_RETRIES = 2
DEFAULT_CHECK_TIMEOUT = 600

_LEAVES_ROOT = re.compile(r"^!?(?:~|[A-Za-z]:)[/\\]|(?:^!?|[/\\{,])\.\.(?:$|[/\\},])")


def task_fields(graph: Graph, task: Document) -> tuple[Json, list[Diagnostic]]:
    values = task.front_matter.values
    scope = {key: [_entry(typed) for typed in values.get(key, ())] for key in ("writable", "read_only")}
    fields: Json = {
        "contract": {
            **scope,
            "checks": values.get("checks", []),
            "retries": values.get("retries", DEFAULT_RETRIES),
            "check_timeout": values.get("check_timeout", DEFAULT_CHECK_TIMEOUT),
        }
    }
    slug = slugify(graph.settings.task_heading("escalation"))
    if slug in task.headings:
        fields["escalation"] = slug
    return fields, [problem for key, entries in scope.items() for problem in _glob_errors(task, key, entries)]


def _entry(typed: str | Json) -> Json:
    entry = {"path": typed} if isinstance(typed, str) else typed
    return entry | {"path": normalize("NFC", entry["path"])}


def _glob_errors(task: Document, key: str, entries: list[Json]) -> Iterator[Diagnostic]:
    for index, entry in enumerate(entries):
        glob, place = entry["path"], task.front_matter.place(key, index, "path")
        if _LEAVES_ROOT.search(glob):
            remedy = 'write it from the project root, without ".."; nothing outside the root may change'
            yield error("unsafe-path", place, f'"{glob}" is not a path inside the project', remedy)
        try:
            path_matches([glob], "any", anchored=True)
        except BadGlob as problem:
            yield error("bad-glob", place, f'"{glob}" {problem}', "write a simpler glob")
