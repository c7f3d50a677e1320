"""Bytes to normal form."""

import codecs

import pytest
from hypothesis import given
from hypothesis import strategies as st

from playbind.base.diagnostics import Diagnostic
from playbind.base.text import normal_form
from playbind.base.vocabulary import MAX_FILE_BYTES

TEXT = "# Тести\n\nЗапусти їх.\n"


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("mark", "encoding"),
    [
        ("", "utf-8"),
        ("\ufeff", "utf-8"),
        ("\ufeff", "utf-16-le"),
        ("\ufeff", "utf-16-be"),
        ("\ufeff", "utf-32-le"),
    ],
)
def test_every_way_of_saving_gives_one_form(mark, encoding, line_end):
    for text in (TEXT, TEXT.rstrip()):
        assert normal_form((mark + text.replace("\n", line_end)).encode(encoding), "a.md") == TEXT


@pytest.mark.parametrize(
    ("data", "text"),
    [(b"", ""), (codecs.BOM_UTF8, ""), (codecs.BOM_UTF16_LE, ""), ("a\f\u2028b".encode(), "a\f\u2028b\n")],
)
def test_nothing_else_changes(data, text):
    assert normal_form(data, "a.md") == text


@pytest.mark.parametrize(
    ("data", "line", "column", "cause"),
    [
        (TEXT.encode("cp1251"), 1, 3, "0xD2"),
        ("one\r\ntwo\rcafé\n".encode("cp1252"), 3, 4, "0xE9"),
        (codecs.BOM_UTF8 + "ї".encode() + b"\xff", 1, 2, "0xFF"),
        ("Тест 1".encode("utf-16-le"), 1, 10, "NUL"),
        (b"one\n\0", 2, 1, "NUL"),
        (TEXT.encode("utf-16")[:-1], 3, 12, "UTF-16"),
    ],
)
def test_other_encodings_are_named(data, line, column, cause):
    found = normal_form(data, "a.md")
    assert (found.code, found.path, found.line, found.column) == ("bad-encoding", "a.md", line, column)
    assert "encoding" in found.message
    assert cause in found.message
    assert "UTF-8" in found.help


def test_size_limit():
    assert isinstance(normal_form(b"a" * MAX_FILE_BYTES, "a.md"), str)
    assert normal_form(b"a" * (MAX_FILE_BYTES + 1), "a.md").code == "file-too-large"


@given(st.sampled_from([b"", codecs.BOM_UTF8, codecs.BOM_UTF16_BE]), st.binary())
def test_any_bytes_give_a_normal_form_or_an_error(mark, data):
    text = normal_form(mark + data, "a.md")
    if not isinstance(text, Diagnostic):
        assert b"\r" not in text.encode()
        assert text[-1:] in ("", "\n")
