import pytest

from playbind.format.markdown.marks import code_ranges, find_marks, unclosed_comment, unclosed_fences
from playbind.format.markdown.outline import outline


def marks(text):
    return find_marks(text, outline(text))


def marked(text):
    return [text[mark.start : mark.end] for mark in marks(text)]


@pytest.mark.parametrize("mark", ["<!-- c -->", "[a](b.md)", "![a](b.png)"])
@pytest.mark.parametrize(
    "place",
    [
        "@\n",
        "# Title @\n",
        "Title @\n===\n",
        "- a\n  - b\n\n    @\n",
        "1.\ta\n\n\t@\n",
        "> a\n> > b @\n",
        "> a\nlazy @\n",
        "a | b\n-|-\n` | x\n@ | `\n",
        "- a | b\n  -|-\n  @ | 2\n",
        "<step>\n        @\n</step>\n",
        "<step>\n```\nx\n```\n@\n</step>\n",
        "<step>\n```\nx\n\ny\n```\n    @\n</step>\n",
        "<step>\n```\nx\n\ny\n```\n</step>\n\n- @\n",
        "- <div>\n      @\n",
        "- a ` b\n- @ `\n",
        "\\` @ `\n",
        "a\n    @\n",
    ],
)
def test_found_in_prose(place, mark):
    assert marked(place.replace("@", mark)) == [mark]


@pytest.mark.parametrize("mark", ["<!-- c -->", "[a](b.md)"])
@pytest.mark.parametrize(
    "place",
    [
        "`@`\n",
        "`` ` @ ``\n",
        "`a\nb @`\n",
        "\\@\n",
        "```\n@\n```\n",
        "~~~\n```\n@\n",
        "    @\n",
        "- a\n\n      @\n",
        "1. ```\n   @\n   ```\n",
        "> - a\n>   ```\n>\n>   @\n>   ```\n",
        ">     @\n",
        "<step>\n      ```\n      @\n      ```\n</step>\n",
        "<step>\n```\nx\n\n@\n```\n</step>\n",
        "<step>Run `@`</step>\n",
        '<span title="@">\n',
    ],
)
def test_not_found_in_code(place, mark):
    assert marked(place.replace("@", mark)) == []


@pytest.mark.parametrize(
    ("text", "target", "typed"),
    [
        ("[a](<my notes.md> 'T')\n", "my notes.md", "my notes.md"),
        ("[a](my%20notes.md#x)\n", "my%20notes.md#x", "my%20notes.md#x"),
        ("[a](тести.md)\n", "тести.md", "тести.md"),
        ("[a](x\\_(1)&amp;.md)\n", "x_(1)&.md", "x\\_(1)&amp;.md"),
        ("[a](..\\rules\\x.md)\n", "..\\rules\\x.md", "..\\rules\\x.md"),
        ("> [a\n> b](\n> x.md)\n", "x.md", "x.md"),
        ("[a](#top)\n", "#top", "#top"),
        ("[a](/x.md)\n", "/x.md", "/x.md"),
        ("<img alt=\"src='no'\" src='a&amp;b.png'>\n", "a&b.png", "a&amp;b.png"),
        ("[A  b][]\n\n- [a b]: x.md\n\n[a b]: https://example.com\n", "x.md", "x.md"),
    ],
)
def test_targets(text, target, typed):
    mark = marks(text)[0]
    assert (mark.target, text[mark.target_start : mark.target_end]) == (target, typed)


@pytest.mark.parametrize(
    "text",
    [
        "[a](https://example.com) [b](mailto:a@example.com) [c](//example.com) [d]() [e] [ ] x\n",
        "[a]\n\n[a]: https://example.com\n",
        "A note[^1].\n\n[^1]: Ibid.\n",
        "<script>\nhandlers[0](event)\n</script>\n",
    ],
)
def test_only_relative_links_are_marked(text):
    assert marks(text) == []


def test_references_of_each_form():
    text = "[a][r] [r][] [R] ![b][r] [c][none]\n\n[r]: x.md\n"
    assert marked(text) == ["[a][r]", "[r][]", "[R]", "![b][r]", "[r]: x.md"]
    assert [mark.kind for mark in marks(text)] == ["reference"] * 4 + ["definition"]


def test_references_cannot_multiply_a_long_definition_without_bound():
    found = marks("[r] " * 1000 + f"\n\n[r]: {'x' * 2**20}\n")
    assert [mark.kind for mark in found] == ["reference"] * 5 + ["definition"]


@pytest.mark.parametrize(
    "comment", ["<!-->", "<!-- a -- b -->", "<!-- [a](b.md)\n\n```\n# c\n-->", "<!-- a <!-- b\n\nc -->"]
)
@pytest.mark.parametrize("place", ["@\n", "<step>\n  @\n</step>\n"])
def test_a_comment_hides_what_it_holds(place, comment):
    text = place.replace("@", comment)
    assert marked(text) == [comment]
    assert unclosed_comment(text, outline(text)) is None


@pytest.mark.parametrize(
    ("text", "still_found"),
    [
        ("<!-- oops\n\nSee [a](b.md).\n", ["[a](b.md)"]),
        ("<!-- oops\n\nKeep this.\n\n<!-- note -->\n", ["<!-- note -->"]),
        ("Text <!-- oops\n\nmore -->\n", []),
        ("- <!-- oops\n- more -->\n", []),
    ],
)
def test_an_unclosed_comment_stays_text(text, still_found):
    assert marked(text) == still_found
    assert unclosed_comment(text, outline(text)) == text.index("<!--")


def test_code_ranges():
    text = "# `a`\n\n    b\n\n- ``c``\n  ```\n  d\n  ```\n\n<step>\n~~~\ne\n~~~\n</step>\n\n```\nf\n"
    found = [text[start:end] for start, end in code_ranges(text, outline(text))]
    assert found == ["`a`", "    b\n", "``c``", "```\n  d\n  ```\n", "~~~\ne\n~~~\n", "```\nf\n"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("```\na\n```\n", []),
        ("    ```\n", []),
        ("a\n\n````\nb\n```\n", [3]),
        ("```\n", [0]),
        ("- ```\n  a\n- b\n\n> ~~~\n", [2, 17]),
        ("<step>\n```\na\n</step>\n", [7]),
        ("<step>\n```\na\n\nb\n```\n</step>\n", []),
    ],
)
def test_unclosed_fences(text, expected):
    assert unclosed_fences(text, outline(text)) == expected
