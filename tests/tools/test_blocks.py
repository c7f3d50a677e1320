import pytest

from playbind import PlaybindError
from playbind.tools.blocks import read_entry


def with_part(text, name, part):
    return str(read_entry(text, "A.md").with_part(name, part))


@pytest.mark.parametrize("own", ["", "Mine.", "Mine.\n", "Mine.\n\n\n", "\ufeff", "\ufeffMine.\r\nMore.\r\n"])
def test_the_users_text_stays_and_a_second_write_changes_nothing(own):
    once = with_part(own, "connect", "Call it.\n")
    assert once.startswith(own)
    assert with_part(once, "connect", "Call it.\n") == once
    assert once.count("\r\n") == (once.count("\n") if "\r" in own else 0)


def test_the_parts_give_the_same_file_in_either_order():
    one = with_part(with_part("", "connect", "C"), "export", "E")
    assert one == with_part(with_part("", "export", "E"), "connect", "C")
    assert one.index("\nC\n") < one.index("\nE\n")


def test_a_block_is_rewritten_where_it_stands():
    text = "Above.\n" + with_part("", "export", "Old") + "Below."
    assert with_part(text, "export", "New") == text.replace("Old", "New")


def test_a_part_that_quotes_a_marker_does_not_end_the_block():
    part = "```\n<!-- playbind:end -->\n```\nMore."
    text = with_part("", "export", part)
    assert with_part(text, "export", part) == text
    assert read_entry(text, "A.md").own_text == ""


@pytest.mark.parametrize("names", [["begin"], ["end"], ["end", "begin"], ["begin", "end", "begin", "end"]])
def test_a_damaged_block_is_refused(names):
    with pytest.raises(PlaybindError, match="one playbind:begin line"):
        read_entry("".join(f"<!-- playbind:{name} -->\nText.\n" for name in names), "A.md")
