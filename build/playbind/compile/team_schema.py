"""Hold front matter to the schema that the `front_matter_schema` setting names. It is slow to import."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

from playbind.base.diagnostics import Diagnostic, Place, PlaybindError, error, warning
from playbind.format.info import DocumentInfo
from playbind.format.json_schema import TOO_SLOW, schema_problems, violations


def team_schema_diagnostics(path: str, text: str, documents: Iterable[DocumentInfo]) -> Iterator[Diagnostic]:
    """`text` is what the file at `path` holds."""
    schema = _read_schema(path, text)
    remedy = 'change the front matter, or the schema that the "front_matter_schema" setting names'
    for document in documents:
        values = document.front_matter.values
        breaches = list(violations(schema, values, formats=True))
        if not breaches:
            continue
        # JSON Schema leaves `format` unchecked by default, so a value that breaks only that still builds.
        errors = list(violations(schema, values))
        for pointer, message in dict.fromkeys([*errors, *breaches]):
            report = error if (pointer, message) in errors else warning
            subject = f'"{".".join(map(str, pointer))}"' if pointer else "the front matter"
            place = document.front_matter.place(*pointer)
            yield report(
                "front-matter-schema", place, f"{subject} breaks the project's schema: {message}", remedy
            )
            if message.endswith(TOO_SLOW):  # it would be as slow for every document
                return


def _read_schema(path: str, text: str) -> Any:
    remedy = "fix the file that the front_matter_schema setting names"
    try:
        schema = json.loads(text)
    except (ValueError, RecursionError) as problem:
        place = Place(path, getattr(problem, "lineno", 1), getattr(problem, "colno", 1), width=0)
        raise PlaybindError("bad-schema", f"{path} is not valid JSON: {problem}", remedy, place) from None
    for pointer, message in schema_problems(schema):
        where = "/".join(map(str, ("#", *pointer)))
        raise PlaybindError("bad-schema", f"{where} in {path}: {message}", remedy, Place(path, width=0))
    return schema
