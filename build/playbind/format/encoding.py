"""The one way that generated JSON is written."""

import orjson


def to_json(value: object) -> bytes:
    """UTF-8 unescaped, two-space indent, LF, a final newline."""
    # json.dumps has no C path when it indents, and pydantic-core takes ten times as long to import.
    return orjson.dumps(value, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE)
