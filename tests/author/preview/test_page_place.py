"""The page keeps the reader's place."""

import pytest

from support.browser import both_browsers, element, go, holds, texts, until
from support.project import activity, document

PARTS = "".join(f"## Part {number}\n\n" + f"Line of part {number}.\n\n" * 4 for number in range(20))
MANY = {f"rules/{number:03}.md": f"Rule {number}.\n" for number in range(130)}
PANES = (".markdown", ".rendered", ".agent")
# How far the marked section is from the top of each pane.
OFFSETS = "[...document.querySelectorAll('.chosen')].map(one => one.offsetTop - one.parentNode.scrollTop)"


def marks(page, text):
    until(page, " && ".join(holds(f"{pane} .chosen", text) for pane in PANES))


@pytest.mark.parametrize(("page", "kind"), [("chromium", "live"), ("firefox", "saved")], indirect=["page"])
def test_back_forward_and_reload_return_to_the_same_place(page, request, kind):
    show = request.getfixturevalue(kind)
    show(MANY | {"go.md": activity("rules/*"), "rules/120.md": PARTS}, "call?activity=go")
    until(page, f"!!{element('.sent .more')}")
    page.click(".sent .more button")
    page.keyboard.press("/")
    page.keyboard.type("rule 1")
    link = '.sent a[href$="120"]'
    page.evaluate(f"{element(link)}.scrollIntoView({{block: 'center'}})")
    page.evaluate(f"{element('#navigation')}.scrollTo(0, 300)")
    place = f"[Math.round(scrollY), {element('#search')}.value, {element('#navigation')}.scrollTop]"
    first = page.evaluate(place)
    assert first[0] > 3000
    assert first[1:] == ["rule 1", 300]

    page.click(link)
    until(page, holds(".rendered", "Part 19"))
    page.keyboard.press("/")
    page.keyboard.type("part")
    scrolled = f"{element('.rendered .code')}?.scrollTop"
    page.evaluate(f"{element('.rendered .code')}.scrollTo(0, 700)")

    page.evaluate("history.back()")
    until(page, place, first)
    assert page.evaluate(f"document.activeElement === {element(link)}")
    page.reload()
    until(page, place, first)
    page.evaluate("history.forward()")
    until(page, f"[{scrolled}, {element('#search')}.value]", [700, "part"])
    page.reload()
    until(page, scrolled, 700)
    go(page, "bundle/go")
    assert page.evaluate("scrollY") == 0


@both_browsers
def test_the_mark_and_the_scroll_outlive_edits_a_slip_and_a_new_name(page, project, live):
    line = PARTS.splitlines().index("## Part 12") + 3
    live({"go.md": activity("guide"), "guide.md": PARTS}, f"document/guide/:{line}")
    marks(page, "Line of part 12")
    offsets = page.evaluate(OFFSETS)
    assert all(0 <= offset < 500 for offset in offsets)

    def stays():
        marks(page, "Line of part 12")
        assert page.evaluate(OFFSETS) == pytest.approx(offsets, abs=3)

    # A second heading of the same name takes the marked one's slug.
    longer = document(kind="rule", body="## Part 12\n\n" + "Added.\n\n" * 30 + PARTS)
    project.content({"guide.md": longer})
    until(page, holds(".rendered", "Added."))
    stays()

    project.content({"guide.md": longer.replace('"rule"', "[rule")})
    until(page, holds("[role=alert]", "content/guide.md:2"))
    stays()
    project.content({"guide.md": (mended := longer.replace("Part 12", "Twelve"))})
    until(page, holds(".rendered", "Twelve"))
    stays()

    project.content(
        {"guide.md": None, "rules/manual.md": mended + "More.\n", "go.md": activity("rules/manual")}
    )
    until(page, texts("h1"), ["rules/manual"])
    assert page.evaluate(holds(".notice", "guide has been renamed to rules/manual"))
    stays()


def test_the_mark_stays_in_panes_that_were_not_scrolled_and_in_json(page, project, live):
    live({"go.md": activity("guide"), "guide.md": PARTS}, "document/guide/part-1")
    marks(page, "Line of part 1.")
    offsets = page.evaluate(OFFSETS)
    project.content({"guide.md": "Added.\n\n" * 60 + PARTS})
    until(page, holds(".rendered", "Added."))
    assert page.evaluate(OFFSETS) == pytest.approx(offsets, abs=3)
    for name in ("JSON", "Rendered"):
        page.get_by_role("button", name=name).click()
        assert page.evaluate(holds(f".{name.lower()} .chosen", "Line of part 1."))
        assert page.evaluate(OFFSETS) == pytest.approx(offsets, abs=3)


def test_a_file_that_vanishes_for_a_moment_keeps_its_place(page, project, live):
    live({"go.md": activity("guide"), "guide.md": PARTS}, "document/guide")
    scrolled = f"{element('.markdown .code')}?.scrollTop"
    page.evaluate(f"{element('.markdown .code')}.scrollTo(0, 700)")
    project.content({"guide.md": None})
    until(page, holds("main", "deleted"))
    project.content({"guide.md": PARTS + "More.\n"})
    until(page, holds(".markdown", "More."))
    assert page.evaluate(f"[{scrolled}, {texts('.notice')}]") == [700, []]


def test_a_deleted_document_is_not_taken_for_a_similar_one(page, project, live):
    live({"go.md": activity(), "a/tone.md": PARTS}, "document/a%2Ftone")
    project.content({"b/tone.md": PARTS})
    until(page, holds("#navigation", "b/"))
    project.content({"a/tone.md": None, "other.md": "Nothing like it.\n"})
    until(page, texts(".notice"), ["This file has been deleted, so the page shows it as it last was."])
    assert page.evaluate(texts("h1")) == ["a/tone"]
    page.reload()
    until(page, texts(".onward a"), ["b/tone", "Go to the playbook"])
    project.content({"a/tone.md": "---\nkind: [rule\n---\n"})
    until(page, holds("main .problem", "content/a/tone.md:2"))
    page.reload()
    until(page, holds(".page .problem", "content/a/tone.md:2"))
