from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from playbind.format.markdown.marks import code_ranges, find_marks
from playbind.format.markdown.outline import outline
from playbind.format.markdown.rewrite import UNLINK, Edit, apply_edits, edits_for, link_path
from support.markdown_samples import documents


def nodes(text, decision=None, start=0):
    """The agent's text of each block or item."""
    blocks = outline(text, start)
    edits = edits_for(text, find_marks(text, blocks), lambda mark: decision)
    spans = [span for block in blocks for span in pairwise((*(block.items or [block.start]), block.end))]
    return [text[a:b] if (new := apply_edits(text, a, b, edits)) is None else new for a, b in spans]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Before you commit:<!-- or push? -->\n\n", ["Before you commit:\n\n"]),
        ("Keep <!-- maybe --> it<!-- a --> <!-- b --> short. <!-- c -->\n", ["Keep it short.\n"]),
        ("a <!-- b\nc --> d\n", ["a d\n"]),
        ("<!-- a --> Text.\n", ["Text.\n"]),
        ("# Title <!-- a -->\n", ["# Title\n"]),
        ("<!-- a\n\nb -->\n\nText.\n", ["", "Text.\n"]),
        ("One.\n\n<!-- a -->\n<!-- b --> <!-- c -->\n\nTwo.\n", ["One.\n\n", "", "", "Two.\n"]),
        ("One.\n<!-- a -->\n\nTwo.\n", ["One.\n\n", "", "Two.\n"]),
        ("One.\n<!-- a -->\n\n<!-- b -->\nTwo.\n", ["One.\n\n", "", "", "Two.\n"]),
        ("One\n<!-- a -->\nline.\n", ["One\n", "", "line.\n"]),
        ("One.\n<!-- a -->\n---\n", ["One.\n\n", "", "---\n"]),
        ("One.\n<!-- a -->\n    code\n", ["One.\n\n", "", "    code\n"]),
        ("- a\n<!-- b -->\n- c\n", ["- a\n", "", "- c\n"]),
        ("- a\n<!-- b -->\nText.\n", ["- a\n\n", "", "Text.\n"]),
        ("- a\n  <!-- b -->\n  c\n- d\n", ["- a\n  c\n", "- d\n"]),
        ("- a\n- <!-- b -->\n- <!-- c --> d\n", ["- a\n", "", "- d\n"]),
        ("- <!-- a -->\n  b\n", ["-\n  b\n"]),
        ("> a\n> <!-- b\n> c -->\n> d\n", ["> a\n> d\n"]),
        ("> <!-- a -->\n\nText.\n", ["", "Text.\n"]),
        ("|a|\n|-|\n<!-- b -->\n|c <!-- d -->|\n", ["|a|\n|-|\n", "", "|c |\n"]),
        ("<step>\n    <!-- a -->\n    Go.\n</step>\n", ["<step>\n    Go.\n</step>\n"]),
        ("<step>\n<!-- a\n\nb -->\nGo.\n", ["<step>\n", "Go.\n"]),
    ],
)
def test_comments_are_removed(text, expected):
    assert nodes(text) == expected


def test_front_matter_is_no_paragraph_to_keep_apart():
    assert nodes("---\na: b\n---\n<!-- c -->\n\nText.\n", start=13) == ["", "Text.\n"]


@pytest.mark.parametrize(
    ("text", "decision", "expected"),
    [
        ("[a](b.md) `[a](b.md)`\n", None, "[a](b.md) `[a](b.md)`\n"),
        ("See [the *names*](../n.md 'T').\n", UNLINK, "See the *names*.\n"),
        ("[![a <!-- b -->](c.png)](d.md)\n", UNLINK, "a \n"),
        ("[a][r], [r][] and [r]\n\n[r]: b.md\n\nEnd.\n", UNLINK, "a, r and r\n\nEnd.\n"),
        ('See <a href="b.md">a</a>.\n', UNLINK, "See a.\n"),
        ('[a](b.md "T") `[a](b.md)`\n', "c/b.md#x", '[a](c/b.md#x "T") `[a](b.md)`\n'),
        ("[![a](b.png)](c.md)\n", "x", "[![a](x)](x)\n"),
        ("[a](b.md)\n", "my notes/b.md", "[a](<my notes/b.md>)\n"),
        ("[a](<b c.md>)\n", "d/b c.md", "[a](<d/b c.md>)\n"),
        ("[a](b.md)\n", "my%20notes/(1).md", "[a](my%20notes/(1).md)\n"),
        ("[a](b.md)\n", "1)|<2>.md", "[a](<1)%7C%3C2%3E.md>)\n"),
        ("![a][r] [r]\n\n[r]: b.png 'T'\n", "x", "![a](x 'T') [r](x 'T')\n\n[r]: x 'T'\n"),
        ("<img src='b.png'>\n", "it's here.png", "<img src='it%27s here.png'>\n"),
    ],
)
def test_links_follow_the_decision(text, decision, expected):
    assert "".join(nodes(text, decision)) == expected


def only_mark(text):
    (mark,) = find_marks(text, outline(text))
    return mark


@given(st.text("a /()<>\\&;lt`|\"'\n\tї", min_size=1))
def test_any_new_destination_reads_back(path):
    assert link_path(only_mark("".join(nodes("[a](b.md 'T')\n", "d/" + path)))) == ("d/" + path, "")


def test_link_path():
    assert link_path(only_mark("[a](my%20%D1%97%23.md?q=%20#top)\n")) == ("my ї#.md", "?q=%20#top")
    assert link_path(only_mark("[a](#top)\n")) == ("", "#top")


def test_an_edit_that_spans_nodes_is_applied_once():
    edits = [Edit(3, 7, "-")]
    found = [apply_edits("aabbccddee", start, start + 2, edits) for start in range(0, 10, 2)]
    assert found == [None, "b-", "", "d", None]


@given(documents, st.sampled_from([None, UNLINK, "new.md"]))
def test_edits_are_disjoint_and_leave_code_alone(text, decision):
    blocks = outline(text)
    marks = find_marks(text, blocks)
    edits = edits_for(text, marks, lambda mark: decision)
    assert all(first.end <= second.start for first, second in pairwise(edits))
    whole = apply_edits(text, 0, len(text), edits)
    result = text if whole is None else whole
    assert "".join(nodes(text, decision)) == result
    assert all(text[start:end].strip() in result for start, end in code_ranges(text, blocks))
    for mark in marks:
        assert mark.kind != "comment" or any(
            edit.start <= mark.start < mark.end <= edit.end for edit in edits
        )
